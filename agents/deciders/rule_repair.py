"""Repair by rules: diagnose, then offer each known remedy that has not been tried."""

from collections.abc import Iterator

from ...events.base import Event
from ...events.commands import CommandFinished, CommandRequested
from ...events.repair import (
    DiagnosisFinished,
    DiagnosisRequested,
    RemedyFailed,
    RemedyProposed,
    RemedyRefused,
)
from ...events.run import TaskClosed, TaskOpened
from ...projections.run import Run
from ..roster import decider


@decider(TaskOpened, CommandFinished)
def diagnose(run: Run, event: TaskOpened | CommandFinished) -> Iterator[Event]:
    """At the start of the task, and again once the distribution's index has answered."""
    task, request = run.repairs.task, run.answered
    is_due = isinstance(event, TaskOpened) or (
        isinstance(request, CommandRequested) and request.purpose == "lookup"
    )
    if is_due and task and task.topic == "repair" and task.helper == "rule" and task.trouble:
        yield DiagnosisRequested(name=task.trouble.name, version=run.script.version)


@decider(DiagnosisFinished, RemedyRefused, RemedyFailed)
def offer_next(run: Run, event: Event) -> Iterator[Event]:
    repairs = run.repairs
    if repairs.task is None or repairs.task.helper != "rule" or repairs.task.topic != "repair":
        return
    remedy = next((known for known in repairs.known if not repairs.has_tried(known.key)), None)
    if isinstance(event, DiagnosisFinished) and event.lookup and not run.out_of_budget:
        yield event.lookup
    elif remedy is None:
        yield TaskClosed(reason="the rules know no further remedy")
    elif run.out_of_budget or repairs.spent_by("rule") >= run.settings.max_repairs:
        yield TaskClosed(reason=run.out_of_budget or f"{run.settings.max_repairs} remedies have been tried")
    else:
        yield RemedyProposed(remedy=remedy)
