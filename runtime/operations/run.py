"""Setting projects up, and going on with a batch that was stopped."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from ...events.errors import BadInput
from ...events.reader import LOG_NAME, LogReader
from ..adapters.choosing import Host
from ..batch.options import RunOptions, SetupOptions
from ..inputs.benchmarks import benchmark_list
from ..inputs.targets import gather_targets
from .pending import Pending


async def run(targets: Sequence[str], out: Path | None, host: Host, options: SetupOptions) -> Pending:
    listed = options.dataset_file_path
    if options.benchmark and listed:
        raise BadInput("--benchmark and -d each name a project list. Give one of them.")
    if not (targets or listed or options.benchmark):
        raise BadInput("nothing to run. Give a folder, a git URL or owner/repo, or a list of them with -d.")
    if options.benchmark:
        listed = str(await benchmark_list(options.benchmark, host.settings.home))
    projects = await gather_targets(targets, listed, options.mirror, Path.cwd())
    settings = replace(options.run_settings(host.settings, host.sandbox), criterion=options.criterion)
    if options.benchmark or options.criterion or options.naive or options.attempts > 1:
        settings = replace(settings, reuse=False)  # A benchmark's attempt stands alone.
    if options.naive:  # Stock test commands download what they need.
        settings = replace(settings, naive=True, repair="none", model=None, check_network=True)
    return Pending(
        host=host, out=out, options=options, settings=settings, targets=projects, attempts=options.attempts
    )


async def resume(batch: Path, host: Host, options: RunOptions) -> Pending:
    """`batch` is a batch's folder or its log. The options are only compared with those of the log."""
    with LogReader(batch) as log:
        if log.path.name != LOG_NAME:
            raise BadInput(
                f"{batch} is not named {LOG_NAME}. Move it into a folder of its own under that name."
            )
        return Pending(host=host, out=log.path.parent, options=options)
