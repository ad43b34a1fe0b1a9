import pytest
from heragent.agents.judging.verdicts import is_progress
from heragent.events.commands import CommandRequested
from heragent.events.planning import CheckRefused
from heragent.events.values import Cause, Counts, Judgement
from msgspec.structs import replace
from support.scripted import Scenario, check, events_in, failed, healthy, ok, play, suite


def unless(fragment, result, control=None):
    def behave(call):
        if fragment not in call.text:
            return healthy(call)
        return (control or healthy(call)) if call.control else result

    return behave


@pytest.fixture
def standing(tmp_path):
    return lambda behave, settings=None, **scenario: (
        play(tmp_path / "batch", Scenario(behave=behave, **scenario), **settings or {}).standing
    )


def test_a_healthy_project_is_runnable(standing):
    found = standing(healthy)
    assert (found.level, found.paper_level, found.tests) == ("runnable", "runnable", Counts(passed=5))


@pytest.mark.parametrize(
    ("result", "verdict", "reason"),
    [
        (suite(8, failed=2, skipped=30), "passed", "8 of 10"),
        (suite(7, failed=2), "failed", "fewer than 80%"),
        (suite(0, skipped=4), "failed", "all 4 tests were skipped"),
        (suite(0), "failed", "no test ran"),
        (suite(9, failed=1, exit_code=0), "failed", "disagrees with exit status 0"),
        (suite(9, exit_code=2), "failed", "disagrees with exit status 2"),
        (ok("5 passed"), "failed", "without its junit report"),
        (failed("5 passed"), "failed", "exit 1"),
        (failed("", 137, ended_by="memory"), "failed", "memory limit"),
        (failed("", 137, ended_by="time"), "failed", "time limit"),
        (suite(2, failed=8, message="Temporary failure in name resolution"), "blocked", "outside host"),
    ],
)
def test_testable_follows_from_the_report_and_the_exit_status(standing, result, verdict, reason):
    found = standing(unless("do-unit", result))
    assert found.testable.verdict == verdict
    assert reason in found.testable.reason
    assert found.level == ("installable" if verdict == "failed" else "runnable")


@pytest.mark.parametrize(
    ("listing", "exit_code", "verdict"), [("list", 1, "passed"), ("list", 137, "failed"), ("", 1, "failed")]
)
def test_a_test_killed_for_memory_fails_alone_if_the_runner_went_through_its_list(
    standing, listing, exit_code, verdict
):
    result = replace(suite(9, failed=1), exit_code=exit_code, ended_by="memory")
    found = standing(unless("do-unit", result), checks=(check("install"), check("unit", listing=listing)))
    assert found.testable.verdict == verdict and "memory limit" in found.testable.reason


def test_excluded_tests_count_against_the_share(standing):
    found = standing(healthy, checks=(check("install"), check("unit", excluded=("a", "b"))))
    assert (found.testable.verdict, found.tests) == ("failed", Counts(passed=5, excluded=2))


def test_one_large_suite_cannot_hide_another_that_fails(standing):
    suites = (check("install"), check("unit"), check("unit", "front"))
    assert standing(unless("do-front", suite(0, failed=1)), checks=suites).testable.verdict == "failed"


@pytest.mark.parametrize(("control", "verdict"), [(failed("error: disabled"), "passed"), (ok(), "failed")])
def test_a_suite_without_a_report_is_one_test_and_faces_the_control(standing, control, verdict):
    found = standing(
        unless("do-make", ok(), control), checks=(check("install"), check("unit", "make", report=""))
    )
    assert (found.testable.verdict, found.tests.passed) == (verdict, int(verdict == "passed"))


@pytest.mark.parametrize(
    ("result", "control", "reason"),
    [
        (ok("3 words"), ok("3 words"), "discarded"),
        (ok("3 words"), failed("error: no such folder", 99), "could not disable"),
        (ok("usage: tally [-h] FILE\n\noptions:\n  -h, --help  show this help"), None, "did no work"),
    ],
)
def test_runnable_needs_work_that_only_the_project_can_do(standing, result, control, reason):
    found = standing(unless("do-cli", result, control))
    assert (found.level, found.paper_level) == ("testable", "runnable")
    assert reason in found.runnable.reason


