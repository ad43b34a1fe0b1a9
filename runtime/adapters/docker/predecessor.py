"""A predecessor is a private engine that was at work on the host's network when another took its place.

It gets no new job. The jobs that it has are seen to their end, and its images are copied on demand.
"""

import anyio

from ....agents.ports.sandbox import Job, JobResult
from .containers import Container
from .engines import Engine, greet_private
from .jobs import Jobs, removed_if_lost
from .options import SandboxOptions
from .passthrough import Passthrough
from .private import PrivateEngine
from .snapshots import snapshot_image


class Predecessor:
    def __init__(
        self, private: PrivateEngine, successor: Engine, options: SandboxOptions, passthrough: Passthrough
    ) -> None:
        self._private = private
        self._successor = successor
        self._options = options
        self._passthrough = passthrough
        self._jobs: Jobs | None = None
        self._connecting = anyio.Lock()

    async def jobs(self, *, wake: bool = False) -> Jobs | None:
        """Returns None if the engine has stopped, unless `wake` has it started for the sake of its data."""
        async with self._connecting:
            if not self._private.is_running():
                if not wake:
                    return None
                await self._private.start()
            self._jobs = self._jobs or Jobs(
                await greet_private(self._private), self._options, self._passthrough
            )
            return self._jobs

    async def container_of(self, name: str) -> Container | None:
        """Returns the container of a job that was started here. One that was only created must stay so."""
        container = (jobs := await self.jobs()) and jobs.container(name)
        return container if container and await container.status() in ("running", "exited") else None

    async def pick_up(self, job: Job) -> JobResult | None:
        if not (container := await self.container_of(job.name)) or self._jobs is None:
            return None
        async with removed_if_lost(container):
            result = await container.outcome(job)
            if job.snapshot and result.exit_code == 0:
                async with self._jobs.snapshots.lock(job.snapshot):
                    if await self._jobs.snapshots.result(job.snapshot) is None:
                        await self._jobs.snapshots.save(job.snapshot, container, result)
                    await self.hand_down(snapshot_image(job.snapshot))
        return result

    async def hand_down(self, image: str) -> bool:
        """Copies an image to the successor, and returns whether there was one."""
        jobs = await self.jobs(wake=True)
        if jobs is None or await jobs.engine.api.find(f"images/{image}") is None:
            return False
        async with jobs.engine.api.stream("GET", f"images/{image}/get") as saved:
            await self._successor.api.complete("images/load", {"quiet": True}, saved.content.iter_any())
        return True

    async def close(self) -> None:
        if self._jobs:
            await self._jobs.engine.api.close()
