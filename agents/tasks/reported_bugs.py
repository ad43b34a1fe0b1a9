"""A bug that has only a report: what the model is told, and what becomes of the test that it writes."""

from collections.abc import Iterator

from ...events.base import Event
from ...events.models import CallRefused, Note
from ...events.run import PhaseClosed, PhaseOpened
from ...events.session import CallAnswered
from ...events.validation import CandidateProposed, CandidateRefused, CandidateScreened, ValidationJudged
from ...events.values import Check, Source
from ...projections.conversation import Conversation
from ...projections.validation import Validation
from ..model.tools import BadCall, WriteTest, parse
from ..model.turns import MAX_CALLS
from ..roster import VALIDATION
from .rounds import next_move, suites_of


def writing_phase(run: Validation) -> PhaseOpened:
    """The fix is never shown, so that the test follows from the report alone."""
    assert run.opening.problem
    brief = Note(
        template="reproduce_task",
        values={"suites": "\n".join(check.command for check in suites_of(run))},
        blobs={"report": run.opening.problem},
    )
    return PhaseOpened(topic="reproduce", helper="model", brief=brief, subject=run.opening.title)


def take_the_models_test(run: Validation) -> Iterator[Event]:
    """Carries out a call of `write_test`. The set-up's session carries out every other call."""
    session = run.setup.view(Conversation)
    is_due = run.is_writing and not (run.candidate or run.out_of_budget) and len(session.notes) < MAX_CALLS
    if not (is_due and session.calls and (call := session.calls[0]).name == "write_test"):
        return
    try:
        given = parse(call, (call.name,))
        assert isinstance(given, WriteTest)
        yield _candidate(run, given, session.speaker)
    except BadCall as error:
        yield CallRefused(call_id=call.id, reason=str(error)[:500])


def _candidate(run: Validation, given: WriteTest, model: str) -> CandidateProposed:
    suites = suites_of(run)
    if not (given.command or suites):
        raise BadCall("The project has no known suite, so give the `command` that runs your test.")
    if not given.symptom.strip():
        raise BadCall("Give a `symptom`: text that the test's failure will show.")
    check = Check(
        name="unit:reproduction",
        kind="unit",
        command=given.command,
        source=Source(author="model", note=model),
        report="auto",
        before=suites[0].before if suites else "",
    )
    return CandidateProposed(
        files={file.path.removeprefix("/app/"): file.content for file in given.files},
        symptom=given.symptom,
        check=check if given.command else None,
    )


@VALIDATION.decider(CandidateScreened)
def refuse_unfit_test(run: Validation, event: CandidateScreened) -> Iterator[Event]:
    if event.patch is None:
        yield CandidateRefused(reason=event.reason)


def try_the_models_test(run: Validation) -> Iterator[Event]:
    """The conversation waits meanwhile, since the call that proposed the test is still unanswered."""
    if run.candidate is None or run.verdict or run.out_of_budget:
        return
    move = next_move(run)
    if not isinstance(move, ValidationJudged):
        yield move
    elif move.reproduced:
        yield move
        yield PhaseClosed(reason="the bug is reproduced")
    else:
        # What the test printed after the fix would give the fix away.
        yield CandidateRefused(reason=move.reason, output=next(iter(run.patched.output_on("before")), None))


@VALIDATION.decider(CandidateRefused)
def tell_the_model(run: Validation, event: CandidateRefused) -> Iterator[Event]:
    blobs = {"printed": event.output} if event.output else {}
    yield CallAnswered(note=Note(template="test_refused", values={"reason": event.reason}, blobs=blobs))


@VALIDATION.decider(PhaseClosed)
def admit_defeat(run: Validation, event: PhaseClosed) -> Iterator[Event]:
    if run.is_writing and run.verdict is None:
        last = f". Its last test was refused: {run.refusal}" if run.refusal else ""
        yield ValidationJudged(reproduced=False, reason=event.reason.rstrip(".") + last)
