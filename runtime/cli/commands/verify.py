"""Run the exported script and checks again, from the bare base image."""

import textwrap
from typing import Any

import click
import msgspec

from ...batch.finding import find_batch_and_project
from ...operations.verify import Verification, verify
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
    found = run_async(lambda: verify(path, project, host, lambda one: show(_shown(one))))
    if options["as_json"]:
        say_json(msgspec.to_builtins(found))
    return 0 if all(one.confirmed for one in found.values()) else BELOW_REQUIREMENT


def _shown(found: Verification) -> str:
    if found.claimed == "none":
        return f"{found.project}: it reached no level, so there is nothing to confirm"
    lines = [f"{found.project}: {found.claimed} is {'confirmed' if found.confirmed else 'NOT confirmed'}"]
    lines += [f"  {level} {outcome}" for level, outcome in found.levels.items()]
    return "\n".join(filter(None, [*lines, textwrap.indent(found.excerpt, "  | ")]))
