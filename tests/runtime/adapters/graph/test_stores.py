"""The contract of the graph port. Every test of a store runs on SQLite and on a real Neo4j server."""

import contextlib
import json
import secrets
import signal
import subprocess
import sys
import threading
from pathlib import Path
from typing import get_args

import anyio
import msgspec
import pytest
from heragent.agents.ports.graph import QUERY_HELP, Hit, QueryKind
from heragent.events.errors import BadInput, BatchStopped, InfrastructureError
from heragent.runtime.adapters.graph import neo4j_store, sqlite_store
from heragent.runtime.adapters.graph.stores import GraphOptions, StoredGraphs, open_graphs
from msgspec.structs import replace
from support.neo4j import free_port, running_neo4j
from support.trees import MemoryTree

pytestmark = [pytest.mark.anyio, pytest.mark.xdist_group("neo4j")]

LONG = "".join(f"line {number} of the log\n" for number in range(1, 3001))
SHOP = {
    "pyproject.toml": """
        [project]
        name = "shop"
        dependencies = ["PyYAML>=6", "click"]

        [project.scripts]
        shop = "shop.cli:main"
    """,
    "README.md": """
        # Shop

        If you see "libpq-fe.h: No such file", install libpq-dev.
        Les données sont à Zürich.
    """,
    "NOTES.txt": "No file holds libpq, such as fe or h.\n",
    "Dockerfile": 'FROM python\nCMD ["python", "-m", "shop.report"]\n',
    ".github/workflows/ci.yml": """
        jobs:
          unit:
            runs-on: ubuntu-latest
            steps:
              - run: pytest -q
    """,
    "src/shop/__init__.py": "",
    "src/shop/cli.py": "import os\nimport click\nfrom . import stock\n\ndef main():\n    pass\n",
    "src/shop/stock.py": """
        import yaml
        import psycopg2.extras
        from shop import cli

        class Shelf:
            def count(self):
                raise OSError("libpq-fe.h: No such file")

        def count():
            pass
    """,
    "src/shop/report.py": "import matplotlib\n",
    "native/fast.c": '#include <zlib.h>\n#include "sub/fast.h"\n',
    "native/sub/fast.h": "#include <stdio.h>\n",
    "native/sub/other.c": '#include "fast.h"\n#include "steadfast.h"\n',
    "docs/log.md": LONG,
    "logo.png": b"\x89PNG\0\0\0\0",
}


@pytest.fixture(scope="module")
def server():
    with running_neo4j() as server:
        yield server


@pytest.fixture
def on_neo4j(server, tmp_path):
    uri, username, password = server
    return GraphOptions(
        home=tmp_path, neo4j_uri=uri, neo4j_username=username, neo4j_password=password, neo4j_batch_size=25
    )


@pytest.fixture(params=["sqlite", "neo4j"])
def options(request, tmp_path):
    return request.getfixturevalue("on_neo4j") if request.param == "neo4j" else GraphOptions(home=tmp_path)


@pytest.fixture
async def graphs(options):
    async with open_graphs(options) as graphs:
        yield graphs


@pytest.fixture
async def ask(graphs):
    await graphs.index("shop", MemoryTree(SHOP))
    return lambda kind, text="", limit=50: graphs.query("shop", kind, text, limit)


@pytest.fixture
def key():
    return secrets.token_hex(8)


class WatchedTree(MemoryTree):
    def __init__(self, files):
        super().__init__(files)
        self.reads = []

    def read(self, path, limit):
        self.reads.append((path, threading.current_thread()))
        return super().read(path, limit)


def places(hits):
    return [f"{hit.path}:{hit.line}" for hit in hits]


def names(hits):
    return [hit.name for hit in hits]


def test_every_kind_of_query_has_its_help():
    assert list(QUERY_HELP) == list(get_args(QueryKind))


async def test_search_puts_the_docs_that_quote_an_error_first(ask):
    hits = await ask("search", "libpq-fe.h: No such file")
    assert places(hits) == ["README.md:3", "src/shop/stock.py:7", "NOTES.txt:1"]
    assert "install libpq-dev" in hits[0].text


async def test_search_settles_for_some_of_the_words(ask):
    assert (
        places(await ask("search", "fatal error: libpq-fe.h: No such file or directory"))[0] == "README.md:3"
    )
    assert await ask("search", "nowhere") == []


async def test_search_ignores_case_beyond_ascii(ask):
    assert places(await ask("search", "ZÜRICH")) == ["README.md:4"]


