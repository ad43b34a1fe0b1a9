"""Python: pip, uv, Poetry, PDM, Hatch, Pipenv, setuptools and conda files; pytest, unittest and Django."""

import posixpath
import shlex
from collections.abc import Iterator

from msgspec.structs import replace

from .....events.values import Check, Remedy, Source
from ....reading.python.layout import home, share
from ....reading.repository import Repository, once
from ...ecosystem import Failure, Program, Recipe
from . import interpreter, recipe
from .amendments import ADDED_STEP
from .check_remedies import check_remedies
from .examples import example_checks
from .install_checks import install_checks
from .install_remedies import install_remedies, interpreter_remedies
from .programs import programs
from .served_apps import served_checks
from .suites import integration_checks, unit_check


class Python:
    """The other modules see the project's own folder as the top; this class leads there and back."""

    name = "python"

    def claims(self, repo: Repository) -> int:
        return share(repo)

    def recipe(self, repo: Repository) -> Recipe:
        made = recipe.recipe(_project(repo))
        steps = (
            replace(step, command=_entering(repo) + step.command) if step.layer == "project" else step
            for step in made.steps
        )
        return replace(made, steps=tuple(steps))

    def checks(self, repo: Repository) -> Iterator[Check]:
        project = _project(repo)
        unit = unit_check(project)
        runnable = [*example_checks(project), *served_checks(project), *integration_checks(project)]
        runnable.sort(key=lambda check: not (check.server and check.source.note == "docs"))
        for check in (*install_checks(project), *([unit] if unit else []), *runnable):
            command = check.command if check.outside else _entering(repo) + check.command
            yield replace(check, command=command, source=_placed(repo, check.source))

    def programs(self, repo: Repository) -> Iterator[Program]:
        return (replace(one, source=_placed(repo, one.source)) for one in programs(_project(repo)))

    def remedies(self, repo: Repository, failure: Failure) -> Iterator[Remedy]:
        step = failure.step
        if failure.check:
            yield from check_remedies(_project(repo), failure, failure.check)
        elif step and not failure.passed and step.name == interpreter.STEP:
            yield from interpreter_remedies(failure, step)
        elif (
            step
            and not failure.passed
            and step.name in (recipe.STEP, ADDED_STEP)
            and recipe.INSTALL in step.command
        ):
            yield from install_remedies(_project(repo), failure, step)


@once
def _project(repo: Repository) -> Repository:
    return repo.inside(home(repo))


def _entering(repo: Repository) -> str:
    return f"cd {shlex.quote(_project(repo).folder)}\n" if home(repo) else ""


def _placed(repo: Repository, source: Source) -> Source:
    is_inside = source.path and _project(repo).has(source.path)
    return replace(source, path=posixpath.join(home(repo), source.path or "")) if is_inside else source


ECOSYSTEM = Python()
