"""The real rules go on past a passing suite, while a test is skipped for something that they can supply."""

import re
from xml.sax.saxutils import quoteattr

import pytest
from heragent.agents.kinds import built_in
from heragent.events.planning import FallbackStarted
from heragent.events.reader import LogReader
from heragent.events.values import Counts
from heragent.projections.results import result_of
from heragent.replay.audit import audit
from heragent.replay.summary import summary
from support.scripted import Project, commands_in, events_in, failed, healthy, ok, play

FINE = {f"test_fine{number}": None for number in range(5)}
MODULES = ("arrow", "bleach", "emoji", "loguru")


@pytest.fixture
def batch(tmp_path):
    return tmp_path / "batch"


def ended(batch, skips, step=lambda call: None, fails=lambda name, done: False, files=None):
    """`skips` gives each test's reason for skipping, and the word in the script that removes it."""
    tests = FINE | skips

    def case(name, done):
        reason, cure = tests[name] or ("", "")
        body = f"<skipped message={quoteattr(reason)}/>" if cure not in done else ""
        body = body or "<failure message='assert 0'/>" * fails(name, done)
        return (
            f'<testcase classname="tests.test_wood" file="tests/test_wood.py" name="{name}">{body}</testcase>'
        )

    def behave(call):
        if "--collect-only" in call.text:
            return ok("".join(f"tests/test_wood.py::{name}\n" for name in tests))
        if "-m pytest" not in call.text or call.control:
            return step(call) or healthy(call)
        chosen = [name for name in tests if re.search(rf"\b{name}\b", call.text)]
        cases = "".join(case(name, call.done) for name in chosen or tests)
        report = {"pytest.xml": f"<testsuite>{cases}</testsuite>".encode()}
        return failed("some failed", files=report) if "<failure" in cases else ok(files=report)

    usual = {
        "pyproject.toml": '[project]\nname = "wood"\nversion = "1"\n',
        "wood/__init__.py": "".join(f"def use():\n    import {name}\n" for name in (*MODULES, "torch")),
        "tests/test_wood.py": "".join(f"def {name}(): ...\n" for name in tests),
        "scripts/messages.sh": "msgfmt de.po",
    }
    run = play(batch, Project(usual | (files or {}), behave))
    with LogReader(batch) as log:
        assert audit(log, built_in()).findings == []
    return run


def wanting(*modules):
    return {f"test_{name}": (f"requires {name}", name) for name in modules}


def whole_suites(batch):
    return sum(request.check.kind == "unit" for request in commands_in(batch, "check"))


def script(run):
    return run.finished.files["prometheus_setup.sh"]


def test_optional_dependencies_are_installed_in_one_round(batch):
    run = ended(batch, wanting(*MODULES))
    assert (run.standing.tests, len(run.repairs.attempts), whole_suites(batch)) == (Counts(passed=9), 1, 2)
    assert result_of(run)["remaining"] == []


def test_a_chain_of_repairs_costs_one_more_run_of_the_whole_suite(batch):
    skips = wanting("arrow") | {
        "test_german": ("Generate them with scripts/messages.sh", "messages.sh"),
        "test_cache": ("Redis is not running", "redis-server"),
    }

    def step(call):
        if "messages.sh" in call.text and "gettext" not in call.done:
            return failed("./scripts/messages.sh: line 1: msgfmt: command not found", 127)
        return None

    run = ended(batch, skips, step)
    assert (run.standing.tests, whole_suites(batch)) == (Counts(passed=8), 2)
    assert script(run).index("gettext") < script(run).index("bash ./scripts/messages.sh")


def test_a_dependency_that_is_built_from_source_gets_its_headers(batch):
    def step(call):
        if "bleach" in call.text and "libffi-dev" not in call.done:
            return failed(
                "error: Failed to build `bleach==1`\nx.c:1: fatal error: ffi.h: No such file or directory"
            )
        return None

    run = ended(batch, wanting("arrow", "bleach"), step)
    assert run.standing.tests == Counts(passed=7) and "libffi-dev" in script(run)


