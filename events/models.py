"""These events record conversations with a model, and the look-ups that it asks for.

A message is stored once, as a blob. A request names every message by hash, so it is exactly what was sent.
"""

from typing import Any, Literal

import msgspec

from .base import Blob, Event, Outcome, Request, Value
from .wire import named

Provider = Literal["openai", "anthropic", "gemini", "vertex"]


class Model(Value, frozen=True, kw_only=True):
    name: str
    provider: Provider
    endpoint: str = ""  # The endpoint never holds credentials.
    key_name: str = ""  # This setting held the key.


class Budget(Value, frozen=True, kw_only=True):
    """A budget lets no call start once one of its limits is reached. None is no limit."""

    calls: int | None = None
    tokens: int | None = None
    cost: float | None = None  # The cost is in US dollars.


class ModelSettings(Value, frozen=True, kw_only=True):
    advanced: Model
    temperature: float | None = None
    max_input_tokens: int = 64_000
    max_output_tokens: int = 8192
    first_output_tokens: int | None = None  # The limit starts here, and doubles after each cut-off reply.
    budget: Budget = Budget()  # Each run has this budget to itself.
    web_search: Literal["tavily", "searxng"] | None = None
    prompts: str = ""  # This is a hash of the prompt templates and tool definitions.


class ToolCall(Value, frozen=True, kw_only=True):
    id: str
    name: str
    arguments: str  # The arguments are JSON, as the model wrote it.


class Message(Value, frozen=True, kw_only=True):
    """A message is what one blob of a conversation holds."""

    role: Literal["system", "user", "assistant", "tool"]
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    call_id: str = ""  # A tool message answers the call with this id.
    # This is the provider's own form of a reply. It may be signed, so it is sent back as it came.
    raw: Any = None


class Note(Value, frozen=True, kw_only=True):
    """A note is a message yet to be written: a template, and what goes into it."""

    template: str
    role: Literal["system", "user", "tool"] = "user"
    call_id: str = ""
    values: dict[str, str] = msgspec.field(default_factory=dict[str, str])
    blobs: dict[str, Blob] = msgspec.field(default_factory=dict[str, Blob])
    parts: tuple["Note", ...] = ()  # These notes share the rest of the same message.


@named("prompt.requested")
class PromptRequested(Request, frozen=True, kw_only=True):
    notes: tuple[Note, ...]
    tools: tuple[str, ...]
    max_characters: int  # The limit holds for each message.


@named("prompt.written")
class PromptWritten(Outcome, frozen=True, kw_only=True):
    messages: tuple[Blob, ...]
    tools: Blob


@named("model.requested")
class ModelRequested(Request, frozen=True, kw_only=True):
    """Asks for one attempt at one call."""

    model: Model
    messages: tuple[Blob, ...]
    tools: Blob
    max_output_tokens: int
    temperature: float | None = None
    attempt: int = 1
    not_before: float = 0  # This Unix time is in the log so that a back-off outlives the process.


ReplyFault = Literal["garbled", "cut_off", "refusal", "no_call"]
# With `output_limit`, the model cannot write as many tokens as the request allows.
CallFault = Literal["busy", "too_long", "output_limit", "rejected"]


@named("model.answered")
class ModelAnswered(Outcome, frozen=True, kw_only=True):
    reply: Blob
    calls: tuple[ToolCall, ...] = ()
    fault: ReplyFault | None = None
    input_tokens: int | None = None  # These include the tokens that were read from the provider's cache.
    output_tokens: int | None = None
    cached_tokens: int = 0
    # The cost is in US dollars, and is None when the price or the usage is unknown.
    cost: float | None = None
    seconds: float = 0


@named("model.failed")
class ModelFailed(Outcome, frozen=True, kw_only=True):
    """The provider gave no reply. `busy` may pass by itself; the others need another request."""

    fault: CallFault
    message: str
    retry_at: float = 0  # This is a Unix time.


@named("model.withheld")
class ModelWithheld(Outcome, frozen=True, kw_only=True):
    """The call was not made, because the batch's budget is spent."""

    reason: str


@named("call.refused")
class CallRefused(Event, frozen=True, kw_only=True):
    """A tool call is not carried out, and the model is told why."""

    call_id: str
    reason: str


@named("lookup.requested")
class LookupRequested(Request, frozen=True, kw_only=True):
    """Asks the knowledge graph a question."""

    kind: str
    query: str


@named("survey.requested")
class SurveyRequested(Request, frozen=True, kw_only=True):
    """Asks for what a phase of this topic should know of the repository from the start."""

    topic: str
    error: str = ""


@named("search.requested")
class SearchRequested(Request, frozen=True, kw_only=True):
    """Asks for a search of the web."""

    query: str


@named("lookup.answered")
class LookupAnswered(Outcome, frozen=True, kw_only=True):
    """This answer holds what the agent saw, so that a replay needs neither the graph nor the web."""

    result: Blob
    sources: tuple[str, ...] = ()  # The answer quotes these files or pages.