def test_any_one_runnable_check_will_do(standing):
    checks = (check("install"), check("cli", "first"), check("cli", "second"), check("cli", "third"))
    found = standing(unless("do-first", failed("error: no")), checks=checks)
    assert (found.level, found.testable.verdict) == ("runnable", "absent")
    assert [item.judgement and item.judgement.verdict for item in found.runnable.evidence] == [
        "failed",
        "passed",
        None,
    ]


def test_nothing_above_a_failed_install_check_is_tried(standing):
    found = standing(unless("do-install", failed("ImportError: demo")))
    assert (found.level, found.paper_level, found.testable.verdict) == ("none", "installable", "untried")


def test_a_smoke_check_counts_only_on_the_papers_scale(standing):
    found = standing(healthy, checks=(check("install"), check("smoke")))
    assert (found.level, found.paper_level, found.testable.verdict) == ("installable", "testable", "absent")


def test_the_users_own_command_replaces_the_mined_one_and_faces_the_control(standing, tmp_path):
    found = standing(unless("do-mine", ok("done"), ok("done")), {"test_command": "do-mine"})
    assert [item.check.command for item in found.testable.evidence] == ["do-mine"]
    assert "discarded" in found.testable.reason


def test_a_users_command_that_hides_its_status_never_runs_and_certifies_nothing(standing, tmp_path):
    found = standing(healthy, {"test_command": "do-unit || true"})
    assert (found.level, found.testable.verdict) == ("installable", "failed")
    assert len(events_in(tmp_path / "batch", CheckRefused)) == 1
    assert not any(
        "|| true" in request.command for request in events_in(tmp_path / "batch", CommandRequested)
    )


def test_checks_of_one_name_are_told_apart(standing):
    checks = (check("install"), check("cli"), check("cli", command="do-cli again"))
    found = standing(healthy, checks=checks)
    assert [item.check.name for item in found.runnable.evidence] == ["cli:cli", "cli:cli-2"]


def failure(passed, *missing, signature="same"):
    return Judgement(
        name="unit:unit",
        verdict="failed",
        reason="too few",
        exit_code=1,
        signature=signature,
        counts=Counts(passed=passed, failed=9 - passed),
        causes=tuple(Cause(kind="program", name=name) for name in missing),
    )


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        pytest.param(failure(3, "b"), True, id="one cause is gone"),
        pytest.param(failure(3, "c", "d", "e"), True, id="others show in their place"),
        pytest.param(failure(4, "a", "b"), True, id="more tests pass"),
        pytest.param(failure(3, "b", "a", signature="other"), False, id="only the words changed"),
        pytest.param(failure(3, "a", "b", "c"), False, id="one more cause"),
        pytest.param(failure(2), False, id="causes are gone but fewer tests pass"),
        pytest.param(failure(3, signature="tampered"), False, id="causes are gone by tampering"),
    ],
)
def test_progress_is_a_cause_gone_or_more_tests_passed(new, expected):
    assert is_progress(failure(3, "a", "b"), new) is expected


@pytest.mark.parametrize(
    ("traced", "verdict"),
    [(ok("stock\t/\nown\t/orders"), "passed"), (ok("stock\t/"), "failed"), (ok("named\t/docs"), "failed"),
     (failed("", 137, ended_by="time"), "failed")],
)  # fmt: skip
def test_a_proposed_check_that_opens_a_port_is_traced(standing, traced, verdict):
    def behave(call):
        opening = unless("do-mine", ok("3 words", files={"ports": b"8000\n"}))
        return traced if "whose code answers" in call.text else opening(call)

    assert standing(behave, {"run_command": "do-mine"}).runnable.verdict == verdict
