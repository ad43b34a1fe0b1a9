"""Runners like Redis's print `[ok]: name` for a test and `[3/90 done]` for a file."""

import re

from ....events.values import TestResult, TestStatus
from .results import UNFINISHED, bounded, result, unconfirmed

_WORDS: dict[str, TestStatus] = {
    "ok": "passed",
    "err": "failed",
    "exception": "errored",
    "TIMEOUT": "errored",
    "skip": "skipped",
    "ignore": "skipped",
}
_RESULT = re.compile(rf"(?m)^\[({'|'.join(_WORDS)})\]: (.+)((?:\n(?!\[).*){{0,3}})")
_PROGRESS = re.compile(r"(?m)^\[(\d+)/(\d+) done\]")


def read_bracketed(output: str) -> list[TestResult] | None:
    results = bounded(
        result(re.sub(r" \(\d+ ms\)$| in tests/\S+$", "", name), _WORDS[word], more * (word != "ok"))
        for word, name, more in _RESULT.findall(output)
    )
    done, total = [("", "?"), *_PROGRESS.findall(output)][-1]
    if results and done != total:
        return [*unconfirmed(results), result("(the rest of the suite)", "errored", UNFINISHED)]
    return results or None
