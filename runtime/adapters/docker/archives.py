"""This module makes tar streams piece by piece, so that a large tree needs little memory."""

import os
import stat
import tarfile
import time
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator
from pathlib import Path, PurePosixPath

from anyio import to_thread

_CHUNK_BYTES = 1 << 20
END = bytes(2 * tarfile.BLOCKSIZE)


def folder_entry(name: str, mode: int = 0o755) -> bytes:
    return _header(name, tarfile.DIRTYPE, mode)


def file_entry(name: str, content: bytes, mode: int = 0o644, owner: int = 0) -> bytes:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts:
        raise ValueError(f"{name!r} leaves its folder")
    return _header(name, tarfile.REGTYPE, mode, owner, size=len(content)) + content + _padding(len(content))


def tree_entries(
    folder: Path, name: str, owner: int, wanted: Callable[[str], bool] = lambda path: True
) -> Iterator[bytes]:
    """Yields a host folder under another name. Links stay links; devices, pipes and sockets are left out."""
    yield _header(name, tarfile.DIRTYPE, 0o755, owner)
    pending = [""]
    while pending:
        parent = pending.pop()
        for entry in sorted(os.scandir(folder / parent), key=lambda entry: entry.name):
            path = parent + entry.name
            if not wanted(path):
                continue
            status = entry.stat(follow_symlinks=False)
            inside, mode, changed = f"{name}/{path}", status.st_mode & 0o777, status.st_mtime
            if stat.S_ISLNK(status.st_mode):
                yield _header(inside, tarfile.SYMTYPE, mode, owner, changed, link=os.readlink(entry))
            elif stat.S_ISDIR(status.st_mode):
                yield _header(inside, tarfile.DIRTYPE, mode, owner, changed)
                pending.append(path + "/")
            elif stat.S_ISREG(status.st_mode):
                yield _header(inside, tarfile.REGTYPE, mode, owner, changed, size=status.st_size)
                yield from file_chunks(Path(entry), status.st_size)
                yield _padding(status.st_size)


def file_chunks(path: Path, size: int) -> Iterator[bytes]:
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW), "rb") as file:
        while size:
            chunk = file.read(min(size, _CHUNK_BYTES))
            if not chunk:
                raise OSError(f"{path} shrank while it was being copied")
            size -= len(chunk)
            yield chunk


class Streamed:
    """This upload is read off the event loop, about a megabyte at a time."""

    def __init__(self, pieces: Iterable[bytes]) -> None:
        self._pieces = iter(pieces)
        self.failure: OSError | None = None  # The HTTP client reports it as a lost connection.

    async def __aiter__(self) -> AsyncGenerator[bytes]:
        try:
            while chunk := await to_thread.run_sync(self._gather):
                yield chunk
        except OSError as error:
            self.failure = error
            raise

    def _gather(self) -> bytes:
        chunk = bytearray()
        for piece in self._pieces:
            chunk += piece
            if len(chunk) >= _CHUNK_BYTES:
                break
        return bytes(chunk)


def _header(
    name: str,
    kind: bytes,
    mode: int,
    owner: int = 0,
    changed: float | None = None,
    *,
    size: int = 0,
    link: str = "",
) -> bytes:
    entry = tarfile.TarInfo(name)
    entry.type, entry.mode, entry.size, entry.linkname = kind, mode, size, link
    entry.uid = entry.gid = owner
    entry.mtime = int(time.time() if changed is None else changed)
    return entry.tobuf(tarfile.GNU_FORMAT, "utf-8", "surrogateescape")


def _padding(size: int) -> bytes:
    return bytes(-size % tarfile.BLOCKSIZE)
