"""The knowledge graph: what a repository holds, and what its files need."""

from typing import Literal, Protocol

from ...events.base import Value
from .source import Tree

QueryKind = Literal[
    "search",
    "definition",
    "file",
    "files",
    "undeclared",
    "includers",
    "needs",
    "dependencies",
    "entry_points",
    "ci",
]
QUERY_HELP: dict[QueryKind, str] = {
    "search": "Passages that hold the words, such as where the docs mention an error. Best first.",
    "definition": "Where a function, class or type of this name is defined.",
    "file": "A file's text, from its start (`path`) or from a line (`path:line`).",
    "files": "Paths that hold the text or match the glob (`*.lock`), shallowest first.",
    "undeclared": "Third-party imports that no manifest declares; the text, if any, is a folder to look in.",
    "includers": "Where this header, module or file is included or imported.",
    "needs": "The outside modules, then the files, that an entry point or file imports, directly or not.",
    "dependencies": "What the manifests declare; the text, if any, narrows it.",
    "entry_points": "Declared commands, container commands and main programs; the text, if any, narrows it.",
    "ci": "The commands that CI runs; the text, if any, narrows it.",
}
MAX_HITS = 500

HitKind = Literal[
    "file",
    "chunk",
    "definition",
    "import",  # `name` is the top-level module, package or header.
    "dependency",
    "entry_point",
    "ci",
    "cut",  # This comes only last: the answer went past the limit on its size, and `text` says so.
]


class GraphSize(Value, frozen=True, kw_only=True):
    files: int
    nodes: int
    edges: int


class Hit(Value, frozen=True, kw_only=True):
    """A hit is one node of the graph. Its text comes from the repository, and is not to be trusted."""

    path: str  # The path starts at the tree's top, whatever the project's folder is.
    line: int  # Lines count from 1, and 0 stands for a whole file.
    kind: HitKind
    name: str
    text: str


class Graphs(Protocol):
    """This port builds and queries knowledge graphs.

    A fault of the disk or the server is an `InfrastructureError`.
    """

    async def index(self, key: str, tree: Tree) -> GraphSize:
        """Builds the graph of a tree, unless it is cached. The key is `Checkout.tree`.

        It is nearly free the second time, so call it before querying: a cache can lose a graph.
        """
        ...

    async def query(self, key: str, kind: QueryKind, text: str, limit: int) -> list[Hit]:
        """Returns at most `limit` hits (and `MAX_HITS`), of bounded size, in a fixed order.

        Any text is a valid query.
        """
        ...
