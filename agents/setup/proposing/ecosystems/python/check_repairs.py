"""Repairs for an import, a suite or a program that fails although nothing is simply missing."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from .....observing.text import clipped_lines
from .....reading.repository import Repository
from ...ecosystem import Failure, RepairedPlan
from ...plan import Command, Plan, Suite
from .install_repairs import version_from_git, without_date
from .installing import LOCK, PIP, with_requirements
from .interpreter import for_its_age
from .suites import own_runner

_DRIFT = r"cannot import name '\w+' from '.*site-packages|module '[\w.]+' has no attribute|pluggy\S*Error"
# NumPy 2 broke its binary interface, and few releases from before it had excluded it.
_BEFORE_NUMPY_2 = r"numpy\.dtype size changed|compiled using NumPy 1\.x|was removed in (the )?NumPy 2"
_OURS = r"--(continue-on-collection-errors|color|timeout|maxfail|no-cov)"
_CLASHES_WITH_OURS = r"VersionConflict: \(pytest |pytest_timeout\.py.*\n(.*\n){0,2}\w*(Import|Attribute)Error"
_REFUSES_OURS = rf"(unrecognized arguments:|no such option:).* ({_OURS}|-o\b)"
# This is how argparse begins its usage. pytest's own has "[options]" in that place.
_OWN_PARSER = r"usage: \S+ \[-h\]"
# The folder goes on the path by its full name, as with `python -m`, so that a test may leave it.
_HIDING_ARGUMENTS = (
    "python -c 'import os, sys, pytest; sys.path[0] = os.getcwd(); "
    "words = sys.argv[1:]; del sys.argv[1:]; sys.exit(pytest.main(words))'"
)


def check_repairs(repo: Repository, plan: Plan, failure: Failure) -> Iterator[RepairedPlan]:
    if failure.check and failure.check.name == "criterion:envbench":
        return  # It lists imports that never run, such as Python 2's in an `except`.
    text = "\n".join(clipped_lines(failure.said))
    yield from for_its_age(repo, plan, text)
    if failure.suite and failure.suite.report == "pytest":
        yield from _for_runner(repo, plan, failure, failure.suite, text)
    if re.search(r"Invalid version: '(0\+)?unknown|unable to detect version", text):
        yield version_from_git(repo, plan)
    if re.search(_BEFORE_NUMPY_2, text):
        yield RepairedPlan("some code predates NumPy 2", with_requirements(repo, plan, ["numpy<2"]))
    if not failure.passed and plan.command(LOCK) is None and re.search(_DRIFT, text):
        yield RepairedPlan("the versions of the commit's date do not work together", without_date(plan))


def _for_runner(
    repo: Repository, plan: Plan, failure: Failure, suite: Suite, text: str
) -> Iterator[RepairedPlan]:
    def adding(*words: str) -> Suite:
        return replace(
            suite, runner=suite.runner.adding(*words), listing=suite.listing and suite.listing.adding(*words)
        )

    if re.search(_REFUSES_OURS, text) and re.search(_OWN_PARSER, text):
        listing = suite.listing and _hiding_arguments(suite.listing)
        hiding = replace(suite, runner=_hiding_arguments(suite.runner), listing=listing)
        yield RepairedPlan("the project parses pytest's arguments as its own", plan.using(hiding))
    elif re.search(_REFUSES_OURS, text):
        plain = replace(suite, runner=_plain(suite.runner), listing=suite.listing and _plain(suite.listing))
        yield RepairedPlan("this pytest is too old for some options", plan.using(plain))
    if re.search(_CLASHES_WITH_OURS, text):
        without = plan.changing(PIP, lambda old: old.without("pytest-timeout"))
        listing = suite.listing and suite.listing.without("--timeout=.*")
        untimed = replace(suite, runner=suite.runner.without("--timeout=.*"), listing=listing)
        yield RepairedPlan("this pytest is too old for pytest-timeout", without.using(untimed))
    if "import file mismatch" in text:
        yield RepairedPlan("test files share a name", plan.using(adding("--import-mode=importlib")))
    has_passes = any(test.status == "passed" for test in failure.tests)
    if not (failure.passed or has_passes) and (own := own_runner(repo, suite)):
        yield RepairedPlan(f"no test passes under pytest, so {own.source.path} runs them", plan.using(own))


def _hiding_arguments(pytest: Command) -> Command:
    words = (_HIDING_ARGUMENTS if word == "python -m pytest" else word for word in pytest.words)
    return replace(pytest, words=tuple(words))


def _plain(pytest: Command) -> Command:
    """Returns the command in words that any pytest knows. The listing stays, so that unrun tests count."""
    words = (word for word in pytest.words if not re.match(_OURS, word))
    known = (word.removeprefix("-o junit_family=xunit1 ").replace("--verbosity=-1", "-q") for word in words)
    return replace(pytest, words=tuple(known))
