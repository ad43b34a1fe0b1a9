"""Where repositories come from, and how agents read them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from ...events.values import Checkout, Target


class Tree(Protocol):
    """A checkout's files, read-only. Calls block, so workers make them in a thread."""

    @property
    def folder(self) -> Path:
        """Where it lies on the host, for copying into a container."""
        ...

    @property
    def paths(self) -> Sequence[str]:
        """Every readable file, relative and sorted, without .git or links that lead outside."""
        ...

    def read(self, path: str, limit: int) -> bytes:
        """The first `limit` bytes of a file; nothing if it is not among `paths`."""
        ...


class Sources(Protocol):
    async def checkout(self, target: Target) -> Checkout:
        """Fix the files to work on. Raises `BadInput` or `InfrastructureError`."""
        ...

    async def open(self, target: Target, checkout: Checkout) -> Tree:
        """The very files of an earlier checkout, fetched again if they have left the cache."""
        ...

    async def keep(self, target: Target, checkout: Checkout) -> None:
        """Store a checkout with the batch, so that `open` gives it wherever the batch is copied."""
        ...


class Histories(Protocol):
    async def between(self, target: Target, old: str, new: str) -> bytes | None:
        """The patch from one commit to a descendant. None if it is no descendant, or a submodule moved."""
        ...
