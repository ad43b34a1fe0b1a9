"""Turns the user's settings into what a run records, and into the adapters that serve it."""

import logging
import re
from collections.abc import AsyncGenerator, Iterable
from contextlib import asynccontextmanager

import anyio

from ....agents.ports.model import Models
from ....agents.ports.search import Search
from ....events.errors import BadInput
from ....events.models import Budget, Model, ModelSettings, Provider
from ....projections.usage import Usage
from ...inputs.settings import Settings
from .pool import ModelPool
from .prices import is_priced, read_prices, window_of
from .routing import DEFAULT_MODELS, Access, MissingKey, access, configured, route

logger = logging.getLogger(__name__)
UNKNOWN_WINDOW = 64_000
# These models think before they answer, and their thinking counts toward the limit on output.
_THINKS = re.compile(r"(^|[/.])(gpt-([5-9]|\d\d\b(?!-turbo))|o\d|claude-(?![23i])|gemini-(?!1\.|2\.0))", re.I)


def model_settings(settings: Settings, model_flag: str | None) -> ModelSettings | None:
    """Returns what a run records of its model, or None if the rules work alone."""
    name = model_flag or settings.advanced_model or settings.base_model
    ready = configured(settings)
    name = name or (f"{ready[0]}:{DEFAULT_MODELS[ready[0]]}" if ready else "none")
    if name.lower() == "none":
        return None
    try:
        advanced = route(settings, name)
    except MissingKey as error:
        if model_flag or ready:
            raise
        logger.warning("%s is not used, and the rules work alone. %s", name, error)
        return None
    if settings.base_model not in (None, name):
        logger.warning("PROMETHEUS_BASE_MODEL has no effect: %s carries the whole session.", advanced.name)
    _check_prices(settings, advanced)
    window = window_of(advanced)
    first, most = (32_000, 64_000) if _THINKS.search(advanced.name) else (8_000, 32_000)
    most = settings.max_output_tokens or most
    from ....agents.model.prompting import prompt_version

    return ModelSettings(
        advanced=advanced,
        temperature=settings.temperature,
        max_input_tokens=settings.max_input_tokens
        or (max(window - most, window // 2) if window else UNKNOWN_WINDOW),
        max_output_tokens=most,
        first_output_tokens=None if settings.max_output_tokens else first,
        budget=Budget(
            calls=settings.run_max_calls, tokens=settings.run_max_tokens, cost=settings.run_max_cost
        ),
        web_search="tavily" if settings.tavily_api_key else "searxng" if settings.searxng_url else None,
        prompts=prompt_version(),
    )


def _check_prices(settings: Settings, *models: Model) -> None:
    prices = read_prices(settings.model_prices)
    if settings.run_max_cost is None and settings.batch_max_cost is None:
        return
    for model in models:
        if not is_priced(model, prices):
            raise BadInput(
                f"{model.name} has no known price, so the limit on cost could not hold. Give its price in "
                "the file that HERAGENT_MODEL_PRICES names, or limit calls or tokens instead."
            )


@asynccontextmanager
async def open_models(
    settings: Settings, recorded: ModelSettings | None, spent: Iterable[Usage]
) -> AsyncGenerator[dict[type, object]]:
    """Yields the adapters by port. `spent` is what the batch's runs have used so far."""
    if recorded is None:
        yield {}
        return
    ways: dict[Provider, Access] = {
        recorded.advanced.provider: _access_as_recorded(settings, recorded.advanced)
    }
    budget = Budget(
        calls=settings.batch_max_calls, tokens=settings.batch_max_tokens, cost=settings.batch_max_cost
    )
    pool = ModelPool(
        ways, settings.max_model_calls_at_once, budget, spent, read_prices(settings.model_prices)
    )
    ports: dict[type, object] = {Models: pool}
    if recorded.web_search:
        ports[Search] = _search(settings, recorded.web_search)
    try:
        yield ports
    finally:
        with anyio.CancelScope(shield=True):
            await pool.close()


def _access_as_recorded(settings: Settings, model: Model) -> Access:
    """Returns the access from today's settings, since a stranger's log must not direct a key."""
    try:
        way = access(settings, model.provider)
    except MissingKey:
        if not model.endpoint:
            raise
        way = None
    if way is None or way.own_address == bool(model.endpoint):
        raise BadInput(
            f"This batch called {model.name} at {model.endpoint or model.provider}, but the settings now "
            "lead elsewhere. Set the base URL as it was, or use `heragent fork` to change the model."
        )
    return way


def _search(settings: Settings, service: str) -> Search:
    from .web import SearXNG, Tavily

    if service == "tavily" and settings.tavily_api_key:
        return Tavily(settings.tavily_api_key, settings.tavily_base_url)
    if service == "searxng" and settings.searxng_url:
        return SearXNG(settings.searxng_url)
    name = "PROMETHEUS_TAVILY_API_KEY" if service == "tavily" else "HERAGENT_SEARXNG_URL"
    raise BadInput(f"This batch searches the web with {service}. Set {name} again.")
