"""This module reads the text of Minitest, which names passing tests only under `-v`."""

import re

from ....events.values import TestResult, TestStatus
from .results import Totals, result, squared, unconfirmed, worst_of_each

_STATUS: dict[str, TestStatus] = {".": "passed", "F": "failed", "E": "errored", "S": "skipped"}
_START = re.compile(r"^([A-Za-z][^\n#]{0,300}#test_[^\n]{0,500}?) = ", re.M)
_END = re.compile(r"\d s = ([.FES])$", re.M)
_DETAIL = re.compile(
    r"^ {0,4}(?:\d+\) )?(Failure|Error):\n([^\n]{1,800}?)(?: \[[^\n\[]*\])?:\n([^\n]*)", re.M
)
_SUMMARY = re.compile(
    r"^(\d{1,9}) (?:runs|tests), \d+ assertions, (\d{1,9}) failures, (\d{1,9}) errors, (\d{1,9}) skips", re.M
)


def read_minitest(output: str) -> list[TestResult] | None:
    closing = output.partition("\nFinished ")[2]  # Before this, only tests can have printed a summary.
    summaries = [[int(count) for count in found] for found in _SUMMARY.findall(closing)]
    parts = _START.split(output)
    results = [
        result(name, "failed" if word == "Failure" else "errored", message)
        for word, name, message in _DETAIL.findall(output)
    ]
    for name, rest in zip(parts[1::2], parts[2::2], strict=True):
        marks = _END.findall(rest)
        results.append(result(name, _STATUS[marks[-1]] if marks else "errored"))
    results = worst_of_each(results)
    if not summaries:
        return unconfirmed(results) or None
    total = [sum(column) for column in zip(*summaries, strict=True)]
    runs, failures, errors, skips = total if total[0] == len(results) else summaries[-1]
    return squared(results, Totals(max(0, runs - failures - errors - skips), failures + errors, skips))
