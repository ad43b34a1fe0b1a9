"""BuildKit is Docker's newer builder, which is used only for a Dockerfile that the older one cannot read."""

import base64
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence

import anyio

from ....events.errors import InfrastructureError
from .api import Json
from .archives import Streamed
from .engines import Engine

HEREDOC = re.compile(r"""(?<!<)<<-?(["']?)([A-Za-z_]\w*)\1.*\n(?:.*\n)*?\t*\2$""", re.M)
# The engine would fetch this front end from a registry, although it has the same one built in.
STABLE_SYNTAX = re.compile(
    r"^#\s*syntax\s*=\s*(?:docker\.io/)?docker/dockerfile(?::[\d.]+)?[ \t]*$", re.I | re.M
)
_NEWER_FLAG = re.compile(
    r"^[ \t]*(?:RUN[\s\\]+--\w|(?:COPY|ADD)\s+(?:--\S+\s+)*--(?!from|chown))", re.I | re.M
)
_LOGS, _TEXT = 3, 4  # These are field numbers in a StatusResponse and in a VertexLog.


def has_heredoc(dockerfile: str) -> bool:
    return bool(HEREDOC.search(dockerfile))


def is_needed(dockerfile: str) -> bool:
    return has_heredoc(dockerfile) or bool(_NEWER_FLAG.search(dockerfile))


async def build_by_client(engine: Engine, context: Streamed, options: Sequence[str]) -> str | None:
    """Returns what the client printed, if the build failed.

    With the containerd image store, BuildKit takes a context only in a protocol that the client speaks.
    """
    client = shutil.which("docker")
    if not client or (await anyio.run_process([client, "buildx", "version"], check=False)).returncode:
        raise InfrastructureError(
            "The Dockerfile needs BuildKit, and on this engine the `docker` command with buildx. "
            "Install them, then resume."
        )
    address = {"DOCKER_HOST": engine.api.url} if engine.api.url.startswith("unix://") else {}
    with tempfile.TemporaryFile() as archive:
        async for chunk in context:
            archive.write(chunk)
        archive.seek(0)
        done = await anyio.run_process(
            [client, "build", "--progress=plain", *options, "-"],
            stdin=archive,
            stderr=subprocess.STDOUT,
            env=os.environ | address | {"DOCKER_BUILDKIT": "1"},
            check=False,
        )
    return done.stdout.decode(errors="replace").strip() if done.returncode else None


def output_in(message: Json) -> str:
    """Returns what the build's commands printed, from one message of its progress."""
    if message.get("id") != "moby.buildkit.trace":
        return ""
    logs = _fields(base64.b64decode(message.get("aux") or ""), _LOGS)
    return b"".join(text for log in logs for text in _fields(log, _TEXT)).decode(errors="replace")


def _fields(message: bytes, number: int) -> Iterator[bytes]:
    """Yields the values of one field of a protocol buffer that holds only whole numbers and byte strings."""
    at = 0
    while at < len(message):
        key, at = _varint(message, at)
        value, at = _varint(message, at)
        if key & 7 == 2:
            if key >> 3 == number:
                yield message[at : at + value]
            at += value


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, at + index + 1
    return 0, len(data)
