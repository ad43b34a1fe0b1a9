import pytest
from heragent.agents.judging.evidence import Facts
from heragent.agents.judging.reports.results import result
from heragent.agents.judging.reports.unloaded import hidden_tests
from heragent.agents.judging.verdicts import judge_check
from heragent.agents.ports.sandbox import JobResult
from heragent.events.values import Check, Source
from support.trees import MemoryTree

PYTHON = "def test_a(): ...\nclass TestB:\n    def test_b(self): ...\n    async def test_c(self): ...\n"
TREE = MemoryTree(
    {
        "backend/tests/test_sums.py": PYTHON,
        "backend/tests/deep/test_more.py": PYTHON,
        "backend/tests/deep/test_yet_more.py": PYTHON,
        "src/sums.test.ts": "describe('x', () => {\n  it('a', f)\n  test.each([1])('b', f)\n  items(1)\n})\n",
        "go/go.mod": "module example.test/m\n",
        "go/a_test.go": "func TestMain(m) {}\nfunc TestA(t) {}\nfunc TestB(t) {}\n",
        "go/sums/a_test.go": "func TestA(t) {}\nfunc TestB(t) {}\nfunc TestC(t) {}\nfunc TestD(t) {}\n",
        "spec/sums_spec.rb": 'describe "x" do\n  it "a"\n  it "b"\nend\n',
    }
)


@pytest.mark.parametrize(
    ("id", "declared"),
    [
        ("tests/test_sums.py", [3]),
        ("tests.test_sums", [3]),
        ("tests.deep", [6]),
        ("src/sums.test.ts", [2]),
        ("example.test/m", [2]),
        ("example.test/m/sums", [4]),
        ("./spec/sums_spec.rb", [2]),
        ("tests/test_sums.py::test_a", []),
        ("tests.test_sums.TestB.test_b", []),
        ("(collection)", []),
    ],
)
def test_what_could_not_be_loaded_stands_for_the_tests_it_declares(id, declared):
    assert [count for _, count in hidden_tests([result(id, "errored")], TREE)] == declared


def test_a_file_whose_tests_ran_before_its_error_is_not_counted_twice():
    results = [result("src/sums.test.ts::x a", "passed"), result("src/sums.test.ts", "errored")]
    assert not list(hidden_tests(results, TREE))


def test_a_few_passes_do_not_outweigh_a_file_of_tests_that_never_ran():
    passes = "".join(f'<testcase classname="tests.test_ok" name="test_{n}"/>' for n in range(9))
    broken = '<testcase classname="" name="tests.test_sums"><error message="no module"/></testcase>'
    report = f'<testsuite name="pytest">{passes}{broken}</testsuite>'.encode()
    check = Check(name="tests", kind="unit", command="pytest", source=Source(), report="pytest")
    finished = Facts(JobResult(exit_code=1, files={"pytest.xml": report})).of_check(check, TREE)
    assert (
        judge_check(check, finished, 0.8).reason
        == "9 of 12 tests passed (12 found, 3 failed), fewer than 80%"
    )
