"""Remove our containers and snapshots. Logs are never removed."""

import dataclasses
from typing import Any

import click

from ...operations.clean import clean
from ..console import json_option, run_async, say, say_json
from ..options import host_from


@click.command()
@click.option("--stop-engine", is_flag=True, help="Also stop the private engine, unless a batch is at work.")
@json_option
def command(stop_engine: bool, **options: Any) -> None:
    """Remove the containers and snapshots that HerAgent made, except those of a batch at work."""
    host = host_from(options)
    cleaned, live, stopped = run_async(lambda: clean(host, stop_engine))
    if options["as_json"]:
        say_json(dataclasses.asdict(cleaned) | {"engine_stopped": stopped})
        return
    say(f"Removed {cleaned.containers} containers and {cleaned.snapshots} snapshots.")
    if live:
        say(f"{live} batches are at work; what they use was left.")
    if stopped:
        say("The private engine is stopped.")
