"""This module reads `cargo test`, which prints a block for each test binary and each crate's doc tests."""

import re

from ....events.values import NEVER_RUN, TestResult, TestStatus
from .results import UNFINISHED, Totals, bounded, result, squared, unconfirmed, unnamed, worst_of_each

_TARGET = re.compile(r"^ {3,5}(?:Running (?:unittests )?(\S+)[^\n]*|Doc-tests (\S+))$", re.M)
_RUNNING = re.compile(r"^running (\d{1,9}) tests?$", re.M)
_TEST = re.compile(r"^test ([^\n]{1,600}?) \.\.\. ([^\n]*)", re.M)
_SUMMARY = re.compile(r"^test result: \w+\. (\d{1,9}) passed; (\d{1,9}) failed; (\d{1,9}) ignored", re.M)
_CAPTURED = re.compile(r"^---- ([^\n]{1,600}) stdout ----\n", re.M)
_FAILED_LIST = re.compile(r"^failures:\n((?:    [^\n]+\n)+)", re.M)
_MODE = re.compile(r" - (?:should panic|compile fail|compile)$")
_UNBUILT = re.compile(r"^error: could not compile `([^`\n]{1,200})`( \([^)\n]{1,200}\))?", re.M)


def read_cargo(output: str) -> list[TestResult] | None:
    if not _RUNNING.search(output):
        unbuilt = [
            result(f"{found[1]}{found[2] or ''}", "errored", found[0]) for found in _UNBUILT.finditer(output)
        ]
        return worst_of_each(unbuilt) or None
    # Text before the first target is a block too: `--quiet` names no targets.
    starts = [0, *(target.start() for target in _TARGET.finditer(output))]
    blocks = (output[start:end] for start, end in zip(starts, [*starts[1:], len(output)], strict=True))
    return bounded(each for block in blocks for each in _block(block))


def _block(text: str) -> list[TestResult]:
    announced = [int(count) for count in _RUNNING.findall(text)]
    if not announced:
        return []
    summaries = [Totals(*map(int, found)) for found in _SUMMARY.findall(text)]
    parts = _CAPTURED.split(text)
    messages = {
        name: said.partition("\nfailures:\n")[0] for name, said in zip(parts[1::2], parts[2::2], strict=True)
    }
    # What a failed test printed is replayed after the results, and may look like more of them.
    live = parts[0] if len(announced) == 1 else text
    listed = [line.strip() for names in _FAILED_LIST.findall(text) for line in names.splitlines()]
    named: list[tuple[str, TestStatus, str]] = [
        (_MODE.sub("", name), _status(said), said) for name, said in _TEST.findall(live)
    ]
    results = worst_of_each(
        [
            result(name, status, messages.get(name, "" if status == "passed" else _reason(said)))
            for name, status, said in named
        ]
        + [result(name, "failed", messages.get(name, "")) for name in listed]
    )
    # One binary's own lines are the first and the last. Doc-tests of the 2024 edition run in several goes.
    if (target := _TARGET.match(text)) and target[1]:
        announced, summaries = announced[:1], summaries[-1:]
    totals = Totals(*(sum(column) for column in zip(*summaries, strict=True)))
    failed = sum(each.status == "failed" for each in results)
    if len(summaries) < len(announced) or sum(totals) > sum(announced) or (failed and not totals.failed):
        return unconfirmed(results) + unnamed(sum(announced) - len(results), "errored", UNFINISHED)
    return squared(results, totals)


def _reason(said: str) -> str:
    return NEVER_RUN if said.endswith("(never run)") else said


def _status(said: str) -> TestStatus:
    if said.startswith("ignored"):
        return "skipped"
    return "failed" if said.startswith("FAILED") else "passed"
