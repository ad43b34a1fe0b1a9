"""This module finds which servers in the user's settings lie at addresses that containers cannot reach."""

import ipaddress
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import anyio

RESOLVER_SETTINGS = Path("/etc/resolv.conf")
_USUAL_PORTS = {"": 80, "http": 80, "https": 443}
_GO_KEYWORDS = ("direct", "off")
_SOCKS_PORT = 1080
_LOOKUP_SECONDS = 2


class Endpoint(NamedTuple):
    host: str
    port: int


def endpoints_in(settings: Iterable[str]) -> Iterator[Endpoint]:
    """Yields the server of each URL in these values. A proxy's may lack a scheme."""
    for word in (word for value in settings for word in re.split(r"[\s,|]+", value)):
        with suppress(ValueError):
            url = urlsplit(word if "://" in word else f"//{word}")
            if url.hostname and url.scheme != "file" and word not in _GO_KEYWORDS:
                yield Endpoint(url.hostname, url.port or _USUAL_PORTS.get(url.scheme, _SOCKS_PORT))


def needs_relay(host: str) -> bool:
    """Returns whether this is an address to which the private engine's network has no route."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return False
    if address.version == 6:  # A link-local one means nothing without the host's interface.
        return not address.is_link_local and Path("/proc/net/if_inet6").exists()
    return address.is_loopback or address.is_link_local


async def unreachable(endpoints: Iterable[Endpoint]) -> set[Endpoint]:
    """Returns the endpoints that need a relay, by address. A name counts only where it leads to loopback."""
    found: set[Endpoint] = set()

    async def look_up(name: str, port: int) -> None:
        with suppress(OSError, UnicodeError), anyio.move_on_after(_LOOKUP_SECONDS):
            for *_, (host, *_) in await anyio.getaddrinfo(name, port):
                if (address := ipaddress.ip_address(host)).is_loopback or address.is_unspecified:
                    found.add(Endpoint("127.0.0.1" if address.is_unspecified else host, port))

    async with anyio.create_task_group() as lookups:
        for endpoint in set(endpoints):
            if needs_relay(endpoint.host):
                found.add(endpoint._replace(host=str(ipaddress.ip_address(endpoint.host))))
            else:
                lookups.start_soon(look_up, *endpoint)
    return {endpoint for endpoint in found if needs_relay(endpoint.host)}


def unreachable_resolvers() -> set[Endpoint]:
    text = RESOLVER_SETTINGS.read_text(errors="replace") if RESOLVER_SETTINGS.exists() else ""
    named = re.findall(r"^nameserver\s+(\S+)", text, re.MULTILINE) or ["127.0.0.1"]  # That is libc's default.
    return {Endpoint(host, 53) for host in named if needs_relay(host)}
