"""What a test that the model wrote may consist of, and which of its failures show the reported bug."""

import re
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from ...events.validation import CandidateProposed, ComparisonFinished
from ...events.values import TestResult
from ..judging.integrity.places import is_hook
from ..judging.integrity.screen import refuse_check
from ..observing.signs import blocked_by
from .comparison import Rounds, Suite, compare, explain
from .splitting import is_test

_PLAIN_PATH = re.compile(r"\w[\w.+-]{0,99}(/\w[\w.+-]{0,99}){0,15}", re.ASCII)
# None of these is a reproduction, whatever the report says.
_WRONG_REASONS = {
    "it is not valid code": (
        r"\b(?:Syntax|Indentation|Tab)Error\b|\bsyntax error\b|^\S+:\d+(?::\d+)?: (?:fatal )?error\b"
        r"|^error\[E\d+\]|could not compile|\[(?:build|setup) failed\]|^\S+\.go:\d+:\d+: |COMPILATION ERROR"
        r"|error TS\d+|undefined reference to|ld returned \d+ exit"
    ),
    "an import fails": (
        r"\b(?:Import|ModuleNotFound|Load|NoClassDefFound)Error\b|Cannot find (?:module|package)"
        r"|Failed to (?:resolve import|load url)|ClassNotFoundException|Can't locate \S+ in @INC"
    ),
    "the environment lacks something": (
        r"command not found|: not found$|fixture '.*' not found|failed on (?:setup|teardown) with"
        r"|Permission denied|Read-only file system|No space left on device|Connection refused"
        r"|error while loading shared libraries|Unable to find executable|No rule to make target"
        r"|^\S*(?:sh|env): .*No such file or directory"
    ),
}
# These are how a test that misuses the project fails, so they count only if the report names them.
_MISUSE = re.compile(
    r"\b(?:Name|Attribute|Type|Reference|NoMethod|Argument|FileNotFound|UnboundLocal)Error\b|\bENOENT\b"
)
_EXCEPTION = re.compile(r"\b[A-Z]\w*(?:Error|Exception)\b")


def objection_to(candidate: CandidateProposed, existing: Collection[str]) -> str | None:
    """Why it may not be run. `existing` are the checkout's files."""
    taken = {*existing, *candidate.files}
    for path in candidate.files:
        if not _PLAIN_PATH.fullmatch(path):
            return f"{path[:200]!r} is not a plain path from the top of the repository"
        if path in existing:
            return f"{path} exists already; a test may only add files"
        if any(path.startswith(f"{other}/") or other.startswith(f"{path}/") for other in taken):
            return f"{path} would make a folder of a file, or a file of a folder"
        if is_hook(path):
            return f"{path} would change how the other tests run"
        if not is_test(path):
            return f"{path} is neither named like a test nor in a folder of tests"
    return refuse_check(candidate.check) if candidate.check else None


def wrong_reason(test: TestResult, symptom: str, report: str) -> str | None:
    """Why this failure is not the reported bug."""
    for reason, signs in _WRONG_REASONS.items():
        if sign := re.search(signs, test.message, re.MULTILINE):
            return f"{reason} ({sign[0].strip()[:100]})"
    if blocked := blocked_by(test.message):
        return blocked
    if unreported := [name for name in _MISUSE.findall(test.message) if name not in report]:
        return f"it raises {unreported[0]}, which the report does not mention"
    if test.status == "errored":
        is_reported = any(name in report for name in _EXCEPTION.findall(test.message))
        if not is_reported or "in <module>" in test.message:
            return "it could not be loaded or run"
    if " ".join(symptom.split()) not in " ".join(test.message.split()):
        return f"its failure does not show {symptom[:200]!r}"
    return None


def weigh(
    checks: Sequence[Rounds], controls: Sequence[Suite], old: Collection[str], symptom: str, report: str
) -> ComparisonFinished:
    """As `compare`, but only the new tests' failures count. `old` tests tell nothing of the new ones."""
    failures = [
        suite.tests[id]
        for rounds in checks
        for suite in rounds.before
        for id in suite.tests
        if suite.failed(id) and id not in old
    ]
    found = compare(checks)
    new = {test.id for test in failures}
    found = replace(found, fail_to_pass=tuple(id for id in found.fail_to_pass if id in new))
    wrong = ((test.id, wrong_reason(test, symptom, report)) for test in failures)
    alike = (
        id
        for suite in controls
        for id in found.fail_to_pass
        if suite.failed(id) and not wrong_reason(suite.tests[id], symptom, report)
    )
    if not all(suite.is_whole for rounds in checks for suite in rounds.before):
        reason = "the tests gave no whole report that agrees with their exit status"
    elif not failures:
        reason = "no new test failed: it passes, is skipped, or is not run by this command"
    elif fault := next(((id, why) for id, why in wrong if why), None):
        reason = f"{fault[0][:200]} fails for the wrong reason: {fault[1]}"
    elif id := next(alike, None):
        reason = f"{id[:200]} fails in the same way with the project's code disabled"
    elif not found.fail_to_pass:
        is_flaky = not new.isdisjoint(found.flaky)
        reason = "the new test is flaky" if is_flaky else "the new test does not pass after the fix"
    else:
        return replace(found, reason=explain(found, checks))
    return ComparisonFinished(reason=reason)
