"""Web search."""

from typing import Protocol

import msgspec


class Page(msgspec.Struct, frozen=True, kw_only=True):
    """A page is one search result. Strangers wrote it, so it is not to be trusted."""

    url: str
    title: str = ""
    content: str = ""


class SearchFailed(Exception):
    """The service gave no results this time. The run goes on without them."""


class Search(Protocol):
    async def search(self, query: str) -> list[Page]:
        """Returns the best few pages. Raises `SearchFailed`, or `BatchStopped` if the key is refused."""
        ...
