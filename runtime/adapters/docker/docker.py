"""This module implements the sandbox port on a Docker engine."""

import math
import os
import uuid
from collections.abc import AsyncGenerator, Collection, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import anyio
from anyio.abc import ByteStream

from ....agents.ports.sandbox import (
    OWNER_UID,
    TREE,
    Job,
    JobResult,
    ShellCommand,
    ShellResult,
    SnapshotMissing,
)
from ....events.errors import BadInput, BatchStopped, InfrastructureError
from ....events.values import Image
from ..shells.keeper import Keepers
from . import labels, lasting, spool, terminal
from .admission import IDLE_SECONDS
from .api import EngineApi, Json
from .archives import END, file_entry
from .bootstrap import mirror_to_relay
from .containers import Container, labelled_containers
from .endpoints import unreachable
from .engines import Engine, connect, greet_private, has_any_engine
from .images import Images
from .jobs import Jobs
from .options import SandboxOptions, default_home
from .passthrough import Passthrough, read_passthrough
from .predecessor import Predecessor
from .private import PrivateEngine
from .snapshots import snapshot_image

__all__ = ["Cleaned", "DockerSandbox", "SandboxOptions", "default_home", "open_sandbox", "snapshot_image"]


@dataclass(frozen=True)
class Cleaned:
    containers: int = 0
    volumes: int = 0
    snapshots: int = 0


@asynccontextmanager
async def open_sandbox(options: SandboxOptions) -> AsyncGenerator["DockerSandbox"]:
    """Yields a sandbox that connects on first use. Leaving stops no job, so each can be picked up later."""
    sandbox = DockerSandbox(options)
    try:
        yield sandbox
    finally:
        with anyio.CancelScope(shield=True):
            await sandbox.close()


