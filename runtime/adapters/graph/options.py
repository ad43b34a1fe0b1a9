"""Holds the graph's settings."""

from pathlib import Path

import msgspec

from ....events.errors import BadInput


class GraphOptions(msgspec.Struct, frozen=True, kw_only=True):
    home: Path  # SQLite graphs are kept in its `graphs` folder.
    neo4j_uri: str | None = None
    neo4j_username: str | None = None
    neo4j_password: str | None = None
    neo4j_batch_size: int = 1000  # Nodes or edges in one transaction.
    max_ast_depth: int = 5  # How deeply a definition may be nested in others. Imports count at any depth.
    chunk_size: int = 2000  # Characters.
    chunk_overlap: int = 200  # Never more than half a chunk is repeated.
    max_result_tokens: int = 5000
    max_indexers: int = 2

    def __post_init__(self) -> None:
        for name, value, least in (
            ("PROMETHEUS_NEO4J_BATCH_SIZE", self.neo4j_batch_size, 1),
            ("PROMETHEUS_KNOWLEDGE_GRAPH_MAX_AST_DEPTH", self.max_ast_depth, 0),
            ("PROMETHEUS_KNOWLEDGE_GRAPH_CHUNK_SIZE", self.chunk_size, 100),
            ("PROMETHEUS_KNOWLEDGE_GRAPH_CHUNK_OVERLAP", self.chunk_overlap, 0),
            ("PROMETHEUS_MAX_TOKEN_PER_NEO4J_RESULT", self.max_result_tokens, 100),
            ("max_indexers", self.max_indexers, 1),
        ):
            if value < least:
                raise BadInput(f"{name} is {value}, which is too small. Set it to {least} or more.")
