"""Write a batch as one HTML page that works offline."""

from pathlib import Path

import click

from ...batch.finding import find_batch
from ...operations.history import REPORT_NAME, report
from ..console import json_option, say, say_json, settings_from


@click.command()
@click.argument("batch", required=False)
@click.option(
    "--out", type=click.Path(path_type=Path), metavar="FILE", help=f"The page ({REPORT_NAME} in the batch)."
)
@json_option
def command(batch: str | None, out: Path | None, as_json: bool) -> None:
    """Write the report of BATCH (the newest by default). It works during a run."""
    path, runs, size = report(find_batch(settings_from(), batch), out)
    if as_json:
        say_json({"report": str(path), "runs": runs, "bytes": size})
    else:
        say(f"Wrote {path}: {runs} project{'s' * (runs != 1)}, {size / 1000:,.0f} kB")
