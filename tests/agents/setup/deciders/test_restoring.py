"""Lost snapshots are made again, and whatever runs in a container is in the log."""

import pytest
from heragent.events.commands import CommandFinished, CommandRequested, SnapshotNotFound
from heragent.events.reader import LogReader
from heragent.events.repair import DiagnosisRequested
from support.scripted import (
    Scenario,
    ScriptedSandbox,
    commands_in,
    events_in,
    failed,
    healthy,
    play,
    repaired,
    suite,
)


@pytest.fixture
def batch(tmp_path):
    return tmp_path / "batch"


def losing(count, behave=healthy, during="do-install"):
    """A sandbox whose newest snapshots go while one command runs."""

    def lose(call):
        if during in call.text and not lost:
            lost.extend(sandbox.snapshots.popitem() for _ in range(min(count, len(sandbox.snapshots))))
        return behave(call)

    lost, sandbox = [], ScriptedSandbox(lose)
    return sandbox


def restored(batch):
    return [request.step.name for request in commands_in(batch, "restore")]


@pytest.mark.parametrize(("lost", "steps"), [(1, ["build"]), (2, ["tools", "build"])])
def test_lost_snapshots_are_made_again_from_the_longest_prefix_that_is_left(batch, lost, steps):
    def behave(call):
        return suite(0, failed=5) if "do-unit" in call.text and "do-build" not in call.done else healthy(call)

    sandbox = losing(lost, behave)
    assert play(batch, Scenario(), sandbox=sandbox).standing.level == "runnable"
    assert [event.kept for event in events_in(batch, SnapshotNotFound)] == [2 - lost]
    assert restored(batch) == steps
    assert sum(b"do-build" in job.files.get("step.sh", b"") for job in sandbox.executed) == 2


def test_a_step_that_fails_only_when_made_again_suspends_the_run_and_is_not_the_repositorys_fault(batch):
    def behave(call):
        builds = sum(b"do-build" in job.files.get("step.sh", b"") for job in sandbox.executed)
        return failed("error: flaky") if "do-build" in call.text and builds == 2 else healthy(call)

    sandbox = losing(1, behave)
    run = play(batch, Scenario(), sandbox=sandbox)
    assert "step build had passed" in run.suspended
    assert (run.finished, run.standing.installable.verdict) == (None, "passed")
    assert not events_in(batch, DiagnosisRequested)
    assert play(batch, Scenario(), sandbox=sandbox).standing.level == "runnable"


def test_snapshots_that_go_as_fast_as_they_are_made_suspend_the_run(batch):
    class Full(ScriptedSandbox):
        async def run(self, job):
            result = await super().run(job)
            self.snapshots.clear()
            return result

    run = play(batch, Scenario(), sandbox=Full(healthy))
    assert "Is the disk full?" in run.suspended
    assert play(batch, Scenario()).standing.level == "runnable"


@pytest.mark.parametrize("during", ["do-build", "install -y libz", "do-install", "do-unit", "do-cli"])
def test_every_job_in_a_container_is_one_request_with_its_own_outcome(batch, during):
    scenario = repaired()
    sandbox = losing(9, scenario.behave, during)
    run = play(batch, scenario, sandbox=sandbox)
    with LogReader(batch) as log:
        records = list(log.records())
    asked = {one.seq: one.event for one in records if isinstance(one.event, CommandRequested)}
    ran = [one.cause for one in records if isinstance(one.event, CommandFinished) and not one.event.cached]

    assert run.standing.level == "runnable"
    names = [job.name.partition("-")[2].removesuffix("-trial") for job in sandbox.executed]
    assert names == [*map(run.ahead.name_of, ran)]
    for job, seq in zip(sandbox.executed, ran, strict=True):
        assert asked[seq].command.encode() in b"".join(job.files.values())
    assert {"restore", "trial", "proof", "control", "inventory"} <= {asked[seq].purpose for seq in ran}
