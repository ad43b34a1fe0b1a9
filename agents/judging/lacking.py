"""A failure is not the repository's fault if it names something that the checkout could not get."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from ...events.values import Checkout
from ..observing.text import clipped_lines
from ..ports.source import Tree

LACKS = "the checkout lacks"
_POINTER = "version https://git-lfs.github.com/spec/"
_PATH = re.compile(r"[\w@+./-]+")
_NOT_THERE = re.compile(
    r"(?i)no such file|not (?:be )?found|(?:not|n't) (?:exist|contain|find|open|locate|resolve|read)|missing"
    r"|no module named|no rule to make|has no |is empty|enoent|unable to|failed to (?:read|load|open)"
    r"|cannot (?:load|stat|access|import)"
)
_NEARBY_LINES = 2


class Lacking:
    """Finds the Git LFS files, submodules and files of the mirror's that the text of a failure names."""

    def __init__(self, tree: Tree, checkout: Checkout) -> None:
        self._tree = tree
        self._checkout = checkout

    def named_in(self, text: str) -> str | None:
        """Returns the first of them in words, such as "the submodule deps/zlib"."""
        if not (self._uses_lfs or self._checkout.empty_submodules or self._checkout.absent_files):
            return None
        lines = clipped_lines(text)
        for at, line in enumerate(lines):
            if _POINTER in line and self._uses_lfs:
                return "a Git LFS file, whose pointer was read"
            nearby = " ".join(lines[max(at - _NEARBY_LINES, 0) : at + _NEARBY_LINES + 1])
            for word in _PATH.findall(line):
                if found := next(self._meant_by(word, nearby), None):
                    return found
        return None

    def _meant_by(self, word: str, nearby: str) -> Iterator[str]:
        path = re.sub(r"^(\.\./)+", "", posixpath.normpath(word.rstrip("."))).removeprefix("/app/")
        if path.startswith(("-", "/")):  # It is a compiler's option, or lies outside the tree.
            return
        if files := [one for one in self._by_name.get(posixpath.basename(path), ()) if _fits(path, one)]:
            # A plain word is no path, and a name that also fits a whole file shows nothing.
            is_path = "." in path or "/" in path
            if is_path and all(map(self._is_pointer, files)):
                yield f"the Git LFS file {files[0]}"
            elif is_path and set(files) <= self._absent and _NOT_THERE.search(nearby):
                yield f"the file {files[0]}, which its source does not have"
            return
        parts = re.split("[/.]", path)  # A module's dotted name and a header's stem count too.
        for submodule in self._checkout.empty_submodules:
            is_inside = any(_begins(parts, tail) for tail in _tails(submodule))
            if is_inside and _NOT_THERE.search(nearby):
                yield f"the submodule {submodule}, which could not be had"

    def _is_pointer(self, path: str) -> bool:
        return self._uses_lfs and self._tree.read(path, len(_POINTER)) == _POINTER.encode()

    @cached_property
    def _uses_lfs(self) -> bool:
        settings = (path for path in self._tree.paths if posixpath.basename(path) == ".gitattributes")
        return any(b"filter=lfs" in self._tree.read(path, 1 << 20) for path in settings)

    @cached_property
    def _absent(self) -> set[str]:
        return set(self._checkout.absent_files)

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found = defaultdict[str, list[str]](list)
        for path in (*self._tree.paths, *self._checkout.absent_files):
            found[posixpath.basename(path)].append(path)
        return found


def _fits(said: str, path: str) -> bool:
    """Tells whether a path from some folder of the tree can mean a file."""
    return f"/{path}".endswith(f"/{said}")


def _tails(path: str) -> list[list[str]]:
    names = path.split("/")
    return [re.split("[/.]", "/".join(names[at:])) for at in range(len(names))]


def _begins(parts: Sequence[str], start: Sequence[str]) -> bool:
    return parts[: len(start)] == start
