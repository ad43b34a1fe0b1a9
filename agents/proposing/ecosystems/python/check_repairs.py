"""Repairs for an import, a suite or a program that fails although nothing is simply missing."""

import datetime
import posixpath
import re
import shlex
from collections.abc import Iterator

from msgspec.structs import replace

from ....observing.text import clipped_lines
from ....reading.python.distributions import (
    ADDED_IN,
    REMOVED_IN,
    distribution_for,
)
from ....reading.python.layout import (
    ASIDE,
    TESTS,
    local_names,
    python_files,
)
from ....reading.repository import Repository
from ...ecosystem import Failure, Repair
from ...plan import Plan, Stage, Suite, command
from .install_repairs import version_from_git, without_date
from .installing import (
    LOCK,
    with_requirements,
)
from .interpreter import commit_day, other_python, version_in
from .needs import declared_as
from .suites import TEST_SECONDS

_TEMPLATE = re.compile(
    r"(?P<stem>.+?)[._-](example|sample|template|dist|default|tmpl)(?P<suffix>\.(py|env|ya?ml|json|toml"
    r"|ini|cfg))?"
)
_SETTINGS = re.compile(r"\.env|.*(config|settings?|secrets?|local).*\.(py|ya?ml|json|toml|ini|cfg)")
_CHANGED = r"cannot import name '\w+' from '(\w+)|module '(\w+)[\w.]*' has no attribute"
_WANTS_VARIABLES = (
    r"ImproperlyConfigured|UndefinedValueError|validation errors? for \w*(Settings|Config)|KeyError: '[A-Z_]+'"
    r"|environment variable"
)
# What code for an older Python says, and the versions that it still runs on.
_TOO_OLD = (
    (r"from 'collections' \(|module 'collections' has no attribute", ["3.9"]),
    (r"has no attribute '(getargspec|coroutine|assertEquals|assertRegexpMatches|ImpImporter)'|mutable default <class",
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
    if not failure.passed:
        yield from _for_templates(repo, plan, text, missing)
    if failure.suite:
        yield from _for_runner(repo, plan, failure, failure.suite, text)
    if re.search(r"Invalid version: '(0\+)?unknown|unable to detect version", text):
        yield version_from_git(repo, plan)
    if failure.check and failure.check.level != "runnable" and not failure.passed:
        yield from _for_drift(repo, plan, text, missing)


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


def _for_templates(repo: Repository, plan: Plan, text: str, missing: list[str]) -> Iterator[Repair]:
    modules = {f"{module.rpartition('.')[2]}.py" for module in missing}
    for template in (path for path in repo.paths if path.count("/") < 4):
        folder, name = posixpath.split(template)
        found = None if ASIDE.search(f"{folder}/") else _TEMPLATE.fullmatch(name)
        real = re.sub(r"^env$", ".env", found["stem"] + (found["suffix"] or "")) if found else ""
        target = posixpath.join(folder, real)
        if not _SETTINGS.fullmatch(real) or repo.has(target):
            continue
        if real in modules or real in text or (real == ".env" and re.search(_WANTS_VARIABLES, text)):
            copy = command("cp", *(shlex.quote(f"{repo.folder}/{path}") for path in (template, target)))
            stage = Stage(
                name=f"settings {target}", why=f"{target} is made from its template", commands=(copy,)
            )
            yield Repair(stage.why, plan.using(stage))


def _for_runner(repo: Repository, plan: Plan, failure: Failure, suite: Suite, text: str) -> Iterator[Repair]:
    def adding(*words: str) -> Suite:
        return replace(
            suite, runner=suite.runner.adding(*words), listing=suite.listing and suite.listing.adding(*words)
        )

    if "settings are not configured" in text and "DJANGO_SETTINGS_MODULE" not in suite.runner.env:
        paths = [
            path
            for path in python_files(repo)
            if re.search(r"settings(/test\w*)?\.py$", path) and not ASIDE.search(path)
        ]
        plugged = (
            with_requirements(repo, plan, [declared_as(repo, "pytest-django")])
            if suite.report == "pytest"
            else plan
        )
        for path in sorted(paths, key=lambda path: (not TESTS.search(path), len(path)))[:2]:
            runner = suite.runner.having(
                DJANGO_SETTINGS_MODULE=path.removeprefix("src/").removesuffix(".py").replace("/", ".")
            )
            yield Repair(f"Django's settings are in {path}", plugged.using(replace(suite, runner=runner)))
    if suite.report != "pytest":
        return
    for path in re.findall(r'INTERNALERROR> +File "/app/([^"]+)", line \d+, in <module>', text)[:1]:
        if "SystemExit" in text and posixpath.basename(path) != "conftest.py":
            without = replace(
                adding(f"--ignore={shlex.quote(f'/app/{path}')}"), excluded=(*suite.excluded, path)
            )
            yield Repair(f"{path} ends the runner as it is imported", plan.using(without))
    if "import file mismatch" in text:
        yield Repair("test files share a name", plan.using(adding("--import-mode=importlib")))
    if "Required test coverage" in text:
        yield Repair("coverage is not what is judged", plan.using(adding("--no-cov")))
    if not failure.passed and not failure.tests and re.search(r"\[ *\d+%\]|collected \d+ items", text):
        # With workers, a test that crashes or blocks the interpreter costs only itself.
        runner = suite.runner.without(f"--timeout={TEST_SECONDS}").adding(
            "--timeout=20", "-n auto", "--dist loadfile"
        )
        with_workers = with_requirements(repo, plan, [declared_as(repo, "pytest-xdist")])
        yield Repair("the suite did not reach its end", with_workers.using(replace(suite, runner=runner)))


def _for_drift(repo: Repository, plan: Plan, text: str, missing: list[str]) -> Iterator[Repair]:
    """A dependency is installed, but in a version that the code was not written for."""
    modules = [first or second for first, second in re.findall(_CHANGED, text)]
    modules += [module.partition(".")[0] for module in missing if "." in module]
    names = [
        name
        for one in dict.fromkeys(modules)
        if one not in local_names(repo) and (name := distribution_for(one))
    ]
    day = commit_day(repo)
    for name in names[:2]:
        line = [declared_as(repo, name)]
        for earlier in (day - datetime.timedelta(days=365 * years) for years in (1, 2)) if day else ():
            older = with_requirements(
                repo, plan, line, f"--reinstall-package {name} --exclude-newer-package {name}={earlier}"
            )
            yield Repair(f"the code was written for the {name} of {earlier}", older)
        newer = with_requirements(
            repo, plan, line, f"--upgrade-package {name} --exclude-newer-package {name}=false"
        )
        yield Repair(f"the code was written for a newer {name}", newer)
    if plan.command(LOCK) is None and (names or re.search(r"pluggy\S*Error", text)):
        yield Repair("the versions of the commit's date do not work together", without_date(plan))
