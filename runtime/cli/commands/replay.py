"""Rebuild every output file from the log alone."""

from pathlib import Path

import click

from ...batch.finding import find_batch
from ...operations.history import replay
from ..console import json_option, say, say_json, settings_from, tell


@click.command()
@click.argument("batch", required=False)
@click.option(
    "--out", type=click.Path(path_type=Path), metavar="DIR", help="Where to write (the batch folder)."
)
@click.option(
    "--until",
    type=click.IntRange(0, 1 << 62),
    metavar="POSITION",
    help="The files as they stood after this event; by default in a folder beside the batch.",
)
@json_option
def command(batch: str | None, out: Path | None, until: int | None, as_json: bool) -> None:
    """Rebuild the files of BATCH (the newest by default). It needs no engine, network or key."""
    folder, results = replay(find_batch(settings_from(), batch), out, until)
    moment = "" if until is None else f" as of position {until}"
    if as_json:
        say_json(results)
    (tell if as_json else say)(
        f"Rebuilt {len(results)} project{'s' * (len(results) != 1)}{moment} in {folder}"
    )
