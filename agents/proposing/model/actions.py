"""What each tool call sets in motion."""

from ....events.base import Event
from ....events.commands import CommandRequested
from ....events.models import LookupRequested, SearchRequested
from ....events.planning import CheckDropped, ChecksProposed
from ....events.repair import RemedyProposed
from ....events.run import TaskClosed, TaskOpened
from ....events.values import Check
from ....projections.conversation import Dialogue
from ....projections.run import Run
from ...tasks.model_task import candidate_from
from ..requests import image_request, step_request
from . import tools
from .proposals import corrected_check, new_check, single_command, whole_script

# In hybrid repair, single commands have stalled once this many have failed against one trouble.
STALL = 3


def action(run: Run, task: TaskOpened, dialogue: Dialogue, given: tools.Arguments) -> Event:
    """Raises `BadCall` if the call makes no sense here."""
    match given:
        case tools.QueryGraph():
            return LookupRequested(kind=given.kind, query=given.text)
        case tools.SearchWeb():
            return SearchRequested(query=given.query)
        case tools.Probe():
            return _probe(run, given.command)
        case tools.WriteScript():
            return RemedyProposed(remedy=whole_script(run, given))
        case tools.AddCommand() if task.trouble:
            if run.settings.repair == "hybrid" and _failed_commands(run, task) >= STALL:
                raise tools.BadCall("Single commands have stalled. Use write_script, or finish.")
            return RemedyProposed(remedy=single_command(run, task.trouble, given))
        case tools.CorrectCheck() if task.trouble:
            return RemedyProposed(remedy=corrected_check(run, task.trouble, given))
        case tools.ProposeChecks() if dialogue.model:
            checks = tuple(new_check(check, dialogue.model.name, dialogue.sources) for check in given.checks)
            return _superseded(run, checks) or ChecksProposed(checks=checks)
        case tools.WriteTest() if dialogue.model:
            return candidate_from(run, given, dialogue.model.name)
        case tools.Finish():
            return TaskClosed(reason=f"the model finished: {given.reason[:500]}")
        case _:
            raise tools.BadCall("That tool does not apply to this task.")


def _probe(run: Run, command: str) -> Event:
    """The probe, or what must happen before it can run. The call stays at hand until it has."""
    if run.image is None:
        return image_request(run)
    version, after = run.script.version, 0
    for _, judgement in run.step_judgements():
        if judgement is None:
            return step_request(run, after)
        if judgement.verdict != "passed":
            break
        after += 1
    return CommandRequested(purpose="probe", command=command, version=version, after=after)


def _superseded(run: Run, new: tuple[Check, ...]) -> CheckDropped | None:
    """All install and unit checks must pass, so a wrong guess makes way. One that ran tests stays."""
    kinds = {check.kind for check in new} & {"install", "unit"}
    for check in run.pyramid.checks.values():
        judgement = run.judgement_of(check)
        is_own = check.kind in kinds and check.name.startswith(f"{check.kind}:model")
        if is_own and judgement and judgement.verdict == "failed" and judgement.tests is None:
            return CheckDropped(name=check.name, reason="it ran no test, and the model proposes another")
    return None


def _failed_commands(run: Run, task: TaskOpened) -> int:
    return sum(
        attempt.remedy.key.startswith("model:command:") and attempt.fate in ("failed", "undone")
        for attempt in run.repairs.attempts
        if attempt.failure == task.trouble
    )
