"""Print a batch's events."""

import json
import textwrap
import time
from collections.abc import Iterator

import click

from ....agents.model.display import describe
from ....agents.observing.text import readable
from ....events.base import Event
from ....events.chain import Row
from ....events.commands import CommandFinished, CommandRequested
from ....events.folder_lock import is_being_written
from ....events.reader import LogReader
from ....events.run import RunSuspended
from ....events.task import PatchedFinished
from ....projections.narration import narrate
from ...batch.finding import find_batch_and_project, select
from ..console import as_text, json_option, settings_from

POLL_SECONDS = 0.25


@click.command()
@click.argument("batch", required=False)
@click.argument("project", required=False)
@click.option("-f", "--follow", is_flag=True, help="Go on printing until the batch stops.")
@click.option("--full", is_flag=True, help="Add commands, their output, and prompts and replies.")
@click.option("--seq", type=int, help="Only this event, in full.")
@json_option
def command(
    batch: str | None, project: str | None, follow: bool, full: bool, seq: int | None, as_json: bool
) -> None:
    """Print the events of BATCH, or of one PROJECT. With --json, a list; with --follow too, one a line."""
    path, project = find_batch_and_project(settings_from(), batch, project)
    with LogReader(path) as log:
        names = select(log, project)
        rows = (
            row
            for row in _rows(log, next(iter(names)) if project else None, follow)
            if seq in (None, row.seq)
        )
        if as_json:
            _print_json(rows, one_a_line=follow)
            return
        for row in rows:
            event = row.record().event
            who = f"{names.get(row.run_id, row.run_id)} " if len(names) > 1 else ""
            story = " ".join(narrate(event).split())[:400]
            _show(f"{row.at[11:19]} {who}{row.seq:>4} {row.type:<20} {story}".rstrip())
            wanted = full or seq is not None or row.type == "model.answered"
            if wanted and (details := _details(event, log)):
                _show(textwrap.indent(details.rstrip(), "    | ", lambda _: True))


def _show(text: str) -> None:
    """Prints a text.

    Unlike `say`, this ends the command when its reader leaves, since a log may be long or still growing.
    """
    click.echo(as_text(text))


def _rows(log: LogReader, run_id: str | None, follow: bool) -> Iterator[Row]:
    position = 0
    while True:
        more = follow and is_being_written(log.path.parent)
        for row in log.rows(run_id, after=position):
            position = row.position or position
            yield row
        if not more:
            return
        time.sleep(POLL_SECONDS)


def _print_json(rows: Iterator[Row], one_a_line: bool) -> None:
    lines = (json.dumps(row._asdict() | {"payload": json.loads(row.payload)}) for row in rows)
    if one_a_line:
        for line in lines:
            click.echo(line)
        return
    click.echo("[", nl=False)
    for number, line in enumerate(lines):
        click.echo(f"{',' if number else ''}\n{line}", nl=False)
    click.echo("\n]")


def _details(event: Event, log: LogReader) -> str | None:
    event = event.result if isinstance(event, PatchedFinished) else event
    if isinstance(event, CommandRequested):
        return event.command
    if isinstance(event, CommandFinished):
        return readable(log.load(event.output)) if event.output else None
    if isinstance(event, RunSuspended):
        return event.traceback
    return describe(event, log.load)
