"""Progress on standard error: a live table on a terminal, plain lines elsewhere."""

import contextlib
import logging
import sys
import time
from collections.abc import Generator, Sequence

from ...agents.observing.text import printable
from ...events.base import Record
from ...events.commands import CheckJudged, StepJudged
from ...events.models import CallRefused, ModelAnswered, ModelFailed
from ...events.planning import CheckRefused, DraftFinished
from ...events.repair import RemedyFailed, RemedyProposed, RemedyRefused, RemedyUndone
from ...events.reproduction import CandidateRefused, PatchedFinished, PatchedRequested
from ...events.run import RequestInterrupted
from ...projections.narration import activity, narrate
from ...projections.results import outcome_of
from ...projections.run import Run
from ..batch import Observer
from .console import tell

_NEWS: dict[type, str] = {
    DraftFinished: "planned",
    StepJudged: "step",
    CheckJudged: "check",
    CheckRefused: "refused",
    RemedyProposed: "repair:",
    RemedyRefused: "repair refused:",
    RemedyFailed: "repair did not help:",
    RemedyUndone: "repair undone:",
    RequestInterrupted: "interrupted:",
    PatchedRequested: "running",
    PatchedFinished: "->",
    CandidateRefused: "test refused:",
    ModelAnswered: "model:",
    ModelFailed: "model failed:",
    CallRefused: "model's call refused:",
}
_MAX_ROWS = 20


def _ending(run: Run) -> str:
    outcome, error = outcome_of(run)
    result = run.standing.level if outcome == "finished" else f"{outcome.replace('_', ' ')}: {error}"
    return f"{run.name}: {result} ({run.active_seconds:.0f} s)"


def _plain(run: Run, records: Sequence[Record]) -> None:
    for record in records:
        if label := _NEWS.get(type(record.event)):
            tell(f"{run.name}: {label} {' '.join(narrate(record.event).split())[:240]}")
    if not run.is_active:
        tell(_ending(run))


@contextlib.contextmanager
def showing_progress(total: int) -> Generator[Observer | None]:
    if not logging.getLogger("heragent").isEnabledFor(logging.INFO):
        yield None
    elif not sys.stderr.isatty():
        yield _plain
    else:
        with _live(total) as observe:
            yield observe


@contextlib.contextmanager
def _live(total: int) -> Generator[Observer]:
    from rich.console import Console
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.table import Table
    from rich.text import Text

    working: dict[str, tuple[str, str, str, float]] = {}
    done: set[str] = set()
    spinner = Spinner("dots", style="cyan")

    def observe(run: Run, records: Sequence[Record]) -> None:
        if total == 1 or not run.is_active:
            _plain(run, records if total == 1 else [])
        if run.is_active:
            doing = ", ".join(map(activity, run.open.values()))
            working[run.run_id] = (run.name, run.standing.level, doing, time.monotonic())
        else:
            working.pop(run.run_id, None)
            done.add(run.run_id)

    def render() -> Table:
        table = Table.grid(padding=(0, 2))
        for name, level, doing, since in list(working.values())[:_MAX_ROWS]:
            cells = (name, "" if level == "none" else level, doing[:70], f"{time.monotonic() - since:.0f} s")
            styles = ("bold", "green", "", "dim")
            table.add_row(
                spinner, *(Text(printable(c), s, no_wrap=True) for c, s in zip(cells, styles, strict=True))
            )
        if total > 1:
            table.add_row("", Text(f"{len(done)} of {total} done", "dim"))
        return table

    with Live(
        get_renderable=render,
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        redirect_stdout=False,
    ):
        yield observe
