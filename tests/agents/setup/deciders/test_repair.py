import pytest
from heragent.agents.execution import outcomes
from heragent.events.commands import CommandRequested
from heragent.events.errors import InfrastructureError
from heragent.events.repair import DiagnosisRequested, RepairRefused
from heragent.events.values import Insert, Remove, Repair, Rewrite
from support.scripted import (
    Scenario,
    ScriptedSandbox,
    check,
    commands_in,
    events_in,
    failed,
    healthy,
    installing,
    needs_two_repairs,
    ok,
    play,
    repaired,
    step,
    suite,
)


@pytest.fixture
def batch(tmp_path):
    return tmp_path / "batch"


def names(run):
    return [step.name for step in run.script.steps]


def fates(run):
    return [attempt.fate for attempt in run.repairs.attempts]


def test_only_commands_that_help_are_folded_into_the_script(batch):
    run = play(batch, repaired())
    assert (run.standing.level, fates(run)) == ("runnable", ["failed", "kept", "kept"])
    assert names(run) == ["tools", "libz", "tzdata", "build"]


def test_after_an_edit_the_unchanged_prefix_does_not_run_again(batch):
    play(batch, repaired())
    steps = [request.step.name for request in events_in(batch, CommandRequested) if request.purpose == "step"]
    assert steps == ["tools", "build", "libz", "build", "tzdata", "build"]


def test_a_fix_that_exists_only_where_it_was_tried_is_not_certified(batch):
    repair = installing("libz", edits=(Insert(step=step("other", layer="toolchain")),))
    run = play(batch, Scenario(behave=needs_two_repairs, repairs={"build": [repair]}))
    assert (run.standing.level, fates(run), names(run)) == ("none", ["undone"], ["tools", "build"])


@pytest.mark.parametrize(
    "command",
    [
        "make || true",
        "echo 'def helper(): pass' > /app/missing_module.py",
        "echo 'def test_ok(): pass' > tests/test_dummy.py",
        "echo '[project]' > pyproject.toml",
        "ln -sf /bin/true /usr/local/bin/pytest",
    ],
)
def test_a_repair_that_would_tamper_is_refused_with_the_reason_in_the_log(batch, command):
    repair = Repair(key="k", reason="r", edits=(Insert(step=step("cheat", command), before="build"),))
    run = play(batch, Scenario(behave=needs_two_repairs, repairs={"build": [repair]}))
    (refusal,) = events_in(batch, RepairRefused)
    assert refusal.reason
    assert names(run) == ["tools", "build"]


@pytest.mark.parametrize(
    ("repair", "reason"),
    [
        (Repair(key="k", reason="r", edits=(Remove(name="nothing"),)), "no step named"),
        (Repair(key="k", reason="r"), "changes nothing"),
        (Repair(key="k", reason="r", edits=(Insert(step=step("build", "again")),)), "two steps"),
        (Repair(key="k", reason="r", edits=(Insert(step=step("new")),), author="model"), "pass off"),
    ],
)
def test_an_edit_that_does_not_fit_is_refused(batch, repair, reason):
    play(batch, Scenario(behave=needs_two_repairs, repairs={"build": [repair]}))
    assert reason in events_in(batch, RepairRefused)[0].reason


def test_an_edit_that_breaks_a_lower_level_is_undone(batch):
    def behave(call):
        if "do-unit" in call.text and "libnew" in call.done:
            return suite(0, failed=5)
        return (
            failed("error: old library")
            if "do-cli" in call.text and "libnew" not in call.done
            else healthy(call)
        )

    run = play(batch, Scenario(behave=behave, repairs={"cli:cli": [installing("libnew")]}))
    assert (run.standing.level, fates(run), names(run)) == ("testable", ["undone"], ["tools", "build"])


def test_the_run_never_ends_on_a_worse_version_than_its_best(batch):
    def behave(call):
        return failed("error: broken") if "do-cli" in call.text or "do-worse" in call.text else healthy(call)

    rewrite = Repair(key="k", reason="r", edits=(Rewrite(steps=(step("worse"),)),))
    run = play(batch, Scenario(behave=behave, repairs={"cli:cli": [rewrite]}))
    assert (run.standing.level, names(run)) == ("testable", ["tools", "build"])
    assert "do-worse" not in run.finished.files["prometheus_setup.sh"]
    assert run.repairs.kept == []


def test_a_warning_that_tests_are_disabled_is_repaired_although_the_step_passed(batch):
    def behave(call):
        lacking = "do-build" in call.text and "cmocka" not in call.done
        return ok("configure: WARNING: cmocka not found, unit tests disabled") if lacking else healthy(call)

    run = play(batch, Scenario(behave=behave, repairs={"build": [installing("cmocka")]}))
    assert "cmocka" in names(run)


