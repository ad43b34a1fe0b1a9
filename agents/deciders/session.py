"""The run's one session: carry out each call, say what came of it, and ask for the next.

An edit or a new check hands the run back to the climb. The session then takes the helm again, and the
verdicts are the answer to that call.
"""

from collections.abc import Iterator

from ...events.base import Event
from ...events.commands import CheckJudged, CommandFinished, CommandRequested
from ...events.models import (
    CallRefused,
    ModelFailed,
    ModelRequested,
    ModelSettings,
    Note,
    PromptRequested,
    SurveyRequested,
)
from ...events.planning import CheckDropped
from ...events.run import BudgetSpent, RunSuspended, TaskClosed, TaskOpened
from ...events.session import CallAnswered, CallAwaited, SessionCondensed, SessionEnded
from ...events.values import Judgement
from ...projections.conversation import Conversation
from ...projections.reproduction import Reproduction
from ...projections.run import Run
from ...projections.usage import Usage
from ..roster import decider
from ..setup.proposing.model.actions import action
from ..setup.proposing.model.briefing import opening, tools_for, topic_note, verdicts
from ..setup.proposing.model.shell import account_of
from ..setup.proposing.model.tools import BadCall, parse
from .agenda import agenda

MAX_TURNS = 500  # For a run whose budget has no limit.
MAX_BAD_TURNS = 3  # In a row.
MAX_CALLS = 8  # Tool calls carried out from one reply.
MAX_ATTEMPTS = 6  # At a busy provider, before the run is suspended.
CHARACTERS_A_TOKEN = 3  # Code and logs take more tokens than prose.
MAX_ANSWER_CHARACTERS = 20_000  # Every later call pays for an answer again.
OUTSIDE_ROOM = 180_000  # Characters. Clients refuse a result of much more than a third of this.


def take_the_helm(run: Run) -> Iterator[Event]:
    """The session begins only once the rules have done all they can."""
    session, settings = run.view(Conversation), run.settings
    if run.task_is_open or run.out_of_budget or session.ended or session.topic == "reproduce":
        return
    if settings.outside_agent or (settings.model and (session.topic or not _is_content(run))):
        failures = (item for item in agenda(run) if isinstance(item, Judgement) and item.verdict != "passed")
        yield TaskOpened(topic="session", helper="model", trouble=next(failures, None))


def _is_content(run: Run) -> bool:
    if run.view(Reproduction).started:
        return run.standing.testable.verdict == "passed"
    criterion = run.standing.criterion
    return run.standing.level == "runnable" and (criterion is None or criterion.verdict == "passed")


def converse(run: Run) -> Iterator[Event]:
    task, session = run.repairs.task, run.view(Conversation)
    if task is None or task.helper != "model":
        return
    if session.ended:
        yield TaskClosed(reason=session.ended.reason)
    elif task.topic not in ("session", "reproduce"):
        yield TaskClosed(reason="the session takes over this task of an earlier release")
    elif run.out_of_budget:
        yield SessionEnded(reason=run.out_of_budget)
    elif session.verdicts == "wanted":
        yield TaskClosed(reason="its checks are to be run")
    elif session.verdicts == "ready":
        yield CallAnswered(note=verdicts(run))
    elif session.calls:
        yield _carry_out(run, session)
    elif reason := _why_over(run, session):
        yield SessionEnded(reason=reason)
    elif run.settings.model and (reason := _why_no_budget(run, run.settings.model, session)):
        yield BudgetSpent(reason=reason)
    elif session.survey is None:
        bug = run.view(Reproduction).started if task.topic == "reproduce" else None
        yield SurveyRequested(
            topic=task.topic, error=task.trouble.excerpt if task.trouble else bug.title if bug else ""
        )
    else:
        yield _speak(run, session)


@decider(CommandFinished)
def tell_of_command(run: Run, result: CommandFinished) -> Iterator[Event]:
    request = run.answered
    if isinstance(request, CommandRequested) and request.purpose in ("shell", "rehearsal"):
        yield CallAnswered(note=account_of(run, request, result))