def test_a_dependency_that_cannot_be_installed_costs_only_its_own_tests(batch):
    run = ended(batch, wanting(*MODULES), lambda call: "emoji" in call.text and failed("error: no luck"))
    assert run.standing.tests == Counts(passed=8, skipped=1) and "emoji" not in script(run)
    (left,) = result_of(run)["remaining"]
    assert left == {
        "reason": "missing Python module emoji",
        "fault": "ours",
        "failed": 0,
        "skipped": 1,
        "examples": ["tests/test_wood.py::test_emoji"],
    }


def test_a_dependency_that_breaks_other_tests_goes_before_anything_is_built_on_it(batch):
    run = ended(
        batch, wanting("arrow", "bleach"), fails=lambda name, done: "fine" in name and "bleach" in done
    )
    assert (run.standing.testable.verdict, run.standing.tests) == ("passed", Counts(passed=6, skipped=1))
    assert "bleach" not in script(run) and not events_in(batch, FallbackStarted)


def test_a_service_that_does_not_help_is_not_kept_for_what_came_with_it(batch):
    run = ended(batch, wanting("arrow") | {"test_cache": ("Redis is not running", "never")})
    assert run.standing.tests == Counts(passed=6, skipped=1) and "redis" not in script(run)


def test_a_script_that_the_tests_ask_for_may_not_change_them(batch):
    def step(call):
        changed = {"watch.changed": b"0" * 64 + b"  tests/test_wood.py\0"}
        return "messages.sh" in call.text and ok(files=changed)

    run = ended(batch, {"test_german": ("run scripts/messages.sh", "messages.sh")}, step)
    assert run.standing.tests == Counts(passed=5, skipped=1) and "messages.sh" not in script(run)


def test_what_remains_is_told_in_one_line_and_costs_no_second_run(batch):
    reasons = ("requires torch", "needs the network", "only on Windows", "needs a licence")
    run = ended(batch, {f"test_left{n}": (reason, "never") for n, reason in enumerate(reasons)})
    assert (run.repairs.attempts, whole_suites(batch)) == ([], 1)
    assert (
        "demo: tests that did not pass: 1 ours to supply (missing Python module torch), 1 of unknown cause "
        "(needs a licence), 1 an outside host's or device's (needs the network), 1 the project's\n"
    ) in summary({"demo": result_of(run)}, batch)


def test_causes_that_together_made_no_difference_are_not_tried_in_smaller_groups(batch):
    def behave(call):
        if "./prepare.sh" in call.text:
            return failed("no luck")
        if "--outputjson" in call.text:
            missing = [name for name in MODULES if name not in call.done] or ["arrow.gone"]
            return failed("".join(f"ModuleNotFoundError: No module named '{name}'\n" for name in missing))
        if "--collect-only" in call.text:
            return ok("tests/test_wood.py::test_a\n")
        if "-m pytest" in call.text and not call.control:
            case = '<testcase classname="tests.test_wood" file="tests/test_wood.py" name="test_a"/>'
            return ok(files={"pytest.xml": f"<testsuite>{case}</testsuite>".encode()})
        return healthy(call)

    # The step that fails has the whole climb made once before the criterion is repaired.
    steps = "[{run: pip install .}, {run: ./prepare.sh}, {run: pytest}]"
    files = {
        ".github/workflows/ci.yml": f"on: push\njobs: {{test: {{runs-on: ubuntu-latest, steps: {steps}}}}}",
        "pyproject.toml": '[project]\nname = "wood"\nversion = "1"\n',
        "prepare.sh": "#!/bin/sh\npython generate.py",
        "wood/__init__.py": "".join(f"def use():\n    import {name}\n" for name in MODULES),
        "tests/test_wood.py": "def test_a(): ...\n",
    }
    run = play(batch, Project(files, behave), criterion="envbench")
    tried = [(len(one.repair.causes), one.fate) for one in run.repairs.attempts]
    assert (run.standing.testable.verdict, tried) == ("passed", [(0, "kept"), (4, "undone")])
