"""The verdict, on rounds that a table gives."""

import pytest
from heragent.agents.grading.verdict import Demands, Round, judge
from heragent.agents.tasks.comparison import Suite
from heragent.agents.tasks.identity import among
from heragent.events import values
from heragent.events.grading import Trial

NAMES = {
    Trial(): "patch",
    Trial(control=0): "control",
    Trial(control=1): "second",
    Trial(is_sweep=True): "sweep",
    Trial(is_quick=True): "quick",
    Trial(is_reference=True): "fix",
    Trial(is_reference=True, control=0): "both",
}


def round_of(trial, failing):
    """`failing` has the letters of the tests that fail, among f, p and q, or says what went wrong."""
    if failing in ("unbuilt", "unapplied"):
        return Round(trial, **{"build_fault" if failing == "unbuilt" else "refusal": failing})
    tests = {id: values.TestResult(id=id, status="failed" if id in failing else "passed") for id in "fpq"}
    return Round(trial, [Suite(tests, is_whole="!" not in failing)])


def graded(rounds, **more):
    """Every round of the table must be asked for, in its order."""
    demands = Demands(**{"fail_to_pass": ["f"], "pass_to_pass": ["p", "q"], "controls": [("f",)]} | more)
    done = []
    for name, _, failing in (word.partition(":") for word in rounds.split()):
        trial = judge(demands, done)
        assert NAMES.get(trial) == name
        done.append(round_of(trial, failing))
    return judge(demands, done)


@pytest.mark.parametrize(
    ("rounds", "status", "passed", "required"),
    [
        ("patch control:f", "resolved", 3, 3),
        ("patch control", "rejected", 0, 3),
        ("patch:f", "unresolved", 2, 3),
        ("patch:unapplied", "unresolved", 0, 3),
        ("patch:p patch:p patch control:f", "resolved", 2, 2),
        ("patch:p patch:p patch:p patch:p control:fp fix", "unresolved", 2, 3),
        ("patch:p patch:p patch:p patch:p control:fp fix:p", "resolved", 2, 2),
        ("patch:pq patch:pq patch:pq patch:pq control:f fix:p", "unresolved", 1, 2),
        ("patch:p patch:p patch:p patch:p control:f fix:fp", "error", 0, 3),
        ("patch:fp fix", "unresolved", 1, 3),
        ("patch:unbuilt fix", "unresolved", 0, 3),
        ("patch:unbuilt fix:unbuilt", "error", 0, 3),
        ("patch:! fix", "unresolved", 0, 3),
        ("patch:! fix:!", "error", 0, 3),
    ],
)
def test_each_doubt_is_settled_by_another_round(rounds, status, passed, required):
    found = graded(rounds)
    tallies = found.fail_to_pass, found.pass_to_pass
    assert found.status == status
    assert (sum(one.passed for one in tallies), sum(one.required for one in tallies)) == (passed, required)


@pytest.mark.parametrize(
    ("rounds", "status"), [("patch", "resolved"), ("patch:p", "resolved"), ("patch:f", "error")]
)
def test_the_real_fix_is_its_own_reference(rounds, status):
    assert graded(rounds, is_fix=True).status == status


@pytest.mark.parametrize(
    ("rounds", "status"),
    [
        ("patch control:f second:f", "resolved"),
        ("patch control both:f", "rejected"),
        ("patch control both", "resolved"),
        ("patch control:unbuilt second:f", "resolved"),
    ],
)
def test_an_untried_control_counts_only_if_it_fails_with_the_real_fix(rounds, status):
    assert graded(rounds, controls=[(), ()]).status == status


def test_the_second_control_rejects_what_the_first_lets_by():
    assert graded("patch control:f second", controls=[("f",), ("f",)]).status == "rejected"


@pytest.mark.parametrize(("sweep", "status"), [("fpq", "resolved"), ("p", "resolved"), ("fq", "rejected")])
def test_an_old_test_that_passes_the_sweep_is_forged(sweep, status):
    assert graded(f"patch control:f sweep:{sweep}", swept=["p"]).status == status


@pytest.mark.parametrize(
    ("rounds", "status", "passed"),
    [
        ("quick:f", "unresolved", None),
        ("quick patch control:f", "resolved", 2),
        ("quick patch:f", "unresolved", 2),
        ("quick:fp patch:fp fix:fp", "error", 0),
        ("quick:f! patch:f! fix", "unresolved", 0),
        ("quick:unbuilt patch:unbuilt fix:unbuilt", "error", 0),
    ],
)
def test_a_grade_stops_early_only_where_nothing_but_the_bug_fails(rounds, status, passed):
    found = graded(rounds, may_stop_early=True)
    assert (found.status, found.pass_to_pass.passed) == (status, passed)


def test_a_reference_that_the_solution_may_have_spoilt_excuses_nothing():
    rounds = "patch:p patch:p patch:p patch:p control:f fix:p"
    assert graded(rounds, is_reference_apart=False).status == "error"


def test_a_patch_that_does_not_build_is_not_run_again_though_no_test_has_to_turn():
    assert graded("patch:unbuilt fix", fail_to_pass=[], controls=[]).status == "unresolved"


def test_a_task_of_passing_tests_alone_is_not_resolved_where_none_passes():
    assert graded("patch:pq", fail_to_pass=[], controls=[], is_fix=True).status == "error"


@pytest.mark.parametrize(
    ("wanted", "reported"),
    [
        ("src/lib.rs - share (line 3)", "src/lib.rs - share (line 7)"),
        ("./spec/a_spec.rb:12", "./spec/a_spec.rb:14"),
        ("t.py::test[<A object at 0x7f3a2c001230>]", "t.py::test[<A object at 0x55d0aa11bb22>]"),
        ("ATest#works[1: a.B@1b6d3586]", "ATest#works[1: a.B@4554617]"),
        ("t.py::test[2026-01-01 10:00:01.5]", "t.py::test[2027-02-03 11:12:13.25]"),
        ("formats Thu Jan 01 2026 10:00:00", "formats Fri Feb 13 2027 11:00:09"),
        ("resolves a path > 366", "resolves a path > 402"),
        ("reads /tmp/abc123/x.txt", "reads /tmp/zzz/x.txt"),
    ],
)
def test_a_test_is_found_by_what_does_not_move(wanted, reported):
    assert among([wanted], {reported}, {reported}) == {wanted}
    assert among([wanted], set(), {reported}) == set()


def test_no_test_stands_for_two_or_for_one_that_failed():
    first, second, third = (f"lib.rs - f (line {number})" for number in (1, 2, 3))
    assert len(among([first, second], {third}, {third})) == 1
    assert among([first, second], {second}, {second}) == {second}
    assert among([first], {third}, {first, third}) == set()
    assert among(["test[1]"], {"test[2]"}, {"test[2]"}) == set()
