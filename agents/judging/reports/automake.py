"""This module reads the text of Automake's parallel and serial test harnesses."""

import re
from collections import Counter
from collections.abc import Iterator

from ....events.values import TestResult, TestStatus
from .results import Totals, bounded, result, squared, unconfirmed, worst_of_each

_STATUS: dict[str, TestStatus] = {
    "PASS": "passed",
    "FAIL": "failed",
    "XPASS": "failed",
    "ERROR": "errored",
    "SKIP": "skipped",
    "XFAIL": "skipped",
}
_LINE = re.compile(rf"^({'|'.join(_STATUS)}): (\S[^\n]*)", re.M)
_SUMMARY = re.compile(r"^={20,200}\n# TOTAL: +\d+\n((?:# [A-Z]+: +\d{1,9}\n){6})", re.M)
# With VERBOSE set, the harness replays test-suite.log, which repeats the totals and the failures.
_REPLAY = re.compile(r"test-suite\.log\n={10,200}\n\n# TOTAL")
_SERIAL_SUMMARY = re.compile(
    r"^={5,200}\n(?:(?:All )?(?P<all>\d{1,9}) tests? (?:passed|behaved as expected)"
    r"|(?P<bad>\d{1,9}) of (?P<of>\d{1,9}) tests? (?:failed|did not behave))",
    re.M,
)


def read_automake(output: str) -> list[TestResult] | None:
    return bounded(_results(output)) if _SUMMARY.search(output) or _SERIAL_SUMMARY.search(output) else None


def _results(output: str) -> Iterator[TestResult]:
    position = 0
    for summary in _SUMMARY.finditer(output):  # One for each folder of a recursive make.
        counts = Counter[TestStatus]()
        for word, count in re.findall(r"([A-Z]+): +(\d+)", summary[1]):
            counts[_STATUS.get(word, "errored")] += int(count)
        totals = Totals(counts["passed"], counts["failed"] + counts["errored"], counts["skipped"])
        yield from squared(_named(_REPLAY.split(output[position : summary.start()])[0]), totals)
        position = summary.end()
    rest, position = output[position:], 0
    for summary in _SERIAL_SUMMARY.finditer(rest):
        named = _named(rest[position : summary.start()])
        failed = int(summary["bad"] or 0)
        passed = min(int(summary["all"] or summary["of"]) - failed, sum(r.status == "passed" for r in named))
        yield from squared(named, Totals(max(0, passed), failed))
        position = summary.end()
    yield from unconfirmed(_named(rest[position:]))


def _named(text: str) -> list[TestResult]:
    return worst_of_each(result(name.strip(), _STATUS[word]) for word, name in _LINE.findall(text))
