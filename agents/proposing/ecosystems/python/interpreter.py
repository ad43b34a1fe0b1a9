"""Which Python a project gets, and the steps that provide it."""

import datetime
import re
from collections.abc import Iterable, Iterator

from ....reading.ci import ci_inputs
from ....reading.dockerfiles import dockerfiles
from ....reading.python.distributions import ADDED_IN, REMOVED
from ....reading.python.manifest import manifest
from ....reading.repository import Repository, once, table
from ....reading.versions import allows, dotted, numbers, pinned
from ...ecosystem import Repair
from ...plan import Plan, Toolchain, command

NAME = "python"
VENV = "/opt/venv"
DEBIANS = "3.13"
# In order of preference: few versions mean more shared snapshots, and these have the most wheels.
RELEASED = {
    "3.13": datetime.date(2024, 10, 7),
    "3.11": datetime.date(2022, 10, 24),
    "3.12": datetime.date(2023, 10, 2),
    "3.10": datetime.date(2021, 10, 4),
    "3.9": datetime.date(2020, 10, 5),
    "3.8": datetime.date(2019, 10, 14),
    "3.7": datetime.date(2018, 6, 27),
    "3.14": datetime.date(2025, 10, 7),
}
# How long the wheels of a project's dependencies take to follow a new Python.
_DAYS_IF_NAMED, _DAYS_OTHERWISE = 120, 400
_VERSION = r"(?<![\d.])(3\.\d{1,2})(?!\d)"
_LACKS = r"No module named '({})\b"
# What code of another age says, and the versions that it runs on.
_OF_ANOTHER_AGE = (
    (r"from 'collections' \(|module 'collections' has no attribute", ["3.9"]),
    (r"has no attribute '(getargspec|coroutine|assert\w+|ImpImporter)'|mutable default", ["3.10", "3.11"]),
    (r"longintrepr\.h|SafeConfigParser|error: .*\b_?Py[A-Z]\w+|Cannot install on Python", ["3.10", "3.9"]),
    (_LACKS.format("|".join(REMOVED)), ["3.11", "3.10", "3.12"]),
    (r"operand type\(s\) for \|: '(type|types\.\w+)'|'type' object is not subscriptable", ["3.11", "3.12"]),
    (r"SyntaxError: f-string|cannot import name '\w+' from '(typing|enum|datetime|itertools)'", ["3.13"]),
    *((_LACKS.format(name), [version]) for name, version in ADDED_IN.items()),
)
_ENV = {"VIRTUAL_ENV": VENV, "PATH": f"{VENV}/bin:$PATH", "UV_NO_CACHE": "1", "UV_COMPILE_BYTECODE": "1"}


def commit_day(repo: Repository) -> datetime.date | None:
    """None if the files are not those of a commit, and so belong to today."""
    stamp = repo.checkout.committed_at
    return datetime.date.fromisoformat(stamp[:10]) if stamp and not repo.checkout.dirty else None


def allowed(requirement: str) -> list[str]:
    return [version for version in RELEASED if allows(requirement.replace("~=", "~>"), numbers(version))]


@once
def chosen(repo: Repository) -> tuple[str, str]:
    """The version, and what called for it."""
    declared = manifest(repo)
    possible = allowed(declared.requires_python) or list(RELEASED)
    for path, named in _named(repo):
        if versions := [version for version in possible if version in named]:
            return _settled(repo, versions, _DAYS_IF_NAMED), f"named in {path}"
    why = (
        f"{declared.path} requires {declared.requires_python}"
        if declared.requires_python
        else "no version is named"
    )
    return _settled(repo, possible, _DAYS_OTHERWISE), why


def toolchain(version: str, why: str, debians: bool | None = None) -> Toolchain:
    is_debians = version == DEBIANS if debians is None else debians
    return Toolchain(
        name=NAME,
        why=f"Python {version}: {why}",
        version=version,
        conda=() if is_debians else (f"python={version}",),
        then=(command(f"python{version}" if is_debians else f"/opt/{NAME}/bin/python", "-m venv", VENV),),
        env=_ENV,
    )


def version_in(plan: Plan) -> str:
    return found.version if (found := plan.toolchain(NAME)) else DEBIANS


def other_python(repo: Repository, plan: Plan, versions: Iterable[str], reason: str) -> Iterator[Repair]:
    """The first of these versions that the project allows, if that is not the one in use."""
    possible = allowed(manifest(repo).requires_python) or RELEASED
    version = next((version for version in versions if version in possible), None)
    if version and version != version_in(plan):
        yield Repair(f"Python {version}, since {reason}", plan.using(toolchain(version, reason)))


def for_its_age(repo: Repository, plan: Plan, output: str) -> Iterator[Repair]:
    for sign, versions in _OF_ANOTHER_AGE:
        if found := re.search(sign, output):
            yield from other_python(repo, plan, versions, f"Python {version_in(plan)} says {found[0][:80]!r}")


def _settled(repo: Repository, versions: list[str], days: int) -> str:
    day = commit_day(repo) or datetime.date.max
    settled = (version for version in versions if (day - RELEASED[version]).days >= days)
    return next(settled, min(versions, key=lambda version: RELEASED[version]))


def _named(repo: Repository) -> Iterator[tuple[str, list[str]]]:
    """Files that name versions, the most binding first."""
    if pin := pinned(repo, "python", ".python-version", "runtime.txt"):
        yield pin.why, [dotted(pin.version[:2])]
    for path in repo.glob("environment.y*ml"):
        yield path, re.findall(rf"- *python *==? *{_VERSION}", repo.text(path))
    yield "Pipfile", re.findall(_VERSION, str(table(repo.toml("Pipfile"), "requires")))
    inputs = [one for one in ci_inputs(repo) if re.fullmatch(r"python([-_]versions?)?", one.name)]
    tests = [
        one
        for one in inputs
        if re.search(r"test|ci\b|main|build|python-(app|package)|travis", one.source.path or "")
    ]
    values = [value for one in tests or inputs for value in one.values if "pypy" not in value]
    yield "the CI workflows", re.findall(_VERSION, " ".join(values))
    for file in dockerfiles(repo)[:1]:
        yield file.path, re.findall(rf"python:?{_VERSION}", " ".join(file.bases))
    yield "tox.ini", [f"3.{minor}" for minor in re.findall(r"\bpy3(\d{1,2})\b", repo.text("tox.ini"))]
    classifiers = [line for line in manifest(repo).classifiers if ":: Python ::" in line]
    yield manifest(repo).path, re.findall(_VERSION, " ".join(classifiers))
