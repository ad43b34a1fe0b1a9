"""A commit's files as text, with or without patches on top."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

from ..ports.source import Tree
from .diffs import BadDiff, FileDiff, applied, parse

MAX_FILE_BYTES = 2 << 20


class Texts(NamedTuple):
    paths: Sequence[str]
    read: Callable[[str], str]  # A file that is not there reads as empty.

    @classmethod
    def of(cls, tree: Tree) -> Self:
        def read(path: str) -> str:
            return tree.read(path, MAX_FILE_BYTES).decode(errors="surrogateescape")

        return cls(tree.paths, read)

    def patched(self, files: Sequence[FileDiff]) -> "Texts":
        """Returns the files after a patch. One that the patch does not fit reads as empty."""
        changed = {file.path: file for file in files if not file.is_gone}
        gone = {path for file in files for path in file.paths} - changed.keys()

        def read(path: str) -> str:
            if path not in changed:
                return "" if path in gone else self.read(path)
            try:
                return applied(changed[path], self.read(changed[path].paths[-1]))
            except BadDiff:
                return ""

        return Texts(sorted({*self.paths, *changed} - gone), read)


def files_in(patch: bytes) -> list[FileDiff]:
    try:
        return parse(patch)
    except BadDiff:  # Git has the last word on it.
        return []
