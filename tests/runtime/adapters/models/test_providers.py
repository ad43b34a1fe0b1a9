"""The real SDKs against a loopback server: what goes out, and what each answer is taken to mean."""

import email.utils
import threading
import time
from unittest.mock import ANY

import anyio
import pytest
from heragent.agents.model.tools import TOOLS, definition
from heragent.agents.ports.model import BatchBudgetSpent, Models, NoReply, Prompt
from heragent.events.errors import BatchStopped
from heragent.events.models import Message
from heragent.projections.usage import Usage
from heragent.runtime.adapters.models import pool
from heragent.runtime.adapters.models.setup import model_settings, open_models
from heragent.runtime.inputs.settings import load_settings
from support.model_server import KEY, ModelServer, Raw, Reply, call, in_turn

pytestmark = pytest.mark.anyio
each_sdk = pytest.mark.parametrize("sdk", ["openai", "anthropic"])
OPENING = (Message(role="system", text="Rules."), Message(role="user", text="Task."))
DONE = call("finish", reason="done")


def prompt_for(recorded, messages=OPENING):
    tools = tuple(map(definition, TOOLS))
    return Prompt(
        model=recorded.advanced, messages=messages, tools=tools, max_output_tokens=50, temperature=0.5
    )


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    connect = pool._connect

    def checked(sdk, way):
        assert way.url.startswith("http://127.0.0.1:")
        return connect(sdk, way)

    monkeypatch.setattr(pool, "_connect", checked)


@pytest.fixture
def ask(tmp_path):
    async def ask(variables, messages=OPENING, spent=()):
        settings = load_settings({}, variables, tmp_path)
        recorded = model_settings(settings, None)
        async with open_models(settings, recorded, spent) as ports:
            return await ports[Models].complete(prompt_for(recorded, messages))

    return ask


def after(reply):
    return (*OPENING, reply, *(Message(role="tool", call_id=made.id, text="Result.") for made in reply.calls))


