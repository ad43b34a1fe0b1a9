"""A snapshot is an image that is tagged by its key, with a record of the result of the job that made it."""

import os
import re
import time
from collections.abc import Collection
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
from anyio import to_thread

from ....agents.ports.sandbox import TREE, JobResult
from . import labels
from .api import EngineApi, Json
from .containers import Container
from .locks import file_lock

MOST_LAYERS = 120  # Engines refuse more than 125, and a container adds two.
_REPOSITORY = "heragent-snapshot"
_DEFAULT_PREFIX = re.compile(r"^(?:localhost|docker\.io/library)/")  # Podman spells it out.


def snapshot_image(key: str) -> str:
    """Returns the name under which `docker run` finds a snapshot."""
    if not re.fullmatch(r"\w{1,128}", key, re.ASCII):
        raise ValueError(f"{key!r} is not a snapshot key")
    return f"{_REPOSITORY}:{key}"


@dataclass(frozen=True)
class Stored:
    id: str
    key: str
    parent_id: str
    names: tuple[str, ...]
    own_bytes: int
    last_used: float


class Snapshots:
    def __init__(self, api: EngineApi, home: Path) -> None:
        self._api = api
        self._folder = home / "snapshots"

    def lock(self, key: str) -> AbstractAsyncContextManager[None]:
        return file_lock(self._folder / f"{key}.lock")

    async def use(self, key: str) -> bool:
        """Returns whether the snapshot is there. Asking counts as a use, which puts off its pruning."""
        found = await self._api.find(f"images/{snapshot_image(key)}") is not None
        with suppress(FileNotFoundError):
            os.utime(self._record(key))
        return found

    async def result(self, key: str) -> JobResult | None:
        """Returns the recorded result. Without one the snapshot is made again, since none may be invented."""
        if not await self.use(key):
            return None
        try:
            return msgspec.msgpack.decode(self._record(key).read_bytes(), type=JobResult)
        except (FileNotFoundError, msgspec.DecodeError):
            return None

    async def save(self, key: str, container: Container, result: JobResult) -> None:
        # The record comes first, so that a crash never leaves an image without one.
        await to_thread.run_sync(self._record(key).write_bytes, msgspec.msgpack.encode(result))
        ours = {labels.ROLE: labels.SNAPSHOT, labels.KEY: key, labels.BATCH: "", labels.RUN: ""}
        name = {"repo": _REPOSITORY, "tag": key}
        source: Json = await self._api.call("GET", f"{container.path}/json")
        parent: Json = await self._api.call("GET", f"images/{source['Image']}/json")
        if len(parent["RootFS"]["Layers"]) < MOST_LAYERS:
            settings = {"Cmd": ["bash"], "Labels": ours, "StopSignal": "SIGTERM"}
            params = name | {"container": container.name, "pause": False}
            await self._api.call("POST", "commit", params, body=settings, seconds=None)
            return
        variables = (entry.partition("=") for entry in source["Config"]["Env"] or ())
        changes = [
            *(f"ENV {variable}={_quoted(value)}" for variable, _, value in variables),
            *(f"LABEL {label}={_quoted(value)}" for label, value in ours.items()),
            f"WORKDIR {TREE}",
            'CMD ["bash"]',
        ]
        async with self._api.stream("GET", f"{container.path}/export") as files:
            params = name | {"fromSrc": "-", "changes": "\n".join(changes)}
            await self._api.complete("images/create", params, files.content.iter_any())

    async def drop(self, key: str) -> None:
        """Removes a snapshot, unless a container, a later snapshot or somebody's own name keeps it."""
        found = await self._api.find(f"images/{snapshot_image(key)}")
        if found and len(found["RepoTags"]) == 1:
            await self._remove(Stored(found["Id"], key, "", (snapshot_image(key),), 0, 0))

    async def stored(self) -> list[Stored]:
        images: list[Json] = await self._api.call("GET", "images/json", {"all": True})
        sizes = {image["Id"]: image["Size"] for image in images}
        found: list[Stored] = []
        for image in images:
            marks: dict[str, str] = image["Labels"] or {}
            if marks.get(labels.ROLE) != labels.SNAPSHOT:
                continue
            key, parent = marks.get(labels.KEY, ""), image.get("ParentId", "")
            tags: list[str] = image["RepoTags"] or []
            names = tuple(_DEFAULT_PREFIX.sub("", tag) for tag in tags if tag != "<none>:<none>")
            try:
                used = self._record(key).stat().st_mtime
            except FileNotFoundError:
                used = image["Created"]
            found.append(Stored(image["Id"], key, parent, names, image["Size"] - sizes.get(parent, 0), used))
        return found

    async def prune(
        self, stored: list[Stored], wanted_bytes: float, spared: Collection[str], idle_seconds: float
    ) -> list[Stored]:
        """Removes the least recently used snapshots until enough is freed, children before their parents.

        The engine itself refuses to remove one that a container, or somebody's own image, is made from.
        """
        remaining = {snapshot.id: snapshot for snapshot in stored}
        unused_since = time.time() - idle_seconds
        candidates = sorted(
            (s for s in stored if s.key not in spared and s.last_used <= unused_since),
            key=lambda snapshot: snapshot.last_used,
        )
        removed: list[Stored] = []
        while wanted_bytes > 0:
            parents = {snapshot.parent_id for snapshot in remaining.values()}
            oldest = next((snapshot for snapshot in candidates if snapshot.id not in parents), None)
            if oldest is None:
                break
            candidates.remove(oldest)
            if await self._remove(oldest):
                removed.append(remaining.pop(oldest.id))
                wanted_bytes -= oldest.own_bytes
        return removed

    async def _remove(self, snapshot: Stored) -> bool:
        # Another name means that somebody exported it, or built on it and inherited its labels.
        if any(name != f"{_REPOSITORY}:{snapshot.key}" for name in snapshot.names):
            return False
        # Without `noprune`, an untagged base image would go with its last snapshot.
        if not await self._api.remove(f"images/{snapshot.id}", {"noprune": True}):
            return False
        if snapshot.names:
            self._record(snapshot.key).unlink(missing_ok=True)
        return True

    def _record(self, key: str) -> Path:
        return self._folder / f"{key}.result"


def _quoted(value: str) -> str:
    return '"' + re.sub(r'(["\\$])', r"\\\1", value).replace("\n", " ") + '"'
