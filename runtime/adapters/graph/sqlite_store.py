"""Graphs in SQLite: one file each, written under another name and renamed when whole."""

import contextlib
import os
import secrets
import sqlite3
import time
from collections.abc import AsyncIterator, Generator, Sequence
from pathlib import Path
from typing import Any

import anyio.to_thread
import msgspec
from sqlite_utils import Database

from ....agents.ports.graph import GraphSize
from ....events.errors import InfrastructureError
from .schema import DOC_WEIGHT, IN_USE_SECONDS, EdgeKind, Match, Node, NodeKind, Part, not_indexed

MAX_CACHE_BYTES = 2 << 30

_TABLES = """
PRAGMA page_size = 16384;
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
CREATE TABLE nodes (
    id INTEGER PRIMARY KEY, kind TEXT, path TEXT, line INTEGER, name TEXT, text TEXT, term TEXT, tag TEXT,
    overlap INTEGER
);
CREATE TABLE edges (source INTEGER, kind TEXT, target INTEGER);
CREATE TABLE size (files INTEGER, nodes INTEGER, edges INTEGER);
CREATE VIRTUAL TABLE passages USING fts5(text, content='', tokenize='unicode61 remove_diacritics 0');
INSERT INTO passages (passages, rank) VALUES ('hashsize', 16777216), ('automerge', 0);
"""
_INDEXES = """
INSERT INTO passages (rowid, text) SELECT id, text FROM nodes WHERE kind = 'chunk';
CREATE INDEX nodes_by_term ON nodes (kind, term);
CREATE INDEX edges_from ON edges (source, kind);
CREATE INDEX edges_to ON edges (target, kind);
"""
_ROWS_A_STATEMENT = 500


class SqliteStore:
    def __init__(self, folder: Path, max_bytes: int = MAX_CACHE_BYTES) -> None:
        self._folder = folder
        self._max_bytes = max_bytes

    async def size(self, graph: str) -> GraphSize | None:
        try:
            [(files, nodes, edges)] = await anyio.to_thread.run_sync(self._read, graph, "SELECT * FROM size")
        except (InfrastructureError, ValueError):
            return None  # A damaged file is as good as none: it is built again.
        return GraphSize(files=files, nodes=nodes, edges=edges)

    async def write(self, graph: str, files: int, parts: AsyncIterator[Part]) -> GraphSize:
        draft = self._folder / f"{graph}.{secrets.token_hex(8)}.draft"
        with self._explaining_faults(), contextlib.ExitStack() as stack:
            self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            stack.callback(draft.unlink, missing_ok=True)
            # Statements are big and most have a length of their own, so few are kept prepared.
            db = Database(
                sqlite3.connect(draft, check_same_thread=False, isolation_level=None, cached_statements=6)
            )
            stack.callback(db.close)
            await anyio.to_thread.run_sync(db.executescript, _TABLES)
            nodes = edges = 0
            async for part in parts:
                await anyio.to_thread.run_sync(_insert, db, part)
                nodes, edges = nodes + len(part.nodes), edges + len(part.edges)
            size = GraphSize(files=files, nodes=nodes, edges=edges)
            await anyio.to_thread.run_sync(self._publish, db, draft, graph, size)
        return size

    async def select(
        self, graph: str, kind: NodeKind, *, term: str | None = None, holds: str = "", tag: str | None = None
    ) -> list[Node]:
        equal = "" if term is None else "AND term = :term"
        rest = f"WHERE kind = :kind {equal} AND instr(term, :holds) AND tag = coalesce(:tag, tag) ORDER BY id"
        return await self._nodes(graph, rest, kind=kind, term=term, holds=holds, tag=tag)

    async def follow(
        self, graph: str, ids: Sequence[int], kinds: Sequence[EdgeKind], *, backwards: bool = False
    ) -> list[Node]:
        near, far = ("target", "source") if backwards else ("source", "target")
        rest = f"""WHERE id IN (
            SELECT {far} FROM edges
            WHERE {near} IN (SELECT value FROM json_each(:ids))
            AND kind IN (SELECT value FROM json_each(:kinds))
        ) ORDER BY id"""
        encode = msgspec.json.encode
        return await self._nodes(graph, rest, ids=encode(ids).decode(), kinds=encode(kinds).decode())

    async def search(self, graph: str, words: Sequence[str], match: Match, limit: int) -> list[Node]:
        joint = {"phrase": " + ", "all": " AND ", "any": " OR "}[match]
        rest = """JOIN passages ON passages.rowid = id WHERE passages MATCH :words
            ORDER BY bm25(passages) * iif(tag = 'doc', :weight, 1), id LIMIT :limit"""
        quoted = joint.join(f'"{word}"' for word in words)
        return await self._nodes(graph, rest, words=quoted, weight=DOC_WEIGHT, limit=limit)

    async def _nodes(self, graph: str, rest: str, **values: object) -> list[Node]:
        rows = await anyio.to_thread.run_sync(self._read, graph, f"SELECT nodes.* FROM nodes {rest}", values)
        return [Node(*row) for row in rows]

    def _read(self, graph: str, sql: str, values: dict[str, object] | None = None) -> list[Any]:
        path = self._folder / f"{graph}.db"
        with self._explaining_faults():
            try:
                os.utime(path)
            except FileNotFoundError:
                raise not_indexed() from None
            uri = f"{path.absolute().as_uri()}?immutable=1&mode=ro"
            with contextlib.closing(sqlite3.connect(uri, uri=True)) as connection:
                return connection.execute(sql, values or {}).fetchall()

    def _publish(self, db: Database, draft: Path, graph: str, size: GraphSize) -> None:
        db.executescript(_INDEXES)
        db.table("size").insert(msgspec.structs.asdict(size))
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        draft.replace(self._folder / f"{graph}.db")
        self._evict()

    def _evict(self) -> None:
        """Removes what killed builders left, and the graphs longest unused until the rest fit."""
        files: list[tuple[float, int, Path]] = []
        for path in (*self._folder.glob("*.db"), *self._folder.glob("*.draft")):
            with contextlib.suppress(FileNotFoundError):  # Another process evicts too.
                stat = path.stat()
                files.append((stat.st_mtime, stat.st_size, path))
        kept_bytes = 0
        for used_at, size, path in sorted(files, reverse=True):
            kept_bytes += size if path.suffix == ".db" else 0
            unwanted = path.suffix == ".draft" or kept_bytes > self._max_bytes
            if unwanted and used_at < time.time() - IN_USE_SECONDS:
                path.unlink(missing_ok=True)

    @contextlib.contextmanager
    def _explaining_faults(self) -> Generator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            raise InfrastructureError(
                f"The knowledge graph's cache in {self._folder} cannot be used: {error}. "
                "Check that the folder is writable and the disk has room. It is safe to delete."
            ) from error


def _insert(db: Database, part: Part) -> None:
    """Inserts many rows a statement, since Python gives up its lock for each and may wait long to
    regain it.
    """
    for table, rows in (("nodes", list(map(msgspec.structs.astuple, part.nodes))), ("edges", part.edges)):
        for start in range(0, len(rows), _ROWS_A_STATEMENT):
            some = rows[start : start + _ROWS_A_STATEMENT]
            marks = ",".join([f"({','.join('?' * len(some[0]))})"] * len(some))
            db.conn.execute(f"INSERT INTO {table} VALUES {marks}", [value for row in some for value in row])
