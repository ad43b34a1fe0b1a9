"""Find the fixes in a repository's history, and make each a task."""

from pathlib import Path
from typing import Any

import click

from ...inputs.harvesting import MAX_COMMITS
from ...operations.validate import HarvestOptions, harvest
from ..console import json_option, run_async, say_json, tell
from ..options import (
    DAY,
    host_from,
    run_options,
    source_options,
    task_options,
    work_options,
)
from ..working import carry_out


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
@run_options
@work_options
@json_option
def command(targets: tuple[str, ...], out: Path | None, **options: Any) -> int:
    """Make a task of each commit or merge of TARGET that changes both code and tests, or say why it is none.

    If --out already holds a harvest, that is resumed, and only new commits are added.
    """
    host, chosen = host_from(options), HarvestOptions.among(options)

    async def work() -> int:
        pending = await harvest(targets, out, host, chosen)
        if options["dry_run"] or not pending.is_empty:
            return await carry_out(pending, options)
        tell("No commit changes both code and tests, so there is no batch.")
        if options["as_json"]:
            say_json({})
        return 0

    return run_async(work)
