"""Say what is missing on this machine, and how to get it."""

import dataclasses
import shutil
from typing import Any

import click

from ....events.errors import BadInput
from ....replay.tables import aligned
from ...adapters.choosing import Host
from ...adapters.docker.doctor import Finding, examine
from ...adapters.models.setup import model_settings
from ..console import json_option, run_async, say, say_json
from ..main import BELOW_REQUIREMENT
from ..options import engine_options, host_from


@click.command()
@engine_options
@json_option
def command(**options: Any) -> int:
    """Check the engine, disk and settings, and try one container. Exits 1 if any is amiss."""
    host = host_from(options)
    git = shutil.which("git")
    findings = [
        Finding("git", git is not None, git or "not found", "" if git else "Install git."),
        *run_async(lambda: examine(host.sandbox_options())),
        _model(host),
        Finding("graph", True, host.settings.neo4j_uri or "SQLite"),
        Finding("batches", True, str(host.settings.working_directory / "projects")),
    ]
    if options["as_json"]:
        say_json([dataclasses.asdict(finding) for finding in findings])
    else:
        rows = [("ok" if one.ok else "FIX", one.name, f"{one.detail}  {one.remedy}") for one in findings]
        say("\n".join(aligned([*rows])))
    return 0 if all(finding.ok for finding in findings) else BELOW_REQUIREMENT


def _model(host: Host) -> Finding:
    try:
        models = model_settings(host.settings, None)
    except BadInput as error:
        return Finding("model", False, str(error))
    return Finding("model", True, models.advanced.name if models else "none; the rules work alone")
