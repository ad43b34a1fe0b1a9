"""Where repositories come from, and how agents read them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from ...events.values import Checkout, Target


class Tree(Protocol):
    """A tree gives read-only access to a checkout's files.

    Its calls block, so workers make them in a thread.
    """

    @property
    def folder(self) -> Path:
        """Returns the tree's folder on the host, for copying into a container."""
        ...

    @property
    def paths(self) -> Sequence[str]:
        """Returns every readable file's relative path, sorted, without .git or links that lead outside."""
        ...

    def read(self, path: str, limit: int) -> bytes:
        """Returns the first `limit` bytes of a file, or nothing if it is not among `paths`."""
        ...


class Sources(Protocol):
    async def checkout(self, target: Target) -> Checkout:
        """Decides exactly which files a run works on. Raises `BadInput` or `InfrastructureError`."""
        ...

    async def open(self, target: Target, checkout: Checkout) -> Tree:
        """Returns the very files of an earlier checkout, fetched again if they have left the cache."""
        ...

    async def keep(self, target: Target, checkout: Checkout) -> None:
        """Stores a checkout with the batch, so that `open` gives it wherever the batch is copied."""
        ...


class Histories(Protocol):
    async def between(self, target: Target, old: Checkout, new: Checkout) -> bytes | None:
        """Returns what moves a copy of `old` on to `new`: None if no descendant, or if a submodule moved.

        It is the commit's id, the lines of packed-refs, an empty line, and a pack of the new objects.
        """
        ...
