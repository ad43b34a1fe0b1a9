"""Whether a solution resolves a task. `heragent grade` and the exports' own grader both decide by this."""

from collections.abc import Sequence

from ..tasks.comparison import Suite


def passed_tests(suites: Sequence[Suite]) -> set[str]:
    """A suite that did not run to its end, or whose report its status belies, shows nothing."""
    passed = {id for suite in suites if suite.is_whole for id in suite.tests if suite.passed(id)}
    return passed - {id for suite in suites for id in suite.tests if suite.failed(id)}


def failed_requirements(
    suites: Sequence[Suite], fail_to_pass: Sequence[str], pass_to_pass: Sequence[str]
) -> tuple[str, list[str]]:
    """Returns a reason, and the required tests that did not pass. A test with no result has failed."""
    passed = passed_tests(suites)
    unfixed, broken = ([id for id in ids if id not in passed] for ids in (fail_to_pass, pass_to_pass))
    if not unfixed and not broken:
        return f"all {len(fail_to_pass)} FAIL_TO_PASS and {len(pass_to_pass)} PASS_TO_PASS tests pass", []
    parts = [
        f"{len(ids)} of {len(required)} {name} tests did not pass"
        for ids, required, name in (
            (unfixed, fail_to_pass, "FAIL_TO_PASS"),
            (broken, pass_to_pass, "PASS_TO_PASS"),
        )
        if ids
    ]
    if not all(suite.is_whole and suite.tests for suite in suites):
        parts.append("a suite ended early, or gave no report that can be trusted")
    return "; ".join(parts), [*unfixed, *broken]
