"""When a model is asked, with how much room, and when it is asked no more."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ...events.base import Event
from ...events.models import ModelFailed, ModelRequested, ModelSettings, Note, PromptRequested
from ...events.run import RunSuspended
from ...events.session import CallAwaited, SessionCondensed
from ...projections.conversation import Conversation
from ...projections.state import RunState
from ..roster import EVERY_RUN

MAX_TURNS = 500  # This bounds a run whose budget has no limit.
MAX_BAD_TURNS = 3  # Only bad turns in a row count.
MAX_CALLS = 8  # At most this many tool calls of one reply are carried out.
MAX_ATTEMPTS = 6  # After this many attempts at a busy provider, the run is suspended.
CHARACTERS_A_TOKEN = 3  # Code and logs take more tokens than prose.
MAX_ANSWER_CHARACTERS = 20_000  # Every later call pays for an answer again.
OUTSIDE_ROOM = 180_000  # This counts characters. Clients refuse a result of much more than a third of it.


class Briefing(NamedTuple):
    """A briefing is what a kind of run tells its model. Each part is written only when it is needed."""

    tools: tuple[str, ...]
    # These messages come first, and again after the session is condensed.
    opening: Callable[[], tuple[Note, ...]]
    topic: Callable[[], Note]  # This is told to a session that goes on to another topic.
    reminders: Callable[[], Iterable[Note]]  # These follow the answers to the model's calls.


@EVERY_RUN.decider(ModelFailed)
def wait_for_provider(run: RunState, failure: ModelFailed) -> Iterator[Event]:
    """Suspends the run if the provider stays busy, since an outage says nothing of the repository."""
    request = run.answered
    if (
        failure.fault == "busy"
        and isinstance(request, ModelRequested)
        and request.attempt % MAX_ATTEMPTS == 0
    ):
        yield RunSuspended(reason=f"{MAX_ATTEMPTS} calls to {request.model.name} failed. {failure.message}")


def why_over(run: RunState, session: Conversation) -> str | None:
    if run.settings.outside_agent:
        return "no outside agent is connected" if session.is_deserted else None
    if run.settings.model is None:
        return "the run has no model"
    if session.is_closing and session.bad_turns:
        return "the goal is reached"
    if session.bad_turns >= MAX_BAD_TURNS:
        return f"the model gave no usable reply in {MAX_BAD_TURNS} tries: {session.complaint}"
    return f"the model did not finish in {MAX_TURNS} replies" if session.turns >= MAX_TURNS else None


def why_no_budget(run: RunState, settings: ModelSettings, session: Conversation) -> str | None:
    usage, seconds = run.usage, run.settings.run_seconds
    if seconds is not None and run.command_seconds + usage.seconds >= seconds:
        return f"its commands and model calls took more than the run's {seconds:g} seconds"
    limit = usage.exhausts(settings.budget)
    return f"the run's budget of {limit} is spent" if limit else session.withheld


def speak(run: RunState, session: Conversation, briefing: Briefing) -> Event:
    """Returns the session's next request. No earlier message is edited: providers cache and sign them."""
    settings, tools = run.settings.model, briefing.tools
    room = (settings.max_input_tokens * CHARACTERS_A_TOKEN if settings else OUTSIDE_ROOM) >> session.overflows
    if session.tools is None or not session.messages:
        limit = room // 3 >> session.overflows
        return PromptRequested(notes=briefing.opening(), tools=tools, max_characters=limit)
    if not session.is_briefed:
        notes = (*session.notes, briefing.topic())
        return PromptRequested(notes=notes, tools=tools, max_characters=room // 3)
    if session.notes:
        is_briefing = any(note.template == "briefing" for note in session.notes)
        limit = room // 3 if is_briefing else min(room // 8, MAX_ANSWER_CHARACTERS)
        return PromptRequested(
            notes=(*session.notes, *briefing.reminders()), tools=tools, max_characters=limit
        )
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