@decider(ModelFailed)
def wait_for_provider(run: Run, failure: ModelFailed) -> Iterator[Event]:
    """An outage says nothing of the repository, so the run pauses rather than ends."""
    request = run.answered
    if (
        failure.fault == "busy"
        and isinstance(request, ModelRequested)
        and request.attempt % MAX_ATTEMPTS == 0
    ):
        yield RunSuspended(reason=f"{MAX_ATTEMPTS} calls to {request.model.name} failed. {failure.message}")


@decider(CheckJudged)
def drop_false_evidence(run: Run, event: CheckJudged) -> Iterator[Event]:
    """A new check that passes without the project must not stand in the pyramid as the project's failure."""
    name = event.judgement.name
    if event.judgement.signature == "control" and name in run.view(Conversation).added:
        yield CheckDropped(name=name, reason=event.judgement.reason)


def _carry_out(run: Run, session: Conversation) -> Event:
    call = session.calls[0]
    if session.is_closing and call.name != "finish":
        return SessionEnded(reason="the goal is reached")
    try:
        if len(session.notes) >= MAX_CALLS:
            raise BadCall(f"At most {MAX_CALLS} calls of one reply are carried out.")
        return action(run, parse(call, tools_for(run)))
    except BadCall as error:
        return CallRefused(call_id=call.id, reason=str(error)[:500])


def _why_over(run: Run, session: Conversation) -> str | None:
    if run.settings.outside_agent:
        return "no outside agent is connected" if session.is_deserted else None
    if run.settings.model is None:
        return "the run has no model"
    if session.is_closing and session.bad_turns:
        return "the goal is reached"
    if session.bad_turns >= MAX_BAD_TURNS:
        return f"the model gave no usable reply in {MAX_BAD_TURNS} tries: {session.complaint}"
    return f"the model did not finish in {MAX_TURNS} replies" if session.turns >= MAX_TURNS else None


def _why_no_budget(run: Run, settings: ModelSettings, session: Conversation) -> str | None:
    usage, seconds = run.view(Usage), run.settings.run_seconds
    if seconds is not None and run.command_seconds + usage.seconds >= seconds:
        return f"its commands and model calls took more than the run's {seconds:g} seconds"
    limit = usage.exhausts(settings.budget)
    return f"the run's budget of {limit} is spent" if limit else session.withheld


def _speak(run: Run, session: Conversation) -> Event:
    """Earlier messages are never edited, since providers cache and sign them."""
    assert session.survey
    settings, tools = run.settings.model, tools_for(run)
    room = (settings.max_input_tokens * CHARACTERS_A_TOKEN if settings else OUTSIDE_ROOM) >> session.overflows
    if session.tools is None or not session.messages:
        limit = room // 3 >> session.overflows
        return PromptRequested(notes=opening(run, session.survey), tools=tools, max_characters=limit)
    if not session.is_briefed:
        notes = (*session.notes, topic_note(run, session.survey))
        return PromptRequested(notes=notes, tools=tools, max_characters=room // 3)
    if session.notes:
        is_briefing = any(note.template == "briefing" for note in session.notes)
        limit = room // 3 if is_briefing else min(room // 8, MAX_ANSWER_CHARACTERS)
        return PromptRequested(notes=(*session.notes, *_reminders(run)), tools=tools, max_characters=limit)
    if settings is None:
        return CallAwaited(messages=tuple(session.messages[session.heard :]))
    size = sum(blob.size for blob in (*session.messages, session.tools))
    if session.must_condense or (size > room and session.model is not None):
        return SessionCondensed(
            reason=session.complaint if session.must_condense else "it outgrew the window"
        )
    return ModelRequested(
        model=settings.advanced,
        messages=tuple(session.messages),
        tools=session.tools,
        max_output_tokens=session.output_limit(settings),
        temperature=settings.temperature,
        attempt=session.attempt,
        not_before=session.not_before,
    )


def _reminders(run: Run) -> Iterator[Note]:
    if run.settings.model is None:
        return
    if run.view(Conversation).topic == "session" and _is_content(run):
        yield Note(template="closing")
    elif run.settings.model.budget.calls == run.view(Usage).calls + 2:
        yield Note(template="last_turns")
