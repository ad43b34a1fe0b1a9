"""Remove our containers and snapshots. Logs are never removed."""

import dataclasses
import shutil
from typing import Any

import click

from ...adapters.docker.docker import Cleaned, open_sandbox
from ...adapters.local.sandbox import FOLDER as LOCAL_FOLDER
from ...live import live_batches
from ..console import json_option, run_async, say, say_json
from ..options import host_from


@click.command()
@click.option("--stop-engine", is_flag=True, help="Also stop the private engine, unless a batch is at work.")
@json_option
def command(stop_engine: bool, **options: Any) -> None:
    """Remove the containers and snapshots that HerAgent made, except those of a batch at work."""
    host = host_from(options)
    live = live_batches(host.settings.home)

    async def clean() -> tuple[Cleaned, bool]:
        async with open_sandbox(host.sandbox_options()) as sandbox:
            return await sandbox.clean(live), stop_engine and not live and await sandbox.stop_engine()

    cleaned, stopped = run_async(clean)
    if not live:
        shutil.rmtree(host.settings.home / LOCAL_FOLDER, ignore_errors=True)
    if options["as_json"]:
        say_json(dataclasses.asdict(cleaned) | {"engine_stopped": stopped})
        return
    say(f"Removed {cleaned.containers} containers and {cleaned.snapshots} snapshots.")
    if live:
        say(f"{len(live)} batches are at work; what they use was left.")
    if stopped:
        say("The private engine is stopped.")
