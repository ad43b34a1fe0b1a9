"""The run's time ends the command that is running, and such a command is evidence of nothing."""

import pytest
from heragent.agents.observing.runner_hooks import LEDGER, TOO_LONG
from heragent.events.reader import LogReader
from heragent.replay.audit import audit
from msgspec.structs import replace
from support.scripted import (
    Scenario,
    ScriptedSandbox,
    check,
    failed,
    healthy,
    installing,
    play,
    repaired,
    roster_for,
    step,
    suite,
)


class Slow(ScriptedSandbox):
    """Each job that `is_endless` picks runs until its limit."""

    def __init__(self, behave, is_endless):
        def slowly(call):
            cut = replace(failed("", 137), ended_by="time", seconds=self.executed[-1].limits.seconds)
            return cut if is_endless(call) else behave(call)

        super().__init__(slowly)


def ended(folder, is_endless, scenario=None, **settings):
    scenario = scenario or Scenario()
    run = play(folder / "batch", scenario, sandbox=Slow(scenario.behave, is_endless), **settings)
    with LogReader(folder / "batch") as log:
        assert audit(log, roster_for(scenario)).findings == []
    return run


@pytest.mark.parametrize(
    ("is_endless", "level", "untried"),
    [
        (lambda call: "do-tools" in call.text, "none", "installable"),
        (lambda call: "do-unit" in call.text, "installable", "testable"),
        # A control that is cut short has not shown that the check fails without the project.
        (lambda call: call.control, "testable", "runnable"),
    ],
)
def test_the_budget_ends_a_command_which_then_is_not_judged(tmp_path, is_endless, level, untried):
    run = ended(tmp_path, is_endless, run_seconds=50)
    assert (run.finished.outcome, run.standing.level) == ("budget_spent", level)
    assert run.standing.of(untried).verdict == "untried"
    assert run.command_seconds <= 51  # Only the inventory comes afterwards.


def test_a_repair_that_the_budget_cuts_is_not_in_the_script(tmp_path):
    run = ended(
        tmp_path, lambda call: "do-unit" in call.text and "tzdata" in call.done, repaired(), run_seconds=50
    )
    assert (run.finished.outcome, run.standing.level) == ("budget_spent", "installable")
    assert [repair.key for repair in run.repairs.kept] == ["libz"]


def test_a_commands_own_limit_still_fails_it(tmp_path):
    scenario = Scenario(behave=healthy)
    run = ended(tmp_path, lambda call: "do-unit" in call.text, scenario, run_seconds=500, test_seconds=20)
    assert (run.finished.outcome, run.standing.testable.verdict) == ("finished", "failed")


def too_long(call):
    rows = ["begin\t\t", *(f"found\tt{n}\t" for n in range(10)), *(f"passed\tt{n}\t" for n in range(9))]
    files = {LEDGER: "\n".join(rows).encode(), TOO_LONG: b""}
    return failed("", 137, files=files) if "do-unit" in call.text else healthy(call)


@pytest.mark.parametrize(
    ("criterion", "verdict"), [("installamatic", "passed"), ("executionagent", "untried")]
)
def test_a_suite_that_is_too_long_keeps_its_results_and_certifies_nothing(tmp_path, criterion, verdict):
    scenario = Scenario(
        behave=too_long,
        checks=(check("install"), check("unit", report="pytest"), check("cli")),
        repairs={"unit:unit": [installing("tzdata")]},
        stock=((step("stock"),), (check("install"), check("unit"))),
    )
    run = ended(tmp_path, lambda call: False, scenario, run_seconds=500, criterion=criterion)
    found = run.standing
    assert (found.level, found.testable.verdict, found.runnable.verdict) == (
        "installable",
        "untried",
        "passed",
    )
    assert "9 of the 9 tests that ran passed" in found.testable.reason
    assert (found.criterion.verdict, found.remaining) == (verdict, [])
    assert (run.repairs.attempts, run.fallback) == ([], "untried")


def test_only_a_suite_is_told_the_runs_time_and_never_its_control(tmp_path):
    scenario = Scenario(checks=(check("install"), check("unit", report="auto"), check("cli")))
    sandbox = ScriptedSandbox(healthy)
    play(tmp_path / "batch", scenario, sandbox=sandbox, run_seconds=500)
    suites = [job for job in sandbox.executed if b"do-unit" in job.files.get("check.sh", b"")]
    assert ["WITNESS_TIME=" in job.script for job in suites] == [True, False]


@pytest.mark.parametrize(("seconds", "attempts"), [(1000, 1), (240, 0)])
def test_a_passing_suite_is_improved_only_while_time_is_left_for_runnable(tmp_path, seconds, attempts):
    def behave(call):
        if "do-unit" in call.text:
            return replace(suite(9, failed=int("tzdata" not in call.done)), seconds=100)
        return healthy(call)

    scenario = Scenario(behave=behave, repairs={"unit:unit": [installing("tzdata", trial="")]})
    run = play(tmp_path / "batch", scenario, run_seconds=seconds)
    assert (run.standing.level, len(run.repairs.attempts)) == ("runnable", attempts)
