import subprocess
import sys

import pytest
from heragent.agents.judging.reports.formats import read_tests
from heragent.agents.observing.listings import listed_tests, never_run
from heragent.events import values

SUITE = """
import pytest

@pytest.mark.parametrize("text", ["a b", "c/d", "e::f"])
def test_words(text): pass

class TestGroup:
    def test_inner(self): pass

@pytest.mark.skip
def test_skipped(): pass

def test_stops(): {stop}

def test_last(): pass
"""


def missed(listed, *reported):
    results = [values.TestResult(id=name, status="passed") for name in reported]
    found = never_run(listed, results)
    assert all(result.status == "errored" for result in found)
    return [result.id for result in found]


@pytest.mark.parametrize(
    ("stop", "expected"),
    [("pass", []), ("pytest.exit('enough', 0)", ["(interrupted test)", "tests/test_a.py::test_last"])],
)
def test_pytest_lists_its_tests_under_the_ids_of_its_report(tmp_path, stop, expected):
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/test_a.py").write_text(SUITE.format(stop=stop))

    def run(*options):
        command = [sys.executable, "-m", "pytest", *options]
        env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True).stdout

    listed = listed_tests("pytest", run("--collect-only", "--verbosity=-1"))
    output = run("--junitxml=r.xml", "-o", "junit_family=xunit1")
    results = read_tests("pytest", output, {"pytest.xml": (tmp_path / "r.xml").read_bytes()})
    results += never_run(listed, results)
    assert len(listed) == len(results) == 7
    assert [one.id for one in results if one.status == "errored"] == expected


@pytest.mark.parametrize(
    ("report", "output", "expected"),
    [
        (
            "go",
            "TestA\nBenchmarkB\nExampleC\nok  \tm/p\t0.1s\n"
            "?   \tm/q\t[no test files]\nTestA\nok  \tm/r\t0.1s\n",
            ["m/p::TestA", "m/p::ExampleC", "m/r::TestA"],
        ),
        ("cargo", "a::adds: test\nspeed: benchmark\n\n1 test, 1 benchmark\n", ["a::adds"]),
        (
            "ctest",
            "Test project /app\n  Test  #1: a b\n  Test #10: c (Disabled)\n\nTotal Tests: 2",
            ["a b", "c"],
        ),
        ("meson", "ninja: no work to do.\nadds\n", ["adds"]),
        ("meson", "No tests defined.\n", []),
        ("tap", "ok 1 - adds\n", []),
    ],
)
def test_only_tests_are_read_from_a_runners_list(report, output, expected):
    assert listed_tests(report, output) == expected


def test_subtests_answer_for_their_parent_and_for_no_other_test():
    assert missed(["m::TestA", "m::TestB"], "m::TestA/one", "m::TestA/two") == ["m::TestB"]


def test_each_namesake_needs_a_result_of_its_own():
    assert missed(["adds", "adds", "adds"], "adds", "adds #2") == ["adds"]


def test_a_result_whose_id_changed_since_the_listing_stands_for_one_test_only():
    assert len(missed(["t.py::a[17]", "t.py::b", "t.py::c"], "t.py::a[42]")) == 2


def test_a_file_that_failed_to_load_is_not_counted_again_test_by_test():
    assert missed(["t.py::a", "t.py::b"], "t.py") == []


def test_a_file_that_failed_to_load_answers_for_no_test_of_another_file():
    assert missed(["t.py::a", "u.py::b"], "t.py") == ["u.py::b"]
