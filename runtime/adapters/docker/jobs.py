"""Each job runs exactly once. The engine's own state says how far an earlier process got with it."""

import re
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from msgspec.structs import replace

from ....agents.ports.sandbox import Job, JobResult, SnapshotMissing
from ....events.errors import InfrastructureError, Interrupted
from . import labels, spool
from .admission import Admission
from .api import Json, Refused
from .bootstrap import ARCHIVED, SERVED, cached_archive, load_bootstrapped
from .caches import Caches
from .confinement import check_confinement
from .containers import Container, DiskFull, container_name, container_settings, labelled_containers
from .engines import Engine
from .identities import Identities
from .options import SandboxOptions
from .passthrough import Passthrough
from .snapshots import Snapshots, snapshot_image

_LOST = ("removing", "dead")
# The second is a root file system that was gone again while the engine made the container.
_NOT_STARTED = re.compile(r"OCI runtime create failed|failed to stat .*/merged/")


async def _nothing_to_inherit(image: str) -> bool:
    return False


class Jobs:
    def __init__(
        self,
        engine: Engine,
        options: SandboxOptions,
        passthrough: Passthrough,
        inherit: Callable[[str], Awaitable[bool]] = _nothing_to_inherit,
    ) -> None:
        self.inherit = inherit  # It copies an image from the engine's predecessor, if that has it.
        self.engine = engine
        self.passthrough = passthrough
        self.snapshots = Snapshots(engine.api, options.home)
        self.identities = Identities(engine, options.home)
        self.caches = Caches(engine.api, options.home)
        self.admission = Admission(options, self.snapshots, self.caches, engine.data_folder)
        self._options = options

    def container(self, name: str, role: str = labels.JOB) -> Container:
        return Container(self.engine.api, container_name(name, role))

    async def run(self, job: Job) -> JobResult:
        self.admission.hold(job)
        container = self.container(job.name)
        if job.snapshot is None:
            async with removed_if_lost(container):
                return await self._execute(job, container)
        async with self.snapshots.lock(job.snapshot):
            earlier = await self.snapshots.result(job.snapshot)
            if await container.status() in (None, "created"):
                earlier = earlier or await self._adopt(job, job.snapshot)
                if earlier:
                    return replace(earlier, cached=True)
            async with removed_if_lost(container):
                result = await self._execute(job, container)
                if result.exit_code == 0 and not earlier:
                    await self.snapshots.save(job.snapshot, container, result)
                    self.admission.note_made(job, job.snapshot)
                return result

    async def start_early(self, job: Job) -> None:
        container = self.container(job.name)
        if self.admission.has_room() and await container.status() is None:
            command = not job.tree and spool.self_contained_command(job, self._packed(job))
            await self.create(
                job, container, self.settings(job, labels.JOB, command or spool.supervisor_command(job))
            )
            if not command:
                await self.fill(job, container)
            await container.start()

    async def release(self, batch: str, run: str) -> list[str]:
        """Removes a run's containers. Returns the snapshots that it made, the newest first."""
        made = self.admission.release(batch, run)
        ours = {labels.ROLE: labels.JOB, labels.BATCH: batch, labels.RUN: run}
        for found in await labelled_containers(self.engine.api, ours):
            await Container(self.engine.api, found["Id"]).remove()
        return made

    def settings(self, job: Job, role: str, command: list[str]) -> Json:
        image = snapshot_image(job.parent) if job.parent else self.identities.known_as(job.image)
        return container_settings(self.engine, job, image, role, command, self.passthrough)

    async def create(self, job: Job, container: Container, settings: Json) -> str:
        if job.parent and not await self.snapshots.use(job.parent):
            raise SnapshotMissing(job.parent)
        if job.cache:
            self.caches.use(job.cache)
        try:
            return await container.create(settings)
        except Refused as refusal:
            if refusal.status != 404:
                raise
        if job.parent:
            raise SnapshotMissing(job.parent)
        return await container.create(settings | {"Image": await self._restore_base(job.image)})

    async def fill(self, job: Job, container: Container) -> None:
        await container.upload(spool.MOUNT, self._packed(job))
        if job.tree:
            await container.upload_tree(job.tree)

    def _packed(self, job: Job) -> bytes:
        return spool.pack(job, self.passthrough, self._share_of_cores(job))

    def _share_of_cores(self, job: Job) -> int:
        """Returns twice an even share, since runs seldom all compile at once. A core needs 1 GB."""
        even = self.engine.cores / self._options.workers
        return max(min(self.engine.cores, max(round(2 * even), 2), job.limits.memory_mb >> 10), 1)

    @asynccontextmanager
    async def explaining_failure(self, job: Job, container: Container) -> AsyncGenerator[None]:
        """Names a confinement that stops every container, and makes a chance failure an interruption."""
        try:
            yield
        except (Interrupted, Refused) as fault:
            if isinstance(fault, Interrupted) or "not permitted" in fault.reason:
                await check_confinement(container)
            elif job.parent and _NOT_STARTED.search(fault.reason):
                # A busy engine now and then fails to start a snapshot. Nothing ran, so a retry is safe.
                raise Interrupted(f"The container {container.name} did not start: {fault.reason}") from fault
            raise

    async def _execute(self, job: Job, container: Container) -> JobResult:
        async with self.explaining_failure(job, container):
            result = await self._see_through(job, container)
        # Even a step that exits 0 may have skipped a download, so neither result is the repository's.
        network = self.engine.private_network if job.network else None
        if network and network.failed_since(await container.started_at()):
            raise Interrupted(f"The private engine's network failed while {container.name} was running.")
        return result

    async def _see_through(self, job: Job, container: Container) -> JobResult:
        status = await container.status()
        if status in _LOST:
            raise Interrupted(f"The container {container.name} was removed before its result was read.")
        if status not in (None, "created"):
            return await container.outcome(job)
        async with self.admission.admitted(job):
            is_new = status is None
            command = is_new and not job.tree and spool.self_contained_command(job, self._packed(job))
            if is_new:
                settings = self.settings(job, labels.JOB, command or spool.supervisor_command(job))
                await self.create(job, container, settings)
            if command:
                return await container.outcome(job, start=True)
            await self.fill(job, container)
            await container.start()
            return await container.outcome(job)

    async def _adopt(self, job: Job, key: str) -> JobResult | None:
        """Returns the result of another job with this key, whose own client was cancelled or killed."""
        for found in await labelled_containers(self.engine.api, {labels.ROLE: labels.JOB, labels.KEY: key}):
            if found["State"] in ("running", "exited"):
                other = Container(self.engine.api, found["Id"])
                with suppress(Interrupted, Refused, DiskFull):
                    result = await self._execute(job, other)
                    if result.exit_code == 0:
                        await self.snapshots.save(key, other, result)
                        return result
        return None

    async def _restore_base(self, image: str) -> str:
        if local := await self.identities.find(image):
            return local
        if await self.inherit(image):
            return image
        for suite in ARCHIVED + SERVED:
            if cached_archive(self._options, self.engine.processor, suite).exists():
                await load_bootstrapped(self.engine, self._options, suite)
        if (local := await self.identities.find(image)) is None:
            raise InfrastructureError(
                f"The base image {image} that this run began with is not in the engine at "
                f"{self.engine.api.url}. Load it there and resume, or start a new run."
            )
        return local


@asynccontextmanager
async def removed_if_lost(container: Container) -> AsyncGenerator[None]:
    """Removes a container that has no result to give, so that the same job can be asked for again."""
    try:
        yield
    except (Interrupted, DiskFull):
        await container.remove()
        raise
    except Refused as refusal:
        if refusal.status in (404, 409) or await container.status() in _LOST:
            raise Interrupted(f"The container {container.name} was removed from outside.") from refusal
        raise
