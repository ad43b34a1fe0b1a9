from heragent.agents.judging.reports.formats import read_tests

PROGRESS = """\
pkg/tests/test_a.py[5] 
test_sum ok
test_noisy 1 + 1 is ok
but not really F
test_known f
test_long Slow w
test_crash E                                                     [FAIL]

pkg/tests/test_b.py[?]   Failed to import                        [FAIL]
pkg/tests/test_c.py[1] 
test_sum ok                                                        [OK]

"""  # noqa: W291
CLOSING = """\
________________________________________________________________________________
_____________________________ pkg/tests/test_b.py ______________________________
ImportError: No module named 'yaml'
________________________________________________________________________________
________________________ pkg/tests/test_a.py:test_noisy ________________________
    assert 1 + 1 == 3
AssertionError

 tests finished: 2 passed, 1 failed, 1 skipped, 1 expected to fail, 2 exceptions,
in 0.12 seconds
"""


def read(output, format="by-file"):
    return {test.id.removeprefix("pkg/tests/test_"): test for test in read_tests(format, output, {})}


def test_each_test_has_its_files_name_its_mark_and_its_traceback():
    found = read(PROGRESS + CLOSING)
    assert {id: test.status for id, test in found.items()} == {
        "a.py::test_sum": "passed",
        "a.py::test_noisy": "failed",
        "a.py::test_known": "skipped",
        "a.py::test_long": "skipped",
        "a.py::test_crash": "errored",
        "b.py": "errored",
        "c.py::test_sum": "passed",
    }
    assert found["b.py"].message == "ImportError: No module named 'yaml'"
    assert found["a.py::test_noisy"].message.endswith("AssertionError")
    assert read(PROGRESS + CLOSING, "auto") == found


def test_no_pass_stands_without_the_summary():
    assert "passed" not in {test.status for test in read(PROGRESS).values()}


def test_a_pass_that_a_test_prints_does_not_add_to_the_runners_count():
    forged = PROGRESS.replace("test_known f", "test_known f\ntest_forged ok")
    assert sum(test.status == "passed" for test in read(forged + CLOSING).values()) == 2
