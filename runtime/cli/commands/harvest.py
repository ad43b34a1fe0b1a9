"""Find the fixes in a repository's history, and make each a task."""

from datetime import datetime
from pathlib import Path
from typing import Any

import click

from ...inputs.harvesting import MAX_COMMITS, harvest_bugs
from ...inputs.targets import gather_targets
from ...reproduction import fixes_in
from ..console import json_option, run_async, say_json, tell
from ..options import (
    DAY,
    course_options,
    host_from,
    run_settings_from,
    source_options,
    task_options,
    work_options,
)
from .reproduce import work_on_bugs


@click.command()
@click.argument("targets", nargs=-1, metavar="TARGET...")
@click.option("-d", "--dataset-file-path", metavar="LIST", help="A project list: a path or URL.")
@click.option("--since", type=DAY, metavar="DATE", help="Look at no commit from before this day.")
@click.option(
    "--limit",
    type=click.IntRange(1, MAX_COMMITS),
    default=MAX_COMMITS,
    help="Look at only the newest N commits.",
)
@task_options
@click.option("--out", type=click.Path(path_type=Path), metavar="DIR", help="The batch folder.")
@click.option("--dry-run", is_flag=True, help="Only list the candidates, at the commits before their fixes.")
@source_options
@course_options
@work_options
@json_option
def command(
    targets: tuple[str, ...], since: datetime | None, limit: int, out: Path | None, **options: Any
) -> int:
    """Make a task of each commit or merge of TARGET that changes both code and tests, or say why it is none.

    If --out already holds a harvest, that is resumed, and only new commits are added.
    """
    host = host_from(options)
    settings = run_settings_from(host.settings, options)

    async def harvest() -> int:
        projects = await gather_targets(targets, options["dataset_file_path"], options["mirror"], Path.cwd())
        known = fixes_in(out)
        bugs = await harvest_bugs(projects, since, limit, known, host.sources(), host.github())
        if bugs or known or options["dry_run"]:
            return await work_on_bugs(bugs, host, settings, out, options)
        tell("No commit changes both code and tests, so there is no batch.")
        if options["as_json"]:
            say_json({})
        return 0

    return run_async(harvest)
