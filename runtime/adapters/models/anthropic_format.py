"""Calls Anthropic, compatible servers and Claude on Vertex AI through the anthropic SDK."""

from collections.abc import Iterable
from typing import Annotated, Any

import anthropic
import msgspec

from ....agents.ports.model import Completion, Prompt
from ....events.models import Message, ReplyFault, ToolCall
from .faults import connection_fault, garbled, seconds_for, status_fault
from .routing import Access

Count = Annotated[int, msgspec.Meta(ge=0)]
_CACHED = {"cache_control": {"type": "ephemeral"}}
_FAULTS: dict[str | None, ReplyFault] = {
    "max_tokens": "cut_off",
    "model_context_window_exceeded": "cut_off",
    "refusal": "refusal",
}


class _Block(msgspec.Struct):
    type: str
    text: str = ""
    id: str = ""
    name: str = ""
    input: Any = None


class _Usage(msgspec.Struct):
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None


class _Body(msgspec.Struct):
    content: list[dict[str, Any]]
    stop_reason: str | None = None
    usage: _Usage | None = None


class AnthropicFormat:
    def __init__(self, way: Access) -> None:
        self._way = way
        options: dict[str, Any] = {"base_url": way.url, "max_retries": 0}
        workspace = {"anthropic-workspace-id": way.workspace} if way.workspace else None
        self._client = (
            anthropic.AsyncAnthropicVertex(  # pyright: ignore[reportPrivateImportUsage]
                region=way.location, project_id=way.project, access_token=way.key, **options
            )
            if way.provider == "vertex"
            else anthropic.AsyncAnthropic(api_key=way.key, default_headers=workspace, **options)
        )

    async def close(self) -> None:
        await self._client.close()

    async def complete(self, prompt: Prompt) -> Completion:
        """Makes one call. The temperature is not sent, since this API has none."""
        name = prompt.model.name
        create: Any = self._client.messages.with_raw_response.create
        try:
            answered = await create(
                model=name,
                max_tokens=prompt.max_output_tokens,
                timeout=seconds_for(prompt),
                system=[_text(message) | _CACHED for message in prompt.messages if message.role == "system"],
                messages=_turns(message for message in prompt.messages if message.role != "system"),
                tools=[
                    {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
                    for tool in prompt.tools
                ],
            )
            body: bytes = await answered.http_response.aread()
        except anthropic.APIStatusError as error:
            answer = error.response
            raise status_fault(self._way, name, answer.status_code, answer.headers, answer.text) from None
        except anthropic.APIConnectionError as error:
            raise connection_fault(self._way, error) from None
        try:
            return _incoming(msgspec.json.decode(body, type=_Body))
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            return garbled(self._way, body)


def _text(message: Message) -> dict[str, Any]:
    return {"type": "text", "text": message.text}


def _turns(messages: Iterable[Message]) -> list[dict[str, Any]]:
    """Roles alternate, so all that follows a reply goes into one user turn."""
    turns: list[dict[str, Any]] = []
    for message in messages:
        if message.role == "assistant":
            blocks = [block for block in message.raw if block["type"] != "text" or block.get("text")]
            turns.append({"role": "assistant", "content": blocks})
            continue
        if not turns or turns[-1]["role"] != "user":
            turns.append({"role": "user", "content": []})
        result = {"type": "tool_result", "tool_use_id": message.call_id, "content": message.text}
        turns[-1]["content"].append(result if message.role == "tool" else _text(message))
    # The next call of the conversation then reads all of this one from the cache.
    turns[-1]["content"][-1] |= _CACHED
    return turns


def _incoming(body: _Body) -> Completion:
    blocks, usage = msgspec.convert(body.content, list[_Block]), body.usage or _Usage()
    calls = tuple(
        ToolCall(id=block.id, name=block.name, arguments=msgspec.json.encode(block.input).decode())
        for block in blocks
        if block.type == "tool_use"
    )
    text = "".join(block.text for block in blocks if block.type == "text")
    read, written = usage.cache_read_input_tokens or 0, usage.cache_creation_input_tokens or 0
    return Completion(
        message=Message(role="assistant", text=text, calls=calls, raw=body.content),
        fault=_FAULTS.get(body.stop_reason) or (None if calls else "no_call"),
        input_tokens=None if usage.input_tokens is None else usage.input_tokens + read + written,
        output_tokens=usage.output_tokens,
        cached_tokens=read,
        cache_write_tokens=written,
    )
