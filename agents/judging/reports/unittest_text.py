"""This module reads the text of unittest's runner, which Django's prints too.

Tests write between a name and its "ok", so the "ok" is not trusted. A test passed if it started, is
not in the closing list of failures, and the closing summary leaves room for it.
"""

import re
from collections import Counter
from typing import NamedTuple

from ....events.values import TestResult
from .results import Totals, result, squared, unconfirmed, worst_of_each

_NAME = r"(\S{1,300}) \(([\w.<>-]{1,500})\)"
# Before Python 3.11, a test with failed subtests leaves its line open for the next test.
_START = re.compile(rf"(?:^|(?<= \.\.\. )){_NAME}(?= \.\.\. |\n[^\n]{{0,500}}? \.\.\. )", re.M)
_DETAIL = re.compile(r"^={70}\n(FAIL|ERROR|UNEXPECTED SUCCESS): ([^\n]*)", re.M)
_SUMMARY = re.compile(
    r"^Ran (\d{1,9}) tests? in [\d.]{1,20}s\n\n(OK|FAILED|NO TESTS RAN)([^\n]{0,200})", re.M
)
_SKIPPED = re.compile(r"(?:^| \.\.\. )(skipped ['\"][^\n]*|expected failure$)", re.M)
_CLOSED = re.compile(r"ok\n(?:\Z|\n[=-]{70})")
_FIXTURES = ("setUpClass", "tearDownClass", "setUpModule", "tearDownModule")


class _Summary(NamedTuple):
    ran: int
    failed: int
    skipped: int


def read_unittest(output: str) -> list[TestResult] | None:
    summaries = [_summary(found) for found in _SUMMARY.finditer(output)]
    starts = list(_START.finditer(output))
    if not summaries and not starts:
        return None
    failures = _failures(output)
    ends = [*(start.start() for start in starts[1:]), len(output)]
    started = [_started(start, output[start.end() : end]) for start, end in zip(starts, ends, strict=False)]
    results = worst_of_each([*started, *failures])
    if not summaries:
        return unconfirmed(results)
    # The runner counts failed subtests and class fixtures as failures, but not as tests that ran.
    fixtures = {_id(start[1], start[2]) for start in starts if start[1] in _FIXTURES}
    fixtures |= {each.id for each in failures if each.id.endswith(_FIXTURES)}
    summary = _own(summaries, len({each.id for each in started} - fixtures))
    counts = Counter(each.status for each in results if each.id not in fixtures)
    failed = counts["failed"] + counts["errored"] + max(0, summary.failed - len(failures))
    if len(starts) * 2 > summary.ran:  # It ran with -v. Skipped subtests swell the summary's count.
        skipped = min(counts["skipped"], summary.skipped)
        named = counts["passed"] + counts["skipped"] - skipped
        passed = min(summary.ran - failed - skipped, max(named, summary.ran - failed - summary.skipped))
    else:
        skipped, passed = summary.skipped, summary.ran - failed - summary.skipped
    # If more tests seem to have started than ran, those that no "ok" closes are the first to go.
    spans = zip(starts, ends, strict=False)
    unclosed = {_id(s[1], s[2]) for s, end in spans if not _CLOSED.search(output[s.end() : end])}
    tests = sorted(
        (each for each in results if each.id not in fixtures),
        key=lambda each: each.status == "passed" and each.id in unclosed,
    )
    return squared(tests, Totals(max(0, passed), failed, skipped)) + [r for r in results if r.id in fixtures]


def _id(name: str, owner: str) -> str:
    if owner.startswith("unittest.loader."):  # A module that could not be imported, or skipped itself.
        return name
    return owner if owner.endswith(f".{name}") else f"{owner}.{name}"


def _started(start: re.Match[str], rest: str) -> TestResult:
    name = _id(start[1], start[2])
    if skip := _SKIPPED.search(rest):
        return result(name, "skipped", skip[1])
    if " ... unexpected success" in rest:
        return result(name, "failed", "unexpected success")
    return result(name, "passed")


def _failures(output: str) -> list[TestResult]:
    details = list(_DETAIL.finditer(output))
    ends = [*(detail.start() for detail in details[1:]), len(output)]
    results: list[TestResult] = []
    for detail, end in zip(details, ends, strict=False):
        named = re.match(_NAME, detail[2])
        trace = output[detail.end() : end].partition(f"\n{'-' * 70}\nRan ")[0]
        status = "errored" if detail[1] == "ERROR" else "failed"
        message = "\n".join(trace.strip("-\n").splitlines()[-4:])
        results.append(result(_id(named[1], named[2]) if named else detail[2], status, message))
    return results


def _summary(found: re.Match[str]) -> _Summary:
    counts = Counter({word: int(n) for word, n in re.findall(r"(\w[a-z ]*)=(\d{1,9})", found[3])})
    failed = counts["failures"] + counts["errors"] + counts["unexpected successes"]
    skipped = counts["skipped"] + counts["expected failures"]
    return _Summary(int(found[1]), max(failed, int(found[2] == "FAILED")), skipped)


def _own(summaries: list[_Summary], started: int) -> _Summary:
    """Picks the runner's own summaries.

    Several runs add up. Otherwise tests printed some of them, and the gloomiest that fits is real.
    """
    total = _Summary(*(sum(column) for column in zip(*summaries, strict=True)))
    if total.ran == started:
        return total
    return min(
        summaries, key=lambda each: (abs(each.ran - started) if started else 0, -each.failed, each.ran)
    )
