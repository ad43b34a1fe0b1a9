"""All readers use this module to make results, and to square them with a runner's own totals."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from ....events.values import TestResult, TestStatus

MESSAGE_CHARS = 600
MAX_TESTS = 200_000  # A summary line can claim any number.
UNFINISHED = "The runner ended before its closing summary."
_BEST_FIRST: tuple[TestStatus, ...] = ("passed", "skipped", "excluded", "errored", "failed")


class Totals(NamedTuple):
    """Totals are the counts in a runner's closing summary."""

    passed: int = 0
    failed: int = 0  # Errors too.
    skipped: int = 0


def result(id: str, status: TestStatus, message: str = "") -> TestResult:
    message = message.strip()
    if len(message) > MESSAGE_CHARS:  # Some runners put the cause first, and others last.
        message = f"{message[: MESSAGE_CHARS // 2]} … {message[-MESSAGE_CHARS // 2 :]}"
    return TestResult(id=id, status=status, message=message)


def worst_of_each(results: Iterable[TestResult]) -> list[TestResult]:
    """Returns the worst result of each id, for runners that report one test several times."""
    kept: dict[str, TestResult] = {}
    for new in results:
        old = kept.setdefault(new.id, new)
        if _BEST_FIRST.index(new.status) > _BEST_FIRST.index(old.status):
            kept[new.id] = new
    return list(kept.values())


def distinct(results: Iterable[TestResult]) -> list[TestResult]:
    """Numbers the later bearers of an id, so that no test hides another."""
    seen = Counter[str]()
    kept: dict[str, TestResult] = {}
    for each in results:
        name = each.id
        while name in kept:
            seen[each.id] += 1
            name = f"{each.id} #{seen[each.id] + 1}"
        kept[name] = replace(each, id=name)
    return list(kept.values())


def bounded(results: Iterable[TestResult]) -> list[TestResult]:
    """Returns the results, or one error if they pass the limit, since those not read may hold failures."""
    kept = list(islice(results, MAX_TESTS + 1))
    if len(kept) <= MAX_TESTS:
        return kept
    return [
        result("(report)", "errored", f"The report counts more than {MAX_TESTS:,} tests, which is the limit.")
    ]


def unnamed(count: int, status: TestStatus, message: str = "") -> list[TestResult]:
    """Returns results for the tests that the runner counted without naming them."""
    numbers = range(1, min(count, MAX_TESTS + 1) + 1)
    return [result(f"(unnamed {status} test {number})", status, message) for number in numbers]


def unconfirmed(results: Iterable[TestResult]) -> list[TestResult]:
    """Turns passes into errors.

    Without a summary, an "ok" may be a test's own output, and most tests may not have run.
    """
    return [result(each.id, "errored", UNFINISHED) if each.status == "passed" else each for each in results]


def squared(results: list[TestResult], totals: Totals) -> list[TestResult]:
    """Returns results with no more passes, and no fewer failures, than the runner itself counted."""
    passes = [each for each in results if each.status == "passed"]
    doubtful = {id(each) for each in passes[totals.passed :]}
    kept = [each for each in results if id(each) not in doubtful]
    counts = Counter(each.status for each in kept)
    return [
        *kept,
        *unnamed(totals.failed - counts["failed"] - counts["errored"], "failed"),
        *unnamed(totals.skipped - counts["skipped"], "skipped"),
        *unnamed(totals.passed - counts["passed"], "passed"),
    ]


def is_bad(test: TestResult) -> bool:
    return test.status in ("failed", "errored")
