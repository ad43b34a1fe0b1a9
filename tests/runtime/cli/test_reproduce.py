"""`heragent reproduce` on real Docker, with git histories that are made here and a scripted model."""

import json

import pytest
from heragent.events.validation import CandidateRefused
from support.bugs import REPORT, averages, fix_averages
from support.cli import OFFLINE, heragent
from support.git_repositories import commit, git
from support.model_server import ModelServer, call, in_turn
from support.scripted import events_in

pytestmark = pytest.mark.docker
COINS = """\
import random

import pytest


@pytest.mark.parametrize("toss", range(40))
def test_coin(toss):
    assert random.SystemRandom().random() < 0.5
"""
CMAKE = """\
cmake_minimum_required(VERSION 3.16)
project(clamp C)
add_library(clamp clamp.c)
include_directories(.)
enable_testing()
foreach(name {})
  add_executable(test_${{name}} tests/test_${{name}}.c)
  target_link_libraries(test_${{name}} clamp)
  add_test(NAME ${{name}} COMMAND test_${{name}})
endforeach()
"""


def reproduce(folder, *arguments, **variables):
    done = heragent(folder, "reproduce", *arguments, *OFFLINE, "--out", "batch", "--json", **variables)
    assert done.returncode == 0, done.stderr
    [result] = json.loads(done.stdout).values()
    return result, folder / "batch" / result["playground_path"]


def writes(body, symptom="3 == 2.5", start="from averages import median", **more):
    files = [{"path": "tests/test_report.py", "content": f"{start}\n\n\ndef test_even():\n    {body}\n"}]
    return call("write_test", files=files, symptom=symptom, **more)


RIGHT = writes("assert median([1, 2, 3, 4]) == 2.5")


def test_a_fix_gives_its_failing_tests_and_repeats_find_the_flaky_ones(tmp_path):
    before = averages(tmp_path / "averages")
    fix = fix_averages(tmp_path / "averages", **{"tests/test_luck.py": COINS})

    result, folder = reproduce(tmp_path, "averages", "--fix", fix[:10], "--repeats", "2")

    found = result["reproduction"]
    steady = {name: [id for id in found[name] if "test_coin" not in id] for name in found if name.isupper()}
    assert steady == {
        "FAIL_TO_PASS": [f"tests/test_median.py::test_even[{case}]" for case in ("four in a row", "two")],
        "PASS_TO_PASS": ["tests/test_median.py::test_odd", "tests/test_median.py::test_one"],
        "PASS_TO_FAIL": [],
    }
    # Two rounds catch three coins in four. Fewer than 12 of 40 happens once in a billion runs.
    assert len(found["flaky"]) >= 12 and all("test_coin" in id for id in found["flaky"])
    assert (found["reproduced"], found["fix"], result["commit"]) == (True, fix, before)
    assert "assert 3 == 2.5" in (folder / "before.txt").read_text()
    git(tmp_path / "averages", "checkout", "-q", before)
    git(tmp_path / "averages", "apply", "--index", folder / "test.patch", folder / "fix.patch")
    assert git(tmp_path / "averages", "diff", "--cached", fix) == ""


@pytest.mark.full
def test_a_compiled_project_is_built_again_and_a_test_that_does_not_compile_fails(tmp_path):
    def test(claim):
        return f'#include "clamp.h"\nint main(void) {{ return !({claim}); }}\n'

    source = "int clamp(int n) { return n < 0 ? 0 : n; }\n"
    files = {"CMakeLists.txt": CMAKE.format("low"), "clamp.h": "int clamp(int);\n", "clamp.c": source}
    commit(tmp_path / "clamp", files | {"tests/test_low.c": test("clamp(-1) == 0")})
    fix = {
        "CMakeLists.txt": CMAKE.format("beyond high low"),
        "clamp.h": "#define TOP 9\nint clamp(int);\n",
        "clamp.c": source.replace(": n;", ": n > 9 ? 9 : n;"),
        "tests/test_beyond.c": test("clamp(99) == TOP"),
        "tests/test_high.c": test("clamp(10) == 9"),
    }
    commit(tmp_path / "clamp", fix)

    result, folder = reproduce(tmp_path, "clamp", "--fix", "HEAD", "--repeats", "1")

    found = result["reproduction"]
    assert (found["FAIL_TO_PASS"], found["PASS_TO_PASS"]) == (["beyond", "high"], ["low"])
    assert "undeclared" in (folder / "before.txt").read_text()


