"""Set up projects, and certify how far each gets."""

from pathlib import Path
from typing import Any

import click

from ...batch.options import SetupOptions
from ...operations.run import run
from ..console import json_option, run_async
from ..options import host_from, run_options, source_options, work_options
from ..working import carry_out


@click.command()
@click.argument("targets", nargs=-1, metavar="[TARGET]...")
@click.option("-d", "--dataset-file-path", metavar="LIST", help="A project list: a path or URL.")
@click.option("--benchmark", metavar="NAME", help="One of the five published lists, instead of -d.")
@click.option(
    "--criterion",
    type=click.Choice(["envbench", "repo2run", "installamatic", "executionagent"], case_sensitive=False),
    help="Also work toward that benchmark's own success rule, and report it.",
)
@click.option("--attempts", type=click.IntRange(1, 100), default=1, help="Runs of each project, for pass@k.")
@click.option("--naive", is_flag=True, help="The baseline: stock install and test commands, and no repair.")
@click.option("--out", type=click.Path(path_type=Path), metavar="DIR", help="The batch folder.")
@click.option("--dry-run", is_flag=True, help="Only list the projects.")
@source_options
@run_options
@work_options
@json_option
def command(targets: tuple[str, ...], out: Path | None, **options: Any) -> int:
    """Set up each TARGET: a folder, a git URL or owner/repo, with an optional @ref.

    If --out already holds a batch, that is resumed, and the targets that it lacks are added.
    """
    host, chosen = host_from(options), SetupOptions.among(options)

    async def work() -> int:
        return await carry_out(await run(targets, out, host, chosen), options)

    return run_async(work)
