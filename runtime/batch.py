"""A batch: many runs in one log, a few at work at a time. Running and resuming are the same thing."""

import contextlib
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import cast

import anyio
from msgspec.structs import replace

from ..agents.context import Ports
from ..agents.ports.sandbox import Sandbox
from ..agents.roster import Roster, built_in
from ..events.base import Input, Record
from ..events.blobs import Packed
from ..events.chain import Chain
from ..events.errors import BadInput, InfrastructureError
from ..events.masking import Masker
from ..events.reader import LOG_NAME, LogReader
from ..events.run import BudgetSpent, RunAdmitted, RunResumed, RunSettings, RunStarted
from ..events.values import Target
from ..events.writer import LogWriter
from ..projections.results import Json, result_of
from ..projections.run import Run
from ..projections.setup_script import SCRIPT_NAME
from ..projections.usage import Usage
from ..replay.outputs import read_results, write_project, write_results
from ..replay.release import code_version
from .adapters import Host, open_ports
from .engine import Engine
from .inputs.targets import folder_names
from .leftovers import Leftovers
from .live import at_work
from .reproduction import Neighbours

Observer = Callable[[Run, Sequence[Record]], None]
RELEASE_SECONDS = 60
INTERRUPTED_RELEASE_SECONDS = 5  # Ctrl-C must not keep the user waiting.


def new_id() -> str:
    return uuid.uuid4().hex[:12]


