"""Open a shell in a finished environment."""

from pathlib import Path
from typing import Any

import click

from ...batch.finding import find_batch_and_project
from ...operations.enter import enter
from ..console import run_async
from ..options import engine_options, host_from


@click.command()
@click.argument("batch", required=False)
@click.argument("project", required=False)
@click.option(
    "--mount",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Map this folder to /app for live editing, and run the project's steps on it.",
)
@click.option("--network", is_flag=True, help="Give a task the network, which a set-up has anyway.")
@engine_options
def command(batch: str | None, project: str | None, mount: Path | None, network: bool, **options: Any) -> int:
    """Open a shell in the environment of PROJECT. If its script failed, just before the failing step."""
    host = host_from(options)
    path, project = find_batch_and_project(host.settings, batch, project)
    return run_async(lambda: enter(path, project, host, mount, network=network))
