"""Turn a fix or a bug report into failing tests in a working environment."""

from pathlib import Path
from typing import Any

import click

from ...operations.validate import ReproduceOptions, reproduce
from ..console import json_option, run_async
from ..options import (
    host_from,
    run_options,
    source_options,
    task_options,
    work_options,
)
from ..working import carry_out


@click.command()
@click.argument("target", required=False)
@click.option(
    "--fix", metavar="COMMIT_OR_PATCH", multiple=True, help="The commit that fixed a bug, or a patch."
)
@click.option("--issue", metavar="FILE_OR_URL", help="A bug report, for which the model writes a test.")
@click.option("-d", "--dataset-file-path", metavar="LIST", help="SWE-bench-style instances: a path or URL.")
@task_options
@click.option("--attempts", type=click.IntRange(1, 100), default=1, help="Runs for each bug, for pass@k.")
@click.option("--out", type=click.Path(path_type=Path), metavar="DIR", help="The batch folder.")
@click.option("--dry-run", is_flag=True, help="Only list the projects, at the commits before their fixes.")
@source_options
@run_options
@work_options
@json_option
def command(out: Path | None, **options: Any) -> int:
    """Set up TARGET before a bug's fix, and find the tests that fail because of the bug."""
    host, chosen = host_from(options), ReproduceOptions.among(options)

    async def work() -> int:
        return await carry_out(await reproduce(options["target"], out, host, chosen), options)

    return run_async(work)