async def test_a_line_that_two_chunks_share_is_found_once(ask):
    for number in range(95, 110, 2):
        found = places(await ask("search", f"line {number} of"))
        assert found == [f"docs/log.md:{number}"]


async def test_definitions_are_found_by_name_by_holder_and_by_part(ask):
    assert places(await ask("definition", "count")) == ["src/shop/stock.py:6", "src/shop/stock.py:9"]
    assert places(await ask("definition", "Shelf.count")) == ["src/shop/stock.py:6"]
    shelf = Hit(path="src/shop/stock.py", line=5, kind="definition", name="Shelf", text="class Shelf:")
    assert await ask("definition", "shel") == [shelf]


async def test_a_file_is_read_whole_by_reading_on(ask):
    text = ""
    while len(text) < len(LONG):
        hits = await ask("file", f"/app/docs/log.md:{text.count(chr(10)) + 1}")
        assert hits[0].line == text.count("\n") + 1
        text += "".join(hit.text for hit in hits if hit.kind == "chunk")
    assert text == LONG


async def test_a_file_that_cannot_be_shown_is_described(ask):
    assert [hit.text for hit in await ask("file", "logo.png")] == ["binary"]
    assert [hit.text for hit in await ask("file", "NOTES.txt:99")] == ["1 line"]
    assert await ask("file", "../../etc/passwd") == []


async def test_files_are_listed_by_text_or_glob_shallowest_first(ask):
    assert places(await ask("files", "*.md")) == ["README.md:0", "docs/log.md:0"]
    assert names(await ask("files", "native/**/*.c")) == ["fast.c", "other.c"]
    assert names(await ask("files", "FAST")) == ["fast.c", "fast.h"]
    assert len(await ask("files")) == len(SHOP)


async def test_undeclared_imports_leave_out_the_declared_the_standard_and_our_own(ask):
    assert sorted(names(await ask("undeclared"))) == ["matplotlib", "psycopg2", "steadfast.h", "zlib.h"]
    assert sorted(names(await ask("undeclared", "src/"))) == ["matplotlib", "psycopg2"]


async def test_includers_are_found_however_they_spell_the_path(ask):
    both = ["native/fast.c:2", "native/sub/other.c:1"]
    assert places(await ask("includers", "native/sub/fast.h")) == both
    assert places(await ask("includers", "fast.h")) == both
    assert places(await ask("includers", "<zlib.h>")) == ["native/fast.c:1"]
    assert places(await ask("includers", "shop.stock")) == ["src/shop/cli.py:3"]


async def test_an_entry_point_needs_what_it_reaches_through_a_cycle_and_no_more(ask):
    hits = await ask("needs", "shop")
    assert names(hit for hit in hits if hit.kind == "import") == ["psycopg2", "click", "yaml"]
    assert sorted(names(hit for hit in hits if hit.kind == "file")) == ["__init__.py", "cli.py", "stock.py"]
    assert names(await ask("needs", "Dockerfile"))[0] == "matplotlib"
    assert names(await ask("needs", "native/fast.c")) == ["zlib.h", "fast.h"]


async def test_what_is_declared_is_listed_with_its_place(ask):
    assert [(hit.line, hit.text) for hit in await ask("dependencies")] == [(3, "PyYAML>=6"), (3, "click")]
    assert names(await ask("dependencies", "yaml")) == ["PyYAML"]
    assert places(await ask("entry_points")) == ["pyproject.toml:6", "Dockerfile:2"]
    assert await ask("ci") == [
        Hit(path=".github/workflows/ci.yml", line=5, kind="ci", name="unit", text="pytest -q")
    ]


async def test_answers_keep_to_the_limit_and_say_when_they_are_cut(ask, options):
    assert len(await ask("files", limit=3)) == 3
    assert await ask("search", "libpq", limit=0) == await ask("files", limit=-1) == []
    async with open_graphs(replace(options, max_result_tokens=100)) as graphs:
        start, cut = await graphs.query("shop", "file", "docs/log.md", 50)
    assert LONG.startswith(start.text) and 100 < len(start.text) < 350
    assert cut.kind == "cut"


async def test_query_syntax_stays_text(ask):
    for text in (
        '"',
        "*",
        "qq AND (",
        "NEAR(qq zz)",
        "scope:*",
        "'; SELECT qq --",
        "}) DELETE qq //",
        "\0\ud800\\",
    ):
        assert await ask("search", text) == []
        for kind in ("definition", "file", "undeclared", "includers", "needs", "ci"):
            assert await ask(kind, text) == []
    assert places(await ask("search", "zürich NOT données")) == ["README.md:4"]
    assert await ask("files", "%") == await ask("files", "[*") == await ask("search", "qq " * 5000) == []


