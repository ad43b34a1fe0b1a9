"""Which Python a project gets, and the steps that provide it."""

import datetime
import re
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from .....reading.ci import ci_inputs
from .....reading.dockerfiles import dockerfiles
from .....reading.python.distributions import ADDED_IN, REMOVED
from .....reading.python.environments import conda_environment
from .....reading.python.manifest import manifest
from .....reading.repository import Repository, once, table
from .....reading.versions import dotted, numbers, pinned, python_allows
from ...ecosystem import RepairedPlan
from ...inlining import fed, inlined
from ...plan import Command, Plan, Toolchain, command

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
    "3.6": datetime.date(2015, 9, 13),  # The day of 3.5, for which it stands too.
    "2.7": datetime.date(2010, 7, 3),
    "3.14": datetime.date(2025, 10, 7),
}
# uv cannot build for these, so pip installs. They are a first choice only for commits before these days.
BEFORE_UV = {"3.6": datetime.date(2022, 1, 1), "2.7": datetime.date(2020, 1, 1)}
MORE = "more"  # The tag of the command that installs what a check turned out to lack.
INSTALL, DATED_PIP = "uv pip install", "bash /opt/dated-pip install"
# How long the wheels of a project's dependencies take to follow a new Python.
_DAYS_IF_NAMED, _DAYS_OTHERWISE = 120, 400
_VERSION = r"(?<![\d.])(3\.\d{1,2}|2\.7)(?!\d)"
_LACKS = r"No module named '({})\b"
# What code of another age says, and the versions that it runs on.
_OF_ANOTHER_AGE = (
    (
        r"Missing parentheses in call to '(print|exec)'|name '(unicode|basestring|xrange)' is not defined",
        ["2.7"],
    ),
    (
        _LACKS.format("urllib2|c?StringIO|ConfigParser|cPickle|__builtin__") + "|Call constructor takes",
        ["2.7"],
    ),
    (r"\basync\b.*\n.*\^\n.*SyntaxError|generator raised StopIteration|\"lineno\" missing from", ["3.6"]),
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
    """Returns the commit's day, or None if the files have no commit and so belong to today."""
    stamp = repo.checkout.committed_at
    return datetime.date.fromisoformat(stamp[:10]) if stamp else None


def allowed(requirement: str) -> list[str]:
    return [version for version in RELEASED if python_allows(requirement, numbers(version))]


@once
def chosen(repo: Repository) -> tuple[str, str]:
    """Returns the project's version of Python, and what called for it."""
    declared = manifest(repo)
    possible = allowed(declared.requires_python) or list(RELEASED)
    day = commit_day(repo) or datetime.date.max
    possible = [version for version in possible if day <= BEFORE_UV.get(version, day)] or possible
    for path, given in _named(repo):
        named = ["3.6" if (3,) < numbers(version) < (3, 6) else version for version in given]
        if versions := [version for version in possible if version in named]:
            return _settled(repo, versions, _DAYS_IF_NAMED), f"named in {path}"
    why = (
        f"{declared.path} requires {declared.requires_python}"
        if declared.requires_python
        else "no version is named"
    )
    return _settled(repo, possible, _DAYS_OTHERWISE), why


def toolchain(version: str, why: str, debians: bool | None = None, conda: tuple[str, ...] = ()) -> Toolchain:
    """Returns a Python with its virtual environment, which also sees the packages in `conda`."""
    is_debians = not conda and (version == DEBIANS if debians is None else debians)
    python = f"python{version}" if is_debians else f"/opt/{NAME}/bin/python"
    sharing = "--system-site-packages" * bool(conda)
    then = (command(python, "-m venv", sharing, VENV),)
    if version in BEFORE_UV:
        then = (
            command(python, "-m pip install --quiet virtualenv"),
            command(python, "-m virtualenv --quiet", sharing, VENV),
            # Python 2 is copied into the environment, and looks for its library from there.
            *[command(f"ln -sf /opt/{NAME}/lib/libpython2.7.so* {VENV}/lib/")] * (version == "2.7"),
            command("/opt/uv/bin/pip install --quiet 'pip==26.*'"),
            command(
                fed("cat >/opt/dated-pip", inlined(__file__, "dated_pip.sh", PYTHON_VERSION=version), "BASH")
            ),
        )
    return Toolchain(
        name=NAME,
        why=f"Python {version}: {why}",
        version=version,
        conda=() if is_debians else (f"python={version}", *["pip"] * (version in BEFORE_UV), *conda),
        then=then,
        env=_ENV | ({"PATH": f"{VENV}/bin:/opt/{NAME}/bin:$PATH"} if conda else {}),
    )


def conda_packages(plan: Plan) -> tuple[str, ...]:
    found = plan.toolchain(NAME)
    return tuple(spec for spec in found.conda[1:] if spec != "pip") if found else ()


def with_its_installer(plan: Plan) -> Plan:
    """Returns the plan with each installation made by uv or by pip, whichever can serve its Python."""
    is_old = version_in(plan) in BEFORE_UV

    def fitted(old: Command) -> Command:
        if old.words[0] not in (INSTALL, DATED_PIP):
            return old
        new = replace(old, words=(DATED_PIP if is_old else INSTALL, *old.words[1:]))
        new = new.having(MUST_EXIST="1") if is_old and old.tag == MORE else new
        return new.without(r"(--(?!only-binary)|-b ).*") if is_old else new

    stages = (replace(stage, commands=tuple(map(fitted, stage.commands))) for stage in plan.stages)
    return replace(plan, stages=tuple(stages))


def version_in(plan: Plan) -> str:
    return found.version if (found := plan.toolchain(NAME)) else DEBIANS


def other_python(
    repo: Repository, plan: Plan, versions: Iterable[str], reason: str
) -> Iterator[RepairedPlan]:
    """Yields a repair to the first of these versions that the project allows, unless that is in use."""
    possible = allowed(manifest(repo).requires_python) or RELEASED
    version = next((version for version in versions if version in possible), None)
    if version and version != version_in(plan):
        other = toolchain(version, reason, conda=conda_packages(plan))
        yield RepairedPlan(f"Python {version}, since {reason}", plan.using(other))


def for_its_age(repo: Repository, plan: Plan, output: str) -> Iterator[RepairedPlan]:
    if version_in(plan) in BEFORE_UV and re.search(r"SyntaxError|requires (a different )?Python", output):
        newer = ["3.6", "3.7"] if version_in(plan) == "2.7" else ["3.7"]
        yield from other_python(repo, plan, newer, f"it is too new for Python {version_in(plan)}")
    for sign, versions in _OF_ANOTHER_AGE:
        if found := re.search(sign, output):
            yield from other_python(repo, plan, versions, f"Python {version_in(plan)} says {found[0][:80]!r}")


def _settled(repo: Repository, versions: list[str], days: int) -> str:
    day = commit_day(repo) or datetime.date.max
    settled = (version for version in versions if (day - RELEASED[version]).days >= days)
    return next(settled, min(versions, key=lambda version: RELEASED[version]))


def _named(repo: Repository) -> Iterator[tuple[str, list[str]]]:
    """Yields files that name versions, the most binding first."""
    if pin := pinned(repo, "python", ".python-version", "runtime.txt"):
        yield pin.why, [dotted(pin.version[:2])]
    if path := conda_environment(repo).path:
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
    yield "tox.ini", list(map(".".join, re.findall(r"\bpy([23])(\d{1,2})\b", repo.text("tox.ini"))))
    classifiers = [line for line in manifest(repo).classifiers if ":: Python ::" in line]
    yield manifest(repo).path, re.findall(_VERSION, " ".join(classifiers))
