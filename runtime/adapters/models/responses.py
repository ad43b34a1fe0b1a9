"""Speaks OpenAI's Responses API. The provider stores nothing, so each call holds everything."""

from collections.abc import Iterator
from typing import Annotated, Any

import msgspec

from ....agents.ports.model import Completion, Prompt
from ....events.models import Message, ReplyFault, ToolCall

Count = Annotated[int, msgspec.Meta(ge=0)]
_INCOMPLETE: dict[str | None, ReplyFault] = {"max_output_tokens": "cut_off", "content_filter": "refusal"}


class _Part(msgspec.Struct):
    text: str = ""
    refusal: str = ""


class _Item(msgspec.Struct):
    type: str
    call_id: str = ""
    name: str = ""
    arguments: str = "{}"
    content: list[_Part] | None = None


class _Details(msgspec.Struct):
    cached_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    reason: str | None = None


class _Usage(msgspec.Struct):
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    input_tokens_details: _Details | None = None


class _Body(msgspec.Struct):
    output: list[dict[str, Any]]
    incomplete_details: _Details | None = None
    usage: _Usage | None = None


def request_for(prompt: Prompt) -> dict[str, Any]:
    return {
        "model": prompt.model.name,
        "input": [item for message in prompt.messages for item in _items(message)],
        "tools": [{"type": "function", "strict": False} | msgspec.to_builtins(tool) for tool in prompt.tools],
        "max_output_tokens": prompt.max_output_tokens,
        "store": False,
        # A model that does not reason refuses this.
        "include": []
        if prompt.model.name.startswith(("gpt-3", "gpt-4"))
        else ["reasoning.encrypted_content"],
    }


def _items(message: Message) -> Iterator[dict[str, Any]]:
    if message.role == "tool":
        yield {"type": "function_call_output", "call_id": message.call_id, "output": message.text}
    elif message.role != "assistant":
        yield {"role": message.role, "content": message.text}
    elif "output" in message.raw:  # Reasoning goes back untouched.
        yield from message.raw["output"]
    else:
        for call in message.calls:
            yield {
                "type": "function_call",
                "call_id": call.id,
                "name": call.name,
                "arguments": call.arguments,
            }


def completion_in(data: bytes) -> Completion:
    body = msgspec.json.decode(data, type=_Body)
    items, usage = msgspec.convert(body.output, list[_Item]), body.usage or _Usage()
    parts = [part for item in items if item.type == "message" for part in item.content or ()]
    calls = tuple(
        ToolCall(id=item.call_id, name=item.name, arguments=item.arguments)
        for item in items
        if item.type == "function_call"
    )
    fault = _INCOMPLETE.get(body.incomplete_details and body.incomplete_details.reason)
    if fault is None and not calls:
        fault = "refusal" if any(part.refusal for part in parts) else "no_call"
    text = "".join(part.text or part.refusal for part in parts)
    details = usage.input_tokens_details or _Details()
    return Completion(
        message=Message(role="assistant", text=text, calls=calls, raw={"output": body.output}),
        fault=fault,
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cached_tokens=details.cached_tokens or 0,
        cache_write_tokens=details.cache_write_tokens or 0,
    )
