"""HerAgent from Python: run projects, read a log, fold a projection, add an agent."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..agents.context import Context, Ports
from ..agents.roster import Idle, Roster, built_in
from ..events.base import Blob, Event, Outcome, Record, Request
from ..events.errors import BadInput, HerAgentError, InfrastructureError
from ..events.reader import LogReader
from ..events.wire import named
from ..projections.results import Json
from ..projections.run import Run, view
from ..projections.stream import Fold, P, on
from ..replay import audit as auditing
from .calling import Place, blocking, host_for, names_of
from .cli.batches import only_run, select
from .task_api import (
    export,
    export_async,
    grade,
    grade_async,
    harvest,
    harvest_async,
    reproduce,
    reproduce_async,
)

__all__ = [
    "BadInput",
    "Blob",
    "Context",
    "Event",
    "Fold",
    "HerAgentError",
    "Idle",
    "InfrastructureError",
    "Outcome",
    "Record",
    "Request",
    "Run",
    "audit",
    "export",
    "export_async",
    "fold",
    "grade",
    "grade_async",
    "harvest",
    "harvest_async",
    "load_blob",
    "named",
    "new_roster",
    "on",
    "read_log",
    "reproduce",
    "reproduce_async",
    "run",
    "run_async",
    "view",
]


async def run_async(
    targets: Place | Sequence[Place],
    out: Place,
    *,
    model: str | None = None,
    image: str | None = None,
    mirror: str | None = None,
    test_command: str | None = None,
    run_command: str | None = None,
    install_engine: bool = False,
    pull: bool = True,
    roster: Roster | None = None,
    ports: Ports | None = None,
    **settings: object,
) -> dict[str, Json]:
    """Set up the targets in the batch folder `out`, and return what `project_results.json` then holds.

    A batch that is there already is resumed, and gains the targets that it lacks. `settings` are those of
    docs/settings.md, in lower case and without their prefix. `ports` are adapters for workers, by their
    Protocol.
    """
    # Imported here, so that reading a log does not pay for the engine's clients.
    from .batch import Batch
    from .cli.options import run_settings_from
    from .cli.resuming import refuse_another_course
    from .inputs.targets import gather_targets

    host = host_for(settings, install_engine, pull)
    found, names = host.settings, names_of(targets)
    course = {
        "model": model,
        "docker_image_name": image,
        "test_command": test_command,
        "run_command": run_command,
    }
    if names:
        start = await gather_targets(names, None, mirror, Path.cwd()), run_settings_from(found, course)
    elif any(course.values()):
        raise BadInput("a resumed batch keeps its model, image and commands. `heragent fork` changes them.")
    else:
        start = None
        LogReader(Path(out)).close()  # Refuses a folder that holds no batch, before anything is made in it.
    with contextlib.closing(Batch(Path(out), host)) as batch:
        if start:
            refuse_another_course(batch, course)
            await batch.start(*start)
        return await batch.work(roster=roster, ports=ports)


run = blocking(run_async)


def read_log(batch: Place, project: str | None = None) -> Iterator[Record]:
    """The events of a batch, or of one project, in the order of their commits. It works during a run."""
    with LogReader(Path(batch)) as log:
        yield from log.records(None if project is None else next(iter(select(log, project))))


def load_blob(batch: Place, blob: Blob) -> bytes:
    with LogReader(Path(batch)) as log:
        return log.load(blob)


def fold(batch: Place, projection: type[P], project: str | None = None, until: int | None = None) -> P:
    """A projection of one project's events, up to the position `until`."""
    state = projection()
    with LogReader(Path(batch)) as log:
        for record in log.records(only_run(log, project).run_id, until=until):
            state.apply(record)
    return state


def new_roster() -> Roster:
    """The built-in agents. What you add to it changes no other roster."""
    return built_in().copy()


def audit(batch: Place, roster: Roster | None = None) -> auditing.Audit:
    """As `heragent audit`, with your own deciders too if you give their roster."""
    with LogReader(Path(batch)) as log:
        return auditing.audit(log, roster or built_in())
