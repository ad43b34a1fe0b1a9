"""This module reads the test programs that an opaque suite started, and the failures that it printed."""

import posixpath
import re
from collections.abc import Mapping
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from ....events.values import TestResult
from ...observing.runner_hooks import PROGRAMS
from ...observing.text import clipped_lines
from .junit import read_junit
from .results import bounded, distinct, is_bad, result, worst_of_each

SKIP_STATUS = 77  # Automake's, which CMake and Meson follow.
_NAMED_AS_A_TEST = re.compile(r"(?i)(?<!la)(?<!at)test|(^|[-_.])(check|spec)([-_.]|$)|\.t$")
_AMONG_TESTS = re.compile(r"(?i)(^|/)(tests?|t|testsuite)/(\.libs/)?[^/]+$")
_NO_TEST = re.compile(r"(^|/)(conftest|test-driver|node_modules/.*|target/.*/deps/.*)$")
_PRINTED_FAILURE = re.compile(
    r"\s*(?:\[ *)?(?:FAIL(?:ED|URE)?\b(?!\W*0\b)|not ok\b(?!.*# *(?i:todo)))"
    r"|.*(?:\.\.\.|:) +FAIL(?:ED)?\W*$"
    r"|.*\bAssertion .* failed\.$"
    r"|.*\b(?:Segmentation fault|Aborted)(?: \(core dumped\))?$"
    r"|(?!.*\bexpected\b).*(?<![\w.])[1-9]\d* (?:tests? |checks? |assertions? )?fail(?:ed|ures?|ing)\b"
)


class _Program(NamedTuple):
    number: str
    above: str
    status: int
    is_piped: bool
    path: str
    arguments: str

    @property
    def is_test(self) -> bool:
        """Tells a test program from a helper, which is told what to do or feeds another command."""
        is_plain = _AMONG_TESTS.search(self.path) and not self.arguments and not self.is_piped
        is_named = _NAMED_AS_A_TEST.search(posixpath.basename(self.path))
        return bool(is_named or is_plain) and not _NO_TEST.search(self.path)


def _programs(files: Mapping[str, bytes]) -> dict[str, _Program]:
    rows = (line.split("\t") for line in files.get(PROGRAMS, b"").decode(errors="replace").split("\n"))
    return {
        row[0]: _Program(row[0], row[1], int(row[2]), row[3] == "1", row[4], row[5])
        for row in rows
        if len(row) == 6 and re.fullmatch("[0-9]{1,3}", row[2])
    }


def read_programs(files: Mapping[str, bytes]) -> list[TestResult] | None:
    everything = _programs(files)
    inside: dict[str, list[_Program]] = {}
    for program in (one for one in everything.values() if one.is_test):
        inside.setdefault(_test_above(program, everything), []).append(program)
    results: list[TestResult] = []
    waiting = inside.pop("", [])
    for program in waiting:
        parts = inside.pop(program.number, [])
        # One test may use another program, and expect it to fail. What starts several is a loop.
        is_loop = len({part.path for part in parts}) > 1 or (parts and re.search("run|all", program.path))
        waiting += parts if is_loop else []
        if not is_loop or (program.status and not any(part.status for part in parts)):
            status = {0: "passed", SKIP_STATUS: "skipped"}.get(program.status)
            name = f"{program.path} {program.arguments[:200]}".strip()
            message = f"exit {program.status}" * bool(program.status)
            results.append(
                result(name, "passed" if status == "passed" else "skipped" if status else "failed", message)
            )
    return bounded(worst_of_each(results)) or None


def _test_above(program: _Program, everything: dict[str, _Program]) -> str:
    for _ in range(100):
        if (above := everything.get(program.above)) is None or above.is_test:
            return above.number if above else ""
        program = above
    return ""


class _CtestTest(msgspec.Struct):
    name: str
    command: list[str] = []


class _Ctest(msgspec.Struct):
    tests: list[_CtestTest]


def with_cases(tests: list[TestResult], files: Mapping[str, bytes]) -> list[TestResult]:
    """Returns the tests, with each program of a known framework replaced by its cases."""
    try:
        listed = msgspec.json.decode(files.get("hooks/ctest", b""), type=_Ctest).tests
    except msgspec.DecodeError:
        listed = []
    cases: dict[str, list[TestResult]] = {}
    for number, program in _programs(files).items():
        own = {f"{name}.xml": files[name] for name in files if name.startswith(f"hooks/cases-{number}/")}
        if found := read_junit(own):
            names = [test.name for test in listed if test.command == [f"/app/{program.path}"]]
            cases |= dict.fromkeys(names or [program.path, posixpath.basename(program.path)], found)
    opened: list[TestResult] = []
    for test in tests:
        inside = cases.get(test.id) or cases.get(test.id.rpartition(" ")[2].rpartition(":")[2], [])
        opened += [replace(case, id=f"{test.id}::{case.id}") for case in inside]
        # A second run that goes well does not undo the failure of the first.
        if not inside or (is_bad(test) and not any(map(is_bad, inside))):
            opened.append(test)
    return distinct(opened)


def printed_failure(output: str) -> str:
    """Returns the first line that tells of a failed test."""
    return next((line.strip()[:200] for line in clipped_lines(output) if _PRINTED_FAILURE.match(line)), "")
