"""What a process takes over from those that worked on its batch before: images, and containers."""

import contextlib
from collections.abc import AsyncGenerator
from typing import cast

import anyio

from ...agents.context import Context, Ports
from ...agents.ports.sandbox import Sandbox
from ...agents.roster import Roster
from ...events.base import Event, Outcome
from ...events.errors import InfrastructureError
from ...events.planning import ImagePrepared, ImageRequested
from ...events.reader import LogReader
from ...events.run import RunSettings, RunStarted
from ...events.values import Image, Target
from ...projections.kinds import setup_of
from ...projections.run import Run
from ...projections.state import RunState

SWEEP_SECONDS = 60
INTERRUPTED_SWEEP_SECONDS = 3


class Recovery:
    def __init__(self) -> None:
        self.had_containers = False  # Some run that was noted got as far as an image.
        self._batch = ""
        self._images: dict[str | None, Image] = {}  # The key is the name or Dockerfile that was asked for.

    def note(self, run: RunState) -> None:
        self._batch, setup = run.batch, setup_of(run)
        asked, images = _asked_for(run.target, run.settings), setup.images if setup else {}
        for release, image in images.items():
            self._images[asked or (f"debian:{release}" if release else None)] = image
        self.had_containers |= bool(run.image or images)

    def has_image_for(self, first: Event) -> bool:
        """Tells whether the image that a run's first event asks for is known."""
        return isinstance(first, RunStarted) and _asked_for(first.target, first.settings) in self._images

    def on_same_images(self, roster: Roster) -> Roster:
        """Returns a roster that gives later runs the images of the earlier ones.

        A tag may move while a batch is stopped, and its runs must stay comparable.
        """
        usual = roster.workers.get(ImageRequested)
        if usual is None or not self._images:
            return roster

        async def prepare(context: Context[Run], request: ImageRequested) -> Outcome:
            image = self._images.get(request.name or request.dockerfile)
            return ImagePrepared(image=image) if image else await usual.work(context, request)

        roster = roster.copy()
        roster.worker(ImageRequested)(prepare)
        return roster

    @contextlib.asynccontextmanager
    async def sweeping(self, ports: Ports, log: LogReader) -> AsyncGenerator[None]:
        """Removes, on the way out, the containers that no run will come back for.

        A container goes only after its outcome is committed, so a kill can leave a finished run with one.
        Ctrl-C takes those of unfinished runs too, even if their turn had not come.
        """
        sandbox = cast("Sandbox", ports[Sandbox])
        try:
            yield
        except anyio.get_cancelled_exc_class():
            await self._sweep(sandbox, set(log.run_ids()), INTERRUPTED_SWEEP_SECONDS)
            raise
        if self.had_containers:
            await self._sweep(sandbox, {*log.run_ids()} - {*log.run_ids(unfinished=True)}, SWEEP_SECONDS)

    async def _sweep(self, sandbox: Sandbox, runs: set[str], seconds: float) -> None:
        with anyio.move_on_after(seconds, shield=True), contextlib.suppress(InfrastructureError):
            for run_id in runs & await sandbox.occupants(self._batch):
                await sandbox.release(self._batch, run_id)


def _asked_for(target: Target, settings: RunSettings) -> str | None:
    return target.image or settings.image or settings.dockerfile
