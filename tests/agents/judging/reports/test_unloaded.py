import pytest
from heragent.agents.judging.evidence import Facts
from heragent.agents.judging.reports.results import result
from heragent.agents.judging.reports.unloaded import hidden_tests
from heragent.agents.judging.verdicts import judge_check
from heragent.agents.observing.runner_hooks import LEDGER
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


def verdict_beside(id, path, text, passes, status="errored", more=None):
    """The verdict on files of ten passing tests each, and one that did not load."""
    rows = [f"passed\tok{n // 10}.test.js::{n}\t" for n in range(passes)]
    ledger = "\n".join(["begin\t\t", *rows, f"{status}\t{id}\tno module", "end\t\t"]).encode()
    check = Check(name="tests", kind="unit", command="jest", source=Source(), report="jest")
    tree = MemoryTree({path: text, "go.mod": "module m"} | (more or {}))
    return judge_check(
        check, Facts(JobResult(exit_code=1, files={LEDGER: ledger})).of_check(check, tree), 0.8
    )


@pytest.mark.parametrize(
    ("id", "path", "text"),
    [
        ("a.test.js", "a.test.js", "test.each(rows)('a', f)"),
        ("a.test.js", "a.test.js", "for (const row of rows) {\n  it(row, f)\n}"),
        ("a.test.js", "a.test.js", "sharedCases(reader)"),
        ("a.spec.coffee", "a.spec.coffee", "it 'a', ->"),
        ("test_a.py", "test_a.py", "@pytest.mark.parametrize('n', ROWS)\ndef test_a(n): ..."),
        ("test_a", "test_a.py", "class TestA(Shared):\n    def test_a(self): ..."),
        ("(collection)", "conftest.py", ""),
        ("m/a", "a/a_test.go", "func TestA(t *T) { for _, c := range cases { t.Run(c.name, f) } }"),
        ("./a_spec.rb", "a_spec.rb", "ROWS.each do |row|\n  it row\nend"),
        ("p.ATest#initializationError", "src/test/java/p/ATest.java", "@ParameterizedTest void a() {}"),
    ],
)
def test_no_pass_rests_on_the_size_of_a_file_that_does_not_say_it(id, path, text):
    close = verdict_beside(id, path, text, 40)
    assert (close.verdict, close.counts.errored) == ("failed", 1) and "80% is not shown" in close.reason
    assert verdict_beside(id, path, text, 500).verdict == "passed"


def test_a_file_that_tap_calls_failed_may_hold_many_tests_too():
    assert verdict_beside("a.js", "a.js", "test('a', f)\n" * 11, 40, "failed").verdict == "failed"


def test_a_plain_file_is_as_large_as_it_says_unless_the_loaded_ones_were_larger():
    plain = "it('a', f)\n" * 9
    assert verdict_beside("a.test.js", "a.test.js", plain, 40).verdict == "passed"
    halves = {f"ok{n}.test.js": "it('a', f)\n" * 5 for n in range(4)}
    assert verdict_beside("a.test.js", "a.test.js", plain, 40, more=halves).verdict == "failed"
