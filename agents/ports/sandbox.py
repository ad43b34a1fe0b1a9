"""The sandbox: each job runs in a fresh container, and only a snapshot carries anything forward."""

from collections.abc import Collection
from pathlib import Path
from typing import Literal, Protocol, runtime_checkable

import msgspec

from ...events.values import Image, Limits

TREE = "/app"
OWNER_UID = 1000


class Job(msgspec.Struct, frozen=True, kw_only=True):
    """A bash program to run as root in /app, with nothing on its standard input.

    `$JOB` names a folder that no snapshot includes. It holds `files`, readable by every user, and
    `$JOB/out`, writable by every user, whose regular files come back in the result.
    """

    name: str  # The same after a crash, and different for any other job. Letters, digits and hyphens.
    batch: str
    run: str
    image: str  # A base image's id.
    parent: str | None = None  # The key of the snapshot to start from, instead of the bare image.
    script: str
    files: dict[str, bytes] = msgspec.field(default_factory=dict[str, bytes])
    tree: Path | None = None  # A host folder to copy to /app first, owned by OWNER_UID.
    network: bool = True
    limits: Limits = Limits()
    snapshot: str | None = None  # On exit 0, keep the container's files under this key (hex).
    cache: str | None = None  # Jobs with this key (hex) may share a folder, `$JOB_CACHE`. No snapshot has it.


Ending = Literal["exit", "time", "memory", "processes"]


class JobResult(msgspec.Struct, frozen=True, kw_only=True):
    exit_code: int
    ended_by: Ending = "exit"
    output: bytes = b""  # Both streams. Past the limit: its head, a line that says so, and its tail.
    output_bytes: int = 0  # Before the cut.
    files: dict[str, bytes] = msgspec.field(default_factory=dict[str, bytes])
    files_cut: bool = False  # Some were too large to bring back, so `files` is not the whole of them.
    seconds: float = 0
    cached: bool = False  # The snapshot existed; this is the result of the job that made it.


class SnapshotMissing(Exception):
    """A job's parent is not there. The caller can make it again from the script."""


class Sandbox(Protocol):
    """Faults of the engine or the disk are `InfrastructureError`; an unusable image is `BadInput`."""

    async def prepare(self, name: str | None, dockerfile: str | None) -> Image:
        """Get the base image: the one named, one built from a Dockerfile's path, or the default."""
        ...

    async def run(self, job: Job) -> JobResult:
        """Run the job, or pick it up if it was started before. Cancelling leaves it running.

        Jobs with one snapshot key run once between them. Raises `Interrupted` if the container
        is lost on the way.
        """
        ...

    async def knows(self, name: str) -> bool:
        """Whether a job of this name was started and can still be picked up."""
        ...

    async def has(self, snapshot: str) -> bool: ...

    async def forget(self, name: str) -> None:
        """Remove a job's container, now that its outcome is safe in the log."""
        ...

    async def occupants(self, batch: str) -> set[str]:
        """The runs of a batch that have containers."""
        ...

    async def release(self, batch: str, run: str) -> None:
        """Remove every container that is left of a run."""
        ...


@runtime_checkable
class DropsSnapshots(Protocol):
    """A sandbox with this method frees the snapshots that a finished run no longer needs."""

    async def drop_snapshots(self, batch: str, run: str, needed: Collection[str]) -> None:
        """As `release`. Then remove the snapshots that the run made, unless they are needed or in use."""
        ...


@runtime_checkable
class StartsEarly(Protocol):
    """A sandbox with this method can run a job before its result is asked for."""

    async def start_early(self, job: Job) -> None:
        """Start a job that makes no snapshot, if the machine has room to spare. `run` picks it up."""
        ...
