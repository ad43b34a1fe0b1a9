"""Graphs in Neo4j 5, side by side in one database. Only nodes labelled `HerAgent…` are touched.

Each attempt to write a graph is a build with a random id, which all its nodes carry. A build gets its
graph's name when it is whole, and a constraint lets only one build have a name.
"""

import contextlib
import logging
import secrets
import urllib.parse
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from typing import Any, LiteralString, get_args

import anyio
import anyio.to_thread
import msgspec
import neo4j
from neo4j import exceptions

from ....agents.ports.graph import GraphSize
from ....events.errors import BadInput, BatchStopped, InfrastructureError
from ....events.masking import without
from .options import GraphOptions
from .schema import (
    DOC_WEIGHT,
    IN_USE_SECONDS,
    EdgeKind,
    Match,
    Node,
    NodeKind,
    Part,
    not_indexed,
    words_of,
)

MAX_CACHE_NODES = 5_000_000
CONNECT_SECONDS = 15
STATEMENT_SECONDS = 300
_MAX_TERM = 1000  # Characters. Neo4j refuses to index a value of more than 8 KB.

# The driver logs each fault before it raises it, and the user should hear of it once.
logging.getLogger("neo4j").addHandler(logging.NullHandler())

_SCHEMA: tuple[LiteralString, ...] = (
    "CREATE CONSTRAINT heragent_graph IF NOT EXISTS FOR (b:HerAgentBuild) REQUIRE b.graph IS UNIQUE",
    "CREATE INDEX heragent_id IF NOT EXISTS FOR (n:HerAgentNode) ON (n.build, n.id)",
    "CREATE INDEX heragent_term IF NOT EXISTS FOR (n:HerAgentNode) ON (n.build, n.kind, n.term)",
    # The words are split here, as SQLite splits them, so that both stores find the same passages.
    """CREATE FULLTEXT INDEX heragent_words IF NOT EXISTS FOR (n:HerAgentNode) ON EACH [n.scope, n.words]
    OPTIONS {indexConfig: {`fulltext.analyzer`: 'whitespace'}}""",
    "CALL db.awaitIndexes(300)",
)
_EDGE_KINDS: tuple[LiteralString, ...] = get_args(EdgeKind)
_LINK: dict[str, LiteralString] = {
    kind: "UNWIND $rows AS row MATCH (a:HerAgentNode {build: $build, id: row[0]}) "
    "MATCH (b:HerAgentNode {build: $build, id: row[2]}) CREATE (a)-[:" + kind.upper() + "]->(b)"
    for kind in _EDGE_KINDS
}
_FIELDS = " RETURN n.id, n.kind, n.path, n.line, n.name, n.text, n.term, n.tag, n.overlap"


@contextlib.asynccontextmanager
async def open_neo4j(options: GraphOptions, max_nodes: int = MAX_CACHE_NODES) -> AsyncGenerator["Neo4jStore"]:
    """Connects on first use, so that a batch that needs no graph needs no server."""
    uri = options.neo4j_uri or ""
    password = options.neo4j_password
    try:
        address = urllib.parse.urlsplit(uri)
        if "@" in uri or not (uri.startswith(("bolt", "neo4j")) and address.hostname) or address.port == 0:
            raise ValueError(uri)
        driver = neo4j.AsyncGraphDatabase.driver(  # pyright: ignore[reportUnknownMemberType]
            uri,
            auth=(options.neo4j_username or "neo4j", password) if password else None,
            telemetry_disabled=True,
            notifications_min_severity="OFF",
            connection_timeout=CONNECT_SECONDS,
            max_transaction_retry_time=CONNECT_SECONDS,
        )
    except (ValueError, exceptions.ConfigurationError):
        shown = f"…@{uri.rpartition('@')[2]}" if "@" in uri else uri
        raise BadInput(
            f'PROMETHEUS_NEO4J_URI is "{shown}", which is not a Neo4j address. Write it like '
            "bolt://localhost:7687, and give the user name and password in their own settings."
        ) from None
    try:
        yield Neo4jStore(driver, options, max_nodes)
    finally:
        with anyio.move_on_after(CONNECT_SECONDS, shield=True):
            await driver.close()


