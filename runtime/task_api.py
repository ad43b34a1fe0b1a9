"""The Python API's functions for tasks. Import them from `heragent.runtime.api`.

Each imports what it needs when it is called, so that reading a log does not pay for the engine's clients.
"""

import contextlib
import os
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from ..events.errors import BadInput
from ..events.masking import Masker
from ..events.reader import LogReader
from ..projections.results import Json
from .calling import Place, blocking, host_for, names_of
from .cli.batches import only_run, select

if TYPE_CHECKING:
    from .adapters.choosing import Host
    from .inputs.bugs import Bug


async def reproduce_async(
    target: Place,
    out: Place,
    *,
    fix: Place | Sequence[Place] = (),
    issue: Place | None = None,
    repeats: int = 3,
    touched: bool = False,
    mirror: str | None = None,
    model: str | None = None,
    image: str | None = None,
    test_command: str | None = None,
    install_engine: bool = False,
    pull: bool = True,
    **settings: object,
) -> dict[str, Json]:
    """As `heragent reproduce`. Returns what `project_results.json` then holds."""
    from .inputs.bugs import named_bugs

    if not (fix or issue):
        raise BadInput("nothing to reproduce. Give `fix` or `issue`.")
    host, report = host_for(settings, install_engine, pull), os.fspath(issue) if issue else None
    bugs = await named_bugs(os.fspath(target), names_of(fix), report, mirror, host.sources(), host.github())
    return await _work_on(
        bugs, host, out, repeats, touched, model=model, docker_image_name=image, test_command=test_command
    )


async def harvest_async(
    targets: Place | Sequence[Place],
    out: Place,
    *,
    since: str | None = None,
    limit: int | None = None,
    repeats: int = 3,
    touched: bool = False,
    mirror: str | None = None,
    model: str | None = None,
    image: str | None = None,
    test_command: str | None = None,
    install_engine: bool = False,
    pull: bool = True,
    **settings: object,
) -> dict[str, Json]:
    """As `heragent harvest`. Returns what `project_results.json` then holds."""
    from .inputs.harvesting import MAX_COMMITS, harvest_bugs
    from .inputs.targets import gather_targets
    from .reproduction import fixes_in

    host, known = host_for(settings, install_engine, pull), fixes_in(Path(out))
    projects = await gather_targets(names_of(targets), None, mirror, Path.cwd())
    bugs = await harvest_bugs(
        projects, _moment(since), limit or MAX_COMMITS, known, host.sources(), host.github()
    )
    if not (bugs or known):
        return {}
    return await _work_on(
        bugs, host, out, repeats, touched, model=model, docker_image_name=image, test_command=test_command
    )


async def _work_on(
    bugs: Sequence["Bug"], host: "Host", out: Place, repeats: int, touched: bool, **course: str | None
) -> dict[str, Json]:
    from .batch import Batch
    from .cli.options import run_settings_from
    from .cli.resuming import refuse_another_course
    from .reproduction import opening_of

    if not 1 <= repeats <= 100:
        raise BadInput(f"repeats={repeats} is not a number from 1 to 100.")
    settings = run_settings_from(host.settings, course)
    with contextlib.closing(Batch(Path(out), host)) as batch:
        refuse_another_course(batch, course)
        openings = [opening_of(bug, repeats, batch.masker, touched) for bug in bugs]
        await batch.start([bug.target for bug in bugs], settings, openings=openings)
        return await batch.work()


async def grade_async(
    batch: Place,
    out: Place,
    *,
    predictions: Place | Sequence[Mapping[str, object]] | None = None,
    patch: Place | None = None,
    project: str | None = None,
    install_engine: bool = False,
    pull: bool = True,
    **settings: object,
) -> list[Json]:
    """As `heragent grade --json`. `predictions` is a file, or its rows."""
    from . import grading
    from .batch import Batch

    host = host_for(settings, install_engine, pull)
    with LogReader(Path(batch)) as log:
        if patch and predictions is None:
            given = [grading.read_patch(patch, only_run(log, project).name)]
        elif patch or predictions is None:
            raise BadInput("give one of `patch` and `predictions`.")
        elif isinstance(predictions, str | os.PathLike):
            given = grading.read_predictions(predictions)
        else:
            given = grading.checked_predictions(
                ((f"row {n}", row) for n, row in enumerate(predictions, 1)), "predictions"
            )
        targets, course, openings = await grading.gradings_for(
            log, given, host.sources(), Masker(host.settings.secrets)
        )
    grading.refuse_other_batch(Path(out))
    with contextlib.closing(Batch(Path(out), host)) as grades:
        await grades.start(targets, course, openings=openings)
        return grading.grades_in(await grades.work())


async def export_async(
    batch: Place,
    out: Place,
    *,
    format: str,
    project: str | None = None,
    without: Sequence[str] = (),
    allow: Sequence[str] = (),
    since: str | None = None,
    until: str | None = None,
    max_fix_lines: int | None = None,
    build: bool = False,
    push: str | None = None,
    install_engine: bool = False,
    pull: bool = True,
    **settings: object,
) -> dict[str, str]:
    """As `heragent export --json`: where each project went."""
    from .exporting import Wishes, export_runs

    first, last = ((moment := _moment(day)) and str(moment.date()) for day in (since, until))
    wishes = Wishes(
        without=tuple(without),
        allow=tuple(allow),
        since=first,
        until=last,
        max_fix_lines=max_fix_lines,
        build=build,
        push=push,
    )
    with LogReader(Path(batch)) as log:
        return await export_runs(
            log, select(log, project), format, Path(out), host_for(settings, install_engine, pull), wishes
        )


def _moment(day: str | None) -> datetime | None:
    try:
        return datetime.fromisoformat(day) if day else None
    except ValueError:
        raise BadInput(f"{day!r} is not a date. Write it like 2024-05-01.") from None


reproduce = blocking(reproduce_async)
harvest = blocking(harvest_async)
grade = blocking(grade_async)
export = blocking(export_async)
