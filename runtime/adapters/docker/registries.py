"""This module reads a registry's login from the user's Docker configuration. Only the engine is sent it."""

import base64
import contextlib
import json
import os
import re
from pathlib import Path

import anyio
import msgspec

from ....events.errors import BadInput

_HUB = "https://index.docker.io/v1/"
_HELPER_SECONDS = 30


class _Entry(msgspec.Struct):
    auth: str = ""
    identitytoken: str = ""


class _Config(msgspec.Struct, rename="camel"):
    auths: dict[str, _Entry] = {}
    creds_store: str = ""
    cred_helpers: dict[str, str] = {}


class _Secret(msgspec.Struct, rename="pascal"):
    username: str
    secret: str


def registry_of(image: str) -> str:
    first, slash, _ = image.partition("/")
    return first if slash and re.search(r"[.:]|^localhost$", first) and first != "docker.io" else _HUB


async def login_for(image: str) -> dict[str, str]:
    """Returns the header for a pull or a push. The engine wants it even when there is no login."""
    registry = registry_of(image)
    login = await _login(_config(), registry)
    encoded = base64.urlsafe_b64encode(json.dumps(login | {"serveraddress": registry}).encode())
    return {"X-Registry-Auth": encoded.decode()}


def _config() -> _Config:
    path = Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker") / "config.json"
    try:
        return msgspec.json.decode(path.read_text("utf-8-sig").strip() or "{}", type=_Config)
    except FileNotFoundError:
        return _Config()
    except (OSError, ValueError) as error:
        raise BadInput(f"{path} cannot be read: {error}. Correct it, or log in again.") from None


async def _login(config: _Config, registry: str) -> dict[str, str]:
    if re.fullmatch(r"[\w.-]+", helper := config.cred_helpers.get(registry, config.creds_store)):
        # A helper that knows nothing of the registry exits 1.
        with contextlib.suppress(OSError, ValueError), anyio.move_on_after(_HELPER_SECONDS):
            said = await anyio.run_process(
                [f"docker-credential-{helper}", "get"], input=registry.encode(), check=False
            )
            found = msgspec.json.decode(said.stdout, type=_Secret)
            is_token = found.username == "<token>"
            return (
                {"identitytoken": found.secret}
                if is_token
                else {"username": found.username, "password": found.secret}
            )
    entry = next((entry for name, entry in config.auths.items() if _host(name) == _host(registry)), _Entry())
    with contextlib.suppress(ValueError):
        user, _, password = base64.b64decode(entry.auth).decode().partition(":")
        given = {"username": user, "password": password, "identitytoken": entry.identitytoken}
        return {name: value for name, value in given.items() if value}
    return {}


def _host(address: str) -> str:
    return re.sub(r"^https?://", "", address).partition("/")[0]
