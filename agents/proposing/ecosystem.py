"""What an ecosystem module provides, and the ways in which its remedies edit a script."""

import re
import shlex
from collections.abc import Iterable
from typing import Protocol

import msgspec
from msgspec.structs import replace

from ...events.values import Check, Insert, Remedy, Replace, Source, Step, TestResult
from ..reading.repository import Repository

PACKAGES_STEP = "packages"
APT_INSTALL = "apt-get install -y --no-install-recommends"


class Package(msgspec.Struct, frozen=True):
    """A Debian package, and the file that called for it."""

    name: str
    why: str


class Recipe(msgspec.Struct, frozen=True, kw_only=True):
    """An ecosystem's share of the first script.

    Steps of the system and toolchain layers should be worded alike for all projects that need the
    same tools, because equal prefixes share a snapshot. Two ecosystems may give the same step.
    """

    steps: tuple[Step, ...]
    packages: tuple[Package, ...] = ()  # For the `packages` step, the last before the project layer.
    disable: str  # Root's bash for the negative control: the project's own code must then fail to run.
    inventory: str = ""  # Prints what was installed, one `name==version` a line.


class Program(msgspec.Struct, frozen=True, kw_only=True):
    """An entry point that exists once the script has run."""

    name: str  # As the docs would type it.
    command: str  # Shell words that start it from any folder.
    source: Source


class Failure(msgspec.Struct, frozen=True, kw_only=True):
    """A step or check that failed, or that passed with failed tests or warnings."""

    steps: tuple[Step, ...]
    step: Step | None = None
    check: Check | None = None
    passed: bool = False
    output: str
    tests: tuple[TestResult, ...] = ()
    undeclared: tuple[str, ...] = ()  # Modules that the code imports and no manifest declares.

    @property
    def said(self) -> str:
        """Runners that write a report often keep their errors out of the output."""
        return "\n".join([self.output, *(test.message for test in self.tests if test.message)])

    def step_named(self, name: str) -> Step | None:
        return next((step for step in self.steps if step.name == name), None)


class Ecosystem(Protocol):
    """Reads a repository, never runs it. A broken manifest is `BadInput`."""

    name: str

    def claims(self, repo: Repository) -> int:
        """How much of the project is this ecosystem's to build, in source files; 0 for none."""
        ...

    def recipe(self, repo: Repository) -> Recipe: ...

    def checks(self, repo: Repository) -> Iterable[Check]:
        """Install checks, test suites, smoke checks, and library examples or end-to-end suites."""
        ...

    def programs(self, repo: Repository) -> Iterable[Program]:
        """Entry points, best first. Checks for them are mined from the docs in `agents.usage`."""
        ...

    def remedies(self, repo: Repository, failure: Failure) -> Iterable[Remedy]:
        """Repairs for the failures it knows, likeliest first."""
        ...


def packages_step(names: Iterable[str], why: str) -> Step:
    command = f"{APT_INSTALL} {shlex.join(dict.fromkeys(names))}"
    return Step(name=PACKAGES_STEP, layer="toolchain", command=command, why=why)


def packages_in(step: Step | None) -> list[str]:
    found = re.fullmatch(rf"{APT_INSTALL} ([\w.+: -]+)", step.command) if step else None
    return found[1].split() if found else []


def install_packages(failure: Failure, names: Iterable[str], reason: str, proof: str = "") -> Remedy:
    """Try Debian packages, then fold them into the `packages` step.

    A cheap `proof`, such as `command -v tmux`, saves running the failed step or suite twice.
    """
    names = list(dict.fromkeys(names))
    old = failure.step_named(PACKAGES_STEP)
    if old is None:
        edit = Insert(step=packages_step(names, reason))
    elif known := packages_in(old):
        edit = Replace(step=packages_step([*known, *names], f"{old.why}; {reason}"))
    else:
        edit = Replace(step=_extended(old, packages_step(names, reason).command, reason))
    trial = packages_step(names, reason).command
    return Remedy(key=f"apt:{' '.join(names)}", reason=reason, trial=trial, proof=proof, edits=(edit,))


def append_command(step: Step, command: str, reason: str, proof: str = "") -> Remedy:
    """Try a command, then add it to the end of a step that ran before the failure."""
    edit = Replace(step=_extended(step, command, reason))
    return Remedy(key=f"append:{command}", reason=reason, trial=command, proof=proof, edits=(edit,))


def change_step(step: Step, reason: str, command: str | None = None, **env: str) -> Remedy:
    """Give a step another command, more variables, or both."""
    changed = replace(step, command=command or step.command, env=step.env | env, why=f"{step.why}; {reason}")
    return Remedy(key=f"change:{step.name}:{reason}", reason=reason, edits=(Replace(step=changed),))


def change_check(check: Check, reason: str) -> Remedy:
    """Correct how a check is invoked. It is refused if it lowers the bar."""
    return Remedy(key=f"check:{check.name}:{reason}", reason=reason, check=check)


def _extended(step: Step, command: str, reason: str) -> Step:
    return replace(step, command=f"{step.command}\n{command}", why=f"{step.why}; {reason}")
