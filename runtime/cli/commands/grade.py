"""Grade candidate patches against a batch's tasks, offline."""

import contextlib
from pathlib import Path
from typing import Any

import click

from ....events.errors import BadInput
from ....events.masking import Masker
from ....events.reader import LogReader
from ...batch import Batch
from ...grading import grades_in, gradings_for, read_patch, read_predictions, refuse_other_batch
from ..batches import find_batch_and_project, new_batch_folder, only_run, select
from ..console import json_option, run_async, tell
from ..options import host_from, work_options
from ..working import work_on


@click.command()
@click.argument("batch", required=False)
@click.argument("project", required=False)
@click.option("--patch", metavar="FILE", help="One patch, for PROJECT.")
@click.option("--predictions", metavar="FILE", help="SWE-bench's predictions, for any of the tasks.")
@click.option("--out", type=click.Path(path_type=Path), metavar="DIR", help="The new batch folder.")
@click.option("-g", "--github-token", help="For private repositories; also GITHUB_TOKEN.")
@work_options
@json_option
def command(
    batch: str | None,
    project: str | None,
    patch: str | None,
    predictions: str | None,
    out: Path | None,
    **options: Any,
) -> int:
    """Say of each patch whether it resolves its task in BATCH, and why. The grades are a new batch."""
    host = host_from(options)
    if bool(patch) == bool(predictions):
        raise BadInput("give one of --patch FILE and --predictions FILE.")
    path, project = find_batch_and_project(host.settings, batch, project)

    async def grade() -> int:
        with LogReader(path) as log:
            given = (
                [read_patch(patch, only_run(log, project).name)]
                if patch
                else read_predictions(predictions or "")
            )
            if project and predictions:
                [name] = select(log, project).values()
                given = [one for one in given if one.instance_id == name]
            if not given:
                raise BadInput(f"{predictions} has no prediction for {project}.")
            targets, settings, openings = await gradings_for(
                log, given, host.sources(), Masker(host.settings.secrets)
            )
        refuse_other_batch(out)
        with contextlib.closing(Batch(out or new_batch_folder(host.settings), host)) as grades:
            tell(
                f"Batch {grades.folder}: {await grades.start(targets, settings, openings=openings)} to grade"
            )
            return await work_on(grades, options, grades_in)

    return run_async(grade)