@pytest.mark.parametrize(("passed", "expected"), [(9, ["kept"]), (99, [])])
def test_a_passing_suite_is_repaired_unless_its_failures_are_strays(batch, passed, expected):
    def behave(call):
        bad = int("tzdata" not in call.done)
        return suite(passed + 1 - bad, failed=bad) if "do-unit" in call.text else healthy(call)

    assert (
        fates(play(batch, Scenario(behave=behave, repairs={"unit:unit": [installing("tzdata")]}))) == expected
    )


def test_a_check_may_be_corrected_but_not_weakened(batch):
    def behave(call):
        return suite(0, failed=5) if "do-unit" in call.text and "--fixed" not in call.text else healthy(call)

    weaker = Repair(
        key="weak", reason="r", check=check("unit", "unit:unit", command="do-unit --fixed", report="")
    )
    proper = Repair(key="good", reason="r", check=check("unit", "unit:unit", command="do-unit --fixed"))
    run = play(batch, Scenario(behave=behave, repairs={"unit:unit": [weaker, proper]}))
    assert (fates(run), run.standing.level) == (["refused", "kept"], "runnable")
    assert "do-unit --fixed" in run.finished.files["test.sh"]


@pytest.mark.parametrize(
    ("mode", "level", "trials"), [("none", "none", 0), ("whole", "runnable", 0), ("single", "runnable", 3)]
)
def test_the_repair_mode_decides_whether_commands_are_tried_first(batch, mode, level, trials):
    run = play(batch, repaired(), repair=mode)
    assert run.standing.level == level
    assert sum(request.purpose == "trial" for request in events_in(batch, CommandRequested)) == trials


def test_repairs_stop_at_their_cap(batch):
    assert fates(play(batch, repaired(), max_repairs=2)) == ["failed", "kept"]


def test_a_spent_budget_ends_the_run_on_what_it_has_certified(batch):
    run = play(batch, Scenario(), run_seconds=3)
    assert (run.finished.outcome, run.standing.level) == ("budget_spent", "installable")


def test_the_batchs_deadline_enters_each_run_as_an_event(batch):
    run = play(batch, Scenario(), environ={"HERAGENT_BATCH_SECONDS": "0.000001"})
    assert (run.finished.outcome, run.standing.level) == ("budget_spent", "none")


def dead_engine(call):
    raise InfrastructureError("the engine is gone")


def registry_outage(call):
    return failed("E: Failed to fetch http://mirror.invalid/debian/x.deb  503  Service Unavailable", 100)


def installer_crash(call):
    return failed("", 139)


@pytest.mark.parametrize("fault", [dead_engine, registry_outage, installer_crash])
def test_an_infrastructure_fault_suspends_the_run_and_is_never_repaired(batch, fault, monkeypatch):
    monkeypatch.setattr(outcomes, "OUTAGE_PAUSE_SECONDS", 0)
    sandbox = ScriptedSandbox(fault)
    run = play(batch, Scenario(), sandbox=sandbox)
    assert run.suspended
    assert (run.finished, run.standing.installable.verdict) == (None, "untried")
    assert not events_in(batch, DiagnosisRequested)
    sandbox.behave = healthy
    assert play(batch, Scenario(), sandbox=sandbox).standing.level == "runnable"


def test_projects_share_the_steps_before_the_repository_and_no_others(batch):
    sandbox = ScriptedSandbox(healthy)
    play(batch, Scenario(), sandbox=sandbox, names=("one", "two", "three"))
    steps = [job.files.get("step.sh", b"") for job in sandbox.executed]
    assert [sum(name in text for text in steps) for name in (b"do-tools", b"do-build")] == [1, 3]
    assert not sandbox.containers
    assert all(not job.network for job in sandbox.executed if "check.sh" in job.files)


@pytest.mark.parametrize(
    ("is_mended", "breaks_tests", "level", "suites"),
    [(True, False, "runnable", 2), (False, False, "testable", 1), (True, True, "testable", 2)],
)
def test_the_suite_waits_until_a_runnable_checks_repairs_have_worked(
    batch, is_mended, breaks_tests, level, suites
):
    def behave(call):
        if "do-cli" in call.text and not call.control:
            lacking = [name for name in ("sox", "wget") if name not in call.done] + ["x"] * (not is_mended)
            return failed(f"bash: {lacking[0]}: command not found") if lacking else healthy(call)
        return (
            suite(0, failed=5)
            if "do-unit" in call.text and breaks_tests and "sox" in call.done
            else healthy(call)
        )

    repairs = {"cli:cli": [installing("sox", trial=""), installing("wget", trial="")]}
    run = play(batch, Scenario(behave=behave, repairs=repairs))
    assert (run.standing.level, len(run.repairs.kept)) == (level, 2 * (level == "runnable"))
    assert sum(one.check.kind == "unit" for one in commands_in(batch, "check")) == suites
