"""The few ways in which Python's remedies change a script."""

import re
import shlex
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from .....events.values import Insert, Remedy, Replace, Step
from ....reading.python.manifest import manifest
from ....reading.repository import Repository
from ...ecosystem import PACKAGES_STEP, Failure, change_step, install_packages, packages_in
from . import interpreter, recipe

ADDED_STEP = "python-undeclared"


def add_requirements(
    repo: Repository, failure: Failure, lines: Iterable[str], reason: str, proof: str = "", options: str = ""
) -> Remedy:
    """Install more, in a step of its own so that the long first installation is not repeated."""
    words = " ".join([*options.split(), *map(shlex.quote, dict.fromkeys(lines))])
    first = failure.step_named(recipe.STEP)
    locked = f" -c {recipe.LOCKED}" if first and recipe.LOCKED in first.command and not options else ""
    command = f"{recipe.INSTALL}{locked} {words}"
    if old := failure.step_named(ADDED_STEP):
        edit = Replace(step=replace(old, command=f"{old.command}\n{command}", why=f"{old.why}; {reason}"))
    else:
        env = {} if first else recipe.as_of(repo)
        edit = Insert(step=Step(name=ADDED_STEP, layer="project", command=command, why=reason, env=env))
    return Remedy(
        key=f"pip:{words}", reason=reason, trial=command if proof else "", proof=proof, edits=(edit,)
    )


def add_options(step: Step, reason: str, *options: str) -> Iterator[Remedy]:
    """The step's last command is its `uv pip install`."""
    if new := [option for option in options if option not in step.command]:
        yield change_step(step, reason, recipe.wrapped(step.command, new))


def add_debian_packages(failure: Failure, names: Iterable[str], reason: str) -> Iterator[Remedy]:
    present = packages_in(failure.step_named(PACKAGES_STEP))
    if new := [name for name in names if name not in present]:
        yield install_packages(failure, new, reason, f"dpkg -s {new[0]}")


def other_python(
    repo: Repository, failure: Failure, versions: Iterable[str], reason: str
) -> Iterator[Remedy]:
    """The first of these versions that the project allows, if that is not the one in use."""
    allowed = interpreter.allowed(manifest(repo).requires_python) or interpreter.RELEASED
    version = next((version for version in versions if version in allowed), None)
    if version and version != python_in(failure):
        yield Remedy(
            key=f"python:{version}",
            reason=reason,
            edits=(Replace(step=interpreter.python_step(version, reason)),),
        )


def python_in(failure: Failure) -> str:
    return interpreter.version_in(failure.step_named(interpreter.STEP))


def pythons_before(version: str) -> list[str]:
    """Newest first."""
    return [f"3.{minor}" for minor in range(int(version[2:] or 0) - 1, 6, -1)]


def found_in(text: str, pattern: str) -> list[str]:
    return list(dict.fromkeys(re.findall(pattern, text)))
