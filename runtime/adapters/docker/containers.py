"""This module takes a job's container from creation to removal. Each step can be repeated after a crash."""

import contextlib
import io
import tempfile
from datetime import datetime
from itertools import chain
from pathlib import Path

import anyio
from anyio import to_thread

from ....agents.ports.sandbox import OWNER_UID, TREE, Job, JobResult
from ....events.errors import InfrastructureError, Interrupted
from . import labels, spool
from .api import EngineApi, Json, Refused, Upload
from .archives import END, Streamed, tree_entries
from .caches import cache_mount
from .engines import Engine
from .passthrough import Passthrough

_HOSTNAME = "sandbox"
_GRACE_SECONDS = 120  # The supervisor gets this long to end a job that is past its deadline.
_KILLED = 137


def container_name(job_name: str, role: str = labels.JOB) -> str:
    return f"heragent-{role}-{job_name}"


def container_settings(
    engine: Engine, job: Job, image: str, role: str, command: list[str], passthrough: Passthrough
) -> Json:
    ours = {labels.ROLE: role, labels.BATCH: job.batch, labels.RUN: job.run, labels.KEY: job.snapshot or ""}
    network = engine.network if job.network else "none"
    is_cut_off = role == labels.JOB and spool.is_cut_off(job)
    is_fenced = network == "default"  # A private engine's network is closed from outside instead.
    memory = job.limits.memory_mb << 20
    return {
        "Image": image,
        "Entrypoint": [""],
        "Cmd": spool.fenced(command, passthrough) if is_fenced else command,
        "User": "0:0",
        "WorkingDir": TREE,
        "Hostname": _HOSTNAME,
        # This starts over twice as quickly as the network "none" alone, but a snapshot would inherit it.
        "NetworkDisabled": is_cut_off,
        "Labels": ours,
        "Healthcheck": {"Test": ["NONE"]},
        "StopSignal": "SIGKILL",  # Process 1 ignores any other.
        "HostConfig": {
            "NetworkMode": network,
            # Podman puts these first, and a reverse look-up gives the first name.
            "ExtraHosts": [*["localhost:127.0.0.1"] * engine.is_podman, f"{_HOSTNAME}:127.0.0.1"],
            "Memory": memory,
            "MemorySwap": memory,
            "ShmSize": memory // 2,
            "PidsLimit": job.limits.processes,
            "SecurityOpt": ["no-new-privileges"],
            "CapAdd": ["NET_ADMIN"] * (is_cut_off or is_fenced),  # Only routes.pl gets to use it.
            "CapDrop": ["MKNOD", *["NET_RAW"] * job.network],  # A raw packet would get past the routes.
            "LogConfig": {"Type": "none"},
            # The spool is a volume, because a commit leaves volumes out.
            "Mounts": [
                {"Type": "volume", "Target": spool.MOUNT, "VolumeOptions": {"Labels": ours}},
                *([cache_mount(job.cache)] if job.cache else []),
            ],
        },
    }


