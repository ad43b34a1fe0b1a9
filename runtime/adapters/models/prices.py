"""Works out what a call cost, in US dollars."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import msgspec

from ....agents.ports.model import Completion
from ....agents.reading.repository import decode_text
from ....events.errors import BadInput
from ....events.models import Message, Model

Dollars = Annotated[float, msgspec.Meta(ge=0)]


class Price(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A price is in dollars for a million tokens."""

    input: Dollars
    output: Dollars
    cached: Dollars | None = None
    cache_write: Dollars | None = None


Prices = Mapping[str, Price]


def read_prices(path: Path | None) -> Prices:
    if path is None:
        return {}
    try:
        return msgspec.json.decode(decode_text(path.read_bytes()), type=dict[str, Price])
    except (OSError, msgspec.DecodeError) as error:
        raise BadInput(
            f"HERAGENT_MODEL_PRICES names {path}, which cannot be read: {error}. It should hold dollars "
            'for a million tokens, as JSON: {"my-model": {"input": 2, "output": 10}}.'
        ) from None


def is_priced(model: Model, given: Prices) -> bool:
    one_token = Completion(message=Message(role="assistant"), input_tokens=1, output_tokens=1)
    return cost_of(model, one_token, given) is not None


def cost_of(model: Model, used: Completion, given: Prices) -> float | None:
    """Returns the cost by the user's price, or else the list price, or None if price or usage is unknown."""
    if used.input_tokens is None or used.output_tokens is None:
        return None
    if price := given.get(model.name):
        cached = 0 if price.cached is None else min(used.cached_tokens, used.input_tokens)
        written = 0 if price.cache_write is None else min(used.cache_write_tokens, used.input_tokens - cached)
        read = (used.input_tokens - cached - written) * price.input
        read += cached * (price.cached or 0) + written * (price.cache_write or 0)
        return (read + used.output_tokens * price.output) / 1e6
    if model.endpoint:
        return None  # Another server may charge anything for a name that it shares with a provider.
    import genai_prices

    usage = genai_prices.Usage(
        input_tokens=used.input_tokens,
        output_tokens=used.output_tokens,
        cache_read_tokens=used.cached_tokens,
        cache_write_tokens=min(used.cache_write_tokens, max(used.input_tokens - used.cached_tokens, 0)),
    )
    try:
        return float(genai_prices.calc_price(usage, model.name, provider_id=_seller(model)).total_price)
    except (LookupError, ValueError):
        return None


def window_of(model: Model) -> int | None:
    """Returns the model's window in tokens, or None at another server, which may give that model less."""
    if model.endpoint:
        return None
    import genai_prices

    try:
        listed = genai_prices.calc_price(
            genai_prices.Usage(input_tokens=1), model.name, provider_id=_seller(model)
        )
    except (LookupError, ValueError):
        return None
    return listed.model.context_window


def _seller(model: Model) -> str:
    return "google" if model.provider in ("gemini", "vertex") else model.provider
