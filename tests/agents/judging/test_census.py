from heragent.agents.judging.census import census, has_subtests
from heragent.agents.judging.reports.results import result
from heragent.agents.observing.runner_hooks import LEDGER, PROGRAMS
from support.scripted import check
from support.trees import MemoryTree

PASSES = "".join(f"passed\tA.test_{number}\t\n" for number in range(20))


def statuses(ledger, **programs):
    rows = (f"{at}\t0\t{status}\t0\t{name}.py\t\n" for at, (name, status) in enumerate(programs.items(), 1))
    files = {
        LEDGER: ledger.encode(),
        PROGRAMS: "".join(rows).encode(),
        "r.xml": b'<testsuite><testcase name="a"/></testsuite>',
    }
    return [test.status for test in census(check("unit", report="auto"), 2, "", files, (), MemoryTree({}))]


def test_the_cases_of_one_program_do_not_outweigh_another_that_failed_unseen():
    ledger = f"begin\t\t\n{PASSES}failed\tA.test_odd\tno\nend\t\t\n"
    assert statuses(ledger, test_small=1, test_main=1) == ["failed", "failed"]
    assert statuses(ledger, test_small=1, test_main=0) == ["passed"] * 20 + ["failed"]


def test_a_report_is_not_believed_if_its_runner_did_not_live_to_write_it():
    assert statuses("begin\t\t\n") == ["errored"]


def test_a_slash_in_a_packages_name_is_no_subtest():
    go = check("unit", report="go")
    assert has_subtests(go, [result("example.com/a::TestA/one", "passed")])
    assert not has_subtests(go, [result("example.com/a::TestA", "passed")])
