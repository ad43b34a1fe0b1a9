from heragent.agents.judging.reports.results import result
from heragent.agents.observing.runner_hooks import with_hooks
from heragent.agents.tasks.comparison import Rounds, Suite, conclude, unless_unsteady


def suite(failing, others):
    ids = ["a.py::test_fix", *others]
    return Suite({id: result(id, "failed" if id in failing else "passed") for id in ids}, is_whole=True)


def concluded(flaky, steady):
    others = [*flaky, *steady]
    rounds = Rounds([suite({"a.py::test_fix"}, others)] * 2, [suite((), others), suite(flaky, others)])
    return unless_unsteady(conclude([rounds], [], True, ()))


def test_the_other_parameters_of_a_flaky_test_are_not_required():
    found = concluded(["a.py::test_race[1]"], ["a.py::test_race[2]", "a.py::test_calm[1]"])
    assert (found.fail_to_pass, found.pass_to_pass) == (("a.py::test_fix",), ("a.py::test_calm[1]",))


def test_a_suite_whose_results_mostly_change_by_chance_makes_no_task():
    found = concluded([f"a.py::test_{number}" for number in range(21)], ["a.py::test_calm"])
    assert not found.fail_to_pass and "too unsteady" in found.reason


def test_a_hang_is_noticed_sooner_in_a_suite_that_is_known_to_be_quick():
    silences = [with_hooks("ctest", 1800, usual)[0].split()[-2] for usual in (0, 1, 20, 500)]
    assert silences == ["600", "90", "200", "600"]