def test_the_models_test_counts_only_once_it_fails_for_the_right_reason(tmp_path):
    averages(tmp_path / "averages")
    (tmp_path / "report.md").write_text(REPORT)
    script = in_turn(
        call("query_graph", kind="search", text="median"),
        writes("assert middle([1, 2, 3, 4]) == 2.5", "middle", "from averages import middle"),
        RIGHT,
    )
    with ModelServer(script) as server:
        arguments = ("averages", "--issue", "report.md", "--repeats", "1")
        result, folder = reproduce(tmp_path, *arguments, **server.variables("openai"))

    found = result["reproduction"]
    assert (found["reproduced"], found["fix"]) == (True, None)
    assert found["FAIL_TO_PASS"] == ["tests/test_report.py::test_even"]
    asked, located, refused = server.seen
    assert "gives 3, not 2.5" in asked.text and "sorted(values)" in located.last
    assert "fails for the wrong reason: an import fails" in refused.last
    assert "+    assert median([1, 2, 3, 4]) == 2.5" in (folder / "test.patch").read_text()
    assert "assert 3 == 2.5" in (folder / "before.txt").read_text()
    assert "pytest" in (folder / "reproduce.sh").read_text()
    assert heragent(tmp_path, "audit", "batch").returncode == 0


@pytest.mark.full
def test_with_a_fix_the_models_test_must_pass_after_it(tmp_path):
    averages(tmp_path / "averages")
    fix_averages(tmp_path / "averages")
    (tmp_path / "report.md").write_text(REPORT)
    with ModelServer(in_turn(writes("assert median([1, 2, 3, 4]) == 2", "3 == 2"), RIGHT)) as server:
        arguments = ("averages", "--issue", "report.md", "--fix", "main", "--repeats", "2")
        result, _ = reproduce(tmp_path, *arguments, **server.variables("anthropic"))

    assert result["reproduction"]["FAIL_TO_PASS"] == ["tests/test_report.py::test_even"]
    assert result["reproduction"]["PASS_TO_PASS"] == ["tests/test_median.py::test_odd"]
    assert "does not pass after the fix" in server.seen[1].last
    assert not any("~half" in seen.text or "four in a row" in seen.text for seen in server.seen)


@pytest.mark.full
def test_a_bug_that_no_test_shows_is_not_reproduced(tmp_path):
    averages(tmp_path / "averages")
    (tmp_path / "report.md").write_text(REPORT)
    script = in_turn(
        writes("assert median([1, 2, 3, 4] == 2.5", "SyntaxError"),
        writes("assert median(1, 2, 3, 4) == 2.5", "median", command="python -m pytest tests/test_report.py"),
        writes("assert 3 == 2.5", start=""),
        writes("assert median([1, 2, 3]) == 2"),
        call("finish", reason="it does not show"),
    )
    with ModelServer(script) as server:
        result, folder = reproduce(tmp_path, "averages", "--issue", "report.md", **server.variables("openai"))

    reasons = [event.reason for event in events_in(tmp_path / "batch", CandidateRefused)]
    signs = ("not valid code", "raises TypeError", "code disabled", "no new test failed")
    assert all(sign in reason for sign, reason in zip(signs, reasons, strict=True)), reasons
    found = result["reproduction"]
    assert (found["reproduced"], found["FAIL_TO_PASS"], result["outcome"]) == (False, [], "finished")
    assert not (folder / "test.patch").exists()
