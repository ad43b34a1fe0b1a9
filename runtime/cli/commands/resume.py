"""Continue every unfinished run of a batch."""

import contextlib
from typing import Any

import click

from ....events.errors import BadInput
from ....events.reader import LOG_NAME
from ...batch import Batch
from ..batches import find_batch, mark_newest
from ..console import json_option, run_async
from ..options import course_options, host_from, source_options, work_options
from ..resuming import refuse_another_course, take_up
from ..working import work_on


@click.command()
@click.argument("batch", required=False)
@source_options
@course_options
@work_options
@json_option
def command(batch: str | None, **options: Any) -> int:
    """Continue every unfinished run of BATCH (the newest by default) from its last event.

    A batch keeps the course that it began with, so --mirror, -t, -i, --model, --repair and the
    commands are only compared with its log. `heragent fork` changes them.
    """
    host = host_from(options)
    log = find_batch(host.settings, batch)
    if log.name != LOG_NAME:
        raise BadInput(f"{log} is not named {LOG_NAME}. Move it into a folder of its own under that name.")

    async def resume() -> int:
        with contextlib.closing(Batch(log.parent, host)) as opened:
            if not (runs := refuse_another_course(opened, options)):
                raise BadInput(
                    f"{opened.folder} was stopped before it listed its projects. Use `heragent run` again."
                )
            await take_up(opened, runs)
            mark_newest(host.settings, opened.folder)
            return await work_on(opened, options)

    return run_async(resume)
