"""Prompts, replies and their cost, as text for `log` and the report. Callers escape it for their medium."""

from collections.abc import Callable

import msgspec

from ...events.base import Blob, Event
from ...events.models import LookupAnswered, Message, ModelAnswered, ModelFailed, ModelRequested
from ...events.session import CallAwaited, CallReceived
from ..ports.model import Tool


def describe(event: Event, load_blob: Callable[[Blob], bytes]) -> str | None:
    """Returns the full text that a model event stands for, or None for any other event."""
    match event:
        case ModelRequested():
            tools = msgspec.json.decode(load_blob(event.tools), type=list[Tool])
            heading = (
                f"Prompt to {event.model.name} ({event.model.provider}), attempt {event.attempt}. "
                f"Tools: {', '.join(tool.name for tool in tools)}."
            )
            return "\n\n".join([heading, *(_message(load_blob(blob)) for blob in event.messages)])
        case ModelAnswered():
            fault = f" Not usable: {event.fault.replace('_', ' ')}." if event.fault else ""
            heading = f"Reply after {event.seconds:.1f} s: {spend(event)}.{fault}"
            return f"{heading}\n\n{_message(load_blob(event.reply))}"
        case CallAwaited():
            return "\n\n".join(_message(load_blob(blob)) for blob in event.messages)
        case CallReceived():
            return f"Call from {event.agent}.\n\n{_message(load_blob(event.reply))}"
        case ModelFailed():
            return f"No reply ({event.fault.replace('_', ' ')}): {event.message}"
        case LookupAnswered():
            return load_blob(event.result).decode(errors="replace")
        case _:
            return None


def spend(answer: ModelAnswered) -> str:
    cost = "cost unknown" if answer.cost is None else f"${answer.cost:.4f}"
    if answer.input_tokens is None or answer.output_tokens is None:
        return f"tokens unknown, {cost}"
    cached = f" ({answer.cached_tokens} cached)" if answer.cached_tokens else ""
    return f"{answer.input_tokens} tokens in{cached}, {answer.output_tokens} out, {cost}"


def _message(data: bytes) -> str:
    message = msgspec.json.decode(data, type=Message)
    calls = [f"{call.name}({call.arguments})" for call in message.calls]
    return "\n".join(filter(None, [f"── {message.role} ──", message.text, *calls]))
