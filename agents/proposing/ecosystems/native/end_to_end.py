"""The project's own tests that drive its built program, as evidence that the program does real work."""

import re
from collections.abc import Iterator

from .....events.values import Check
from ....reading.c_sources import is_script
from ....reading.repository import Repository
from ...runnable.traced_suites import traced_suite
from .build import Build, only_asks_for_help

MAX_TESTS = 4  # The whole suite has run already, as the unit check.
MAX_SUITES = 2


def drives(repo: Repository, script: str, program: str) -> bool:
    return is_script(repo, script) and runs(repo.text(script), program)


def runs(text: str, program: str) -> bool:
    """Whether a script or recipe starts the program for more than its help or version."""
    name = re.escape(program)
    by_variable = rf"\$[({{]?{name.upper()}(?:_?(?:BIN|EXE))?[)}}]?"
    by_name = rf"[\"']{name}(?= -)|(?:^|[|;&(`])[ \t@]*{name}(?= )"
    use = rf"(?:/{name}|{by_variable}|{by_name})(?![\w./-])(.*)"
    code = re.sub(
        r"(?m)^\s*(#|@?echo [^|\n]*$|@?(rm|cp|ln|test|ls|chmod|install|\$\(RM\)) ).*|-o\s*\S+", "", text
    )
    return any(not only_asks_for_help(rest) for rest in re.findall(use, code, re.M))


def integration_checks(build: Build) -> Iterator[Check]:
    for suite in build.end_to_end[:MAX_SUITES]:
        name = re.sub(r"[.+]", r"[\g<0>]", suite.program)
        yield traced_suite(suite.program, f"(.*/)?(lt-)?{name}", suite.command, suite.report, suite.source)
