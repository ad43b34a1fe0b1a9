"""Starting a command early changes when it runs, and nothing that a run concludes."""

import pytest
from heragent.events.commands import CommandFinished
from support.scripted import (
    Scenario,
    ScriptedSandbox,
    check,
    commands_in,
    events_in,
    healthy,
    ok,
    play,
    repaired,
)

CHECKS = (check("install"), check("unit", listing="do-names"), check("cli"))
LOOK = check("integration", "look")


class EagerSandbox(ScriptedSandbox):
    async def start_early(self, job):
        await self.run(job)


def order_of(sandbox):
    texts = [(job.files.get("check.sh") or job.files["step.sh"]).decode() for job in sandbox.executed]
    return [name for text in texts for name in ("names", "unit", "look", "list") if f"do-{name}" in text]


def test_the_suite_starts_with_its_listing_and_the_short_commands_with_the_suite(tmp_path):
    sandbox = EagerSandbox(healthy)
    run = play(tmp_path / "batch", Scenario(checks=CHECKS, question=LOOK), sandbox=sandbox)
    assert order_of(sandbox) == ["unit", "names", "look", "list"]
    assert (run.standing.level, sandbox.containers) == ("runnable", {})
    announced = [
        (one.purpose, later.purpose) for one in commands_in(tmp_path / "batch") for later in one.ahead
    ]
    assert announced == [("listing", "check"), ("check", "observation"), ("check", "inventory")]


@pytest.mark.parametrize("scenario", [Scenario(), repaired()])
def test_the_results_are_those_of_a_sandbox_that_starts_nothing_early(tmp_path, scenario):
    scenario.checks, scenario.question = CHECKS, LOOK
    play(tmp_path / "plain", scenario)
    play(tmp_path / "eager", scenario, sandbox=EagerSandbox(scenario.behave))
    assert events_in(tmp_path / "eager", CommandFinished) == events_in(tmp_path / "plain", CommandFinished)


def test_what_started_before_a_repair_does_not_answer_for_the_repaired_script(tmp_path):
    scenario = repaired()

    def behave(call):
        return ok(f"tzdata: {'tzdata' in call.done}") if "do-list" in call.text else scenario.behave(call)

    run = play(tmp_path / "batch", scenario, sandbox=(sandbox := EagerSandbox(behave)))
    assert events_in(tmp_path / "batch", CommandFinished)[-1].excerpt == "tzdata: True"
    assert (run.standing.tests.passed, sandbox.containers) == (5, {})


def test_checks_that_have_the_network_run_one_at_a_time(tmp_path):
    sandbox = EagerSandbox(healthy)
    play(tmp_path / "batch", Scenario(checks=CHECKS, question=LOOK), sandbox=sandbox, check_network=True)
    assert order_of(sandbox) == ["names", "unit", "look", "list"]
