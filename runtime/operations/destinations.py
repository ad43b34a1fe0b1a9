"""Where an export goes. It replaces an earlier export that nobody has changed, and nothing else.

A hidden record beside the export holds a digest of each file or folder that was written.
"""

import contextlib
import hashlib
import os
import shutil
import tempfile
from collections.abc import Generator, Iterable
from pathlib import Path
from typing import Self

import msgspec

from ...events.errors import BadInput
from ...replay.outputs import write_atomically
from ..adapters.git.files import walk

RECORD = ".heragent-export"


class Destination:
    """Some entries of one folder. Any other entries there are left alone."""

    def __init__(self, folder: Path, record: str = RECORD) -> None:
        self.folder = folder
        self._record = folder / record

    @classmethod
    def of_file(cls, path: Path) -> Self:
        return cls(path.parent, f".{path.name}{RECORD}")

    def refuse_unless_free(self, names: Iterable[str]) -> None:
        known = self._known()
        for path in (self.folder / name for name in names):
            if os.path.lexists(path) and _digest(path) not in known.get(path.name, ()):
                what = "has changed since it was exported" if path.name in known else "is no earlier export"
                raise BadInput(
                    f"{path} exists and {what}, so it is not replaced. Remove it, or give another --out."
                )

    @contextlib.contextmanager
    def writing(self, names: Iterable[str]) -> Generator[Path]:
        """Yields an empty folder, whose entries then take their places. Nothing moves after an error."""
        self.refuse_unless_free(names)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            scratch = Path(tempfile.mkdtemp(prefix=".partial-", dir=self.folder))
        except (FileExistsError, NotADirectoryError, PermissionError) as error:
            raise BadInput(f"cannot write to {self.folder}: {error.strerror}. Give another --out.") from None
        try:
            (new := scratch / "new").mkdir()
            yield new
            self._move_in(new, scratch)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)

    def _move_in(self, new: Path, scratch: Path) -> None:
        digests = {path.name: _digest(path) for path in new.iterdir()}
        self.refuse_unless_free(digests)
        # The record knows both versions meanwhile, so a crash leaves nothing that looks like the user's.
        known = self._known()
        both = known | {name: [*known.get(name, [])[-1:], digest] for name, digest in digests.items()}
        write_atomically(self._record, msgspec.json.encode(both))
        for name in digests:
            if (self.folder / name).exists():
                (self.folder / name).rename(scratch / f"old-{name}"[:200])
            (new / name).rename(self.folder / name)

    def _known(self) -> dict[str, list[str]]:
        try:
            return msgspec.json.decode(self._record.read_bytes(), type=dict[str, list[str]])
        except (OSError, msgspec.DecodeError):
            return {}


def _digest(path: Path) -> str:
    """Returns a hash of a file's content, or of the names, sizes and times of all that a folder holds."""
    if path.is_symlink() or not (path.is_file() or path.is_dir()):
        return ""
    if path.is_file():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    digest = hashlib.sha256()
    for name in walk(path, skip=lambda _: False):
        status = (path / name).lstat()
        digest.update(os.fsencode(f"{name}\0{status.st_size} {status.st_mtime_ns}\0"))
    return digest.hexdigest()
