"""What each tool call sets in motion."""

from ....events.base import Event
from ....events.models import LookupRequested, SearchRequested
from ....events.planning import CheckDropped, ChecksProposed
from ....events.repair import RepairProposed
from ....events.session import CallAnswered, SessionEnded
from ....events.values import Check
from ....projections.conversation import Conversation
from ....projections.run import Run
from ...model import tools
from .briefing import briefing
from .proposals import corrected_check, new_check, single_command, whole_script
from .shell import rehearsal_request, shell_request

MAX_NOTE_CHARACTERS = 2000
_EDITS = (tools.AddCommand, tools.WriteScript, tools.CorrectCheck)


def action(run: Run, given: tools.Arguments) -> Event:
    """Raises `BadCall` if the call makes no sense here."""
    session = run.view(Conversation)
    _refuse_untimely(run, given)
    match given:
        case tools.SetUp() if session.survey:
            return CallAnswered(note=briefing(run, session.survey))
        case tools.QueryGraph():
            return LookupRequested(kind=given.kind, query=given.text)
        case tools.SearchWeb():
            return SearchRequested(query=given.query)
        case tools.Shell():
            return shell_request(run, given)
        case tools.TryCheck():
            return rehearsal_request(run, given)
        case tools.WriteScript():
            return RepairProposed(repair=whole_script(run, given))
        case tools.AddCommand():
            return RepairProposed(repair=single_command(run, given))
        case tools.CorrectCheck():
            return RepairProposed(repair=corrected_check(run, given))
        case tools.ProposeChecks():
            checks = tuple(new_check(check, session.speaker, session.sources) for check in given.checks)
            return _superseded(run, checks) or ChecksProposed(checks=checks)
        case tools.Finish():
            note = given.reason[:MAX_NOTE_CHARACTERS]
            return SessionEnded(reason=f"the model finished: {note[:500]}", note=note)
        case _:
            raise tools.BadCall("That tool does not apply here.")


def _refuse_untimely(run: Run, given: tools.Arguments) -> None:
    is_settled = run.view(Conversation).brief is not None
    if isinstance(given, tools.WriteTest) and not is_settled:
        raise tools.BadCall("The environment comes first. You get the bug report after `finish`.")
    if isinstance(given, (*_EDITS, tools.ProposeChecks)) and is_settled:
        raise tools.BadCall("The environment is settled. Use `write_test`, or `finish`.")
    if isinstance(given, _EDITS) and run.repairs.spent_by("model") >= run.settings.max_repairs:
        raise tools.BadCall(
            f"The run's {run.settings.max_repairs} edits are spent. Propose checks, or finish."
        )


def _superseded(run: Run, new: tuple[Check, ...]) -> CheckDropped | None:
    """Returns the event that drops a wrong guess in favour of a new check.

    All install and unit checks must pass, so such a guess has to make way. A check that ran tests stays.
    """
    kinds = {check.kind for check in new} & {"install", "unit"}
    for check in run.pyramid.checks.values():
        judgement = run.judgement_of(check)
        is_own = check.kind in kinds and check.name.startswith(f"{check.kind}:model") and not check.at_least
        if is_own and judgement and judgement.verdict == "failed" and judgement.tests is None:
            return CheckDropped(name=check.name, reason="it ran no test, and the model proposes another")
    return None