async def test_odd_names_and_content_are_stored_as_text(graphs, key):
    path = 'it\'s "odd" $x`%.md'
    await graphs.index(key, MemoryTree({path: "'); DROP TABLE nodes; --\n", "caf\udce9.py": "import a\0b\n"}))
    assert [hit.text for hit in await graphs.query(key, "file", path, 5)] == ["'); DROP TABLE nodes; --\n"]
    assert names(await graphs.query(key, "files", "*.py", 5)) == ["caf?.py"]


async def test_an_empty_tree_has_an_empty_graph(graphs, key):
    for _ in range(2):
        assert msgspec.structs.astuple(await graphs.index(key, MemoryTree({}))) == (0, 0, 0)
    assert [hit for kind in QUERY_HELP for hit in await graphs.query(key, kind, "a", 5)] == []


async def test_graphs_never_mix(ask, graphs, key):
    await graphs.index(
        key, MemoryTree({"README.md": "libpq and walrus\n", "src/shop/cli.py": "import walrus\n"})
    )
    assert places(await graphs.query(key, "search", "libpq", 50)) == ["README.md:1"]
    assert names(await graphs.query(key, "needs", "cli.py", 50)) == ["walrus"]
    assert await ask("search", "walrus") == await ask("includers", "walrus") == []


async def test_a_graph_is_built_once_and_off_the_event_loop(graphs, options, key):
    tree = WatchedTree({"a.md": "one"})
    async with anyio.create_task_group() as tasks:
        for _ in range(4):
            tasks.start_soon(graphs.index, key, tree)
    async with open_graphs(options) as later:
        size = await later.index(key, tree)
    assert msgspec.structs.astuple(size) == (1, 2, 1)
    paths, threads = zip(*tree.reads, strict=True)
    assert paths.count("a.md") == 1 and threading.current_thread() not in threads


async def test_other_settings_give_another_graph(ask, options):
    async with open_graphs(replace(options, max_ast_depth=1)) as shallow:
        await shallow.index("shop", MemoryTree(SHOP))
        assert places(await shallow.query("shop", "definition", "count", 9)) == ["src/shop/stock.py:9"]
    assert len(await ask("definition", "count")) == 2


async def test_builders_that_race_leave_one_whole_graph(graphs, options, key):
    both_have_begun = threading.Barrier(2, timeout=60)

    class Meeting(MemoryTree):
        def read(self, path, limit):
            both_have_begun.wait()
            return super().read(path, limit)

    async with open_graphs(options) as rival, anyio.create_task_group() as tasks:
        for builder in (graphs, rival):
            tasks.start_soon(builder.index, key, Meeting({"a.md": "walrus"}))
    assert places(await graphs.query(key, "search", "walrus", 9)) == ["a.md:1"]
    assert await unfinished(options) == 0


KILLED_BUILDER = """
import anyio, json, os, pathlib, sys
from heragent.runtime.adapters.graph import build
from heragent.runtime.adapters.graph.stores import GraphOptions, open_graphs
build.PART_CHARACTERS = 1
class Tree:
    paths = ["a.md", "b.md"]
    def read(self, path, limit):
        return b"walrus" if path == "a.md" else os.kill(os.getpid(), 9)
async def main(key, options):
    async with open_graphs(GraphOptions(**options | {"home": pathlib.Path(options["home"])})) as graphs:
        await graphs.index(key, Tree())
anyio.run(main, *json.load(sys.stdin))
"""


async def test_a_killed_build_is_never_seen_and_is_cleared_away(graphs, options, key, monkeypatch):
    given = json.dumps([key, msgspec.structs.asdict(options)], default=str)
    killed = subprocess.run([sys.executable, "-c", KILLED_BUILDER], input=given, text=True)
    assert killed.returncode == -signal.SIGKILL
    with pytest.raises(InfrastructureError, match="not in the cache"):
        await graphs.query(key, "search", "walrus", 9)
    await graphs.index(key, MemoryTree({"a.md": "walrus", "b.md": "walrus"}))
    assert places(await graphs.query(key, "search", "walrus", 9)) == ["a.md:1", "b.md:1"]
    assert await unfinished(options) == 1  # It might still be at work.
    count_all_as_unused(monkeypatch)
    await graphs.index(f"{key}2", MemoryTree({}))
    assert await unfinished(options) == 0


