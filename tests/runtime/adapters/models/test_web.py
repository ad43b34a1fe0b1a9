from urllib.parse import parse_qs, urlsplit

import pytest
from heragent.agents.ports.search import Page, SearchFailed
from heragent.events.errors import BatchStopped
from heragent.runtime.adapters.models.web import MAX_BYTES, SearXNG, Tavily
from support.model_server import KEY, ModelServer, Raw, in_turn

pytestmark = pytest.mark.anyio
RESULTS = Raw(
    {"results": [{"url": f"https://example.org/{n}", "title": "T", "content": None} for n in range(9)]}
)


async def test_tavily_gets_a_post_with_a_bearer_key():
    with ModelServer(in_turn(RESULTS)) as server:
        pages = await Tavily(KEY, server.url).search("how & why")
    [seen] = server.seen
    assert (seen.method, seen.path, seen.headers["authorization"]) == ("POST", "/search", f"Bearer {KEY}")
    assert seen.body == {"query": "how & why", "max_results": 5}
    assert pages == [Page(url=f"https://example.org/{n}", title="T") for n in range(5)]


@pytest.mark.parametrize("ending", ["", "/", "/search"])
async def test_searxng_is_asked_for_json(ending):
    with ModelServer(in_turn(RESULTS)) as server:
        assert len(await SearXNG(server.url + ending).search("how & why")) == 5
    asked = urlsplit(server.seen[0].path)
    assert (asked.path, parse_qs(asked.query)) == ("/search", {"q": ["how & why"], "format": ["json"]})


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (None, "did not answer"),
        (Raw({}, 429), "answered 429"),
        (Raw("<html>"), "something other"),
        (Raw("x" * (MAX_BYTES + 1)), "more than 2 MiB"),
    ],
    ids=["dropped", "busy", "html", "huge"],
)
async def test_a_failed_search_is_named(answer, message):
    with ModelServer(in_turn(answer)) as server, pytest.raises(SearchFailed, match=message):
        await SearXNG(server.url).search("q")


async def test_a_refused_key_stops_the_batch():
    with ModelServer(in_turn(Raw({}, 401))) as server, pytest.raises(BatchStopped, match="TAVILY_API_KEY"):
        await Tavily(KEY, server.url).search("q")
