"""Language models, whichever provider serves them."""

from typing import Any, NamedTuple, Protocol

import msgspec

from ...events.models import CallFault, Message, Model, ReplyFault


class Tool(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    description: str
    parameters: dict[str, Any]  # This is a JSON schema.


class Prompt(msgspec.Struct, frozen=True, kw_only=True):
    model: Model
    messages: tuple[Message, ...]
    tools: tuple[Tool, ...]
    max_output_tokens: int
    temperature: float | None = None


class Completion(msgspec.Struct, frozen=True, kw_only=True):
    """A completion is whatever came back with a status of success, whether or not it is usable."""

    message: Message
    fault: ReplyFault | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    cost: float | None = None


class NoReply(Exception):
    """This attempt failed, though another might not."""

    def __init__(self, fault: CallFault, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.fault: CallFault = fault
        self.retry_after = retry_after


class BatchBudgetSpent(Exception):
    """No call was made. The message names the limit."""


class Models(Protocol):
    async def complete(self, prompt: Prompt) -> Completion:
        """Makes one attempt, within the batch's limits on concurrency and spend.

        Raises `NoReply` or `BatchBudgetSpent`, and `BatchStopped` for a fault that every call would meet.
        """
        ...


class Said(NamedTuple):
    agent: str
    tool: str
    arguments: str  # The arguments are JSON.


class OutsideAgent(Protocol):
    async def exchange(self, answer: str) -> Said | None:
        """Answers the agent's last call and returns its next, or None if there is no agent."""
        ...
