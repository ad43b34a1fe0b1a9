"""Implements the graph port over whichever store the settings choose."""

import contextlib
import hashlib
import weakref
from collections.abc import AsyncGenerator, Generator

import anyio
import anyio.to_thread

from ....agents.ports.graph import Graphs, GraphSize, Hit, QueryKind
from ....agents.ports.source import Tree
from .options import GraphOptions
from .queries import answer
from .schema import FORMAT, Part, Store

__all__ = ["GraphOptions", "StoredGraphs", "open_graphs"]


@contextlib.asynccontextmanager
async def open_graphs(options: GraphOptions) -> AsyncGenerator[Graphs]:
    if options.neo4j_uri:
        from .neo4j_store import open_neo4j

        async with open_neo4j(options) as store:
            yield StoredGraphs(store, options)
    else:
        from .sqlite_store import SqliteStore

        yield StoredGraphs(SqliteStore(options.home / "graphs"), options)


class StoredGraphs:
    def __init__(self, store: Store, options: GraphOptions) -> None:
        self._store = store
        self._options = options
        self._indexers = anyio.Semaphore(options.max_indexers)
        self._building = weakref.WeakValueDictionary[str, anyio.Lock]()

    async def index(self, key: str, tree: Tree) -> GraphSize:
        graph = self._name(key)
        async with self._building.setdefault(graph, anyio.Lock()):
            if size := await self._store.size(graph):
                return size
            from .build import Build

            async with self._indexers:
                build = await anyio.to_thread.run_sync(Build, tree, self._options)
                async with contextlib.aclosing(_off_the_loop(build.parts())) as parts:
                    return await self._store.write(graph, len(build.paths), parts)

    async def query(self, key: str, kind: QueryKind, text: str, limit: int) -> list[Hit]:
        return await answer(self._store, self._name(key), kind, text, limit, self._options.max_result_tokens)

    def _name(self, key: str) -> str:
        """Covers everything that shapes a graph, and is safe as a file's name whatever the key."""
        shape = (FORMAT, self._options.max_ast_depth, self._options.chunk_size, self._options.chunk_overlap)
        return hashlib.sha256(ascii((key, shape)).encode()).hexdigest()[:40]


async def _off_the_loop(parts: Generator[Part]) -> AsyncGenerator[Part]:
    with contextlib.closing(parts):
        while (part := await anyio.to_thread.run_sync(next, parts, None)) is not None:
            yield part
