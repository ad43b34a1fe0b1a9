"""The pool is a batch's one way to its models, with shared connections, concurrency and budget."""

import importlib
from collections.abc import Iterable, Mapping
from typing import Protocol

import anyio
import anyio.to_thread
from msgspec.structs import replace

from ....agents.ports.model import BatchBudgetSpent, Completion, Prompt
from ....events.errors import BatchStopped
from ....events.models import Budget, Model, Provider
from ....projections.usage import Usage
from .prices import Prices, cost_of
from .routing import Access


class Client(Protocol):
    async def complete(self, prompt: Prompt) -> Completion: ...

    async def close(self) -> None: ...


class ModelPool:
    def __init__(
        self,
        ways: Mapping[Provider, Access],
        at_once: int,
        budget: Budget,
        spent: Iterable[Usage],
        prices: Prices,
    ) -> None:
        self._ways = ways
        self._slots = anyio.Semaphore(at_once)
        self._budget = budget
        self._prices = prices
        self._clients: dict[tuple[Provider, str], Client] = {}
        self._stopped: BatchStopped | None = None
        self._spent = Usage()
        for usage in spent:
            self._spent.calls += usage.calls
            self._spent.charge(usage.input_tokens, usage.output_tokens, usage.cost)

    async def complete(self, prompt: Prompt) -> Completion:
        client = await self._client_for(prompt.model)
        async with self._slots:
            if self._stopped:
                raise BatchStopped(str(self._stopped))
            if limit := self._spent.exhausts(self._budget):
                raise BatchBudgetSpent(f"the batch's budget of {limit} is spent")
            self._spent.calls += 1  # Before the call, so that calls made at once cannot pass the limit.
            try:
                completion = await client.complete(prompt)
            except BaseException as error:
                self._spent.calls -= 1
                if isinstance(error, BatchStopped):
                    self._stopped = error
                raise
            cost = cost_of(prompt.model, completion, self._prices)
            self._spent.charge(completion.input_tokens, completion.output_tokens, cost)
        return replace(completion, cost=cost)

    async def close(self) -> None:
        for client in self._clients.values():
            await client.close()

    async def _client_for(self, model: Model) -> Client:
        claude_on_vertex = model.provider == "vertex" and model.name.startswith("claude")
        sdk = "anthropic" if model.provider == "anthropic" or claude_on_vertex else "openai"
        if (model.provider, sdk) not in self._clients:
            # An SDK takes seconds to import. A batch that the rules can finish never pays for that.
            await anyio.to_thread.run_sync(importlib.import_module, sdk)
        if (model.provider, sdk) not in self._clients:
            self._clients[model.provider, sdk] = _connect(sdk, self._ways[model.provider])
        return self._clients[model.provider, sdk]


def _connect(sdk: str, way: Access) -> Client:
    if sdk == "anthropic":
        from .anthropic_format import AnthropicFormat

        return AnthropicFormat(way)
    from .openai_format import OpenAIFormat

    return OpenAIFormat(way)
