from heragent.agents.judging.reports.formats import read_tests

OUTPUT = "[ok]: one (3 ms)\n[err]: two in tests/unit/a.tcl\nExpected 1\n[1/2 done]: unit/a\n[skip]: three\n"


def read(output):
    return [(test.id, test.status) for test in read_tests("bracketed", output, {})]


def test_each_line_is_a_test_and_the_closing_list_of_failures_is_not():
    ended = OUTPUT + "[2/2 done]: unit/b\n\n*** [err]: two in tests/unit/a.tcl\n"
    assert read(ended) == [("one", "passed"), ("two", "failed"), ("three", "skipped")]


def test_no_pass_stands_if_files_were_left():
    assert "passed" not in dict(read(OUTPUT)).values()