class DockerSandbox:
    def __init__(self, options: SandboxOptions) -> None:
        self._options = options
        self._jobs: Jobs | None = None
        self._predecessor: Predecessor | None = None
        self._lease: Path | None = None
        self._latest: dict[tuple[str, str], Job] = {}  # These jobs are in flight, by batch and run.
        self._connecting = anyio.Lock()
        self._preparing: dict[tuple[str | None, str | None], anyio.Lock] = {}
        self._prepared: dict[tuple[str | None, str | None], Image | BadInput] = {}
        self._keepers = Keepers(self._dial)

    @property
    def engine_url(self) -> str | None:
        """Returns the value for DOCKER_HOST, or None before the first use."""
        return self._jobs.engine.api.url if self._jobs else None

    async def engine(self) -> Engine:
        async with self._connected() as jobs:
            return jobs.engine

    async def prepare(self, name: str | None, dockerfile: str | None) -> Image:
        wanted = (name, None if name else dockerfile)
        async with self._preparing.setdefault(wanted, anyio.Lock()), self._connected() as jobs:
            if wanted not in self._prepared:
                try:
                    self._prepared[wanted] = await Images(jobs, self._options).prepare(*wanted)
                except BadInput as refusal:
                    self._prepared[wanted] = refusal
        if isinstance(prepared := self._prepared[wanted], BadInput):
            raise BadInput(str(prepared))
        return prepared

    async def run(self, job: Job) -> JobResult:
        self._latest[job.batch, job.run] = job
        try:
            async with self._connected() as jobs:
                picked_up = self._predecessor and await self._predecessor.pick_up(job)
                return picked_up or await jobs.run(job)
        finally:
            self._latest.pop((job.batch, job.run), None)

    async def start_early(self, job: Job) -> None:
        """Starts a job early while every run at work has two cores, unless containers are limited."""
        at_work = len({*self._latest, (job.batch, job.run)})
        with suppress(InfrastructureError, SnapshotMissing):  # `run` will meet it too, and tell of it.
            async with self._connected() as jobs:
                if 2 * at_work <= jobs.engine.cores and not self._options.max_containers:
                    await jobs.start_early(job)

    async def open_shell(self, job: Job, orphan_seconds: float) -> None:
        async with self._connected() as jobs:
            await lasting.start_lasting(jobs, job, orphan_seconds)
        await self.attach(job.name)

    async def attach(self, name: str) -> None:
        await self._keepers.attach(name)

    async def detach(self, name: str) -> None:
        await self._keepers.detach(name)

    async def step(self, name: str, command: ShellCommand) -> ShellResult:
        return await self._keepers.step(name, command)

    async def _dial(self, name: str) -> ByteStream:
        async with self._connected() as jobs:
            return await lasting.dial(jobs.container(name))

    async def latest_output(self, batch: str, run: str) -> bytes:
        """Returns the end of what a run's job in flight has printed. Looking never disturbs the job."""
        if self._jobs and (job := self._latest.get((batch, run))):
            with suppress(InfrastructureError):  # It may not have started yet, or may just have gone.
                return await self._jobs.container(job.name).latest_output(job)
        return b""

    async def local_name(self, image: str) -> str | None:
        """Returns what the engine calls the base image with this recorded id, if it has it."""
        async with self._connected() as jobs:
            return await jobs.identities.find(image)

    async def knows(self, name: str) -> bool:
        async with self._connected() as jobs:
            if self._predecessor and await self._predecessor.container_of(name):
                return True
            return await jobs.container(name).status() not in (None, "removing", "dead")

    async def has(self, snapshot: str) -> bool:
        async with self._connected() as jobs:
            return await jobs.snapshots.use(snapshot)

    async def forget(self, name: str) -> None:
        await self.detach(name)
        for jobs in await self._every_engine():
            await jobs.container(name).remove()

    async def occupants(self, batch: str) -> set[str]:
        if self._jobs is None and not await has_any_engine(self._options):
            return set()
        wanted = {labels.ROLE: labels.JOB, labels.BATCH: batch}
        return {
            container["Labels"][labels.RUN]
            for jobs in await self._every_engine()
            for container in await labelled_containers(jobs.engine.api, wanted)
        }

    async def release(self, batch: str, run: str) -> None:
        await self._keepers.detach_all(run)
        for jobs in await self._every_engine():
            await jobs.release(batch, run)

    async def drop_snapshots(self, batch: str, run: str, needed: Collection[str]) -> None:
        await self._keepers.detach_all(run)
        for jobs in await self._every_engine():
            for key in await jobs.release(batch, run):
                if key not in needed and key not in jobs.admission.held():
                    await jobs.snapshots.drop(key)

    async def keep(self, job: Job) -> str:
        """Leaves a container running until `clean`, with the job's files in /app. Returns its id."""
        async with self._connected() as jobs:
            container = jobs.container(job.name, labels.KEPT)
            settings = jobs.settings(job, labels.KEPT, ["bash", "-c", "while :; do sleep 1d & wait; done"])
            settings["Env"] = [f"{k}={v}" for k, v in spool.job_variables(job, jobs.passthrough).items()]
            identity = await jobs.create(job, container, settings)
            await jobs.fill(job, container)
            files = (file_entry(name, content, 0o755, OWNER_UID) for name, content in job.files.items())
            await container.upload(TREE, b"".join([*files, END]))
            await container.start()
            return identity

    async def shell(self, job: Job, mount: Path | None = None, command: Sequence[str] = ()) -> int:
        """Sources the job's script and starts `command` or bash with `mount` as /app. Returns its code."""
        if mount and not mount.is_dir():
            raise BadInput(f"Cannot mount {mount}: it is not a folder. Name the folder of a checkout.")
        interactive = terminal.is_interactive()
        start = f'source {spool.CONTROL}/environment; source {spool.CONTROL}/script </dev/null; exec "$@"'
        async with self._connected() as jobs:
            container = jobs.container(uuid.uuid4().hex, labels.SHELL)
            settings = jobs.settings(
                job, labels.SHELL, ["bash", "-c", start, "heragent", *(command or ["bash"])]
            )
            settings |= {"Tty": interactive, "OpenStdin": True, "StdinOnce": True, "AttachStdin": True}
            if mount:
                bind = {"Type": "bind", "Source": str(mount.resolve()), "Target": TREE}
                settings["HostConfig"]["Mounts"].append(bind)
            try:
                await jobs.create(job, container, settings)
                await container.upload(spool.MOUNT, spool.pack(job, jobs.passthrough))
                if job.tree and not mount:
                    await container.upload_tree(job.tree)
                return await terminal.converse(container, interactive=interactive)
            finally:
                with anyio.CancelScope(shield=True):
                    await container.remove()

    async def clean(self, live: Collection[str] = ()) -> Cleaned:
        """Removes our containers, volumes and snapshots, except what the `live` batches may be using."""
        if self._jobs is None and not await has_any_engine(self._options):
            return Cleaned()
        containers = volumes = snapshots = 0
        for jobs in await self._every_engine(wake=True):
            api = jobs.engine.api
            for role in labels.CONTAINER_ROLES:
                before = await _volumes(api, role, live)
                for found in await labelled_containers(api, {labels.ROLE: role}):
                    if found["Labels"].get(labels.BATCH) not in live:
                        containers += await Container(api, found["Id"]).remove()
                # These remain where somebody removed a container of ours without its volume.
                orphans = await _volumes(api, role, live)
                volumes += len(before - orphans) + sum([await api.remove(f"volumes/{v}") for v in orphans])
            volumes += 0 if live else await jobs.caches.prune(0)
            idle = IDLE_SECONDS if live else -math.inf
            snapshots += len(await jobs.snapshots.prune(await jobs.snapshots.stored(), math.inf, (), idle))
        return Cleaned(containers, volumes, snapshots)

    async def stop_engine(self) -> bool:
        """Stops this home's private engine, if it runs. The user's own engine is never stopped."""
        private = PrivateEngine(self._options.home)
        return any([await one.stop() for one in (private.predecessor(), private) if one])

    async def close(self) -> None:
        await self._keepers.detach_all()
        if self._lease:
            self._lease.unlink(missing_ok=True)
        if self._predecessor:
            await self._predecessor.close()
        if self._jobs:
            await self._jobs.engine.api.close()

    async def _every_engine(self, *, wake: bool = False) -> list[Jobs]:
        async with self._connected() as jobs:
            earlier = self._predecessor and await self._predecessor.jobs(wake=wake)
            return [jobs, earlier] if earlier else [jobs]

    @asynccontextmanager
    async def _connected(self) -> AsyncGenerator[Jobs]:
        try:
            async with self._connecting:
                if self._jobs is None:
                    self._jobs = await self._connect()
                elif (private := self._jobs.engine.private) and not private.is_running():
                    self._options.notify("The private container engine had stopped. Starting it again.")
                    await private.start()
                    await (await greet_private(private)).api.close()
                await self._check_network(self._jobs.engine, self._jobs.passthrough)
            yield self._jobs
        except OSError as error:
            raise InfrastructureError(
                f"The sandbox could not use this machine's files ({error}). Check that the disk has space "
                f"and that {self._options.home} can be written (HERAGENT_HOME moves it), then resume."
            ) from error

    async def _connect(self) -> Jobs:
        passthrough = read_passthrough(os.environ, Path.home())
        if passthrough.withheld:
            self._options.notify(
                f"Not passed to containers, for holding credentials: {', '.join(passthrough.withheld)}."
            )
        try:
            engine = await connect(self._options)
        except InfrastructureError as error:
            raise BatchStopped(str(error)) from error
        if earlier := engine.private and engine.private.predecessor():
            self._predecessor = Predecessor(earlier, engine, self._options, passthrough)
            return Jobs(engine, self._options, passthrough, self._predecessor.hand_down)
        return Jobs(engine, self._options, passthrough)

    async def _check_network(self, engine: Engine, passthrough: Passthrough) -> None:
        """Makes sure that a private engine's network is closed and connected, with the user's ports."""
        if (network := engine.private_network) is None:
            return
        if not network.holds_the_engine():
            raise BatchStopped(
                f"The private engine at {engine.api.url} is on the host's network, so no step may use it. "
                "Unset DOCKER_HOST if it names that engine, then resume."
            )
        if not (self._lease and self._lease.exists()):
            # A bootstrapped image gets its packages from the host's own mirror.
            named = await unreachable(passthrough.endpoints()) | await mirror_to_relay()
            running = await engine.api.call("GET", "containers/json")
            is_idle = all(one["HostConfig"]["NetworkMode"] != engine.network for one in running)
            self._lease = await network.lease(named, is_idle=is_idle)
        elif not network.is_whole():
            self._options.notify("The private engine's network had failed. Connecting it again.")
            await network.connect()


async def _volumes(api: EngineApi, role: str, live: Collection[str]) -> set[str]:
    listing = await api.call("GET", "volumes", {"filters": labels.matching({labels.ROLE: role})})
    volumes: list[Json] = listing["Volumes"] or []
    return {volume["Name"] for volume in volumes if volume["Labels"].get(labels.BATCH) not in live}
