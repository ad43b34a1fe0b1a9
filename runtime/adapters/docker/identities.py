"""A base image's recorded id is the digest of its configuration, which is the same on every engine.

Docker's containerd store knows an image by the digest of its manifest instead, which changes when the image
is saved and loaded. There the one is translated into the other.
"""

import contextlib
import json
import re
import tarfile
import tempfile
from pathlib import Path
from typing import IO

from anyio import to_thread

from .api import Json, Refused
from .engines import Engine


class Identities:
    def __init__(self, engine: Engine, home: Path) -> None:
        self._engine = engine
        self._folder = home / "image-ids"
        self._local: dict[str, str] = {}

    async def of(self, local: str) -> str:
        """Returns the id to record for the image that this engine calls `local`."""
        if not self._engine.names_by_manifest:
            return local
        if not (note := self._note(local)).exists():
            # Only a saved image shows the digest, so it is read once and noted.
            with tempfile.TemporaryFile() as archive:
                async with self._engine.api.stream("GET", f"images/{local}/get") as response:
                    async for chunk in response.content.iter_chunked(1 << 20):
                        archive.write(chunk)
                digest = await to_thread.run_sync(_configuration_digest, archive)
            self._folder.mkdir(parents=True, exist_ok=True)
            note.write_text(digest or local)
        recorded = note.read_text() or local
        self._local[recorded] = local
        return recorded

    def known_as(self, recorded: str) -> str:
        return self._local.get(recorded, recorded)

    async def find(self, recorded: str) -> str | None:
        """Returns what this engine calls the image, if it has it."""
        api = self._engine.api
        if await api.find(f"images/{self.known_as(recorded)}"):
            return self.known_as(recorded)
        images: list[Json] = await api.call("GET", "images/json") if self._engine.names_by_manifest else []
        bases = [one["Id"] for one in images if "heragent-snapshot:" not in str(one["RepoTags"])]
        for local in sorted(bases, key=lambda local: not self._note(local).exists()):
            with contextlib.suppress(Refused):  # An image for another platform may not be whole.
                if await self.of(local) == recorded:
                    return local
        return None

    def _note(self, local: str) -> Path:
        return self._folder / local.rpartition(":")[2]


def _configuration_digest(archive: IO[bytes]) -> str | None:
    archive.seek(0)
    with contextlib.suppress(KeyError, IndexError), tarfile.open(fileobj=archive) as saved:
        manifest = saved.extractfile("manifest.json")
        if manifest and (found := re.search(r"[0-9a-f]{64}", json.load(manifest)[0]["Config"])):
            return f"sha256:{found[0]}"
    return None
