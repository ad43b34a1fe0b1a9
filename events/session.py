"""The one session of a run, whether its calls come from a model or from an outside agent."""

from .base import Blob, Event, Outcome, Request
from .models import Note, ToolCall
from .wire import named


@named("call.awaited")
class CallAwaited(Request, frozen=True, kw_only=True):
    """This request hands the outside agent the messages since its last call, and waits for its next."""

    messages: tuple[Blob, ...]


@named("call.received")
class CallReceived(Outcome, frozen=True, kw_only=True):
    agent: str  # This is the name that the client gives itself.
    reply: Blob  # This holds the call as a message.
    call: ToolCall


@named("agent.absent")
class AgentAbsent(Outcome, frozen=True, kw_only=True):
    """The run was resumed by a process that serves no outside agent."""


@named("call.answered")
class CallAnswered(Event, frozen=True, kw_only=True):
    """The session is told what came of its current call."""

    note: Note


@named("session.condensed")
class SessionCondensed(Event, frozen=True, kw_only=True):
    """The next prompt is a fresh briefing and a digest of every message so far."""

    reason: str


@named("session.ended")
class SessionEnded(Event, frozen=True, kw_only=True):
    reason: str
    note: str = ""  # These are the model's own closing words, which are no evidence.
