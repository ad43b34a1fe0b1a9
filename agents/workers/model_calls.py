"""Writes prompts, and makes one attempt at each model call."""

import random
import time

import anyio
import anyio.to_thread
import msgspec
from msgspec.structs import replace

from ...events.base import Outcome
from ...events.errors import InfrastructureError
from ...events.models import (
    Message,
    ModelAnswered,
    ModelFailed,
    ModelRequested,
    ModelWithheld,
    Note,
    PromptRequested,
    PromptWritten,
)
from ...projections.run import Run
from ..context import Context
from ..observing.text import readable
from ..ports.model import BatchBudgetSpent, Completion, Models, NoReply, Prompt, Tool
from ..proposing.model.prompting import render
from ..proposing.model.tools import MAX_ARGUMENT_CHARACTERS, definition
from ..roster import worker

MAX_WAIT_SECONDS = 600
MAX_BACKOFF_SECONDS = 30
MAX_REPLY_CALLS = 50


@worker(PromptRequested)
async def write_prompt(context: Context[Run], request: PromptRequested) -> PromptWritten:
    def write(note: Note, contents: dict[str, bytes]) -> bytes:
        # Only a command's output is raw; the other blobs are text that we wrote.
        read = {
            name: readable(data) if name == "printed" else data.decode() for name, data in contents.items()
        }
        values = note.values | read
        text = render(note.template, values, request.max_characters)
        return msgspec.json.encode(Message(role=note.role, text=text, call_id=note.call_id))

    messages = [
        await anyio.to_thread.run_sync(
            write, note, {name: context.load(blob) for name, blob in note.blobs.items()}
        )
        for note in request.notes
    ]
    tools = msgspec.json.encode([definition(name) for name in request.tools])
    return PromptWritten(messages=tuple(map(context.store, messages)), tools=context.store(tools))


@worker(ModelRequested, resumable=False)
async def call_model(context: Context[Run], request: ModelRequested) -> Outcome:
    settings = context.run.settings.model
    if settings is None or request.model not in (settings.advanced, settings.base):
        return ModelFailed(fault="rejected", message=f"this fork no longer uses {request.model.name}")
    wait = request.not_before - time.time()
    if wait > MAX_WAIT_SECONDS:
        raise InfrastructureError(
            f"{request.model.name} takes no calls for {wait / 60:.0f} minutes. Run `heragent resume` then."
        )
    await anyio.sleep(max(wait, 0))
    prompt = Prompt(
        model=request.model,
        messages=tuple(msgspec.json.decode(context.load(blob), type=Message) for blob in request.messages),
        tools=msgspec.json.decode(context.load(request.tools), type=tuple[Tool, ...]),
        max_output_tokens=request.max_output_tokens,
        temperature=request.temperature,
    )
    started = time.monotonic()
    try:
        completion = await context.port(Models).complete(prompt)
    except BatchBudgetSpent as error:
        return ModelWithheld(reason=str(error))
    except NoReply as error:
        # The jitter keeps runs that were refused together from coming back together.
        backoff = min(2 ** min(request.attempt - 1, 10), MAX_BACKOFF_SECONDS) * random.uniform(0.5, 1)
        retry_at = time.time() + (error.retry_after or backoff) if error.fault == "busy" else 0
        return ModelFailed(fault=error.fault, message=str(error), retry_at=retry_at)
    return _answer(context, completion, time.monotonic() - started)


def _answer(context: Context[Run], completion: Completion, seconds: float) -> ModelAnswered:
    # The calls are taken from the masked reply, so that no secret can be acted on.
    stored = context.masker.mask(msgspec.json.encode(completion.message))
    calls = msgspec.json.decode(stored, type=Message).calls
    fault = completion.fault or ("garbled" if len(calls) > MAX_REPLY_CALLS else None)
    bounded = (replace(call, arguments=call.arguments[: MAX_ARGUMENT_CHARACTERS + 1]) for call in calls)
    return ModelAnswered(
        reply=context.store(stored),
        calls=() if fault else tuple(bounded),
        fault=fault,
        input_tokens=completion.input_tokens,
        output_tokens=completion.output_tokens,
        cached_tokens=completion.cached_tokens,
        cost=completion.cost,
        seconds=round(seconds, 3),
    )
