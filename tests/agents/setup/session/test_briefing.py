"""The model is told what it needs, and goes on while tests are left that a script could mend."""

import re

import pytest
from heragent.agents.judging.stand_ins import Known, accounted
from heragent.agents.model.survey import readings
from heragent.events.values import TestResult as Result
from support import scripted
from support.model_server import ModelServer, call
from support.sessions import CHECKS, FINISH, FIX, STEPS, USAGE, World
from support.trees import MemoryTree, repository

pytestmark = pytest.mark.anyio


@pytest.fixture
def world(tmp_path):
    with ModelServer(None) as server:
        yield World(tmp_path, server)


def playing(world, behave, checks=(), repairs=None):
    world.sandbox.behave = behave
    world.scenario = scripted.Scenario(steps=STEPS, checks=(*CHECKS, *checks), repairs=repairs or {})


def with_one_failure(message):
    def behave(job):
        is_broken = "do-unit" in job.text and "make-data" not in job.done
        return scripted.suite(4, failed=1, message=message) if is_broken else scripted.healthy(job)

    return behave


async def test_a_runnable_project_with_a_failed_test_gets_a_session_that_is_told_of_it(world):
    playing(world, with_one_failure("KeyError: 'tides'"), [scripted.check("cli")])
    run = await world.run(FIX, FINISH)
    first, last = world.server.seen
    assert "1 like t#case4" in first.text and "1 failed, of unknown cause: KeyError: 'tides'" in first.text
    assert "The goal is reached" not in first.text and "The goal is reached" in last.last
    assert (run.standing.level, run.standing.tests.passed) == ("runnable", 5)


async def test_the_model_is_told_when_its_rewrite_loses_a_passing_test(world):
    def behave(job):
        if "do-unit" not in job.text:
            return scripted.healthy(job)
        return scripted.suite(8, failed=2) if "downgrade" in job.done else scripted.suite(9, failed=1)

    playing(world, behave)
    steps = [{"name": "build"}, {"name": "older", "command": "downgrade"}]
    run = await world.run(call("write_script", steps=steps, reason="a guess"), FINISH)
    assert "An earlier version reached testable and passed 1 more of the tests" in world.server.seen[1].last
    assert (run.script.steps, run.standing.tests.passed) == (STEPS, 9)


async def test_the_model_is_told_how_much_time_is_left(world):
    playing(world, with_one_failure("KeyError: 'tides'"))
    await world.run(FIX, FINISH, seconds=500)
    first, last = world.server.seen
    [before], [after] = (re.findall(r"The run has (\d+) s left", text) for text in (first.text, last.last))
    assert 500 > int(before) > int(after) > 0


async def test_no_session_starts_for_a_test_that_needs_an_outside_host(world):
    playing(world, with_one_failure("Network is unreachable"), [scripted.check("cli")])
    assert ((await world.run(FINISH)).standing.level, world.server.seen) == ("runnable", [])


async def test_the_briefing_has_a_repairs_error_and_a_checks_command_input_and_output(world):
    def behave(job):
        if "install -y libtide" in job.text:
            return scripted.failed("error: it went wrong\nthe lock on the archive is held")
        if "tally" in job.text:
            return scripted.failed("error: no\ncolumn two is not a number")
        return with_one_failure("boom")(job)

    command = f"tally {'--option ' * 40}--middle {'--option ' * 40}"
    guess = scripted.check("cli", command=command, outside=True, files={"a.csv": "oak,tall"}, guessed=True)
    playing(world, behave, [guess], {"unit:unit": [scripted.installing("libtide")]})
    await world.run(FINISH)
    for piece in ("the lock on the archive is held", command, "file a.csv: oak,tall", "column two is not"):
        assert piece in world.server.seen[0].text


async def test_a_check_that_has_not_run_says_why(world):
    playing(world, lambda job: scripted.failed("error: no") if "do-build" in job.text else scripted.ok())
    await world.run(call("propose_checks", checks=[USAGE]), FINISH)
    assert "cli:model: not run: the step build has to pass first" in world.server.seen[-1].last


@pytest.mark.parametrize("crowd", ["vendor", "icons"])
def test_no_folder_crowds_the_project_out_of_the_file_list(crowd):
    own = [f"src/tides/{part}/{name}.py" for part in ("moon", "sun") for name in "abcde"]
    repo = repository(dict.fromkeys([*(f"{crowd}/{n}.js" for n in range(400)), *own, "setup.py"], ""))
    assert {*own, "setup.py"} <= set(next(readings(repo, "session", "")).text.split())


TREE = MemoryTree(
    {
        "test/tides.js": "it('rises', () => {})",
        "test/moons.js": "it('waxes', () => {})",
        "test/helpers.js": "module.exports = {}",
    }
)
UNLOADED = [Result(id=id, status="errored") for id in (*TREE.paths, "(collection)")]


@pytest.mark.parametrize(
    ("ids", "left_out"),
    [
        (["rises", "waxes"], []),
        (["test/tides.js::rises", "test/moons.js::waxes"], []),
        (["test/tides.js::rises", "test/tides.js::falls"], ["test/moons.js"]),
    ],
)
def test_a_corrected_suite_owes_the_tests_of_files_that_did_not_load_and_not_the_files(ids, left_out):
    tests, at_least = accounted([Result(id=id, status="passed") for id in ids], Known(UNLOADED, 4), TREE)
    assert ([test.id for test in tests if test.status == "excluded"], at_least) == (left_out, 3)
