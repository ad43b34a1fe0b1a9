"""Continue a run from any event, with other settings, model or code, or with your own script."""

from pathlib import Path
from typing import Any

import click

from ...batch.finding import find_batch_and_project
from ...operations.fork import ForkOptions, fork
from ..console import json_option, run_async
from ..options import host_from, run_options, work_options
from ..working import carry_out


@click.command()
@click.argument("batch", required=False)
@click.argument("project", required=False)
@click.option("--at", type=click.IntRange(1), metavar="SEQ", help="The last event to keep (the run's end).")
@click.option("--out", type=click.Path(path_type=Path), metavar="DIR", help="The new batch folder.")
@click.option("--script", type=click.Path(path_type=Path), metavar="FILE", help="Your edit of the script.")
@click.option("-g", "--github-token", help="For private repositories; also GITHUB_TOKEN.")
@run_options
@work_options
@json_option
def command(batch: str | None, project: str | None, out: Path | None, **options: Any) -> int:
    """Copy PROJECT's events up to SEQ into a new batch, and go on from there. BATCH is left as it is.

    The parent's settings hold, except those that you give.
    """
    host, chosen = host_from(options), ForkOptions.among(options)
    path, project = find_batch_and_project(host.settings, batch, project)

    async def work() -> int:
        return await carry_out(await fork(path, project, out, host, chosen), options)

    return run_async(work)
