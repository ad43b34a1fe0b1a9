import subprocess
import sys

import pytest
from heragent.agents.ports.model import Completion
from heragent.events.errors import BadInput
from heragent.events.models import Message, Model
from heragent.events.wire import encode
from heragent.runtime.adapters.models.prices import cost_of, read_prices
from heragent.runtime.adapters.models.routing import access
from heragent.runtime.adapters.models.setup import model_settings, open_models
from heragent.runtime.inputs.settings import load_settings

KEY = "a-key-of-some-length"
LOCAL = {"PROMETHEUS_OPENAI_FORMAT_BASE_URL": "http://127.0.0.1:1/v1"}
VERTEX = {"PROMETHEUS_VERTEX_AI_PROJECT_ID": "p", "HERAGENT_VERTEX_ACCESS_TOKEN": KEY}


@pytest.fixture
def settings_from(tmp_path):
    return lambda variables: load_settings({}, variables, tmp_path)


@pytest.mark.parametrize(
    ("variables", "flag"),
    [
        ({}, None),
        ({"OPENAI_API_KEY": KEY, "ANTHROPIC_API_KEY": KEY, "GEMINI_API_KEY": KEY}, None),
        ({"PROMETHEUS_ANTHROPIC_API_KEY": KEY, "PROMETHEUS_BASE_MODEL": "claude-x"}, "none"),
        ({"PROMETHEUS_ADVANCED_MODEL": "gpt-4o"}, None),
    ],
)
def test_nothing_switches_on_paid_calls_by_accident(settings_from, variables, flag):
    assert model_settings(settings_from(variables), flag) is None


@pytest.mark.parametrize(
    ("variables", "flag", "provider", "name"),
    [
        ({"OPENAI_API_KEY": KEY}, "gpt-4o", "openai", "gpt-4o"),
        ({"ANTHROPIC_API_KEY": KEY}, "claude-x", "anthropic", "claude-x"),
        ({"PROMETHEUS_ANTHROPIC_API_KEY": KEY}, None, "anthropic", "claude-sonnet-5-5"),
        ({"PROMETHEUS_GEMINI_API_KEY": KEY}, "gemini-x", "gemini", "gemini-x"),
        (VERTEX, "gemini-x", "vertex", "gemini-x"),
        (VERTEX | {"PROMETHEUS_ANTHROPIC_API_KEY": KEY}, "vertex:claude-x", "vertex", "claude-x"),
        (LOCAL, "llama3:8b", "openai", "llama3:8b"),
        (LOCAL, "claude-x", "openai", "claude-x"),
    ],
)
def test_a_name_goes_to_the_provider_that_is_set_up_for_it(settings_from, variables, flag, provider, name):
    recorded = model_settings(settings_from(variables), flag)
    assert (recorded.advanced.provider, recorded.advanced.name) == (provider, name)
    assert KEY.encode() not in encode(recorded)


@pytest.mark.parametrize(
    ("variables", "provider", "url"),
    [
        ({"GEMINI_API_KEY": KEY}, "gemini", "https://generativelanguage.googleapis.com/v1beta/openai/"),
        (VERTEX, "vertex", "https://aiplatform.googleapis.com/v1"),
        (
            VERTEX | {"PROMETHEUS_VERTEX_AI_LOCATION": "us-central1"},
            "vertex",
            "https://us-central1-aiplatform.googleapis.com/v1",
        ),
    ],
)
def test_googles_addresses_are_the_published_ones(settings_from, variables, provider, url):
    assert access(settings_from(variables), provider).url == url


@pytest.mark.parametrize(
    ("variables", "flag", "message"),
    [
        ({}, "claude-x", "Set PROMETHEUS_ANTHROPIC_API_KEY or ANTHROPIC_API_KEY"),
        ({"HERAGENT_VERTEX_ACCESS_TOKEN": KEY}, None, "Set PROMETHEUS_VERTEX_AI_PROJECT_ID"),
        (LOCAL, "openai:", "has no name"),
        (LOCAL | {"HERAGENT_MODEL_PRICES": "absent.json"}, None, "absent.json, which cannot be read"),
    ],
)
def test_a_model_that_cannot_be_called_is_refused_before_work_starts(settings_from, variables, flag, message):
    with pytest.raises(BadInput, match=message):
        model_settings(settings_from(variables), flag)


def test_a_limit_on_cost_that_cannot_hold_is_refused(settings_from):
    with pytest.raises(BadInput, match="mine has no known price"):
        model_settings(settings_from(LOCAL | {"HERAGENT_RUN_MAX_COST": "1"}), "mine")


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("gpt-5.5", 32_000),
        ("anthropic/claude-sonnet-5-5", 32_000),
        ("gemini-3.5-flash", 32_000),
        ("gpt-4o", 8_000),
        ("mine", 8_000),
    ],
)
def test_a_model_that_thinks_starts_with_room_for_it(settings_from, name, first):
    assert model_settings(settings_from(LOCAL), name).first_output_tokens == first


def test_tokens_written_to_openais_cache_cost_more_than_plain_input():
    plain = Completion(message=Message(role="assistant"), input_tokens=10_000, output_tokens=0)
    written = Completion(
        message=plain.message, input_tokens=10_000, output_tokens=0, cache_write_tokens=10_000
    )
    model = Model(name="gpt-5.6", provider="openai")
    assert cost_of(model, written, {}) == pytest.approx(1.25 * cost_of(model, plain, {}))


@pytest.mark.anyio
@pytest.mark.parametrize("now", [{}, {"OPENAI_API_KEY": KEY}])
async def test_a_batch_on_a_private_server_does_not_resume_at_the_provider(settings_from, now):
    recorded = model_settings(settings_from(LOCAL), "gpt-4o")
    with pytest.raises(BadInput, match="heragent fork"):
        async with open_models(settings_from(now), recorded, ()):
            pass


def test_list_prices_apply_only_at_the_providers_own_address():
    used = Completion(message=Message(role="assistant"), input_tokens=10**6, output_tokens=0)
    assert cost_of(Model(name="gpt-4o-2024-08-06", provider="openai"), used, {}) == 2.5
    assert cost_of(Model(name="gpt-4o-2024-08-06", provider="openai", endpoint="http://x"), used, {}) is None
    assert cost_of(Model(name="unheard-of", provider="openai"), used, {}) is None


def test_cached_tokens_have_their_own_price(tmp_path):
    (tmp_path / "prices.json").write_text('{"m": {"input": 2, "output": 10, "cached": 0.5}}')
    used = Completion(
        message=Message(role="assistant"),
        input_tokens=3 * 10**6,
        cached_tokens=2 * 10**6,
        output_tokens=10**6,
    )
    assert cost_of(Model(name="m", provider="openai"), used, read_prices(tmp_path / "prices.json")) == 13


def test_no_sdk_is_imported_before_a_call():
    code = (
        "import sys, heragent.runtime.adapters.models.setup;"
        "print(sorted({'openai', 'anthropic', 'genai_prices', 'httpx'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
