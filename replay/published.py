"""A batch's results beside published ones: a benchmark's lists of tests, or another tool's count of them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

import msgspec

from ..agents.observing.signs import blocked_by
from ..events.reader import LogReader
from ..events.values import RANK, TestResult
from ..projections.results import Json
from ..projections.run import Run
from ..projections.state import RunState
from ..projections.validation import Validation

Words = tuple[str, ...]
SHARE_OF_PEER = 0.8


def _words(id: str) -> Words:
    return tuple(re.findall(r"\w+", re.sub(r" #\d+$", "", id)))


class Spellings:
    """Spellings match published test ids to our whole ones.

    A published id may lack the file or package, or stand for its subtests.
    """

    def __init__(self, ids: Iterable[str]) -> None:
        self._ids = defaultdict[Words, set[str]](set)
        for id in ids:
            # SWE-bench cuts pytest's parameters at their first space.
            forms = (
                id,
                re.sub(r"(::(?:Test|Example|Fuzz)\w*)/.*", r"\1", id),
                re.sub(r"(\[\S*) .*", r"\1", id),
            )
            for words in set(map(_words, forms)):
                for start in range(len(words)):
                    self._ids[words[start:]].add(id)

    def named(self, published: str) -> set[str]:
        # Before Python 3.11, unittest writes `test_a (module.Class)`.
        turned = re.sub(r"^(\w+) \(([\w.]+?)(?:\.\1)?\)$", r"\2.\1", published)
        return self._ids.get(_words(turned), set())


def against_lists(
    run: RunState, log: LogReader, fail_to_pass: Sequence[str], pass_to_pass: Sequence[str]
) -> Json:
    state = run if isinstance(run, Validation) else Validation()
    fixed, kept = Spellings(state.found.fail_to_pass), Spellings(state.found.pass_to_pass)
    blobs = {ran.result.tests for ran in state.patched.checks_on("after")}
    results = (
        one for blob in blobs if blob for one in msgspec.json.decode(log.load(blob), type=list[TestResult])
    )
    offline = Spellings(one.id for one in results if one.status != "passed" and blocked_by(one.message))
    missed = [id for id in fail_to_pass if not fixed.named(id)]
    more = sorted(set(state.found.fail_to_pass).difference(*map(fixed.named, fail_to_pass)))
    possible = [id for id in pass_to_pass if kept.named(id) or not offline.named(id)]
    return {
        "holds": not missed,
        "exact": not missed and not more,
        "missed": missed,
        "more": more,
        "pass_to_pass_held": sum(bool(kept.named(id)) for id in possible),
        "pass_to_pass_possible": len(possible),
        "need_network": len(pass_to_pass) - len(possible),
    }


def against_count(run: Run, passed: int) -> Json:
    ours, is_testable = run.standing.tests.passed, run.standing.testable.verdict == "passed"
    matches = is_testable and RANK[run.standing.level] >= RANK["testable"] and ours >= passed * SHARE_OF_PEER
    return {"matches": matches, "passed": ours, "published": passed}
