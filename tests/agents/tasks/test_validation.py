"""Validations through the real engine, log and workers, on a sandbox that a function plays."""

import itertools

import pytest
from heragent.agents.tasks.later_copies import FOUND_FILE
from heragent.events.errors import InfrastructureError
from heragent.events.offers import ScriptOffered
from heragent.events.planning import ScriptEdited, SetupBegun
from heragent.events.reader import LogReader
from heragent.events.task import PatchedRequested
from heragent.replay.outputs import write_batch
from heragent.runtime import api
from support.scripted import Scenario, ScriptedSandbox, events_in, failed, installing, ok, suite
from support.tasks import DatedSources, applied, buggy, ending, reproduce

DAYS = ("2024-05-01", "2024-05-20", "2024-06-01")


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and "events.db" not in path.name)
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def test_both_sides_are_built_once_and_run_in_every_round(tmp_path):
    [result] = reproduce(tmp_path / "batch", Scenario(behave=buggy))

    found = result["reproduction"]
    assert (found["FAIL_TO_PASS"], found["PASS_TO_PASS"]) == (["t#case2"], ["t#case0", "t#case1"])
    first = ["before: prepare", "before: patch", "before: unit:unit", "after: patch", "after: unit:unit"]
    asked = [request.name for request in events_in(tmp_path / "batch", PatchedRequested)]
    assert asked == first + ["before: unit:unit", "after: unit:unit"] * 2
    assert (result["level"], result["levels"]["runnable"]["verdict"]) == ("testable", "untried")
    with LogReader(tmp_path / "batch") as log:
        write_batch(log, tmp_path / "again")
    files = contents(tmp_path / "again")
    assert files == contents(tmp_path / "batch")
    assert (files["2024-05-01/fix.patch"], files["2024-05-01/test.patch"]) == (b"FIX", b"TESTS")
    assert files["2024-05-01/problem.txt"] == b"With [GITHUB_TOKEN]"


def test_a_test_that_fails_only_in_the_first_round_is_no_reproduction(tmp_path):
    rounds = itertools.count()

    def behave(call):
        is_before = "do-unit" in call.text and applied(call.done) == b"TESTS"
        return suite(3) if is_before and next(rounds) else buggy(call)

    [result] = reproduce(tmp_path / "batch", Scenario(behave=behave))
    found = result["reproduction"]
    assert (found["reproduced"], found["FAIL_TO_PASS"], found["flaky"]) == (False, [], ["t#case2"])


@pytest.mark.parametrize(
    ("breaks", "answer", "outcome", "reason"),
    [
        (
            lambda call: "do-build" in call.text,
            failed("error"),
            "finished",
            "could not be set up: step build",
        ),
        (lambda call: b"FIX" in applied(call.text), ending("unbuilt"), "finished", "the fix applied"),
        (
            lambda call: "do-unit" in call.text and applied(call.done),
            failed("error"),
            "finished",
            "no whole report",
        ),
        (
            lambda call: b"FIX" in applied(call.text),
            ending("unapplied"),
            "bad_input",
            "the fix does not apply",
        ),
    ],
)
def test_what_stands_in_the_way_is_the_reason(tmp_path, breaks, answer, outcome, reason):
    scenario = Scenario(behave=lambda call: answer if breaks(call) else buggy(call))
    [result] = reproduce(tmp_path / "batch", scenario)
    found = result["reproduction"]
    assert (result["outcome"], found["reproduced"], found["FAIL_TO_PASS"]) == (outcome, False, [])
    assert reason in found["reason"]


def test_a_later_copy_marks_the_task_even_if_the_first_search_breaks_off(tmp_path):
    answers = [failed("Out of memory!"), ok(files={FOUND_FILE: b"/opt/a b.py\n"})]
    sandbox = ScriptedSandbox(lambda call: answers.pop(0) if FOUND_FILE in call.text else buggy(call))
    [result] = reproduce(tmp_path / "batch", Scenario(), sandbox=sandbox)
    assert result["reproduction"]["later_copies"] == ["/opt/a b.py"]
    assert "later_copy" in api.task(tmp_path / "batch", "2024-05-01").marks
    searches = [job for job in sandbox.executed if FOUND_FILE.encode() in job.files.get("step.sh", b"")]
    assert {(job.snapshot, job.network) for job in searches} == {(None, False)}  # They are given the fix.


def test_the_runs_time_limit_covers_its_rounds(tmp_path):
    [result] = reproduce(tmp_path / "batch", Scenario(behave=buggy), run_seconds=11)
    assert (result["outcome"], result["reproduction"]["FAIL_TO_PASS"]) == ("budget_spent", [])


def test_a_run_that_is_stopped_after_every_job_runs_none_twice(tmp_path):
    class Stopping(ScriptedSandbox):
        async def run(self, job):
            is_new = job.name not in self.containers
            result = await super().run(job)
            if is_new:
                raise InfrastructureError("the engine has gone")
            return result

        async def release(self, batch, run):
            """A process that is killed releases nothing."""

    steady, stopping = ScriptedSandbox(buggy), Stopping(buggy)
    [whole] = reproduce(tmp_path / "whole", Scenario(), sandbox=steady)
    for _ in range(len(steady.executed) + 1):
        [resumed] = reproduce(tmp_path / "batch", Scenario(), sandbox=stopping)
    assert resumed["reproduction"] == whole["reproduction"] and whole["reproduction"]["reproduced"]
    assert len(stopping.executed) == len(steady.executed)


