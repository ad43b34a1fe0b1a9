"""Caches finished trees, each under its hash."""

import contextlib
import os
import shutil
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from .files import walk

MAX_CACHE_BYTES = 20 << 30
IN_USE_SECONDS = 2 * 3600
ONLY_COPY_SECONDS = 30 * 24 * 3600


class FolderTree:
    """Implements the `Tree` port over a folder that nothing changes."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self._paths = sorted(path for path in walk(self._folder) if self._is_readable(path))
        self._known = frozenset(self._paths)

    @property
    def folder(self) -> Path:
        return self._folder

    @property
    def paths(self) -> Sequence[str]:
        return self._paths

    def read(self, path: str, limit: int) -> bytes:
        if path not in self._known:
            return b""
        with (self._folder / path).open("rb") as file:
            return file.read(min(limit, os.fstat(file.fileno()).st_size))

    def _is_readable(self, path: str) -> bool:
        if (
            not path.isprintable()
        ):  # Such a name cannot go into an event or a script. The file is still copied.
            return False
        full = self._folder / path
        if os.path.islink(full):
            end = Path(os.path.realpath(full))
            if not end.is_relative_to(self._folder) or ".git" in end.relative_to(self._folder).parts:
                return False
        return os.path.isfile(full)


class Trees:
    """The cache has a folder for each tree, with `files`, `size`, and `only-copy` if it cannot be fetched."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def scratch(self) -> Path:
        """Returns an empty place to build a tree in, for `keep` or `discard`."""
        self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        files = Path(tempfile.mkdtemp(prefix="scratch-", dir=self._folder)).resolve() / "files"
        files.mkdir()
        return files

    def discard(self, files: Path) -> None:
        shutil.rmtree(files.parent, ignore_errors=True)

    def keep(self, files: Path, key: str, only_copy: bool) -> None:
        size = sum((files / path).lstat().st_size + 2048 for path in walk(files, lambda _: False))
        (files.parent / "size").write_text(str(size))
        try:
            files.parent.rename(self._folder / key)
        except OSError:
            if not self.find(key):  # Otherwise the same tree was there first.
                raise
        if only_copy:
            (self._folder / key / "only-copy").touch()

    def find(self, key: str) -> Path | None:
        entry = self._folder / key
        if not key.isalnum() or not (entry / "files").is_dir():
            return None
        os.utime(entry)
        return entry / "files"

    def prune(self, max_bytes: int = MAX_CACHE_BYTES) -> None:
        """Removes idle trees until the rest fit. Those that can be fetched again go first."""
        now = time.time()
        total = 0
        idle: list[tuple[bool, float, int, Path]] = []
        for entry in self._folder.iterdir():
            with contextlib.suppress(FileNotFoundError, NotADirectoryError, ValueError):
                age = now - entry.stat().st_mtime
                if entry.name.startswith("scratch-"):
                    if age > IN_USE_SECONDS:  # Its process was killed.
                        shutil.rmtree(entry, ignore_errors=True)
                    continue
                size = int((entry / "size").read_text())
                total += size
                if age > IN_USE_SECONDS:
                    precious = (entry / "only-copy").exists() and age < ONLY_COPY_SECONDS
                    idle.append((precious, -age, size, entry))
        for _, _, size, entry in sorted(idle):
            if total <= max_bytes:
                break
            total -= size
            doomed = self.scratch()
            with contextlib.suppress(FileNotFoundError):
                entry.rename(doomed)  # In one step, so that no one finds half a tree.
            self.discard(doomed)
