"""Run the exported script and checks again, from the bare base image."""

import textwrap
from typing import Any

import click
import msgspec

from ....events.reader import LogReader
from ....projections.run import Run
from ...adapters.docker.docker import open_sandbox
from ...verification import Verification, verify
from ..batches import find_batch_and_project, select
from ..console import json_option, run_async, say, say_json, tell
from ..main import BELOW_REQUIREMENT
from ..options import engine_options, host_from


@click.command()
@click.argument("batch", required=False)
@click.argument("project", required=False)
@engine_options
@json_option
def command(batch: str | None, project: str | None, **options: Any) -> int:
    """Confirm the levels that BATCH claims, with no snapshot. Exits 1 if one does not hold."""
    host = host_from(options)
    path, project = find_batch_and_project(host.settings, batch, project)
    show = tell if options["as_json"] else say

    async def verify_all() -> list[Verification]:
        found: list[Verification] = []
        async with open_sandbox(host.sandbox_options()) as sandbox:
            with LogReader(path) as log:
                for run_id in select(log, project):
                    found.append(await verify(Run.of(log.records(run_id)), sandbox, host.sources()))
                    show(_shown(found[-1]))
        return found

    found = run_async(verify_all)
    if options["as_json"]:
        say_json({one.project: msgspec.to_builtins(one) for one in found})
    return 0 if all(one.confirmed for one in found) else BELOW_REQUIREMENT


def _shown(found: Verification) -> str:
    if found.claimed == "none":
        return f"{found.project}: it reached no level, so there is nothing to confirm"
    lines = [f"{found.project}: {found.claimed} is {'confirmed' if found.confirmed else 'NOT confirmed'}"]
    lines += [f"  {level} {outcome}" for level, outcome in found.levels.items()]
    return "\n".join(filter(None, [*lines, textwrap.indent(found.excerpt, "  | ")]))
