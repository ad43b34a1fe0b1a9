"""The real rules repair a small Python project, whose container lacks what each test says it needs."""

import re
from xml.sax.saxutils import quoteattr

import pytest
from heragent.events.repair import RepairProposed
from heragent.events.values import Cause, Counts
from support.scripted import EmptyGraphs, Project, commands_in, events_in, failed, healthy, ok, play

MODULES = ("arrow", "bleach", "celery", "emoji", "humanize", "loguru")
PROGRAMS = tuple(f"{name}fmt" for name in MODULES)
FINE = {"test_fine": ()}


@pytest.fixture
def batch(tmp_path):
    return tmp_path / "batch"


def complaint(need):
    if need in MODULES:
        return f"ModuleNotFoundError: No module named '{need}'"
    return f"FileNotFoundError: [Errno 2] No such file or directory: '{need}'" if need in PROGRAMS else need


def project(needs, whole=lambda call: None):
    """Each test stops at its first need that no step names. `whole` may answer for the whole suite."""

    def behave(call):
        if sought := re.findall(r"(?m)^holders program (\w+) ", call.text):
            return ok("".join(f"program\t{name}\tusr/bin/{name}\t{name}-tools\n" for name in sought))
        if "-m pytest" not in call.text or call.control:
            return healthy(call)
        if "--collect-only" in call.text:
            return ok("".join(f"tests/test_wood.py::{name}\n" for name in needs))
        chosen = [name for name in needs if name in call.text]
        if not chosen and (result := whole(call)):
            return result
        lacks = {
            name: next((need for need in needs[name] if not re.search(rf"\b{need}\b", call.done)), None)
            for name in chosen or needs
        }
        cases = "".join(
            f'<testcase classname="tests.test_wood" file="tests/test_wood.py" name="{name}">'
            + (f"<failure message={quoteattr(complaint(need))}/>" if need else "")
            + "</testcase>"
            for name, need in lacks.items()
        )
        report = {"pytest.xml": f"<testsuite>{cases}</testsuite>".encode()}
        return failed("some tests failed", files=report) if any(lacks.values()) else ok(files=report)

    files = {
        "pyproject.toml": '[project]\nname = "wood"\nversion = "1"\n',
        "wood/__init__.py": "def saw(): ...\n",
        "tests/test_wood.py": "".join(f"def {name}(): ...\n" for name in needs),
    }
    return Project(files, behave)


def whole_suites(batch):
    return [request for request in commands_in(batch, "check") if request.check.kind == "unit"]


def fates(run):
    return [attempt.fate for attempt in run.repairs.attempts]


def needing(things):
    return FINE | {f"test_{thing}_works": (thing,) for thing in things}


@pytest.mark.parametrize("missing", [MODULES, PROGRAMS, MODULES[:3] + PROGRAMS[3:]])
def test_six_missing_packages_take_one_round_and_one_more_run_of_the_suite(batch, missing):
    run = play(batch, project(needing(missing)))
    assert (run.standing.level, run.standing.tests, fates(run)) == ("testable", Counts(passed=7), ["kept"])
    assert sorted(cause.name for cause in run.repairs.kept[0].causes) == sorted(missing)
    assert all(name in run.finished.files["prometheus_setup.sh"] for name in missing)
    assert len(whole_suites(batch)) == 2


def test_the_index_is_asked_once_for_all_causes_and_stays_out_of_the_script(batch):
    script = play(batch, project(needing(PROGRAMS))).finished.files["prometheus_setup.sh"]
    assert len({request.command for request in commands_in(batch, "lookup")}) == 1
    assert all(f"{name}-tools" in script for name in PROGRAMS)
    assert "apt-file" not in script


@pytest.mark.parametrize("chain", [MODULES[:2], PROGRAMS[:2], (MODULES[0], PROGRAMS[1], MODULES[2])])
def test_a_package_that_shows_only_after_another_is_installed_too(batch, chain):
    run = play(batch, project(FINE | {"test_deep": chain}))
    assert (run.standing.level, fates(run)) == ("testable", ["kept"] * len(chain))
    assert all(name in run.finished.files["prometheus_setup.sh"] for name in chain)
    assert len(whole_suites(batch)) == 2


def test_a_repair_is_proved_on_a_few_of_the_tests_that_showed_its_cause(batch):
    needs = FINE | {f"test_plank{number}": ("arrow",) for number in range(9)}
    play(batch, project(needs))
    (retest,) = commands_in(batch, "retest")
    assert [name for name in needs if name in retest.command] == ["test_plank0", "test_plank1", "test_plank2"]


def test_a_repair_whose_cause_stays_is_undone_without_running_the_whole_suite(batch):
    stubborn = "ModuleNotFoundError: No module named 'arrow'!"
    run = play(batch, project(FINE | {"test_deep": (stubborn,)}))
    assert [event.repair.causes for event in events_in(batch, RepairProposed)] == [
        (Cause(kind="Python module", name="arrow"),)
    ]
    assert (run.standing.level, fates(run), len(whole_suites(batch))) == ("installable", ["undone"], 1)
    assert "arrow" not in run.finished.files["prometheus_setup.sh"]


def test_affected_tests_that_pass_are_no_pass_of_the_whole_suite(batch):
    needs = {"test_deep": ("arrow",)} | {f"test_wrong{number}": ("AssertionError",) for number in range(3)}
    run = play(batch, project(needs))
    assert len(commands_in(batch, "retest")) == 1
    assert (run.standing.level, run.standing.paper_level) == ("installable", "testable")
    assert (run.standing.testable.verdict, run.standing.tests) == ("failed", Counts(passed=1, failed=3))


def test_a_repair_that_helps_its_tests_and_breaks_the_whole_suite_is_not_exported(batch):
    def whole(call):
        return failed("Segmentation fault", 139) if "arrow" in call.done else None

    needs = {f"test_fine{number}": () for number in range(9)} | {"test_deep": ("arrow",)}
    run = play(batch, project(needs, whole))
    assert (run.standing.level, run.standing.tests) == ("testable", Counts(passed=9, failed=1))
    assert "arrow" not in run.finished.files["prometheus_setup.sh"]
    assert run.repairs.kept == []


def test_a_budget_that_ends_after_the_affected_tests_certifies_nothing_by_them(batch, tmp_path):
    scenario = project(needing(["arrow"]))
    play(tmp_path / "unlimited", scenario)
    purposes = [request.purpose for request in commands_in(tmp_path / "unlimited")]
    run = play(batch, scenario, run_seconds=purposes.index("retest") + 1)  # Each command takes one second.
    assert [request.purpose for request in commands_in(batch, "check", "retest")][-1] == "retest"
    assert (run.finished.outcome, run.standing.level) == ("budget_spent", "installable")
    assert run.standing.testable.verdict != "passed"


def test_the_exported_suite_is_the_whole_one(batch):
    run = play(batch, project(needing(["arrow"])))
    assert whole_suites(batch)[-1].command in run.finished.files["test.sh"]
    assert "test_arrow_works" not in run.finished.files["test.sh"]


@pytest.mark.parametrize(("missing", "is_built"), [((), False), (PROGRAMS[:1], False), (MODULES[:1], True)])
def test_the_graph_is_built_only_when_a_repair_asks_it_for_undeclared_imports(batch, missing, is_built):
    graphs = EmptyGraphs()
    assert play(batch, project(needing(missing)), graphs=graphs).standing.level == "testable"
    assert bool(graphs.indexed) is is_built
