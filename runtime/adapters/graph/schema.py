"""Defines what a graph is made of, and the few things that a store must do with it."""

import re
from collections.abc import AsyncIterator, Sequence
from typing import Literal, Protocol

import msgspec

from ....agents.ports.graph import GraphSize
from ....events.errors import InfrastructureError

FORMAT = 1  # Part of every cached graph's name. Raise it whenever a tree would give another graph.
IN_USE_SECONDS = 900  # A graph or a build that was touched this recently is never evicted.
DOC_WEIGHT = 2  # How much more a match in the docs counts than one in code.

NodeKind = Literal["file", "package", "chunk", "definition", "import", "dependency", "entry_point", "ci"]
EdgeKind = Literal["contains", "declares", "imports", "includes", "resolves", "groups", "runs"]
Edge = tuple[int, EdgeKind, int]
Match = Literal["phrase", "all", "any"]


class Node(msgspec.Struct, frozen=True, gc=False, array_like=True):
    id: int
    kind: NodeKind
    path: str
    line: int
    name: str
    text: str
    term: str  # What it is looked up by: a chunk's path, and in lower case any other path, name or module.
    tag: str = ""  # "doc" on a chunk of the docs; on an import, its `Origin`.
    overlap: int = 0  # How many of a chunk's first characters repeat the chunk before it.


class Part(msgspec.Struct):
    """A graph arrives in parts, so that it never has to fit in memory. No edge comes before its nodes."""

    nodes: list[Node] = msgspec.field(default_factory=list[Node])
    edges: list[Edge] = msgspec.field(default_factory=list[Edge])


class Store(Protocol):
    """Holds graphs by name. Nodes come back in the order of their ids, except from `search`."""

    async def size(self, graph: str) -> GraphSize | None:
        """Returns the graph's size, or None unless all of it is there. Asking marks it as in use."""
        ...

    async def write(self, graph: str, files: int, parts: AsyncIterator[Part]) -> GraphSize:
        """Stores a graph, which nobody sees until it is whole. Graphs long unused make room for it."""
        ...

    async def select(
        self, graph: str, kind: NodeKind, *, term: str | None = None, holds: str = "", tag: str | None = None
    ) -> list[Node]:
        """Returns the nodes whose term is `term`, whose term holds `holds`, and whose tag is `tag`."""
        ...

    async def follow(
        self, graph: str, ids: Sequence[int], kinds: Sequence[EdgeKind], *, backwards: bool = False
    ) -> list[Node]:
        """Returns the distinct nodes one edge away."""
        ...

    async def search(self, graph: str, words: Sequence[str], match: Match, limit: int) -> list[Node]:
        """Returns the chunks that best match some of `words_of`."""
        ...


_WORD = re.compile(r"[^\W_]+")


def words_of(text: str) -> list[str]:
    """Runs of letters and digits. No query language gives any of them a meaning."""
    return _WORD.findall(text.lower())


def encodable(text: str) -> str:
    """Returns the text without the NULs and lone surrogates that odd file names and arguments bring."""
    return text.encode(errors="replace").decode().replace("\0", "?")


def not_indexed() -> InfrastructureError:
    return InfrastructureError("This repository's knowledge graph is not in the cache. Index it again.")
