"""Show where each run of a batch stands."""

import time
from datetime import datetime
from pathlib import Path

import click

from ....events.folder_lock import is_being_written
from ....events.reader import LogReader
from ....projections.narration import activity
from ....projections.results import Json
from ....projections.run import Run
from ....replay.index import current_results
from ...live import at_work_since
from ..batches import find_batch
from ..console import json_option, say, say_json, settings_from
from ..summary import duration, summary

_STAMP_SECONDS = 0.001  # An event's time is rounded down to this.


@click.command()
@click.argument("batch", required=False)
@json_option
def command(batch: str | None, as_json: bool) -> None:
    """Show where each run of BATCH (the newest by default) stands. It works during a run."""
    settings = settings_from()
    results: dict[str, Json] = {}
    states: dict[str, str] = {}
    with LogReader(find_batch(settings, batch)) as log:
        live = is_being_written(log.path.parent)
        for result, run in current_results(log):
            name = result["project_name"]
            results[name] = result
            if run is None and result["outcome"] == "unfinished":
                states[name] = "queued"
            elif run and live and (state := _state(run, log, settings.home)):
                states[name] = state
    if as_json:
        say_json(results)
    else:
        say(summary(results, log.path.parent, live, states))


def _state(run: Run, log: LogReader, home: Path) -> str | None:
    *_, last = log.rows(run.run_id)
    moved = datetime.fromisoformat(last.at).timestamp()
    # After a resume, the runs that an earlier process had begun wait for their turn too.
    if moved + _STAMP_SECONDS < (at_work_since(home, run.batch) or 0):
        return "queued"
    if run.suspended:
        return None
    doing = ", ".join(map(activity, run.open.values()))
    return f"in progress: {doing[:70]} ({duration(time.time() - moved)})"
