"""Gradings through the real engine, log and workers, on a sandbox that a function plays."""

import itertools
import json
import shutil

import anyio
import pytest
from heragent.agents.tasks.status import STATUS_FILE
from heragent.events.errors import BadInput
from heragent.events.grading import GradeStarted
from heragent.events.reader import LogReader
from heragent.events.task import Control, Task
from heragent.events.values import Image
from heragent.runtime import api
from heragent.runtime.operations.grade import grade as prepare_grades
from msgspec.structs import replace
from support.scripted import Scenario, ScriptedSandbox, events_in, failed, suite
from support.tasks import (
    DatedSources,
    applied,
    buggy,
    bugs_of,
    ending,
    finish,
    grade,
    host_for,
    ports_for,
    predictions,
    reproduce,
)

FIRST, SECOND = "2024-05-01", "2024-05-20"


@pytest.fixture(scope="module")
def tasks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("harvest") / "tasks"
    reproduce(folder, Scenario(behave=buggy), (FIRST, SECOND), harvested=True)
    return folder


def test_a_grade_is_a_success_if_it_resolves_and_claims_no_level(tasks, tmp_path):
    fixed, empty = grade(tasks, tmp_path / "grades", (SECOND, "FIX"), (SECOND, ""))
    assert [(one["success"], one["grade"]["resolved"]) for one in (fixed, empty)] == [
        (True, True),
        (False, False),
    ]
    assert empty["grade"]["failed_tests"] == ["t#case2"] and "level" not in fixed
    assert fixed["task_hash"] == api.task(tasks, SECOND).hash


def test_a_batch_of_grades_holds_its_tasks_and_needs_their_log_no_more(tasks, tmp_path):
    copy = shutil.copytree(tasks, tmp_path / "tasks")
    grade(copy, tmp_path / "grades", (SECOND, "FIX"))
    shutil.rmtree(copy)
    [started] = events_in(tmp_path / "grades", GradeStarted)
    with LogReader(tmp_path / "grades") as log:
        assert started.task.environment.load(log.load) == api.environment(tasks, SECOND)
        assert (log.load(started.task.fix), started.task) == (b"FIX", api.task(tasks, SECOND))


def test_the_same_predictions_again_add_no_run(tasks, tmp_path):
    first = grade(tasks, tmp_path / "grades", (FIRST, "FIX"), (SECOND, "FIX"))
    assert grade(tasks, tmp_path / "grades", (FIRST, "FIX"), (SECOND, "FIX")) == first


class Elsewhere(ScriptedSandbox):
    async def prepare(self, name, dockerfile):
        return Image(name=name or "scripted", id="sha256:" + "2" * 64)


def test_another_machines_debian_stands_for_the_recorded_one(tasks, tmp_path):
    [result] = grade(tasks, tmp_path / "grades", (SECOND, "FIX"), sandbox=(sandbox := Elsewhere(buggy)))
    assert result["success"] and {job.image for job in sandbox.executed} == {result["base_image_id"]}
    assert result["base_image_id"].endswith("222")


def test_an_image_that_the_user_named_is_not_exchanged_for_another_of_that_name(tmp_path):
    reproduce(tmp_path / "tasks", Scenario(behave=buggy), image="mine:latest")
    [result] = grade(tmp_path / "tasks", tmp_path / "grades", (FIRST, "FIX"), sandbox=Elsewhere(buggy))
    assert result["base_image_id"].endswith("111")


def test_files_or_steps_that_cannot_be_had_suspend_the_grade_and_do_not_fail_the_patch(tasks, tmp_path):
    class Gone(DatedSources):
        async def open(self, target, checkout):
            raise BadInput("there is no git repository")

    def unprepared(call):
        return failed("error: no wheel") if 'tree.pl" seal' in call.text else buggy(call)

    out = tmp_path / "grades"
    for broken in ({"sources": Gone()}, {"sandbox": ScriptedSandbox(unprepared)}):
        [result] = grade(tasks, out, (SECOND, "FIX"), **broken)
        assert (result["outcome"], result["grade"]["resolved"]) == ("infrastructure_error", None)
        assert result["grade"]["fail_to_pass"] == {"passed": 0, "required": 1}
    assert grade(tasks, out, (SECOND, "FIX"))[0]["success"]


def test_a_build_that_fails_with_the_real_fix_too_is_an_error_until_the_machine_is_well(tasks, tmp_path):
    def ill(call):
        return ending("unbuilt") if STATUS_FILE in call.text else buggy(call)

    sandbox = ScriptedSandbox(ill)
    [result] = grade(tasks, tmp_path / "grades", (SECOND, "OWN FIX"), sandbox=sandbox)
    row = result["grade"]
    assert (result["outcome"], row["status"], row["resolved"]) == ("infrastructure_error", "error", None)
    assert "the real fix does not pass here either" in row["reason"]
    sandbox.behave = buggy
    [result] = grade(tasks, tmp_path / "grades", (SECOND, "OWN FIX"), sandbox=sandbox)
    assert (result["grade"]["status"], result["grade"]["pass_to_pass"]) == (
        "resolved",
        {"passed": 2, "required": 2},
    )


