"""The model's three tasks (write the script, complete the pyramid, repair) as one bounded conversation."""

from collections.abc import Iterator

from ...events.base import Event
from ...events.commands import CheckJudged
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
from ...events.values import RANK, Check
from ...projections.conversation import Conversation, Dialogue
from ...projections.reproduction import Reproduction
from ...projections.run import Run
from ...projections.usage import Usage
from ..observing.excerpt import headline
from ..proposing.model.actions import action
from ..proposing.model.briefing import opening, results_of, tools_for
from ..proposing.model.tools import BadCall, parse
from ..proposing.requests import check_request
from ..roster import decider

MAX_TURNS = 15  # Replies in one task.
MAX_BAD_TURNS = 2  # In a row.
MAX_CALLS = 6  # Tool calls carried out from one reply.
MAX_ATTEMPTS = 6  # At a busy provider, before the run is suspended.
CHARACTERS_A_TOKEN = 3  # Code and logs take more tokens than prose.


def converse(run: Run) -> Iterator[Event]:
    """Carry out what the model asked for, tell it what came of that, and ask again."""
    task, settings, dialogue = run.repairs.task, run.settings.model, run.view(Conversation).now
    if task is None or task.helper != "model":
        return
    if settings is None or run.out_of_budget:
        yield TaskClosed(reason=run.out_of_budget or "the run has no model")
    elif _has_no_repairs_left(run, task):
        yield TaskClosed(reason=f"{run.settings.max_repairs} remedies have been tried")
    elif dialogue.calls:
        yield _carry_out(run, task, settings, dialogue)
    elif check := _next_check(run, dialogue):
        yield check_request(run, check)
    elif reason := _why_over(run, task, dialogue):
        yield TaskClosed(reason=reason)
    elif reason := _why_no_budget(run, settings, dialogue):
        yield BudgetSpent(reason=reason)
    elif dialogue.survey is None:
        bug = run.view(Reproduction).started if task.topic == "reproduce" else None
        error = headline(task.trouble.excerpt) if task.trouble else bug.title if bug else ""
        yield SurveyRequested(topic=task.topic, error=error)
    else:
        yield _speak(run, task, settings, dialogue)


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
    if event.judgement.signature == "control" and name in run.view(Conversation).now.added:
        yield CheckDropped(name=name, reason=event.judgement.reason)


def _carry_out(run: Run, task: TaskOpened, settings: ModelSettings, dialogue: Dialogue) -> Event:
    call = dialogue.calls[0]
    try:
        if len(dialogue.notes) >= MAX_CALLS:
            raise BadCall(f"At most {MAX_CALLS} calls of one reply are carried out.")
        return action(run, task, dialogue, parse(call, tools_for(run, task, settings)))
    except BadCall as error:
        return CallRefused(call_id=call.id, reason=str(error)[:500])


def _next_check(run: Run, dialogue: Dialogue) -> Check | None:
    """The lowest of the model's new checks that is still worth running."""
    added = [run.pyramid.checks[name] for name in dialogue.added if name in run.pyramid.checks]
    for check in sorted(added, key=lambda check: RANK[check.level]):
        settled = check.level == "runnable" and run.standing.runnable.verdict == "passed"
        if run.judgement_of(check) is None and not settled:
            return check
    return None


def _has_no_repairs_left(run: Run, task: TaskOpened) -> bool:
    return task.topic == "repair" and run.repairs.spent_by("model") >= run.settings.max_repairs


def _why_over(run: Run, task: TaskOpened, dialogue: Dialogue) -> str | None:
    if task.topic == "pyramid" and run.standing.runnable.verdict == "passed":
        return "a Runnable check has passed"
    if dialogue.bad_turns >= MAX_BAD_TURNS:
        return f"the model gave no usable reply in {MAX_BAD_TURNS} tries: {dialogue.complaint}"
    if dialogue.turns >= MAX_TURNS:
        return f"the model did not finish in {MAX_TURNS} replies"
    return None


def _why_no_budget(run: Run, settings: ModelSettings, dialogue: Dialogue) -> str | None:
    usage, seconds = run.view(Usage), run.settings.run_seconds
    if seconds is not None and run.command_seconds + usage.seconds >= seconds:
        return f"its commands and model calls took more than the run's {seconds:g} seconds"
    limit = usage.exhausts(settings.budget)
    return f"the run's budget of {limit} is spent" if limit else dialogue.withheld


def _speak(run: Run, task: TaskOpened, settings: ModelSettings, dialogue: Dialogue) -> Event:
    assert dialogue.survey
    model = settings.base if task.topic == "pyramid" else settings.advanced
    tools = tools_for(run, task, settings)
    room = settings.max_input_tokens * CHARACTERS_A_TOKEN
    # Earlier messages are never edited, since providers cache and sign them. The exchange starts afresh
    # instead, from an opening that says what has been tried.
    size = sum(blob.size for blob in (*dialogue.messages, dialogue.tools) if blob)
    is_full = size > room >> dialogue.overflows and dialogue.model is not None
    if dialogue.tools is None or not dialogue.messages or is_full or dialogue.model not in (None, model):
        limit = min(room // 3, 48_000) >> 2 * dialogue.overflows
        return PromptRequested(notes=opening(run, task, dialogue.survey), tools=tools, max_characters=limit)
    if dialogue.notes:
        notes = [*dialogue.notes, *([results_of(run, dialogue.added)] if dialogue.added else [])]
        if dialogue.turns == MAX_TURNS - 2:
            notes.append(Note(template="last_turns"))
        limit = min(room // 16, 12_000) >> dialogue.overflows
        return PromptRequested(notes=tuple(notes), tools=tools, max_characters=limit)
    return ModelRequested(
        model=model,
        messages=tuple(dialogue.messages),
        tools=dialogue.tools,
        max_output_tokens=settings.max_output_tokens,
        temperature=settings.temperature,
        attempt=dialogue.attempt,
        not_before=dialogue.not_before,
    )
