"""Images of certified snapshots: building them, saving them to a file, and pushing them."""

import json
from collections.abc import Sequence
from pathlib import Path

import anyio

from ....events.environment import Environment
from ....events.errors import BadInput, InfrastructureError
from ....replay.exports.environment import OURS, Files, variables_of
from . import labels
from .api import EngineApi, Refused
from .archives import END, file_entry
from .blame import is_fault_of_name
from .docker import snapshot_image
from .network import reach_registry
from .registries import login_for


async def build_image(
    api: EngineApi, snapshot: str, tag: str, environment: Environment, files: Files, more: Sequence[str] = ()
) -> None:
    """`files` go to OURS. Nothing is fetched."""
    lines = [f"FROM {snapshot_image(snapshot)}", f"COPY ours {OURS}", *more, *variables_of(environment)]
    context = {f"ours/{name}": content for name, content in files.items()}
    context["Dockerfile"] = "\n".join([*lines, f'CMD ["bash", "{OURS}/test.sh"]']).encode()
    marks = {labels.ROLE: "export", labels.KEY: ""}
    options = {"t": tag, "networkmode": "none", "forcerm": True, "labels": json.dumps(marks)}
    await api.complete("build", options, b"".join([*(file_entry(*file) for file in context.items()), END]))


async def save_image(api: EngineApi, tag: str, path: Path) -> None:
    async with (
        api.stream("GET", f"images/{tag}/get") as response,
        await anyio.open_file(path, "wb") as archive,
    ):
        async for chunk in response.content.iter_chunked(1 << 20):
            await archive.write(chunk)


async def push_image(api: EngineApi, image: str) -> None:
    name, _, tag = image.rpartition(":")
    await reach_registry(api.url, image)
    try:
        await api.complete(f"images/{name}/push", {"tag": tag}, headers=await login_for(image))
    except Refused as refusal:
        problem = f'Could not push "{image}" ({refusal.reason})'
        if is_fault_of_name(refusal, image):
            raise BadInput(f"{problem}. Check the name, and run `docker login`.") from refusal
        raise InfrastructureError(f"{problem}. Export again when the registry answers.") from refusal
