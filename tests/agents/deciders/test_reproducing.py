"""Reproductions through the real engine, log and workers, on a sandbox that a function plays."""

import base64
import contextlib
import itertools
import re

import anyio
import pytest
from heragent.agents.ports.graph import Graphs
from heragent.agents.ports.sandbox import Sandbox
from heragent.agents.ports.source import Sources
from heragent.agents.roster import built_in
from heragent.agents.tasks.kit import STATUS_FILE
from heragent.events.errors import InfrastructureError
from heragent.events.planning import ScriptEdited
from heragent.events.reader import LogReader
from heragent.events.reproduction import PatchedRequested, ScriptOffered
from heragent.events.run import RunSettings
from heragent.events.values import Checkout, Target
from heragent.replay.audit import audit
from heragent.replay.outputs import write_batch
from heragent.runtime.batch import Batch
from heragent.runtime.inputs.bugs import Bug
from heragent.runtime.reproduction import opening_of
from support import scripted
from support.scripted import Scenario, ScriptedSandbox, events_in, failed, healthy, installing, suite

SECRET = "a-token-0123456789abcdef"


class DatedSources(scripted.MemorySources):
    async def checkout(self, target):
        return Checkout(
            tree=target.ref.encode().hex(), commit="c" * 40, committed_at=f"{target.ref}T00:00:00Z"
        )


def applied(text):
    """The tests, and then the patch, of the step that lays one over the other."""
    found = (
        re.search(rf"given/{name}\" <<'END-OF-FILE'\n(.*?)END-OF-FILE", text, re.DOTALL)
        for name in ("tests.patch", "patch")
    )
    return b"".join(base64.b64decode(one[1]) for one in found if one)


def ending(word):
    return scripted.ok(files={STATUS_FILE: f"{word} error: broken\n".encode()})


def buggy(call):
    """The tests bring case2, which needs the fix."""
    patches = applied(call.done)
    if STATUS_FILE in call.text:
        return ending("ready")
    if "do-unit" not in call.text:
        return healthy(call)
    return suite(2) if not patches else suite(3) if b"FIX" in patches else suite(2, failed=1)


def reproduce(folder, scenario, days=("2024-05-01",), sandbox=None, **settings):
    """Starts the batch, or resumes it. Every log must pass its audit."""

    async def work():
        host = scripted.host_beside(folder, HERAGENT_MAX_WORKERS="1", GITHUB_TOKEN=SECRET)
        ports = {Sandbox: sandbox or ScriptedSandbox(scenario.behave), Sources: DatedSources()}
        with contextlib.closing(Batch(folder, host)) as batch:
            if not batch.reader.run_ids():
                targets = [Target(name=day, url="https://example.invalid/a", ref=day) for day in days]
                bugs = [Bug(target, "a.patch", b"FIX", b"TESTS", f"With {SECRET}") for target in targets]
                openings = [opening_of(bug, 3, batch.masker) for bug in bugs]
                await batch.start(targets, RunSettings(**settings), openings=openings)
            return await batch.work(
                None, scripted.roster_for(scenario), ports | {Graphs: scripted.EmptyGraphs()}
            )

    results = list(anyio.run(work).values())
    with LogReader(folder) as log:
        assert audit(log, built_in()).findings == []
    return results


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
    scenario = Scenario(behave=needs_zlib, remedies={"build": [installing("libz")]})
    results = reproduce(tmp_path / "batch", scenario, days=("2024-05-01", "2024-05-20", "2021-01-01"))
    assert [result["repairs"] for result in results] == [1, 0, 1]
    assert all(result["level"] == "testable" and result["reproduction"]["reproduced"] for result in results)
    assert [offer.name for offer in events_in(tmp_path / "batch", ScriptOffered)] == ["2024-05-01"]


def test_a_borrowed_script_that_fails_gives_way_to_the_runs_own_draft(tmp_path):
    class Changing(ScriptedSandbox):
        async def release(self, batch, run):
            self.behave = lambda call: failed("error: clash") if "libz" in call.done else buggy(call)

    scenario, days = Scenario(remedies={"build": [installing("libz")]}), ("2024-05-01", "2024-05-20")
    _, second = reproduce(tmp_path / "batch", scenario, days, Changing(needs_zlib))
    assert second["level"] == "testable" and second["reproduction"]["reproduced"]
    assert events_in(tmp_path / "batch", ScriptEdited)[-1].reason.startswith("back to the draft")