class Batch:
    """Holds the log's one writer for as long as it is open."""

    def __init__(self, folder: Path, host: Host) -> None:
        self.folder = folder
        self.host = host
        self.results: dict[str, Json] = {}  # By run id, in the order of the list.
        self.left_out: set[str] = set()  # Unfinished runs that must wait for a later resume.
        self.masker = Masker(host.settings.secrets)
        with contextlib.ExitStack() as stack:
            self.writer = stack.enter_context(LogWriter(folder / LOG_NAME))
            self.reader = stack.enter_context(LogReader(folder / LOG_NAME))
            self._open = stack.pop_all()
        self._results_due = 0.0
        self._neighbours = Neighbours()

    def close(self) -> None:
        self._open.close()

    async def start(
        self,
        targets: Sequence[Target],
        settings: RunSettings,
        attempts: int = 1,
        openings: Sequence[tuple[Input, Sequence[Packed]]] = (),  # For each target, its second event.
    ) -> None:
        """One transaction, so that a resume knows of every project or of none."""
        if self.reader.run_ids():
            raise BadInput(
                f"{self.folder} already holds a batch. Use `heragent resume` or `fork`, or another --out."
            )
        batch, code = new_id(), code_version()
        numbers = [number for number in range(1, attempts + 1) for _ in targets]
        tries = [
            replace(target, name=f"{target.name} ({number})") if number > 1 else target
            for target, number in zip(list(targets) * attempts, numbers, strict=True)
        ]
        chains = [Chain(new_id(), self.masker) for _ in tries]
        for chain, target, folder, number in zip(chains, tries, folder_names(tries), numbers, strict=True):
            started = RunStarted(
                batch=batch, folder=folder, target=target, settings=settings, code=code, attempt=number
            )
            chain.seal(started, None)
        for chain, (opening, _) in zip(chains, list(openings) * attempts, strict=False):
            chain.seal(opening, None)
        blobs = [blob for _, stored in openings for blob in stored]
        await self.writer.append([row for chain in chains for row in chain.take()], blobs)

    async def work(
        self, observe: Observer | None = None, roster: Roster | None = None, ports: Ports | None = None
    ) -> dict[str, Json]:
        """Take every unfinished run as far as it goes. `ports` add to the usual ones, or replace them."""
        leftovers, spent, sample = Leftovers(), list[Usage](), None
        for run in self._runs_to_read():
            leftovers.note(run)
            self._neighbours.note(run)
            spent.append(run.view(Usage))
            if run.finished:
                write_project(run, self.reader, self.folder)
            else:
                sample = run
        settings = sample.settings if sample else RunSettings(sandbox=self.host.sandbox)
        batch = sample.batch if sample else new_id()
        waiting = (one for one in self.reader.run_ids(unfinished=True) if one not in self.left_out)
        # A log may be a stranger's, so its batch id must not become a path unchecked.
        if not batch.isalnum():
            raise BadInput(f"{self.reader.path} is damaged: {batch!r} is not a batch id.")
        self._open.enter_context(at_work(self.host.settings.home, batch))
        try:
            async with open_ports(self.host, self.folder, settings, spent) as usual:
                ports = {**usual, **(ports or {})}
                roster = leftovers.on_same_images(roster or built_in())
                engine = Engine(self.writer, self.reader, roster, Run, ports, self.masker)
                deadline = _deadline(self.host.settings.batch_seconds)
                engine.observe = observe
                engine.steer = lambda run: (deadline and deadline(run)) or self._neighbours.offer_to(run)
                async with leftovers.sweeping(ports, self.reader), anyio.create_task_group() as tasks:
                    for _ in range(self.host.settings.max_workers):
                        tasks.start_soon(self._take_turns, engine, waiting)
        finally:
            self.publish()
        return {result["project_name"]: result for result in self.results.values()}

    def _runs_to_read(self) -> Iterator[Run]:
        """Fills in `results`. A finished run whose files are in place is not read again.

        The exceptions are those that later runs depend on: one for each image, and any that spent
        the batch's budget.
        """
        published, ends, images = read_results(self.folder), self.reader.ends(), set[str | None]()
        has_budget = any(
            getattr(self.host.settings, f"batch_max_{kind}") is not None
            for kind in ("calls", "tokens", "cost")
        )
        for run_id in self.reader.run_ids():
            result = published.get(ends.get(run_id, ""))
            if (
                result is None
                or result["base_image_id"] not in images
                or (has_budget and result["usage"]["model_calls"])
                or (
                    result["script_lines"]
                    and not (self.folder / result["playground_path"] / SCRIPT_NAME).exists()
                )
            ):
                run = Run.of(self.reader.records(run_id))
                result = result_of(run)
                yield run
            images.add(result["base_image_id"])
            self.results[run_id] = result

    async def _take_turns(self, engine: Engine[Run], waiting: Iterator[str]) -> None:
        for run_id in waiting:
            if engine.stopped:
                return
            run = engine.load(run_id)
            try:
                run = await engine.drive(
                    run, RunResumed(code=code_version()) if run.admitted else RunAdmitted()
                )
            except anyio.get_cancelled_exc_class():
                with anyio.CancelScope(shield=True), contextlib.suppress(InfrastructureError):
                    await self.writer.append([])
                self.note(engine.load(run_id))
                raise
            finally:
                await _release(engine, run)
            self.note(run)
            self._neighbours.note(run)
            if run.suspended and engine.observe:
                engine.observe(run, [])

    def note(self, run: Run) -> None:
        """Bring a run's files up to date."""
        write_project(run, self.reader, self.folder)  # First: a published entry says its files are there.
        self.results[run.run_id] = result_of(run)
        if time.monotonic() >= self._results_due:
            self.publish()

    def publish(self) -> None:
        began = time.monotonic()
        write_results(self.results.values(), self.folder)
        # With thousands of runs the file is large, so rewriting it gets a twentieth of the time at most.
        took = time.monotonic() - began
        self._results_due = began + took * 20 if took > 0.05 else 0


async def _release(engine: Engine[Run], run: Run) -> None:
    if run.image is not None:
        seconds = INTERRUPTED_RELEASE_SECONDS if run.is_active else RELEASE_SECONDS
        with anyio.move_on_after(seconds, shield=True), contextlib.suppress(InfrastructureError):
            await cast("Sandbox", engine.ports[Sandbox]).release(run.batch, run.run_id)


def _deadline(seconds: float | None) -> Callable[[Run], Input | None] | None:
    if seconds is None:
        return None
    ends = time.monotonic() + seconds
    spent = BudgetSpent(reason=f"the batch's {seconds:g} seconds are over")
    return lambda run: spent if run.out_of_budget is None and time.monotonic() >= ends else None