def test_a_row_has_the_predictions_own_keys_and_each_rollout_is_graded(tasks, tmp_path):
    rows = [
        {
            "instance_id": FIRST,
            "model_patch": "FIX",
            "rollout": number,
            "tags": {"t": 0.5},
            "status": "Submitted",
        }
        for number in (1, 2)
    ]
    (given := tmp_path / "predictions.jsonl").write_text("\n".join(map(json.dumps, rows)))
    pending = anyio.run(
        prepare_grades, tasks, None, tmp_path / "out", host_for(tmp_path / "out"), None, given
    )
    grades = [one["grade"] for one in anyio.run(finish, pending, None, ports_for(ScriptedSandbox(buggy)))]
    assert [(one["rollout"], one["tags"], one["status"]) for one in grades] == [
        (number, {"t": 0.5}, "resolved") for number in (1, 2)
    ]
    assert "model_patch" not in grades[0]


def test_grades_and_other_runs_do_not_share_a_batch(tasks, tmp_path):
    with pytest.raises(BadInput, match="not of grades"):
        grade(tasks, shutil.copytree(tasks, tmp_path / "copy"), (FIRST, "FIX"))
    grade(tasks, tmp_path / "grades", (FIRST, "FIX"))
    with pytest.raises(BadInput, match="a batch of grades"):
        reproduce(tmp_path / "grades", Scenario(behave=buggy))


@pytest.mark.parametrize(
    ("url", "is_excused"), [("https://example.invalid/a", True), ("https://example.invalid/b", False)]
)
def test_a_test_that_another_task_of_the_repository_proved_flaky_is_not_required(tmp_path, url, is_excused):
    def with_first_failing(call):
        result = buggy(call)
        report = result.files["r.xml"].replace(b'name="case0">', b'name="case0"><failure message="race"/>')
        return failed("error", files={"r.xml": report})

    rounds = itertools.count()

    def racing(call):
        is_before = "do-unit" in call.text and applied(call.done) == b"TESTS"
        return with_first_failing(call) if is_before and next(rounds) == 1 else buggy(call)

    reproduce(tmp_path / "tasks", Scenario(behave=buggy))
    results = reproduce(tmp_path / "tasks", Scenario(behave=racing), bugs=bugs_of([SECOND], url=url))
    assert [one["reproduction"]["flaky"] for one in results] == [[], ["t#case0"]]
    unlucky = ScriptedSandbox(
        lambda call: (
            with_first_failing(call)
            if "do-unit" in call.text and b"OWN" in applied(call.done)
            else buggy(call)
        )
    )
    [result] = grade(tmp_path / "tasks", tmp_path / "grades", (FIRST, "OWN FIX"), sandbox=unlucky)
    assert result["success"] == is_excused


def test_starting_a_grade_takes_as_many_steps_of_sqlite_in_a_large_batch_as_in_a_small_one(
    tmp_path, monkeypatch
):
    steps, opened = [], LogReader.__init__

    def counting(log, path):
        opened(log, path)
        log._db.set_progress_handler(lambda: steps.append(1), 10)

    def work_for(count):
        days = [f"2024-05-{day:02}" for day in range(1, count + 1)]
        reproduce(batch := tmp_path / f"tasks-{count}", Scenario(behave=buggy), days, harvested=True)
        steps.clear()
        with monkeypatch.context() as patched:
            patched.setattr(LogReader, "__init__", counting)
            given = predictions((days[-1], "FIX"))
            pending = anyio.run(prepare_grades, batch, None, tmp_path / "out", host_for(batch), None, given)
        assert isinstance(pending.openings[0].task, Task)
        return len(steps)

    assert 0 < work_for(30) <= work_for(2) + 2


def test_a_grade_starts_one_container_for_a_round_and_leaves_no_snapshot_of_its_patch(tasks, tmp_path):
    sandbox = ScriptedSandbox(buggy)
    grade(tasks, tmp_path / "first", (SECOND, "FIX"), sandbox=sandbox)
    snapshots, before = set(sandbox.snapshots), len(sandbox.executed)
    [result] = grade(tasks, tmp_path / "second", (SECOND, "NOTHING"), sandbox=sandbox)
    assert result["grade"]["failed_tests"] == ["t#case2"]
    assert (set(sandbox.snapshots), len(sandbox.executed)) == (snapshots, before + 1)


@pytest.mark.parametrize(
    ("patch", "status", "rounds", "early"),
    [("OWN FIX", "resolved", 3, 1), ("FORGED FIX", "rejected", 3, 1), ("OWN", "unresolved", 1, 0)],
)
def test_the_later_controls_start_with_the_first_and_none_runs_twice(
    tasks, tmp_path, monkeypatch, patch, status, rounds, early
):
    class Eager(ScriptedSandbox):
        started = 0

        async def start_early(self, job):
            self.started += 1
            await self.run(job)

    def with_controls(task, load, store):
        controls = (Control(patch=store(text), failing=("t#case2",)) for text in (b"one", b"two"))
        return replace(copied(task, load, store), controls=tuple(controls))

    def behave(call):
        is_control = "do-unit" in call.text and '>"$JOB/controls.patch"' in call.done
        return suite(2, failed=1) if is_control and b"FORGED" not in applied(call.done) else buggy(call)

    copied, sandbox = Task.copied, Eager(behave)
    monkeypatch.setattr(Task, "copied", with_controls)
    [result] = grade(tasks, tmp_path / "grades", (FIRST, patch), sandbox=sandbox)
    assert (result["grade"]["status"], sandbox.started, sandbox.containers) == (status, early, {})
    assert sum("start.sh" in job.files for job in sandbox.executed) == rounds
