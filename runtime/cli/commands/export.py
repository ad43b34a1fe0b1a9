"""Hand environments, tasks and trajectories to other tools."""

from datetime import datetime
from pathlib import Path
from typing import Any

import click

from ....events.reader import LogReader
from ....projections.reproduction import MARKS
from ...exporting import FORMATS, Wishes, export_runs
from ..batches import find_batch_and_project, select
from ..console import json_option, run_async, say, say_json
from ..options import DAY, engine_options, host_from


@click.command()
@click.argument("batch", required=False)
@click.argument("project", required=False)
@click.option("--format", "name", type=click.Choice(FORMATS), required=True)
@click.option(
    "--out", type=click.Path(path_type=Path), metavar="PATH", required=True, help="A folder or a file."
)
@click.option("--without", type=click.Choice(MARKS), multiple=True, help="Leave out tasks with this mark.")
@click.option("--allow", type=click.Choice(MARKS), multiple=True, help="Keep tasks with this mark.")
@click.option("--since", type=DAY, metavar="DATE", help="Leave out tasks from before this day.")
@click.option("--until", type=DAY, metavar="DATE", help="Leave out tasks from after this day.")
@click.option("--max-fix-lines", type=click.IntRange(0), help="Leave out tasks with a larger fix.")
@click.option("--build", is_flag=True, help="Build each task's image, from its certified snapshots.")
@click.option("--push", metavar="REGISTRY", help="Build them, and push them as REGISTRY/TASK.")
@click.option("-g", "--github-token", help="For private repositories; also GITHUB_TOKEN.")
@engine_options
@json_option
def command(
    batch: str | None,
    project: str | None,
    name: str,
    out: Path,
    since: datetime | None,
    until: datetime | None,
    **options: Any,
) -> None:
    """Export every project of BATCH, or one. Those with nothing to give are named and left out."""
    host = host_from(options)
    path, project = find_batch_and_project(host.settings, batch, project)
    wishes = Wishes(
        since=since and str(since.date()),
        until=until and str(until.date()),
        **{key: options[key] for key in ("without", "allow", "max_fix_lines", "build", "push")},
    )
    with LogReader(path) as log:
        written = run_async(lambda: export_runs(log, select(log, project), name, out, host, wishes))
    if options["as_json"]:
        say_json(written)
    else:
        say("\n".join(f"{called}: {place}" for called, place in written.items()))
