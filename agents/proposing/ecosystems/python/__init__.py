"""Python: pip, uv, Poetry, PDM, Hatch, Pipenv, setuptools and conda files; pytest, unittest and Django."""

import posixpath
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from .....events.observations import Observation
from .....events.values import Cause, Check, Source
from ....reading.python.layout import home, share
from ....reading.repository import Repository, once
from ...ecosystem import Call, Ecosystem, Failure, Program, Repair, Role
from ...plan import Plan
from . import interpreter, supplying
from .calls import role_of
from .check_repairs import check_repairs
from .examples import example_checks
from .install_repairs import install_repairs, interpreter_repairs
from .installing import STAGE, plan_of
from .programs import programs
from .served_apps import served_checks
from .suites import integration_checks


class Python(Ecosystem):
    """The other modules see the project's own folder as the top; this class leads there and back."""

    name = "python"

    def claims(self, repo: Repository) -> int:
        return share(repo)

    def role(self, repo: Repository, call: Call) -> Role | None:
        return role_of(call)

    def plan(self, repo: Repository, calls: Sequence[Call]) -> Plan:
        plan = plan_of(_project(repo), calls)
        placed = replace(
            plan,
            suites=tuple(replace(suite, source=_placed(repo, suite.source)) for suite in plan.suites),
            checks=tuple(replace(check, source=_placed(repo, check.source)) for check in plan.checks),
        )
        return placed.inside(_project(repo).folder) if home(repo) else plan

    def programs(self, repo: Repository) -> Iterator[Program]:
        return (replace(one, source=_placed(repo, one.source)) for one in programs(_project(repo)))

    def examples(self, repo: Repository, plan: Plan, seen: Observation) -> Iterator[Check]:
        project = _project(repo)
        checks = [*example_checks(project), *served_checks(project), *integration_checks(project, plan)]
        checks.sort(key=lambda check: not (check.server and check.source.note == "docs"))
        return (replace(check, source=_placed(repo, check.source)) for check in checks)

    def foresee(self, repo: Repository, plan: Plan, failure: Failure) -> Iterable[Cause]:
        return supplying.foresee(_project(repo), failure)

    def supply(self, repo: Repository, plan: Plan, failure: Failure, cause: Cause) -> Plan | None:
        return supplying.supply(_project(repo), plan, failure, cause)

    def repairs(self, repo: Repository, plan: Plan, failure: Failure) -> Iterator[Repair]:
        if failure.check:
            yield from check_repairs(_project(repo), plan, failure)
        elif failure.step == interpreter.NAME:
            yield from interpreter_repairs(plan)
        elif failure.step == STAGE and not failure.passed:
            yield from install_repairs(_project(repo), plan, failure.output)


@once
def _project(repo: Repository) -> Repository:
    return repo.inside(home(repo))


def _placed(repo: Repository, source: Source) -> Source:
    is_inside = source.path and _project(repo).has(source.path)
    return replace(source, path=posixpath.join(home(repo), source.path or "")) if is_inside else source


ECOSYSTEM = Python()
