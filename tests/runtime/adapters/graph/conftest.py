import pytest
from heragent.runtime.adapters.graph.stores import GraphOptions, open_graphs
from support.trees import MemoryTree


@pytest.fixture
async def indexed(tmp_path):
    """Indexes some files in SQLite, and gives a function that asks about them."""
    async with open_graphs(GraphOptions(home=tmp_path)) as graphs:

        async def index(files):
            key = ascii(files)
            await graphs.index(key, MemoryTree(files))
            return lambda kind, text="", limit=100: graphs.query(key, kind, text, limit)

        yield index
