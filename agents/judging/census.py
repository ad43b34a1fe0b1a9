"""The census lists every test of a suite with its result, from the most trustworthy source that there is."""

from collections.abc import Mapping, Sequence

from ...events.values import CUT_SHORT, Check, TestResult
from ..observing.listings import never_run, strangers
from ..observing.runner_hooks import AGAIN, LEDGER, PROGRAMS, RESTARTED
from ..ports.source import Tree
from .reports.formats import read_tests
from .reports.ledger import failed_runs, read_ledger
from .reports.opaque import printed_failure, read_programs, with_cases
from .reports.results import is_bad, result
from .reports.unloaded import unreported_classes

_WITHOUT_HOOKS = ("go", "cargo", "ctest", "meson", "automake", "bracketed", "by-file")


def census(
    check: Check, exit_code: int, output: str, files: Mapping[str, bytes], listed: Sequence[str], tree: Tree
) -> list[TestResult] | None:
    """Returns a suite's tests, or None if it stays opaque. `listed` is its runner's own list."""
    output = last_run(output, files)
    # A test of another runner's may start one that has a hook.
    has_hook = check.report not in _WITHOUT_HOOKS and not _is_of_a_build(check)
    tests = read_ledger(files.get(LEDGER, b"")) if has_hook else None
    if (
        has_hook
        and tests is None
        and files.get(LEDGER, b"").count(b"begin\t") > files.get(LEDGER, b"").count(b"end\t")
    ):
        # Whatever report lies there, the runner did not live to write it.
        return [result(check.name, "errored", f"{CUT_SHORT} before it had found its tests.")]
    is_printed = tests is None and check.report == "auto" and read_tests("auto", "", files) is None
    if tests is None and (tests := read_tests(check.report, output, files)) is not None:
        unlisted = strangers(check.report, listed, tests)
        tests = [test for test in tests if test not in unlisted]
        tests += never_run(listed, tests) + unreported_classes(output, tests, tree)
    programs = read_programs(files) if check.report == "auto" else None
    # Any one of several programs can print a report, and it need not be that of the suite.
    # A failed program that no hook saw into may hold any number of tests.
    is_partial = b"begin\t" in files.get(LEDGER, b"") and sum(map(is_bad, programs or ())) > failed_runs(
        files[LEDGER]
    )
    is_partial = is_partial or (is_printed and programs and programs[1:])
    if programs and (tests is None or (is_partial and _says_more(programs, tests))):
        if not any(map(is_bad, programs)) and (fault := _fault(exit_code, output)):
            programs.append(result(check.name, "errored", fault))
        return with_cases(programs, files)
    if tests is not None and not any(map(is_bad, tests)):
        tests += filter(is_bad, programs or ())
    return tests and with_cases(tests, files)


def last_run(output: str, files: Mapping[str, bytes]) -> str:
    """Returns the output of the run that counts, where the driver started the suite again from the top."""
    return output.partition(AGAIN)[2].partition("\n")[2] or output if RESTARTED in files else output


def _says_more(programs: list[TestResult], printed: list[TestResult]) -> bool:
    """Tells whether the programs' results should replace the printed report.

    The gloomier stands, unless the report is a fragment and the programs show failures too.
    """
    is_fragment = all(test.status == "errored" for test in printed) and any(map(is_bad, programs))
    return is_fragment or _share(programs) <= _share(printed)


def _share(tests: list[TestResult]) -> float:
    return 1 - sum(map(is_bad, tests)) / max(len(tests), 1)


def _is_of_a_build(check: Check) -> bool:
    return check.report == "junit" and "mocha" not in check.command


def _fault(exit_code: int, output: str) -> str:
    return f"exit {exit_code}, outside its test programs" if exit_code else printed_failure(output)


def is_hooked(files: Mapping[str, bytes]) -> bool:
    return b"begin\t" in files.get(LEDGER, b"") or bool(files.get(PROGRAMS))


def counts_programs(check: Check, tests: Sequence[TestResult], files: Mapping[str, bytes]) -> bool:
    programs = read_programs(files) if check.report == "auto" else None
    return not {test.id for test in tests}.isdisjoint(program.id for program in programs or ())


def has_subtests(check: Check, tests: Sequence[TestResult]) -> bool:
    mark = "/" if check.report == "go" else " > " if "--test" in check.command else None
    return mark is not None and any(mark in test.id.partition("::")[2] for test in tests)
