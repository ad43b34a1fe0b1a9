import json
import random
import re

import pytest
from heragent.agents.model.prompting import SECTION_BREAK, fenced, render
from heragent.agents.model.survey import readings
from heragent.agents.model.tools import TOOLS, BadCall, definition, parse
from heragent.agents.reading.repository import Repository
from heragent.events.models import ToolCall
from heragent.events.values import Checkout
from support.trees import MemoryTree

BRIEFING = ("project", "facts", "script", "left_out", "offered", "tried", "remaining", "calls", "pyramid")
WORDS = {"ecosystems": "c", "recipe": "", "goal": "Runnable", "criterion": ""}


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


def test_a_briefing_fits_its_room_however_large_its_parts():
    assert 7000 < len(render("briefing", dict.fromkeys(BRIEFING, "word\n" * 50_000) | WORDS, 10_000)) < 12_500


def test_failed_tests_are_grouped_by_their_message():
    tests = [{"id": f"t{n}", "status": "failed", "message": f"OSError: port {n} is taken"} for n in range(50)]
    tests.append({"id": "odd", "status": "errored", "message": "ImportError: no yaml"})
    text = render("failure", {"failure": "unit failed", "tests": json.dumps(tests)}, 10_000)
    assert "50 like t0" in text and "1 like odd" in text and "t1" not in text


def test_the_survey_has_the_scripts_of_ci_and_the_lines_of_the_error_but_no_badges():
    files = {
        "README.md": "# Pond\n[![CI](https://ci.invalid/b.svg)](https://ci.invalid)\nIt counts frogs.\n",
        ".github/workflows/ci.yml": "jobs:\n  a:\n    runs-on: ubuntu-latest\n    steps: [run: ci/go.sh]\n",
        "ci/go.sh": "#!/bin/sh\nmake ponds\n",
        "src/pond.c": "".join(f"int line{n};\n" for n in range(1, 100)),
    }
    repo = Repository(MemoryTree(files), Checkout(tree="t"))
    text = "\n".join(one.text for one in readings(repo, "session", "/app/src/pond.c:50:3: error: no"))
    assert all(piece in text for piece in ("It counts frogs", "make ponds", "50 int line50;"))
    assert "ci.invalid" not in text and "line90" not in text


def test_a_long_section_does_not_crowd_out_a_short_one():
    facts = SECTION_BREAK.join(["a" * 50_000, "the one line that matters", "b" * 50_000])
    values = dict.fromkeys(BRIEFING, "") | WORDS | {"facts": facts}
    assert "the one line that matters" in render("briefing", values, 2000)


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
        parse(ToolCall(id="1", name="shell", arguments=arguments), ("shell",))


def test_nulls_and_quoted_numbers_are_taken_as_meant():
    check = {"kind": "server", "command": "curl localhost", "server": "app", "port": "8000", "files": None}
    made = ToolCall(id="1", name="propose_checks", arguments=json.dumps({"checks": [check]}))
    [parsed] = parse(made, tuple(TOOLS)).checks
    assert (parsed.port, parsed.files) == (8000, ())


def test_failures_that_differ_only_in_an_address_are_one_group():
    tests = [
        {"id": at, "status": "failed", "message": f"OSError: <Pool at {at}>"} for at in ("0x7fa", "0x7fb")
    ]
    values = {"failure": "unit failed", "tests": json.dumps(tests)}
    assert "2 like 0x7fa" in render("failure", values, 10_000)
