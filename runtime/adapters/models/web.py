"""Searches the web through Tavily or SearXNG. Only their result lists are read: no page is ever fetched."""

import anyio
import httpx
import msgspec

from ....agents.ports.search import Page, SearchFailed
from ....events.errors import BatchStopped

TAVILY_URL = "https://api.tavily.com"
MAX_PAGES = 5
MAX_BYTES = 2 << 20
MAX_SECONDS = 30


class _Result(msgspec.Struct):
    url: str
    title: str | None = None
    content: str | None = None


class _Results(msgspec.Struct):
    results: list[_Result]


class Tavily:
    def __init__(self, key: str, url: str | None = None) -> None:
        self._key = key
        self._url = f"{(url or TAVILY_URL).rstrip('/')}/search"

    async def search(self, query: str) -> list[Page]:
        request = httpx.Request(
            "POST",
            self._url,
            headers={"Authorization": f"Bearer {self._key}"},
            json={"query": query[:400], "max_results": MAX_PAGES},
        )
        return await _pages("Tavily", request, "Correct or unset PROMETHEUS_TAVILY_API_KEY")


class SearXNG:
    def __init__(self, url: str) -> None:
        self._url = f"{url.rstrip('/').removesuffix('/search')}/search"

    async def search(self, query: str) -> list[Page]:
        request = httpx.Request("GET", self._url, params={"q": query, "format": "json"})
        return await _pages("SearXNG", request, "Add json to search.formats in its settings.yml")


async def _pages(service: str, request: httpx.Request, if_refused: str) -> list[Page]:
    try:
        with anyio.fail_after(MAX_SECONDS):
            status, body = await _fetch(service, request)
    except (httpx.HTTPError, TimeoutError) as error:
        raise SearchFailed(f"{service} did not answer ({type(error).__name__})") from None
    if status in (401, 403):
        raise BatchStopped(
            f"{service} refused a search with {status}. {if_refused}, then run `heragent resume`."
        )
    if status != 200:
        raise SearchFailed(f"{service} answered {status}")
    try:
        results = msgspec.json.decode(body, type=_Results).results[:MAX_PAGES]
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise SearchFailed(f"{service} answered with something other than search results") from None
    return [Page(url=found.url, title=found.title or "", content=found.content or "") for found in results]


async def _fetch(service: str, request: httpx.Request) -> tuple[int, bytearray]:
    body = bytearray()
    async with httpx.AsyncClient(timeout=None) as client:
        response = await client.send(request, stream=True)
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > MAX_BYTES:
                raise SearchFailed(f"{service} answered with more than {MAX_BYTES >> 20} MiB")
    return response.status_code, body
