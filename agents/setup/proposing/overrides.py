"""What the user asks of a plan: a date, a scope and variables."""

import posixpath
import re
from collections.abc import Sequence

from msgspec.structs import replace

from ....events.errors import BadInput
from ....events.run import RunSettings
from ....events.values import Checkout
from ...ports.sandbox import TREE
from ...ports.source import Tree
from ...reading.repository import Repository
from .claims import project_in
from .narrowing import narrowed
from .plan import Plan, Toolchain

_CODE = r"\.(py|[cm]?[jt]sx?|go|rs|java|kt|rb|php|tcl|c|cc|cpp)$"


def repository_for(
    tree: Tree, checkout: Checkout, settings: RunSettings, touched: Sequence[str] = ()
) -> Repository:
    """`touched` are the test files of a fix, from the top of the tree. Some may not exist yet."""
    if settings.as_of:
        checkout = replace(checkout, committed_at=f"{settings.as_of}T12:00:00Z")
    top = Repository(tree, checkout, "")
    given = {path: _place(top, posixpath.join(checkout.root, path)) for path in settings.only}
    if unknown := [path for path, place in given.items() if not place]:
        raise BadInput(f"--only {unknown[0]}: the project has no such file or folder at this commit.")
    only = [*given.values()] or [_place(top, path) for path in _standing_for(touched, top)]
    return project_in(Repository(tree, checkout, only=tuple(filter(None, dict.fromkeys(only)))))


def _standing_for(touched: Sequence[str], top: Repository) -> list[str]:
    """A new test may be another suite's than the old ones are, so its folder stands for it."""
    old = [path for path in touched if top.has(path)]
    new = {posixpath.dirname(path) for path in touched if not old or re.search(_CODE, path)}
    return [*old, *sorted(new - set(map(posixpath.dirname, old)))]


def _place(top: Repository, path: str) -> str:
    path = posixpath.normpath(path)
    if top.has(path):
        return f"{TREE}/{path}"
    return f"{TREE}/{path}/" if any(one.startswith(f"{path}/") for one in top.paths) else ""


def within_scope(repo: Repository, plan: Plan, settings: RunSettings) -> Plan:
    def read(path: str) -> str:
        return repo.top.text(path.removeprefix(f"{TREE}/"))

    suites = tuple(filter(None, (narrowed(one, repo.folder, repo.only, read) for one in plan.suites)))
    if settings.only and not suites and not settings.test_command:
        raise BadInput(
            f"--only {settings.only[0]}: no suite has tests there, or its runner cannot be given paths. "
            "Name a file or folder of tests, or give --test-command."
        )
    return replace(plan, suites=suites, is_scoped=True) if suites else plan


def with_variables(plan: Plan, env: dict[str, str]) -> Plan:
    """They come before every toolchain that a project chooses, and no later step sets them again."""
    if not env:
        return plan

    def others(own: dict[str, str]) -> dict[str, str]:
        return {name: value for name, value in own.items() if name not in env or f"${name}" in value}

    return replace(
        plan,
        toolchains=(
            Toolchain(name="variables", why="--env", env=env),
            *(replace(one, env=others(one.env)) for one in plan.toolchains),
        ),
        stages=tuple(replace(one, env=others(one.env)) for one in plan.stages),
        suites=tuple(
            replace(one, runner=replace(one.runner, env=others(one.runner.env))) for one in plan.suites
        ),
    )