class Neo4jStore:
    def __init__(self, driver: neo4j.AsyncDriver, options: GraphOptions, max_nodes: int) -> None:
        self._driver = driver
        self._options = options
        self._max_nodes = max_nodes
        self._connecting = anyio.Lock()
        self._ready = False

    async def size(self, graph: str) -> GraphSize | None:
        rows = await self._run(
            "MATCH (b:HerAgentBuild {graph: $graph}) SET b.used = timestamp() "
            "RETURN b.files, b.nodes, b.edges",
            graph=graph,
        )
        return next((GraphSize(files=files, nodes=nodes, edges=edges) for files, nodes, edges in rows), None)

    async def write(self, graph: str, files: int, parts: AsyncIterator[Part]) -> GraphSize:
        build = secrets.token_hex(12)
        await self._run("CREATE (:HerAgentBuild {id: $build, used: timestamp()})", build=build)
        nodes = edges = 0
        async for part in parts:
            await self._insert(build, part)
            nodes, edges = nodes + len(part.nodes), edges + len(part.edges)
        size = GraphSize(files=files, nodes=nodes, edges=edges)
        try:
            await self._run(
                "MATCH (b:HerAgentBuild {id: $build}) SET b += $size, b.graph = $graph",
                build=build,
                graph=graph,
                size=msgspec.structs.asdict(size),
            )
        except exceptions.ConstraintError:
            await self._remove(build)  # Another process was first, with the same graph.
        await self._evict()
        return size

    async def select(
        self, graph: str, kind: NodeKind, *, term: str | None = None, holds: str = "", tag: str | None = None
    ) -> list[Node]:
        test = "IS NOT NULL" if term is None else "= $term"
        return await self._nodes(
            graph,
            f"MATCH (n:HerAgentNode {{build: $build, kind: $kind}}) WHERE n.term {test} "
            f"AND n.term CONTAINS $holds AND n.tag = coalesce($tag, n.tag) {_FIELDS} ORDER BY n.id",
            kind=kind,
            term=term and term[:_MAX_TERM],
            holds=holds,
            tag=tag,
        )

    async def follow(
        self, graph: str, ids: Sequence[int], kinds: Sequence[EdgeKind], *, backwards: bool = False
    ) -> list[Node]:
        arrow = "<-[edge]-" if backwards else "-[edge]->"
        return await self._nodes(
            graph,
            f"UNWIND $ids AS id MATCH (:HerAgentNode {{build: $build, id: id}}){arrow}(n) "
            f"WHERE type(edge) IN $kinds WITH DISTINCT n {_FIELDS} ORDER BY n.id",
            ids=list(ids),
            kinds=[kind.upper() for kind in kinds],
        )

    async def search(self, graph: str, words: Sequence[str], match: Match, limit: int) -> list[Node]:
        joint = {"phrase": " ", "all": '" AND "', "any": '" OR "'}[match]
        return await self._nodes(
            graph,
            "CALL db.index.fulltext.queryNodes('heragent_words', '+scope:' + $build + '^0 +words:' + $words) "
            "YIELD node AS n, score WHERE n.build = $build WITH n, score "
            f"ORDER BY score * CASE n.tag WHEN 'doc' THEN $weight ELSE 1 END DESC, n.id "
            f"LIMIT $limit {_FIELDS}",
            words=f'("{joint.join(words)}")',
            weight=DOC_WEIGHT,
            limit=limit,
        )

    async def _nodes(self, graph: str, cypher: LiteralString, **values: object) -> list[Node]:
        builds = await self._run("MATCH (b:HerAgentBuild {graph: $graph}) RETURN b.id", graph=graph)
        if not builds:
            raise not_indexed()
        return [Node(*row) for row in await self._run(cypher, build=builds[0][0], **values)]

    async def _insert(self, build: str, part: Part) -> None:
        create = "UNWIND $rows AS row CREATE (n:HerAgentNode) SET n = row"
        step = self._options.neo4j_batch_size
        for start in range(0, len(part.nodes), step):
            rows = await anyio.to_thread.run_sync(_properties, build, part.nodes[start : start + step])
            await self._run(create, rows=rows)
        for kind, link in _LINK.items():
            edges = [list(edge) for edge in part.edges if edge[1] == kind]
            for start in range(0, len(edges), step):
                await self._run(link, build=build, rows=edges[start : start + step])
        alive = "MATCH (b:HerAgentBuild {id: $build}) WHERE b.used > 0 SET b.used = timestamp() RETURN 1"
        if not await self._run(alive, build=build):
            await self._remove(build)
            raise InfrastructureError("Indexing stood still for so long that its work was removed. Resume.")

    async def _evict(self) -> None:
        """Removes what killed builders left, and the graphs longest unused until the rest fit."""
        builds = await self._run(
            "MATCH (b:HerAgentBuild) RETURN b.id, b.graph, b.nodes, b.used < timestamp() - $idle "
            "ORDER BY b.used DESC",
            idle=IN_USE_SECONDS * 1000,
        )
        kept_nodes = 0
        for build, graph, nodes, idle in builds:
            kept_nodes += nodes if graph else 0
            if idle and (not graph or kept_nodes > self._max_nodes):
                await self._remove(build)

    async def _remove(self, build: str) -> None:
        """Removes a build, its name first and its record last, so that a removal cut short is finished
        later.
        """
        await self._run("MATCH (b:HerAgentBuild {id: $build}) SET b.graph = null, b.used = 0", build=build)
        some = (
            "MATCH (n:HerAgentNode {build: $build}) WHERE n.id IS NOT NULL "
            "WITH n LIMIT $step DETACH DELETE n RETURN count(*)"
        )
        while (await self._run(some, build=build, step=self._options.neo4j_batch_size))[0][0]:
            pass
        await self._run("MATCH (b:HerAgentBuild {id: $build}) DELETE b", build=build)

    async def _run(self, cypher: LiteralString, **values: Any) -> list[Any]:
        uri = self._options.neo4j_uri
        try:
            await self._connect()
            with anyio.fail_after(STATEMENT_SECONDS):
                return (await self._driver.execute_query(cypher, values)).records
        except exceptions.ConstraintError:
            raise
        except exceptions.AuthError as error:
            raise BatchStopped(
                f'Neo4j at {uri} refused the user "{self._options.neo4j_username or "neo4j"}". '
                "Check PROMETHEUS_NEO4J_USERNAME and PROMETHEUS_NEO4J_PASSWORD."
            ) from error
        except (exceptions.DriverError, OSError, ValueError) as error:
            raise BatchStopped(
                f"Neo4j does not answer at {uri}. Start it, correct PROMETHEUS_NEO4J_URI, "
                "or unset that to keep the knowledge graph in SQLite."
            ) from error
        except exceptions.Neo4jError as error:
            said = without(self._options.neo4j_password, error.message or "no reason given")
            reason = said.splitlines()[0]
            raise BatchStopped(
                f"Neo4j at {uri} refused a request: {reason} "
                "HerAgent needs Neo4j 5, and a user who may write and create indexes."
            ) from error

    async def _connect(self) -> None:
        async with self._connecting:
            if self._ready:
                return
            with anyio.fail_after(CONNECT_SECONDS):  # Statements retry, which would delay the bad news.
                await self._driver.verify_connectivity()  # pyright: ignore[reportUnknownMemberType]
            for statement in _SCHEMA:
                try:
                    await self._driver.execute_query(statement)
                except exceptions.ClientError as error:
                    if "AlreadyExists" not in (error.code or ""):  # Another process made it meanwhile.
                        raise
            self._ready = True


def _properties(build: str, nodes: Sequence[Node]) -> list[dict[str, Any]]:
    return [
        msgspec.structs.asdict(node)
        | {"build": build, "term": node.term[:_MAX_TERM]}
        | ({"scope": build, "words": " ".join(words_of(node.text))} if node.kind == "chunk" else {})
        for node in nodes
    ]