def needs_zlib(call):
    is_missing = "do-build" in call.text and "install -y libz" not in call.done
    return failed("fatal error: zlib.h: No such file or directory") if is_missing else buggy(call)


def test_a_nearby_commit_starts_from_the_certified_script_and_a_distant_one_does_not(tmp_path):
    scenario = Scenario(behave=needs_zlib, repairs={"build": [installing("libz")]})
    results = reproduce(tmp_path / "batch", scenario, days=("2024-05-01", "2024-05-20", "2021-01-01"))
    assert [result["repairs"] for result in results] == [1, 0, 1]
    assert all(result["level"] == "testable" and result["reproduction"]["reproduced"] for result in results)
    assert [offer.name for offer in events_in(tmp_path / "batch", ScriptOffered)] == ["2024-05-01"]


def test_a_borrowed_script_that_fails_gives_way_to_the_runs_own_draft(tmp_path):
    class Changing(ScriptedSandbox):
        async def release(self, batch, run):
            self.behave = lambda call: failed("error: clash") if "libz" in call.done else buggy(call)

    scenario, days = Scenario(repairs={"build": [installing("libz")]}), ("2024-05-01", "2024-05-20")
    _, second = reproduce(tmp_path / "batch", scenario, days, Changing(needs_zlib))
    assert second["level"] == "testable" and second["reproduction"]["reproduced"]
    assert events_in(tmp_path / "batch", ScriptEdited)[-1].reason.startswith("back to the draft")


def test_a_task_and_its_environment_are_stored_as_values_with_their_sources(tmp_path):
    sources = DatedSources()
    results = reproduce(tmp_path / "batch", Scenario(behave=buggy), DAYS, harvested=True, sources=sources)

    tasks = [api.task(tmp_path / "batch", day) for day in DAYS]
    assert [task.hash for task in tasks] == [result["reproduction"]["task_hash"] for result in results]
    assert len({task.hash for task in tasks}) == 3 and all(result["success"] for result in results)
    assert {task.environment.value.blob for task in tasks} == {results[0]["environment_hash"]}
    environment = api.environment(tmp_path / "batch", DAYS[2])
    assert (environment.name, environment.level, environment.passed) == (DAYS[0], "testable", 2)
    assert environment.scripts["test.sh"] == (tmp_path / "batch" / DAYS[0] / "test.sh").read_text()
    assert api.load_blob(tmp_path / "batch", tasks[2].fix) == b"FIX"
    assert sources.kept == {environment.checkout.tree}


def test_a_commit_that_is_no_task_keeps_no_sources(tmp_path):
    def behave(call):
        return suite(3) if "do-unit" in call.text else buggy(call)

    [result] = reproduce(tmp_path / "batch", Scenario(behave=behave), sources=(sources := DatedSources()))
    assert (result["success"], api.task(tmp_path / "batch"), sources.kept) == (False, None, set())


def test_a_commit_that_does_not_fit_the_offered_environment_makes_its_own(tmp_path):
    class Unrelated(DatedSources):
        async def between(self, target, old, new):
            return None

    results = reproduce(
        tmp_path / "batch", Scenario(behave=buggy), DAYS[:2], harvested=True, sources=Unrelated()
    )
    assert [(one["reproduction"]["environment"], one["success"]) for one in results] == [
        (day, True) for day in DAYS[:2]
    ]


@pytest.mark.parametrize(
    ("answer", "environments"),
    [(failed("can't open file 'test_old.py'"), DAYS[:2]), (suite(2, failed=1), (DAYS[0], DAYS[0]))],
)
def test_a_commit_makes_its_own_set_up_only_if_the_offered_suite_passes_no_test(
    tmp_path, answer, environments
):
    class Moving(ScriptedSandbox):
        async def release(self, batch, run):
            self.behave = lambda call: answer if "do-unit" in call.text and call.done else buggy(call)

    results = reproduce(tmp_path / "batch", Scenario(), DAYS[:2], Moving(buggy), harvested=True)
    assert tuple(one["reproduction"]["environment"] for one in results) == environments
    assert results[0]["success"]


class Down(ScriptedSandbox):
    async def prepare(self, name, dockerfile):
        raise InfrastructureError("the engine has gone")


def test_neighbours_wait_for_a_suspended_set_up_instead_of_each_making_one(tmp_path):
    batch, scenario = tmp_path / "batch", Scenario(behave=buggy)
    results = reproduce(batch, scenario, DAYS, Down(buggy), harvested=True)
    assert [result["outcome"] for result in results] == ["infrastructure_error", "unfinished", "unfinished"]
    assert all(result["success"] for result in reproduce(batch, scenario, DAYS, harvested=True))
    assert len(events_in(batch, SetupBegun)) == 1


def test_a_set_up_that_is_always_suspended_does_not_hold_its_neighbours_for_ever(tmp_path):
    for _ in range(3):
        results = reproduce(tmp_path / "batch", Scenario(), DAYS[:2], Down(buggy), harvested=True)
    assert [result["outcome"] for result in results] == ["infrastructure_error"] * 2
