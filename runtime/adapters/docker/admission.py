"""Admission holds a job back until the engine's machine has the memory and the disk for it."""

import math
import re
import shutil
import sys
import time
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from pathlib import Path

import anyio

from ....agents.ports.sandbox import Job
from ....events.errors import InfrastructureError
from .caches import Caches
from .options import SandboxOptions
from .snapshots import Snapshots

# Another process may be between two jobs that use a snapshot, with no container to show for it.
IDLE_SECONDS = 600
_SURVEY_SECONDS = 60
_POLL_SECONDS = 0.5
# A job that has just started has not yet taken the memory that it will.
_YOUNG_SECONDS = 5
_YOUNG_JOB_MB = 128


def available_memory_mb() -> float:
    try:
        found = re.search(r"MemAvailable:\s+(\d+)", Path("/proc/meminfo").read_text())
    except OSError:
        return math.inf
    return int(found[1]) / 1024 if found else math.inf


def free_disk_mb(folder: Path) -> float:
    return shutil.disk_usage(folder).free / (1 << 20)


class Admission:
    def __init__(
        self, options: SandboxOptions, snapshots: Snapshots, caches: Caches, data_folder: Path | None
    ) -> None:
        self._options = options
        self._snapshots = snapshots
        self._caches = caches
        self._data_folder = data_folder
        self._places = anyio.Semaphore(options.max_containers or sys.maxsize)
        self._queue = anyio.Lock()
        self._started: dict[str, float] = {}
        self._held: dict[tuple[str, str], set[str]] = {}
        self._made: dict[tuple[str, str], list[str]] = {}
        self._surveyed = -math.inf

    def hold(self, job: Job) -> None:
        """Keeps the job's snapshots and cache from pruning until its run is released."""
        keys = filter(None, (job.parent, job.snapshot, job.cache))
        self._held.setdefault((job.batch, job.run), set()).update(keys)

    def note_made(self, job: Job, snapshot: str) -> None:
        self._made.setdefault((job.batch, job.run), []).append(snapshot)

    def release(self, batch: str, run: str) -> list[str]:
        """Returns the snapshots that the run made, the newest first."""
        self._held.pop((batch, run), None)
        return self._made.pop((batch, run), [])[::-1]

    def held(self) -> set[str]:
        return {key for keys in self._held.values() for key in keys}

    def has_room(self) -> bool:
        return self._missing_disk_mb() <= 0 and not self._lacks_memory()

    @asynccontextmanager
    async def admitted(self, job: Job) -> AsyncGenerator[None]:
        async with self._places:
            async with self._queue:
                await self._wait_for_room()
                self._started[job.name] = time.monotonic()
            try:
                yield
            finally:
                self._started.pop(job.name, None)

    async def _wait_for_room(self) -> None:
        """Waits only while a job of ours may yet give something back, so that the wait always ends."""
        announced = False
        while True:
            await self._prune(urgently=not self._started)
            lacking = "disk" if self._missing_disk_mb() > 0 else "memory" if self._lacks_memory() else None
            if lacking is None or not self._started:
                break
            if not announced:
                self._options.notify(f"Waiting for free {lacking} before starting another container.")
                announced = True
            await anyio.sleep(_POLL_SECONDS)
        if (missing := self._missing_disk_mb()) > 0:
            wanted = self._options.free_disk_mb
            raise InfrastructureError(
                f"The disk of {self._data_folder} has {wanted - missing:.0f} MB free, and a container needs "
                f"{wanted} MB. Free some space (`heragent clean` removes our snapshots), then resume."
            )

    async def _prune(self, *, urgently: bool) -> None:
        missing_mb = self._missing_disk_mb()
        due = time.monotonic() - self._surveyed >= _SURVEY_SECONDS
        if missing_mb <= 0 and not due:
            return
        self._surveyed = time.monotonic()
        held = self.held()
        await self._caches.prune(0 if missing_mb > 0 else self._options.idle_caches, held)
        missing_mb = self._missing_disk_mb()
        stored = await self._snapshots.stored()
        excess_mb = sum(snapshot.own_bytes for snapshot in stored) / (1 << 20) - self._options.snapshots_mb
        # When the run would otherwise stop, a snapshot that is merely recent goes too.
        idle = 0 if urgently and missing_mb > 0 else IDLE_SECONDS
        await self._snapshots.prune(stored, max(missing_mb, excess_mb) * (1 << 20), held, idle)

    def _missing_disk_mb(self) -> float:
        return self._options.free_disk_mb - free_disk_mb(self._data_folder) if self._data_folder else 0

    def _lacks_memory(self) -> bool:
        if self._data_folder is None:
            return False
        young = sum(time.monotonic() - started < _YOUNG_SECONDS for started in self._started.values())
        return available_memory_mb() - young * _YOUNG_JOB_MB < self._options.free_memory_mb
