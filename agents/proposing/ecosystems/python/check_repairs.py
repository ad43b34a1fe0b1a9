"""Repairs for an import, a suite or a program that fails although nothing is simply missing."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from ....observing.text import clipped_lines
from ....reading.python.distributions import ADDED_IN, REMOVED_IN
from ....reading.repository import Repository
from ...ecosystem import Failure, Repair
from ...plan import Plan, Suite
from .install_repairs import version_from_git, without_date
from .installing import LOCK, with_requirements
from .interpreter import other_python, version_in
from .needs import declared_as
from .suites import TEST_SECONDS

_DRIFT = r"cannot import name '\w+' from '.*site-packages|module '[\w.]+' has no attribute|pluggy\S*Error"
# What code for an older Python says, and the versions that it still runs on.
_TOO_OLD = (
    (r"from 'collections' \(|module 'collections' has no attribute", ["3.9"]),
    (r"has no attribute '(getargspec|coroutine|assert\w+|ImpImporter)'|mutable default <class",
     ["3.10", "3.11"]),
)  # fmt: skip
_TOO_NEW = (
    r"SyntaxError: (invalid syntax|f-string)|operand type\(s\) for \|: '(type|types\.\w+)'"
    r"|'type' object is not subscriptable|cannot import name '\w+' from '(typing|enum|datetime|itertools)'"
)


def check_repairs(repo: Repository, plan: Plan, failure: Failure) -> Iterator[Repair]:
    text = "\n".join(clipped_lines(failure.said))
    missing = [cause.name for cause in failure.causes if cause.kind == "Python module"]
    yield from _for_interpreter(repo, plan, failure, text, missing)
    if failure.suite and failure.suite.report == "pytest":
        yield from _for_runner(repo, plan, failure, failure.suite, text)
    if re.search(r"Invalid version: '(0\+)?unknown|unable to detect version", text):
        yield version_from_git(repo, plan)
    if not failure.passed and plan.command(LOCK) is None and re.search(_DRIFT, text):
        yield Repair("the versions of the commit's date do not work together", without_date(plan))


def _for_interpreter(
    repo: Repository, plan: Plan, failure: Failure, text: str, missing: list[str]
) -> Iterator[Repair]:
    tops = {module.partition(".")[0] for module in missing}
    for version, names in REMOVED_IN.items():
        for name in sorted(tops & names)[:1]:
            yield from other_python(repo, plan, ["3.11", "3.10", "3.12"], f"Python {version} dropped {name}")
    for version, names in ADDED_IN.items():
        for name in sorted(tops & names)[:1]:
            yield from other_python(repo, plan, [version], f"{name} came with it")
    for pattern, versions in _TOO_OLD:
        if re.search(pattern, text):
            yield from other_python(repo, plan, versions, "the code uses what later Pythons dropped")
    if not failure.passed and re.search(_TOO_NEW, text):
        newer = [f"3.{minor}" for minor in (11, 12, 13) if minor > int(version_in(plan)[2:])]
        yield from other_python(repo, plan, newer, f"the code is too new for Python {version_in(plan)}")


def _for_runner(repo: Repository, plan: Plan, failure: Failure, suite: Suite, text: str) -> Iterator[Repair]:
    def adding(*words: str) -> Suite:
        return replace(
            suite, runner=suite.runner.adding(*words), listing=suite.listing and suite.listing.adding(*words)
        )

    if "import file mismatch" in text:
        yield Repair("test files share a name", plan.using(adding("--import-mode=importlib")))
    if not failure.passed and not failure.tests and re.search(r"\[ *\d+%\]|collected \d+ items", text):
        # With workers, a test that crashes or blocks the interpreter costs only itself.
        runner = suite.runner.without(f"--timeout={TEST_SECONDS}").adding(
            "--timeout=20", "-n auto", "--dist loadfile"
        )
        with_workers = with_requirements(repo, plan, [declared_as(repo, "pytest-xdist")])
        yield Repair("the suite did not reach its end", with_workers.using(replace(suite, runner=runner)))
