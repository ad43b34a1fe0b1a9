"""Copies and hashes files on the host. No link is ever followed."""

import hashlib
import os
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import anyio.from_thread

from ....events.errors import BadInput

MAX_FILES = 500_000
MAX_BYTES = 4 << 30
MAX_DEPTH = 200  # Python's own tools for making and removing folders recurse once for each level.
# One time for every file: equal trees stay equal, and make finds no generated file out of date.
FILE_TIME = 1_577_836_800

_CACHES = frozenset(
    {".git", ".hg", ".svn", "node_modules", "__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache"}
    | {".hypothesis", ".tox", ".nox", ".eggs", ".cache", ".gradle", ".DS_Store", "__MACOSX"}
)
# What marks a virtual environment, a conda environment, a cache, a CMake build or one of our batches.
_MARKERS = (
    ("pyvenv.cfg",),
    ("conda-meta/history",),
    ("CACHEDIR.TAG",),
    ("CMakeCache.txt", "CMakeFiles"),
    ("events.db", "project_results.json"),
)


@dataclass
class Allowance:
    """An allowance counts the files and bytes that one tree may still take."""

    name: str
    top: Path  # Where it is being made.
    files: int = MAX_FILES
    size: int = MAX_BYTES

    def spend(self, files: int, size: int) -> None:
        self.files -= files
        self.size -= size
        if self.files < 0 or self.size < 0:
            limit = f"{MAX_FILES:,} files" if self.files < 0 else f"{MAX_BYTES >> 30} GiB"
            raise BadInput(
                f"{self.name} holds more than the limit of {limit}. "
                "Name the project's own folder, or have git ignore its data."
            )

    def reach(self, into: Path, path: str) -> None:
        """Refuses a path that lies too deep, before any of it is made."""
        if len(into.parts) - len(self.top.parts) + path.count("/") > MAX_DEPTH:
            raise BadInput(
                f"{self.name} has folders nested deeper than the limit of {MAX_DEPTH}, under "
                f"{'/'.join(path.split('/')[:3])}. Remove them, or have git ignore them."
            )


def is_disposable(path: Path) -> bool:
    """Tells whether a tool made this on the host, for the host."""
    if path.name in _CACHES:
        return True
    return not os.path.islink(path) and any(
        all(os.path.exists(path / name) for name in names) for names in _MARKERS
    )


def walk(folder: Path, skip: Callable[[Path], bool] = lambda path: path.name == ".git") -> Iterator[str]:
    """Yields the relative path of everything under a folder, in a fixed order, each folder before its
    content.
    """
    waiting = [""]
    while waiting:
        parent = waiting.pop()
        with os.scandir(folder / parent) as found:
            for entry in sorted(found, key=lambda entry: entry.name):
                if not skip(Path(entry.path)):
                    yield parent + entry.name
                    if entry.is_dir(follow_symlinks=False):
                        waiting.append(f"{parent}{entry.name}/")


def is_direct(folder: Path, path: str) -> bool:
    """Tells whether a path stays inside its (resolved) folder and passes through no link."""
    return os.path.realpath(folder / path) == os.path.join(folder, path).rstrip(
        "/"
    ) and ".git" not in path.split("/")


def copy(source: Path, paths: Iterable[str], into: Path, allowance: Allowance) -> None:
    """Runs in a worker thread. Everything is measured first, so that too much is refused at once."""
    direct: dict[str, bool] = {}
    modes: dict[str, int] = {}
    for path in paths:
        allowance.reach(into, path)
        parent, name = os.path.split(path)
        if parent not in direct:
            anyio.from_thread.check_cancelled()
            direct[parent] = is_direct(source, parent)
        if direct[parent] and name not in (".git", "..") and os.path.lexists(source / path):
            status = os.lstat(source / path)
            allowance.spend(1, status.st_size)
            modes[path] = status.st_mode
    for path, mode in modes.items():
        anyio.from_thread.check_cancelled()
        (into / path).parent.mkdir(parents=True, exist_ok=True)
        if stat.S_ISDIR(mode):
            (into / path).mkdir(exist_ok=True)
        elif stat.S_ISLNK(mode):
            (into / path).symlink_to(os.readlink(source / path))
        elif stat.S_ISREG(mode):
            shutil.copyfile(source / path, into / path, follow_symlinks=False)
            (into / path).chmod(0o755 if mode & stat.S_IXUSR else 0o644)


def settle(folder: Path) -> tuple[str, int]:
    """Gives files the modes and times that every copy has, and returns their hash and their number."""
    digest = hashlib.sha256()
    count = 0
    folder.chmod(0o755)
    for path in walk(folder):
        anyio.from_thread.check_cancelled()
        full = folder / path
        mode = full.lstat().st_mode
        if stat.S_ISLNK(mode):
            content = b"link " + os.fsencode(os.readlink(full))
        elif stat.S_ISDIR(mode):
            full.chmod(0o755)
            content = b"folder"
        else:
            full.chmod(0o755 if mode & stat.S_IXUSR else 0o644)
            with full.open("rb") as file:
                kind = b"program " if mode & stat.S_IXUSR else b"file "
                content = kind + hashlib.file_digest(file, "sha256").hexdigest().encode()
        os.utime(full, (FILE_TIME, FILE_TIME), follow_symlinks=False)
        digest.update(os.fsencode(path) + b"\0" + content + b"\0")
        count += not stat.S_ISDIR(mode)
    return digest.hexdigest(), count


def crlf_warnings(folder: Path) -> list[str]:
    """Returns a warning about scripts with CRLF line ends, since a shell's own message names no cause."""

    def has_crlf(path: Path) -> bool:
        if path.is_symlink() or not path.is_file() or not (path.suffix == ".sh" or os.access(path, os.X_OK)):
            return False
        with path.open("rb") as file:
            first = file.readline(200)
        return first.endswith(b"\r\n") and (path.suffix == ".sh" or first.startswith(b"#!"))

    found = [path for path in walk(folder) if has_crlf(folder / path)]
    more = f" and {len(found) - 5} more" if found[5:] else ""
    names = ", ".join(found[:5]) + more
    return [f"These scripts cannot run as they are, since their lines end in CRLF: {names}."] * bool(found)


def empty(folder: Path) -> None:
    shutil.rmtree(folder)
    folder.mkdir()
