"""This module groups the tests that did not pass by their reason, and says whose fault each group is."""

import functools
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import get_args

from msgspec.structs import replace

from ....events.commands import CommandFinished
from ....events.values import Cause, Fault, Remainder, TestResult
from ...judging.evidence import need_of
from ...judging.lacking import LACKS, Lacking
from ...observing.causes import MAX_CAUSES, causes_in
from ...observing.excerpt import headline, signature
from ...reading.python.layout import own_names
from ...reading.repository import Repository
from .skips import commands_asked_for, read_skip, said_to_be_absent

MAX_GROUPS = 40
MAX_EXAMPLES = 3
_REASON_CHARACTERS = 160
_FAULTS: tuple[Fault, ...] = get_args(Fault)


def with_remaining(
    outcome: CommandFinished, tests: Sequence[TestResult], repo: Repository
) -> CommandFinished:
    """Returns a suite's outcome with its groups, and with the causes that only they show."""
    remaining = remaining_of(tests, repo)
    causes = tuple(dict.fromkeys([*outcome.causes, *(cause for one in remaining for cause in one.causes)]))
    # The rules give a failure up by its signature, and a suite that only skips has printed no error.
    more = signature(" ".join(sorted(map(str, causes)))) if causes != outcome.causes else ""
    return replace(
        outcome, remaining=remaining, causes=causes[:MAX_CAUSES], signature=outcome.signature + more
    )


def remaining_of(tests: Sequence[TestResult], repo: Repository) -> tuple[Remainder, ...]:
    """Returns the groups, with those that a script could mend first, and then the largest."""
    lacking = Lacking(repo.tree, repo.checkout)
    explain = functools.cache(functools.partial(_explained, repo, lacking))
    members = defaultdict[tuple[Fault, str], list[TestResult]](list)
    groups: dict[tuple[Fault, str], Remainder] = {}
    for test in tests:
        if test.status != "passed":
            file = test.id.partition("::")[0] if test.status == "skipped" and "::" in test.id else ""
            group = explain(test.status, test.message, file)
            key = group.fault, group.reason if group.causes else re.sub(r"0x\w+|\d+", "", group.reason)
            groups.setdefault(key, group)
            members[key].append(test)
    keys = sorted(groups, key=lambda key: (_FAULTS.index(key[0]), -len(members[key])))
    found = [_holding(groups[key], members[key]) for key in keys[:MAX_GROUPS]]
    for fault in _FAULTS:
        if rest := [test for key in keys[MAX_GROUPS:] if key[0] == fault for test in members[key]]:
            found.append(_holding(Remainder(reason="other reasons", fault=fault), rest))
    return tuple(found)


def _holding(group: Remainder, tests: Sequence[TestResult]) -> Remainder:
    skipped = sum(test.status == "skipped" for test in tests)
    examples = tuple(dict.fromkeys(test.id for test in tests))[:MAX_EXAMPLES]
    return replace(group, failed=len(tests) - skipped, skipped=skipped, examples=examples)


def _explained(repo: Repository, lacking: Lacking, status: str, message: str, file: str) -> Remainder:
    if status == "excluded":
        return _group("ours", "left out of the suite")
    if named := lacking.named_in(message):
        return _group("outside", f"{LACKS} {named}")
    if status == "skipped":
        reason = message.removeprefix("Skipped").lstrip(": ")
        fault, causes = read_skip(repo, file, reason)
        # Each expected failure has its own words, and none of them is anything to supply.
        said = "expected to fail" if reason.startswith("Expected to fail") else reason.partition("\n")[0]
        return _group(fault, said or "skipped without a reason", causes)
    if need := need_of(message):
        return _group("outside", need.partition(":")[0].removeprefix("It "))
    # A test that got as far as comparing things may ask for its own expected output to be made.
    asked = commands_asked_for(repo, message) if status == "errored" else ()
    causes = (*causes_in([message]), *asked)
    if not causes and not re.match(r"(E +)?(assert|AssertionError)", message):
        causes = tuple(dict.fromkeys(said_to_be_absent(repo, message)))
    if any(cause.kind == "variable" for cause in causes):
        return _group("outside", "needs credentials")
    is_ours = any(not _is_own_module(repo, cause) for cause in causes)
    return _group("ours" if is_ours else "unknown", headline(message) or "failed without a message", causes)


def _is_own_module(repo: Repository, cause: Cause) -> bool:
    """A part of the project's own package may be one that the build makes, or one that no longer exists."""
    package, dot, _ = cause.name.partition(".")
    return cause.kind == "Python module" and bool(dot) and package in own_names(repo)


def _group(fault: Fault, reason: str, causes: tuple[Cause, ...] = ()) -> Remainder:
    reason = f"missing {', '.join(map(str, causes))}" if causes else reason
    return Remainder(reason=reason[:_REASON_CHARACTERS], fault=fault, causes=causes)
