"""Turn a fix or a bug report into failing tests in a working environment."""

import contextlib
from pathlib import Path
from typing import Any

import click

from ....events.errors import BadInput
from ....events.run import RunSettings
from ...adapters.choosing import Host
from ...batch import Batch
from ...inputs.bugs import Bug, named_bugs, read_instances
from ...reproduction import opening_of
from ..batches import mark_newest, new_batch_folder
from ..console import json_option, run_async, tell
from ..options import (
    Options,
    course_options,
    host_from,
    run_settings_from,
    source_options,
    task_options,
    work_options,
)
from ..resuming import announce, refuse_another_course
from ..working import work_on
from .run import list_projects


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
@course_options
@work_options
@json_option
def command(out: Path | None, **options: Any) -> int:
    """Set up TARGET before a bug's fix, and find the tests that fail because of the bug."""
    host = host_from(options)
    settings = run_settings_from(
        host.settings, options | {"no_reuse": options["no_reuse"] or options["attempts"] > 1}
    )

    async def run() -> int:
        bugs = await _bugs(options, host, has_model=settings.model is not None)
        return await work_on_bugs(bugs, host, settings, out, options)

    return run_async(run)


async def work_on_bugs(
    bugs: list[Bug], host: Host, settings: RunSettings, out: Path | None, options: Options
) -> int:
    targets = [bug.target for bug in bugs]
    if options["dry_run"]:
        list_projects(targets, options["as_json"])
        return 0
    with contextlib.closing(Batch(out or new_batch_folder(host.settings), host)) as batch:
        openings = [opening_of(bug, options["repeats"], batch.masker, options["touched"]) for bug in bugs]
        earlier = refuse_another_course(batch, options)
        added = await batch.start(targets, settings, options.get("attempts", 1), openings)
        await announce(batch, earlier, added, "bug")
        mark_newest(host.settings, batch.folder)
        return await work_on(batch, options)


async def _bugs(options: Options, host: Host, has_model: bool) -> list[Bug]:
    named, fix, issue, cwd = options["target"], options["fix"], options["issue"], Path.cwd()
    if listed := options["dataset_file_path"]:
        if named or fix or issue:
            raise BadInput(
                "a list (-d) gives each bug's repository and fix. Leave out TARGET, --fix and --issue."
            )
        return await read_instances(listed, options["mirror"], cwd, has_model)
    if not named or not (fix or issue):
        raise BadInput("nothing to reproduce. Give a TARGET with --fix or --issue, or a list with -d.")
    if issue and not has_model:
        raise BadInput("--issue needs a model to write the test. Name one with --model, or give only --fix.")
    bugs = await named_bugs(named, fix, issue, options["mirror"], host.sources(), host.github())
    for bug in (
        bug for bug in bugs if "@" in named.rpartition("/")[2] and not named.endswith(f"@{bug.target.ref}")
    ):
        tell(f"The commit before the fix, {bug.target.ref}, is set up instead of that of {named}.")
    return bugs
