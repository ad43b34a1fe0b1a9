"""Runners like SymPy's print `path.py[3]` for a file and `test_name ok` for a test."""

import re
from collections.abc import Iterator

from ....events.values import NEVER_RUN, TestResult, TestStatus
from .results import UNFINISHED, Totals, bounded, result, squared, unconfirmed

_MARKS: dict[str, TestStatus] = {"ok": "passed", "F": "failed", "E": "errored", "T": "errored"}
_FILE = re.compile(r"(?m)^(\S+\.py)\[(\d+|\?)\] ")
_TEST = re.compile(r"(?m)^(test\w*) ")
_MARK = re.compile(r"(?:^|\s)(ok|[FEfXswTK])(?:\s+\[(?:OK|FAIL)\])?\s*\Z")
_TRACEBACK = re.compile(r"(?m)^_* ?(\S+\.py)(?::(\w+))? ?_*\n((?:(?!_{9}| ?=* ?tests finished).*\n)+)")
_SUMMARY = re.compile(r"tests finished: (\d+ passed,[\s\w,=]*?)in [\d.]+ seconds")


def read_by_file(output: str) -> list[TestResult] | None:
    progress = re.split(r"(?m)^(?:_{9}|[= ]*tests finished: )", output)[0]
    messages = {
        f"{path}::{name}" if name else path: text
        for path, name, text in _TRACEBACK.findall(output, len(progress))
    }
    results = bounded(
        result(id, status, message or messages.get(id, "")) for id, status, message in _outcomes(progress)
    )
    if not results:
        return None
    if not (summaries := _SUMMARY.findall(output)):
        return [*unconfirmed(results), result("(the rest of the suite)", "errored", UNFINISHED)]
    counts = {word: int(count) for count, word in re.findall(r"(\d+) (\w+)", summaries[-1])}
    return squared(results, Totals(counts["passed"], counts.get("failed", 0) + counts.get("exceptions", 0)))


def _outcomes(progress: str) -> Iterator[tuple[str, TestStatus, str]]:
    files = _FILE.split(progress)[1:]
    for path, count, body in zip(files[::3], files[1::3], files[2::3], strict=True):
        if count == "?":
            yield path, "errored", ""
        tests = _TEST.split(body)[1:]
        for name, printed in zip(tests[::2], tests[1::2], strict=True):
            # What the test itself prints comes between its name and its mark.
            if mark := _MARK.search(printed.rstrip()[-200:]):
                yield f"{path}::{name}", _MARKS.get(mark[1], "skipped"), ""
            else:
                yield f"{path}::{name}", "errored", NEVER_RUN