async def test_the_graph_longest_unused_makes_room(options, monkeypatch):
    tree = MemoryTree({"a.md": "walrus"})
    async with contextlib.AsyncExitStack() as stack:
        if options.neo4j_uri:
            store = await stack.enter_async_context(neo4j_store.open_neo4j(options, max_nodes=5))
        else:
            await StoredGraphs(sqlite_store.SqliteStore(options.home / "one"), options).index("one", tree)
            one = next((options.home / "one").iterdir()).stat().st_size
            store = sqlite_store.SqliteStore(options.home, max_bytes=one * 5 // 2)
        graphs = StoredGraphs(store, options)
        for key in ("first", "second", "third", "first"):
            await graphs.index(key, tree)
            await anyio.sleep(0.02)  # Longer than a tick of the file system's clock.
        assert await graphs.query("second", "files", "", 1)  # In use, so kept though the cache is over.
        await anyio.sleep(0.02)
        await graphs.index("first", tree)
        count_all_as_unused(monkeypatch)
        await anyio.sleep(0.02)
        await graphs.index("fourth", tree)
        assert await graphs.query("first", "files", "", 1) and await graphs.query("fourth", "files", "", 1)
        with pytest.raises(InfrastructureError, match="not in the cache"):
            await graphs.query("third", "files", "", 1)


def count_all_as_unused(monkeypatch):
    for store in (sqlite_store, neo4j_store):
        monkeypatch.setattr(store, "IN_USE_SECONDS", -1)


async def unfinished(options):
    if not options.neo4j_uri:
        return len([path for path in (options.home / "graphs").iterdir() if path.suffix != ".db"])
    async with neo4j_store.open_neo4j(options) as store:
        named = "MATCH (b:HerAgentBuild) WHERE b.graph IS NOT NULL WITH collect(b.id) AS named "
        strays = "MATCH (n:HerAgentNode) WHERE NOT n.build IN named RETURN count(DISTINCT n.build)"
        return (await store._run(named + strays))[0][0]


async def test_a_refused_password_stops_the_batch_without_showing_it(on_neo4j):
    async with open_graphs(replace(on_neo4j, neo4j_password="not-the-password")) as graphs:
        with pytest.raises(BatchStopped, match=r"refused the user .*PROMETHEUS_NEO4J_PASSWORD") as error:
            await graphs.index("shop", MemoryTree(SHOP))
    assert "not-the-password" not in str(error.value)


@pytest.mark.parametrize("scheme", ["bolt", "neo4j"])
async def test_an_unreachable_server_stops_the_batch(tmp_path, scheme):
    uri = f"{scheme}://127.0.0.1:{free_port()}"
    async with open_graphs(GraphOptions(home=tmp_path, neo4j_uri=uri)) as graphs:
        with pytest.raises(BatchStopped, match=f"Neo4j does not answer at {uri}. Start it"):
            await graphs.index("shop", MemoryTree(SHOP))


@pytest.mark.parametrize(
    "uri", ["127.0.0.1:1", "http://127.0.0.1:1", "bolt://me:hush@127.0.0.1:1", "bolt://"]
)
async def test_a_wrong_address_is_bad_input(tmp_path, uri):
    with pytest.raises(BadInput, match="not a Neo4j address") as error:
        async with open_graphs(GraphOptions(home=tmp_path, neo4j_uri=uri)):
            pass
    assert "hush" not in str(error.value)


async def test_a_damaged_cache_file_is_built_again(tmp_path):
    async with open_graphs(GraphOptions(home=tmp_path / "a ?#% home")) as graphs:
        size = await graphs.index("shop", MemoryTree(SHOP))
        [file] = tmp_path.rglob("*.db")
        file.write_bytes(file.read_bytes()[:20_000])
        assert await graphs.index("shop", MemoryTree(SHOP)) == size
        assert await graphs.query("shop", "search", "libpq", 1)


async def test_a_cache_that_cannot_be_written_is_the_infrastructures_fault(tmp_path):
    (tmp_path / "graphs").write_text("in the way")
    async with open_graphs(GraphOptions(home=tmp_path)) as graphs:
        with pytest.raises(InfrastructureError, match="Check that the folder is writable"):
            await graphs.index("shop", MemoryTree(SHOP))


def test_a_setting_that_is_too_small_is_named():
    with pytest.raises(BadInput, match=r"CHUNK_SIZE is 5, .* 100 or more"):
        GraphOptions(home=Path("unused"), chunk_size=5)
