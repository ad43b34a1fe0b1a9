"""Set up projects, and certify how far each gets."""

import contextlib
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from ....events.errors import BadInput
from ....events.values import Target
from ...batch import Batch
from ...inputs.benchmarks import benchmark_list
from ...inputs.targets import gather_targets
from ..batches import mark_newest, new_batch_folder
from ..console import aligned, json_option, run_async, say, say_json
from ..options import course_options, host_from, run_settings_from, source_options, work_options
from ..resuming import announce, refuse_another_course
from ..working import work_on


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
@course_options
@work_options
@json_option
def command(targets: tuple[str, ...], out: Path | None, **options: Any) -> int:
    """Set up each TARGET: a folder, a git URL or owner/repo, with an optional @ref.

    If --out already holds a batch, that is resumed, and the targets that it lacks are added.
    """
    host = host_from(options)
    if options["benchmark"] and options["dataset_file_path"]:
        raise BadInput("--benchmark and -d each name a project list. Give one of them.")
    if not (targets or options["dataset_file_path"] or options["benchmark"]):
        raise BadInput("nothing to run. Give a folder, a git URL or owner/repo, or a list of them with -d.")

    async def run() -> int:
        listed = options["dataset_file_path"]
        if options["benchmark"]:
            listed = str(await benchmark_list(options["benchmark"], host.settings.home))
        projects = await gather_targets(targets, listed, options["mirror"], Path.cwd())
        if options["dry_run"]:
            list_projects(projects, options["as_json"])
            return 0
        settings = replace(run_settings_from(host.settings, options), criterion=options["criterion"])
        if options["benchmark"] or options["criterion"] or options["naive"] or options["attempts"] > 1:
            settings = replace(settings, reuse=False)  # A benchmark's attempt stands alone.
        if options["naive"]:  # Stock test commands download what they need.
            settings = replace(settings, naive=True, repair="none", model=None, check_network=True)
        with contextlib.closing(Batch(out or new_batch_folder(host.settings), host)) as batch:
            earlier = refuse_another_course(batch, options)
            await announce(
                batch, earlier, await batch.start(projects, settings, options["attempts"]), "project"
            )
            mark_newest(host.settings, batch.folder)
            return await work_on(batch, options)

    return run_async(run)


def list_projects(projects: list[Target], as_json: bool) -> None:
    rows = [
        {
            "name": one.name,
            "url": one.url,
            "ref": one.ref,
            "path": one.path or one.subfolder,
            "image": one.image,
        }
        for one in projects
    ]
    if as_json:
        say_json(rows)
    else:
        say("\n".join(aligned([tuple(value or "-" for value in row.values()) for row in rows])))