async def test_openai_gets_the_key_tools_and_its_own_name_for_the_output_limit(ask):
    with ModelServer(in_turn(DONE)) as server:
        answer = await ask(server.variables("openai") | {"PROMETHEUS_ADVANCED_MODEL": "gpt-5.5"})
    [seen] = server.seen
    assert (seen.path, seen.headers["authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert (seen.body["max_completion_tokens"], seen.body["temperature"]) == (50, 0.5)
    assert "max_tokens" not in seen.body
    assert seen.tools == list(TOOLS)
    assert [(made.name, made.arguments) for made in answer.message.calls] == [
        ("finish", '{"reason": "done"}')
    ]
    assert (answer.fault, answer.input_tokens, answer.output_tokens) == (None, 1000, 100)


async def test_anthropic_gets_cache_marks_its_thinking_back_and_all_results_in_one_turn(ask):
    content = [
        {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"},
        {"type": "tool_use", "id": "a", "name": "probe", "input": {"command": "ls"}},
        {"type": "tool_use", "id": "b", "name": "probe", "input": {"command": "id"}},
    ]
    usage = {"input_tokens": 5, "output_tokens": 7, "cache_read_input_tokens": 90}
    with ModelServer(in_turn(Raw({"content": content, "stop_reason": "tool_use", "usage": usage}))) as server:
        first = await ask(server.variables("anthropic"))
        await ask(server.variables("anthropic"), after(first.message))
    seen = server.seen[1]
    assert (first.input_tokens, first.cached_tokens) == (95, 90)
    assert (seen.path, seen.headers["authorization"]) == ("/v1/messages", f"Bearer {KEY}")
    assert seen.body["system"] == [{"type": "text", "text": "Rules.", "cache_control": {"type": "ephemeral"}}]
    _, replied, results = seen.body["messages"]
    assert replied == {"role": "assistant", "content": content}
    assert [(block["tool_use_id"], "cache_control" in block) for block in results["content"]] == [
        ("a", False),
        ("b", True),
    ]


async def test_gemini_gets_its_thought_signature_back_and_its_thinking_is_counted(ask):
    signature = {"google": {"thought_signature": "c2ln"}}
    made = {"id": "", "function": {"name": "probe", "arguments": "{}"}, "extra_content": signature}
    body = {
        "choices": [{"message": {"role": "assistant", "tool_calls": [made]}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 115},
    }
    with ModelServer(in_turn(Raw(body))) as server:
        variables = {
            "HERAGENT_GEMINI_BASE_URL": f"{server.url}/v1beta/openai/",
            "PROMETHEUS_GEMINI_API_KEY": KEY,
        }
        first = await ask(variables)
        await ask(variables, after(first.message))
    seen = server.seen[1]
    assert (seen.path, seen.headers["authorization"]) == ("/v1beta/openai/chat/completions", f"Bearer {KEY}")
    *_, replied, result = seen.body["messages"]
    assert replied["tool_calls"][0]["extra_content"] == signature
    assert result["tool_call_id"] == replied["tool_calls"][0]["id"] != ""
    assert first.output_tokens == 105


@pytest.mark.parametrize(
    ("model", "path", "fields"),
    [
        ("gemini-3.5-flash", "endpoints/openapi/chat/completions", {"model": "google/gemini-3.5-flash"}),
        (
            "claude-sonnet-4-6",
            "publishers/anthropic/models/claude-sonnet-4-6:rawPredict",
            {"anthropic_version": ANY},
        ),
    ],
)
async def test_vertex_is_asked_under_the_project_and_region_with_the_token(ask, model, path, fields):
    with ModelServer(in_turn(DONE)) as server:
        answer = await ask(
            {
                "HERAGENT_VERTEX_AI_BASE_URL": f"{server.url}/v1",
                "HERAGENT_VERTEX_ACCESS_TOKEN": KEY,
                "PROMETHEUS_VERTEX_AI_PROJECT_ID": "my-project",
                "PROMETHEUS_VERTEX_AI_LOCATION": "europe-west4",
                "PROMETHEUS_ADVANCED_MODEL": model,
            }
        )
    [seen] = server.seen
    assert seen.path == f"/v1/projects/my-project/locations/europe-west4/{path}"
    assert seen.headers["authorization"] == f"Bearer {KEY}"
    assert {name: seen.body[name] for name in ("model", "anthropic_version") if name in seen.body} == fields
    assert answer.message.calls[0].name == "finish"


async def test_arguments_that_are_not_json_are_not_sent_back(ask):
    with ModelServer(in_turn(Reply(calls=(("probe", '{"command": "l'),)))) as server:
        first = await ask(server.variables("openai"))
        await ask(server.variables("openai"), after(first.message))
    assert first.message.calls[0].arguments == '{"command": "l'
    assert server.seen[1].body["messages"][2]["tool_calls"][0]["function"]["arguments"] == "{}"


@each_sdk
@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        (Reply(text="I would install it."), "no_call"),
        (Reply(), "no_call"),
        (Reply(text="First", stop="cut_off"), "cut_off"),
        (Reply(text="No.", stop="refusal"), "refusal"),
        (Raw("<html>Sign in</html>"), "garbled"),
        (Raw("{", headers={"content-type": "application/json"}), "garbled"),
        (Raw({"choices": [], "content": 5}), "garbled"),
        (Raw([]), "garbled"),
    ],
)
async def test_a_bad_reply_is_named(ask, sdk, answer, fault):
    with ModelServer(in_turn(answer)) as server:
        assert (await ask(server.variables(sdk))).fault == fault


@each_sdk
@pytest.mark.parametrize(
    ("answer", "fault", "seconds"),
    [
        (Raw({}, 429, {"retry-after": "7"}), "busy", 7),
        (Raw({}, 429, {"retry-after": "nan"}), "busy", 0),
        (Raw("<html>Bad gateway</html>", 502), "busy", 0),
        (None, "busy", 0),
        (Raw({"error": {"code": "context_length_exceeded"}}, 400), "too_long", 0),
        (Raw({"error": {"message": "prompt is too long: 250000 tokens > 200000"}}, 400), "too_long", 0),
        (Raw({"error": {"message": "messages.1: bad"}}, 400), "rejected", 0),
    ],
)
async def test_an_error_is_one_attempt_of_a_known_kind(ask, sdk, answer, fault, seconds):
    with ModelServer(in_turn(answer)) as server, pytest.raises(NoReply) as raised:
        await ask(server.variables(sdk))
    assert (raised.value.fault, raised.value.retry_after, len(server.seen)) == (fault, seconds, 1)


async def test_retry_after_may_be_a_date(ask):
    date = email.utils.formatdate(time.time() + 500, usegmt=True)
    with (
        ModelServer(in_turn(Raw({}, 503, {"retry-after": date}))) as server,
        pytest.raises(NoReply) as raised,
    ):
        await ask(server.variables("openai"))
    assert 400 < raised.value.retry_after <= 500


@each_sdk
@pytest.mark.parametrize(
    ("answer", "advice"),
    [
        (Raw({"error": {"message": "x" * 470 + KEY}}, 401), "_API_KEY, then run `heragent resume`"),
        (Raw([{"error": {"message": "API key not valid."}}], 400), "The key was refused"),
        (Raw({"error": {"code": "insufficient_quota"}}, 429), "no credit"),
        (Raw({}, 404), "no model 'scripted'"),
        (Raw({"error": {"message": "Unsupported value: 'temperature'"}}, 400), "these settings"),
    ],
)
async def test_a_fault_that_every_call_would_meet_stops_the_batch_after_one_call(
    tmp_path, sdk, answer, advice
):
    with ModelServer(in_turn(answer)) as server:
        settings = load_settings({}, server.variables(sdk), tmp_path)
        recorded = model_settings(settings, None)
        async with open_models(settings, recorded, ()) as ports:
            for _ in range(2):
                with pytest.raises(BatchStopped, match=advice) as raised:
                    await ports[Models].complete(prompt_for(recorded))
    assert len(server.seen) == 1
    assert KEY[:6] not in str(raised.value)


async def test_calls_made_at_once_share_the_limits_on_concurrency_and_calls(tmp_path):
    pairs, in_flight, most, withheld = threading.Barrier(2, timeout=30), [], [], []

    def script(seen):
        in_flight.append(seen)
        pairs.wait()
        most.append(len(in_flight))
        pairs.wait()
        in_flight.pop()
        return DONE

    async def one(ports, recorded):
        try:
            await ports[Models].complete(prompt_for(recorded))
        except BatchBudgetSpent as error:
            withheld.append(str(error))

    earlier = Usage()
    earlier.calls = 3
    with ModelServer(script) as server:
        limits = {"HERAGENT_MAX_MODEL_CALLS_AT_ONCE": "2", "HERAGENT_BATCH_MAX_CALLS": "7"}
        settings = load_settings({}, server.variables("openai") | limits, tmp_path)
        recorded = model_settings(settings, None)
        async with open_models(settings, recorded, [earlier]) as ports, anyio.create_task_group() as group:
            for _ in range(9):
                group.start_soon(one, ports, recorded)
    assert (len(server.seen), max(most)) == (4, 2)
    assert withheld == ["the batch's budget of 7 model calls is spent"] * 5


@each_sdk
async def test_cost_is_unknown_without_a_price_or_without_usage(ask, sdk, tmp_path):
    prices = tmp_path / "prices.json"
    prices.write_text('{"scripted": {"input": 2, "output": 10}}\r\n', encoding="utf-8-sig")
    priced = {"HERAGENT_MODEL_PRICES": str(prices)}
    with ModelServer(in_turn(DONE, DONE, Reply(text="…", usage=False))) as server:
        assert (await ask(server.variables(sdk) | priced)).cost == pytest.approx(0.003)
        assert (await ask(server.variables(sdk))).cost is None
        assert (await ask(server.variables(sdk) | priced)).cost is None


async def test_a_model_that_needs_the_responses_api_gets_it_with_its_reasoning_back(tmp_path):
    refusal = Raw({"error": {"message": "This model is only supported in v1/responses."}}, 400)
    output = [
        {"type": "reasoning", "id": "rs_1", "encrypted_content": "c2ln", "summary": []},
        {"type": "function_call", "call_id": "c1", "name": "finish", "arguments": '{"reason": "done"}'},
    ]
    usage = {
        "input_tokens": 90,
        "output_tokens": 9,
        "input_tokens_details": {"cached_tokens": 64, "cache_write_tokens": 20},
    }
    cut = {"output": [], "incomplete_details": {"reason": "max_output_tokens"}}
    with ModelServer(in_turn(refusal, Raw({"output": output, "usage": usage}), Raw(cut))) as server:
        settings = load_settings({}, server.variables("openai"), tmp_path)
        recorded = model_settings(settings, None)
        async with open_models(settings, recorded, ()) as ports:
            with pytest.raises(NoReply, match="Responses API") as raised:
                await ports[Models].complete(prompt_for(recorded))
            answer = await ports[Models].complete(prompt_for(recorded))
            later = await ports[Models].complete(prompt_for(recorded, after(answer.message)))
    assert (raised.value.fault, answer.cached_tokens, later.fault) == ("busy", 64, "cut_off")
    assert answer.cache_write_tokens == 20
    last = server.seen[-1]
    assert (last.path, last.body["store"], last.tools) == ("/v1/responses", False, list(TOOLS))
    assert last.body["input"][2:] == [
        *output,
        {"type": "function_call_output", "call_id": "c1", "output": "Result."},
    ]


async def test_tokens_written_to_the_cache_are_priced(ask, tmp_path):
    (tmp_path / "prices.json").write_text(
        '{"scripted": {"input": 2, "output": 0, "cached": 1, "cache_write": 5}}'
    )
    details = {"cached_tokens": 100, "cache_write_tokens": 600}
    usage = {"prompt_tokens": 1000, "completion_tokens": 1, "prompt_tokens_details": details}
    with ModelServer(in_turn(Raw({"choices": [{"message": {}}], "usage": usage}))) as server:
        answer = await ask(server.variables("openai") | {"HERAGENT_MODEL_PRICES": "prices.json"})
    assert answer.cost == pytest.approx((300 * 2 + 100 + 600 * 5) / 1e6)


async def test_a_key_that_spans_workspaces_stops_the_batch_until_one_is_named(ask):
    refusal = Raw({"error": {"message": "This request must include the anthropic-workspace-id header."}}, 400)
    with ModelServer(lambda seen: DONE if "anthropic-workspace-id" in seen.headers else refusal) as server:
        with pytest.raises(BatchStopped, match="Set HERAGENT_ANTHROPIC_WORKSPACE_ID"):
            await ask(server.variables("anthropic"))
        await ask(server.variables("anthropic") | {"HERAGENT_ANTHROPIC_WORKSPACE_ID": "wrkspc_1"})
    assert server.seen[1].headers["anthropic-workspace-id"] == "wrkspc_1"


@each_sdk
async def test_a_short_key_that_the_provider_repeats_is_masked(ask, sdk):
    with ModelServer(in_turn(Raw({"error": "bad key: sesame"}, 401))) as server:
        variables = {name: value.replace(KEY, "sesame") for name, value in server.variables(sdk).items()}
        with pytest.raises(BatchStopped, match=r"bad key: \[masked\]"):
            await ask(variables)


async def test_a_spent_usage_limit_stops_the_batch(ask):
    error = {"type": "invalid_request_error", "message": "You have reached your specified API usage limits."}
    with ModelServer(in_turn(Raw({"error": error}, 400))) as server, pytest.raises(BatchStopped):
        await ask(server.variables("anthropic"))


async def test_gemini_says_in_the_body_how_long_to_wait(ask):
    body = [{"error": {"code": 429, "details": [{"@type": "RetryInfo", "retryDelay": "41s"}]}}]
    with ModelServer(in_turn(Raw(body, 429))) as server, pytest.raises(NoReply) as raised:
        await ask(server.variables("openai"))
    assert raised.value.retry_after == 41


def completion(usage=None, **message):
    made = {"id": "c1", "function": {"name": "finish", "arguments": "{}"}}
    return Raw({"choices": [{"message": {"tool_calls": [made]} | message}], "usage": usage})


async def test_empty_reasoning_is_sent_back(ask):
    with ModelServer(in_turn(completion(reasoning_content=""))) as server:
        answer = await ask(server.variables("openai"))
        await ask(server.variables("openai"), after(answer.message))
    assert server.seen[1].body["messages"][2]["reasoning_content"] == ""


async def test_a_prompt_that_the_server_cut_in_silence_is_too_long(ask):
    long = (Message(role="user", text="word " * 12_000),)
    with ModelServer(
        in_turn(completion({"prompt_tokens": 12_100}), completion({"prompt_tokens": 4096}))
    ) as server:
        assert (await ask(server.variables("openai"), long)).fault is None
        with pytest.raises(NoReply, match="read only 4096 tokens") as raised:
            await ask(server.variables("openai"), long)
    assert raised.value.fault == "too_long"
