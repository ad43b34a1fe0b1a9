"""A cache is a volume that only the jobs with its key can see."""

import json
import re
from collections.abc import Collection
from pathlib import Path

from . import labels, spool
from .api import EngineApi, Json

_PREFIX = "heragent-cache-"


def cache_mount(key: str) -> Json:
    if not re.fullmatch(r"\w{1,128}", key, re.ASCII):
        raise ValueError(f"{key!r} is not a cache key")
    options = {"Labels": {labels.ROLE: labels.CACHE}}
    return {"Type": "volume", "Source": _PREFIX + key, "Target": spool.CACHE, "VolumeOptions": options}


class Caches:
    def __init__(self, api: EngineApi, home: Path) -> None:
        self._api = api
        self._folder = home / "caches"

    def use(self, key: str) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        (self._folder / key).touch()

    async def prune(self, keep: int, spared: Collection[str] = ()) -> int:
        """Removes all but the most recently used caches. The engine keeps any that a container has."""
        listing = await self._api.call("GET", "volumes", {"filters": json.dumps({"name": [_PREFIX]})})
        volumes: list[Json] = listing["Volumes"] or []
        keys = {one["Name"].removeprefix(_PREFIX) for one in volumes if one["Name"].startswith(_PREFIX)}
        removed = 0
        for key in sorted(keys - {*spared}, key=self._last_used, reverse=True)[keep:]:
            if await self._api.remove(f"volumes/{_PREFIX}{key}"):
                (self._folder / key).unlink(missing_ok=True)
                removed += 1
        return removed

    def _last_used(self, key: str) -> float:
        try:
            return (self._folder / key).stat().st_mtime
        except FileNotFoundError:
            return 0
