"""Downloads a small file within limits of size and time."""

import re
import time
from collections.abc import Mapping

import anyio

from ...events.errors import BadInput, InfrastructureError
from .text import shown

DOWNLOAD_SECONDS = 120
_LIMIT = re.compile(rb"rate limit|abuse detection", re.IGNORECASE)


class RateLimited(InfrastructureError):
    def __init__(self, message: str, until: float | None) -> None:
        super().__init__(f"{message}: its rate limit is reached. Try again later.")
        self.until = until  # This is Unix time, or None if the server names no time.


class Refused(BadInput):
    """The server's answer is final, such as a 404."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(f"{message}. Check the address, or download the file and give its path.")
        self.status = status


def is_url(place: str) -> bool:
    return bool(re.match(r"https?://", place, re.IGNORECASE))


async def download(
    url: str, max_bytes: int, token: str | None = None, accept: str = "*/*", query: object = None
) -> bytes:
    """Returns the body of the answer to a GET, or to a POST of `query` as JSON.

    The token goes to the URL's own host alone: httpx drops it on a redirect to another.
    """
    import httpx

    name = shown(url.partition("?")[0])  # The query of a private link is its key.
    data, login = bytearray(), {"Authorization": f"Bearer {token}"} if token else {}
    try:
        with anyio.fail_after(DOWNLOAD_SECONDS):
            async with (
                httpx.AsyncClient(follow_redirects=True, timeout=30) as client,
                client.stream(
                    "POST" if query else "GET", url, headers=login | {"Accept": accept}, json=query
                ) as reply,
            ):
                status = f"{name} answered {reply.status_code} {reply.reason_phrase}"
                if reply.status_code in (403, 429):
                    # GitHub's secondary limit may be a 403 that only its message tells from a refusal.
                    until, message = _limited_until(reply.headers), await anext(reply.aiter_bytes(4096), b"")
                    if until or reply.status_code == 429 or _LIMIT.search(message):
                        raise RateLimited(status, until)
                if reply.is_server_error or reply.status_code == 408:
                    raise InfrastructureError(f"{status}. Try again later.")
                if not reply.is_success:
                    raise Refused(status, reply.status_code)
                async for chunk in reply.aiter_bytes():
                    data += chunk
                    if len(data) > max_bytes:
                        raise BadInput(f"{name} is larger than the limit of {max_bytes >> 20} MiB. Split it.")
    except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.TooManyRedirects, UnicodeError) as error:
        raise BadInput(f"Cannot download {name}: {error}. Check the address.") from None
    except (httpx.HTTPError, TimeoutError) as error:
        reason = str(error) or "it took too long"
        raise InfrastructureError(
            f"Cannot download {name}: {reason}. Check the network and try again."
        ) from None
    return bytes(data)


def _limited_until(headers: Mapping[str, str]) -> float | None:
    if (seconds := headers.get("retry-after", "")).isdigit():
        return time.time() + int(seconds)
    reset = headers.get("x-ratelimit-reset", "")
    return int(reset) + 1 if headers.get("x-ratelimit-remaining") == "0" and reset.isdigit() else None
