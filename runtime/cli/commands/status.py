"""Show where each run of a batch stands."""

import click

from ....replay.summary import summary
from ...batch.finding import find_batch
from ...operations.history import status
from ..console import json_option, say, say_json, settings_from


@click.command()
@click.argument("batch", required=False)
@json_option
def command(batch: str | None, as_json: bool) -> None:
    """Show where each run of BATCH (the newest by default) stands. It works during a run."""
    settings = settings_from()
    found = status(log := find_batch(settings, batch), settings.home)
    if as_json:
        say_json(found.results)
    else:
        say(summary(found.results, log.parent, found.is_live, found.states))
