"""Calls OpenAI, compatible servers, Gemini, and Gemini on Vertex AI through the openai SDK."""

import re
from typing import Annotated, Any
from urllib.parse import quote

import msgspec
import openai

from ....agents.ports.model import Completion, NoReply, Prompt
from ....events.models import Message, ReplyFault, ToolCall
from . import responses
from .faults import connection_fault, garbled, seconds_for, status_fault
from .routing import Access

Count = Annotated[int, msgspec.Meta(ge=0)]
_USE_RESPONSES = re.compile(r"v1/responses|responses api", re.IGNORECASE)
_SMALLEST_WINDOW = 2040
_MOST_CHARACTERS_A_TOKEN = 6


class _Function(msgspec.Struct):
    name: str
    arguments: Any = "{}"  # Some compatible servers send an object.


class _Call(msgspec.Struct):
    function: _Function
    id: str | None = None


class _Part(msgspec.Struct):
    text: str = ""


class _Reply(msgspec.Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    tool_calls: list[_Call] | None = None


class _Choice(msgspec.Struct):
    message: dict[str, Any] | None = None  # Gemini leaves it out when it filters a reply.
    finish_reason: str | None = None


class _Details(msgspec.Struct):
    cached_tokens: Count | None = None
    cache_write_tokens: Count | None = None


class _Usage(msgspec.Struct):
    prompt_tokens: Count | None = None
    completion_tokens: Count | None = None
    total_tokens: Count | None = None
    prompt_tokens_details: _Details | None = None


class _Body(msgspec.Struct):
    choices: Annotated[list[_Choice], msgspec.Meta(min_length=1)]
    usage: _Usage | None = None
    system_fingerprint: str | None = None


class OpenAIFormat:
    def __init__(self, way: Access) -> None:
        self._way = way
        url = way.url
        if way.provider == "vertex":
            place = f"projects/{quote(way.project, safe=':')}/locations/{way.location}"
            url = f"{url.rstrip('/')}/{place}/endpoints/openapi"
        self._client = openai.AsyncOpenAI(api_key=way.key, base_url=url, max_retries=0)
        self._wants_responses = way.provider == "openai" and way.own_address

    async def close(self) -> None:
        await self._client.close()

    async def complete(self, prompt: Prompt) -> Completion:
        name, is_responses = prompt.model.name, self._wants_responses
        client: Any = self._client
        api = client.responses if is_responses else client.chat.completions
        options = responses.request_for(prompt) if is_responses else self._request_for(prompt)
        if prompt.temperature is not None:
            options["temperature"] = prompt.temperature
        try:
            body: bytes = (
                await api.with_raw_response.create(**options, timeout=seconds_for(prompt))
            ).http_response.content
        except openai.APIStatusError as error:
            answer = error.response
            if not is_responses and answer.status_code in (400, 404) and _USE_RESPONSES.search(answer.text):
                self._wants_responses = True
                raise NoReply(
                    "busy", f"{name} asks for the Responses API, which is used from now on."
                ) from None
            raise status_fault(self._way, name, answer.status_code, answer.headers, answer.text) from None
        except openai.APIConnectionError as error:
            raise connection_fault(self._way, error) from None
        try:
            if is_responses:
                return responses.completion_in(body)
            reply = msgspec.json.decode(body, type=_Body)
            _refuse_if_cut(prompt, reply)
            return _incoming(reply, len(prompt.messages))
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            return garbled(self._way, body)

    def _request_for(self, prompt: Prompt) -> dict[str, Any]:
        name = prompt.model.name
        # OpenAI's reasoning models refuse the older parameter, and many other servers know only that one.
        limit = "max_completion_tokens" if re.match(r"gpt-\d|o\d", name) else "max_tokens"
        return {
            "model": f"google/{name}" if self._way.provider == "vertex" and "/" not in name else name,
            "messages": _turns(prompt.messages),
            "tools": [{"type": "function", "function": msgspec.to_builtins(tool)} for tool in prompt.tools],
            limit: prompt.max_output_tokens,
        }


def _refuse_if_cut(prompt: Prompt, reply: _Body) -> None:
    """Raises `NoReply` if the server cut the prompt. Ollama shows that only by counting too few tokens."""
    counted = (reply.usage and reply.usage.prompt_tokens) or 0
    sent = sum(len(message.text) for message in prompt.messages)
    is_window = counted >= _SMALLEST_WINDOW or reply.system_fingerprint == "fp_ollama"
    if counted and is_window and sent > counted * _MOST_CHARACTERS_A_TOKEN:
        raise NoReply(
            "too_long",
            f"the server read only {counted} tokens of {sent} characters. Widen its window "
            "(OLLAMA_CONTEXT_LENGTH), or state it in PROMETHEUS_MAX_INPUT_TOKENS.",
        )


def _turns(messages: tuple[Message, ...]) -> list[dict[str, Any]]:
    """Returns the messages with adjacent user messages joined, since many chat templates refuse two in
    a row.
    """
    turns: list[dict[str, Any]] = []
    for message in messages:
        if message.role == "user" and turns and turns[-1]["role"] == "user":
            turns[-1]["content"] += f"\n\n{message.text}"
        else:
            turns.append(_outgoing(message))
    return turns


def _outgoing(message: Message) -> dict[str, Any]:
    if message.role == "tool":
        return {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
    if message.role != "assistant":
        return {"role": message.role, "content": message.text}
    # Signatures and reasoning go back untouched. What servers refuse on the way in does not.
    raw: dict[str, Any] = (
        message.raw if "tool_calls" in message.raw else {"tool_calls": [{}] * len(message.calls)}
    )
    sent = {key: value for key, value in raw.items() if value and key not in ("annotations", "audio")}
    sent["role"] = "assistant"
    if "reasoning_content" in raw:  # DeepSeek wants it even when it is empty.
        sent["reasoning_content"] = raw["reasoning_content"] or ""
    sent["tool_calls"] = [
        given | {"id": call.id, "type": "function", "function": _function(call)}
        for given, call in zip(raw["tool_calls"], message.calls, strict=True)
    ]
    return sent


def _function(call: ToolCall) -> dict[str, str]:
    try:
        msgspec.json.decode(call.arguments, type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError):
        return {"name": call.name, "arguments": "{}"}
    return {"name": call.name, "arguments": call.arguments}


def _incoming(body: _Body, turn: int) -> Completion:
    choice, usage = body.choices[0], body.usage or _Usage()
    reply = msgspec.convert(choice.message or {}, _Reply)
    calls = tuple(
        ToolCall(id=call.id or f"call_{turn}_{index}", name=call.function.name, arguments=_text(call))
        for index, call in enumerate(reply.tool_calls or ())
    )
    text = "".join(part.text for part in reply.content) if isinstance(reply.content, list) else reply.content
    fault: ReplyFault | None = None
    if reply.refusal or (choice.finish_reason or "").startswith("content_filter"):
        fault = "refusal"
    elif choice.finish_reason == "length":
        fault = "cut_off"
    elif not calls:
        fault = "no_call"
    written = usage.completion_tokens
    if usage.prompt_tokens is not None and usage.total_tokens is not None:
        # Gemini bills its thinking as output, but counts it only in the total.
        written = max(written or 0, usage.total_tokens - usage.prompt_tokens)
    details = usage.prompt_tokens_details or _Details()
    return Completion(
        message=Message(role="assistant", text=text or reply.refusal or "", calls=calls, raw=choice.message),
        fault=fault,
        input_tokens=usage.prompt_tokens,
        output_tokens=written,
        cached_tokens=details.cached_tokens or 0,
        cache_write_tokens=details.cache_write_tokens or 0,
    )


def _text(call: _Call) -> str:
    arguments = call.function.arguments
    return arguments if isinstance(arguments, str) else msgspec.json.encode(arguments).decode()
