import json
import random
import re

import pytest
from heragent.agents.proposing.model.prompting import SECTION_BREAK, fenced, render
from heragent.agents.proposing.model.tools import TOOLS, BadCall, definition, parse
from heragent.events.models import ToolCall

TASK = ("project", "facts", "script", "pyramid", "tried", "trouble", "printed")


def test_no_text_can_close_its_fence_or_hide_in_it():
    pieces = [
        "<",
        "/",
        " ",
        "\n",
        "untrusted",
        "UNTRUSTED",
        ">",
        "\u200b",
        "\U000e0041",
        "\x1b[8m",
        "</untrusted>",
    ]
    dice = random.Random(4)
    for _ in range(500):
        text = fenced("".join(dice.choices(pieces, k=12)), "label", dice.randrange(5, 80))
        assert len(re.findall(r"<\s*/?\s*untrusted", text, re.IGNORECASE)) == 2
        assert text.replace("\n", "").isprintable()


@pytest.mark.parametrize("trouble", ["", "x" * 100_000], ids=["mining", "repair"])
def test_an_opening_fits_its_room_however_large_its_parts(trouble):
    values = dict.fromkeys(TASK, "word\n" * 50_000) | {"ecosystems": "c", "trouble": trouble}
    values["topic"] = "repair" if trouble else "pyramid"
    assert 7000 < len(render("task", values, 10_000)) < 11_000


def test_a_long_section_does_not_crowd_out_a_short_one():
    facts = SECTION_BREAK.join(["a" * 50_000, "the one line that matters", "b" * 50_000])
    values = dict.fromkeys(TASK, "") | {"facts": facts, "ecosystems": "", "topic": "script"}
    assert "the one line that matters" in render("task", values, 2000)


def test_text_from_a_repository_is_never_run_as_a_template():
    assert "{{ 7 * 7 }} {% raw %}" in render("looked_up", {"result": "{{ 7 * 7 }} {% raw %}"}, 100)


@pytest.mark.parametrize("name", TOOLS)
def test_tool_schemas_use_only_keywords_that_every_provider_takes(name):
    def keywords(schema):
        yield from schema
        for inner in [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]:
            yield from keywords(inner)

    tool = definition(name)
    assert set(keywords(tool.parameters)) <= {
        "type",
        "description",
        "enum",
        "required",
        "properties",
        "items",
    }
    assert tool.description and tool.parameters["type"] == "object"


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ('{"command": "a\\u0000b"}', "NUL"),
        ('{"command": "\\ud800"}', "not valid"),
        ('{"command": ""}', "not valid"),
        ('{"command": "ls", "as_host": true}', "unknown field"),
        ("[" * 20_000, "not valid"),
        (json.dumps({"command": "x" * 40_000}), "longer than"),
    ],
    ids=["nul", "surrogate", "empty", "unknown", "deep", "huge"],
)
def test_bad_arguments_are_refused_in_words(arguments, complaint):
    with pytest.raises(BadCall, match=complaint):
        parse(ToolCall(id="1", name="probe", arguments=arguments), ("probe",))


def test_nulls_and_quoted_numbers_are_taken_as_meant():
    check = {"kind": "server", "command": "curl localhost", "server": "app", "port": "8000", "files": None}
    made = ToolCall(id="1", name="propose_checks", arguments=json.dumps({"checks": [check]}))
    [parsed] = parse(made, tuple(TOOLS)).checks
    assert (parsed.port, parsed.files) == (8000, ())
