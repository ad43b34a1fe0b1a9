"""Repair by rules: diagnose, then offer each known repair that has not been tried."""

from collections.abc import Iterator

from ....events.base import Event
from ....events.commands import CommandFinished, CommandRequested
from ....events.repair import (
    DiagnosisFinished,
    DiagnosisRequested,
    RepairFailed,
    RepairProposed,
    RepairRefused,
)
from ....events.run import PhaseClosed, PhaseOpened
from ....projections.run import Run
from ...roster import SETUP


@SETUP.decider(PhaseOpened, CommandFinished)
def diagnose(run: Run, event: PhaseOpened | CommandFinished) -> Iterator[Event]:
    """Asks for a diagnosis as the phase starts, and again once the distribution's index has answered."""
    phase, request = run.repairs.phase, run.answered
    is_due = isinstance(event, PhaseOpened) or (
        isinstance(request, CommandRequested) and request.purpose == "lookup"
    )
    if is_due and phase and phase.topic == "repair" and phase.helper == "rule" and phase.failure:
        yield DiagnosisRequested(name=phase.failure.name, version=run.script.version)


@SETUP.decider(DiagnosisFinished, RepairRefused, RepairFailed)
def offer_next(run: Run, event: Event) -> Iterator[Event]:
    repairs = run.repairs
    if repairs.phase is None or repairs.phase.helper != "rule" or repairs.phase.topic != "repair":
        return
    untried = (known for known in repairs.known if not repairs.has_tried(known.key))
    repair = next((one for one in untried if not repairs.is_futile(one, repairs.phase.failure)), None)
    if isinstance(event, DiagnosisFinished) and event.lookup and not run.out_of_budget:
        yield event.lookup
    elif repair is None:
        yield PhaseClosed(reason="the rules know no further remedy")
    elif run.out_of_budget or repairs.spent_by("rule") >= run.settings.max_repairs:
        yield PhaseClosed(reason=run.out_of_budget or f"{run.settings.max_repairs} remedies have been tried")
    else:
        yield RepairProposed(repair=repair)