class Container:
    def __init__(self, api: EngineApi, name: str) -> None:
        self.api = api
        self.name = name
        self.path = f"containers/{name}"

    async def status(self) -> str | None:
        found = await self.api.find(self.path)
        return found["State"]["Status"] if found else None

    async def started_at(self) -> float:
        found: Json = await self.api.call("GET", f"{self.path}/json")
        return datetime.fromisoformat(found["State"]["StartedAt"]).timestamp()

    async def create(self, settings: Json) -> str:
        # A name is taken before its container can be seen, and stays taken until it is wholly removed.
        for _ in range(300):
            try:
                made = await self.api.call("POST", "containers/create", {"name": self.name}, body=settings)
                return made["Id"]
            except Refused as refusal:
                if refusal.status != 409 and "already in use" not in refusal.reason:  # Podman says 500.
                    raise
            found = await self.api.find(self.path)
            if found and found["State"]["Status"] not in ("removing", "dead"):
                return found["Id"]
            await anyio.sleep(0.1)
        raise InfrastructureError(f"The engine will not free the name {self.name}. Restart it, then resume.")

    async def upload(self, folder: str, archive: Upload) -> None:
        await self.api.call("PUT", f"{self.path}/archive", {"path": folder}, upload=archive, seconds=None)

    async def upload_tree(self, tree: Path) -> None:
        await self.upload("/", Streamed(chain(tree_entries(tree, TREE.lstrip("/"), OWNER_UID), [END])))

    async def start(self) -> None:
        await self.api.call("POST", f"{self.path}/start")

    async def wait(self) -> int:
        return (await self.api.call("POST", f"{self.path}/wait", seconds=None))["StatusCode"]

    async def remove(self) -> bool:
        return await self.api.remove(self.path, {"force": True, "v": True})

    async def outcome(self, job: Job, *, start: bool = False) -> JobResult:
        """Waits for the job's end. Raises `Interrupted` if the container ended without a result."""
        with anyio.move_on_after(job.limits.seconds + _GRACE_SECONDS) as overdue:
            spoken = (
                await to_thread.run_sync(spool.unpack_spoken, await self._start_listening())
                if start
                else None
            )
            if spoken and not spoken.filled_the_disk:
                return spoken.result
            await self.wait()
        if overdue.cancelled_caught:
            await self.api.call("POST", f"{self.path}/kill")
            return JobResult(exit_code=_KILLED, ended_by="time", seconds=job.limits.seconds)
        spooled = await self._read_spool(job)
        if spooled and not spooled.filled_the_disk:
            return spooled.result
        found = await self.api.find(self.path)
        state: Json = found["State"] if found else {}
        if spooled or state.get("ExitCode") == spool.CANNOT_SPOOL:
            raise DiskFull
        if state.get("OOMKilled"):
            return JobResult(exit_code=_KILLED, ended_by="memory")
        raise Interrupted(f"The container {self.name} was stopped from outside before its command ended.")

    async def latest_output(self, job: Job) -> bytes:
        """Returns the end of what the job has printed so far."""
        limit, archive = job.limits.output_bytes // 2, io.BytesIO()
        async with self.api.stream(
            "GET", f"{self.path}/archive", {"path": f"{spool.RESULT}/head"}
        ) as response:
            async for chunk in response.content.iter_any():
                archive.write(chunk)
                if archive.tell() > 2 * limit + spool.LATEST_BYTES:  # The job can write to that file.
                    return b""
        archive.seek(0)
        return spool.unpack_latest(archive, limit)

    async def _start_listening(self) -> bytes:
        """Starts the container, and returns the first line that it prints, or nothing if it prints none."""
        line = bytearray()
        async with self.api.stream(
            "POST", f"{self.path}/attach", {"stream": True, "stdout": True}
        ) as response:
            await self.start()
            with contextlib.suppress(EOFError):
                while not line.endswith(b"\n") and len(line) < 2 * spool.SPOKEN_BYTES:
                    header = await response.content.readexactly(8)
                    line += await response.content.readexactly(int.from_bytes(header[4:]))
        return bytes(line) if line.endswith(b"\n") else b""

    async def _read_spool(self, job: Job) -> spool.Spooled | None:
        limit = job.limits.output_bytes + spool.ALL_FILES_BYTES
        with tempfile.SpooledTemporaryFile(8 << 20) as archive:
            try:
                async with self.api.stream("GET", f"{self.path}/archive", {"path": spool.RESULT}) as response:
                    async for chunk in response.content.iter_any():
                        archive.write(chunk)
                        if archive.tell() > limit:
                            break
            except Refused as refusal:
                if refusal.status == 404:
                    return None
                raise
            whole = archive.tell() <= limit
            archive.seek(0)
            return await to_thread.run_sync(spool.unpack, archive, whole)


class DiskFull(InfrastructureError):
    def __init__(self) -> None:
        super().__init__(
            "The container engine's disk filled up during a command. "
            "Free some space (`heragent clean` removes our snapshots), then resume."
        )


async def labelled_containers(api: EngineApi, wanted: dict[str, str]) -> list[Json]:
    return await api.call("GET", "containers/json", {"all": True, "filters": labels.matching(wanted)})
