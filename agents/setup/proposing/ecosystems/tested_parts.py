"""Packages that the project's own recipe tests, and that its main build does not include."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from .....events.errors import BadInput
from .....events.values import Cause, Source
from ....reading.repository import Repository
from ..ecosystem import Call, Ecosystem, Failure, RepairedPlan, Role, with_role
from ..plan import Command, Env, Plan, Stage, Suite, command
from ..recipe.packages import Tested
from ..recipe.places import placed

MAX_PARTS = 12  # A script has room for only so many steps.


class TestedPart(Ecosystem):
    """A tested part is built after the main one, and only its suites are judged.

    Its ecosystem may be the main one's too, so its stages and tags bear the name of its folder.
    """

    def __init__(self, repo: Repository, tested: Tested, namesake: Plan | None) -> None:
        """`namesake` is the plan of an earlier user of this ecosystem, whose toolchain the part shares."""
        self.name = tested.ecosystem.name
        self.inner = repo.top.inside(tested.folder.removeprefix(repo.top.folder).strip("/"))
        self._ecosystem = tested.ecosystem
        self._folder = posixpath.relpath(tested.folder, repo.folder)
        self._label = self.name if self._folder == "." else self._folder
        self._prefix = re.sub(r"[^\w.]+", "-", self._label, flags=re.ASCII).strip(".-") + "--"
        self._namesake = namesake
        try:
            plan = self._ecosystem.plan(self.inner, tested.calls)
            self.own_plan = self._ecosystem.widened(self.inner, plan, with_role(tested.calls, "test"), ())
        except BadInput as error:
            self.own_plan = Plan(suites=(_refusal("tests", str(error)),))

    def claims(self, repo: Repository) -> int:
        return self._ecosystem.claims(self.inner)

    def role(self, repo: Repository, call: Call) -> Role | None:
        """The recipe is one job, which has to be that of the main part."""
        calls = list(placed(repo.top, call))
        if not all(f"{one.folder}/".startswith(f"{self.inner.folder}/") for one in calls):
            return None
        return self._ecosystem.role(self.inner, calls[0]) and "install"

    def plan(self, repo: Repository, calls: Sequence[Call]) -> Plan:
        plan = self._swapped(self._sharing(self.own_plan.inside(self.inner.folder)))
        return replace(
            plan,
            # If it cannot be built, its suite says so. The main part is installed all the same.
            stages=tuple(
                replace(one, why=f"{self._label}: {one.why}", is_build=False, is_optional=True)
                for one in plan.stages
            ),
            suites=tuple(replace(one, name=f"{self._label}: {one.name}") for one in plan.suites),
            checks=(),
            disable=plan.disable + "\n:",
            inventory=plan.inventory if self.own_plan.inventory else "",
            discovery="",
        )

    def members(self, repo: Repository) -> Iterable[str]:
        return (posixpath.join(self._folder, one) for one in (".", *self._ecosystem.members(self.inner)))

    def builds(self, repo: Repository, folder: str) -> bool:
        return self._ecosystem.builds(
            self.inner, posixpath.relpath(f"{repo.folder}/{folder}", self.inner.folder)
        )

    def supply(self, repo: Repository, plan: Plan, failure: Failure, cause: Cause) -> Plan | None:
        if not self._owns(failure):
            return None
        supplied = self._ecosystem.supply(self.inner, self._swapped(plan), self._as_its_own(failure), cause)
        return supplied and self._taken_back(plan, supplied)

    def repairs(self, repo: Repository, plan: Plan, failure: Failure) -> Iterator[RepairedPlan]:
        if self._owns(failure):
            for repair in self._ecosystem.repairs(self.inner, self._swapped(plan), self._as_its_own(failure)):
                reason = f"{self._label}: {repair.reason}"
                yield replace(repair, reason=reason, plan=self._taken_back(plan, repair.plan))

    def _owns(self, failure: Failure) -> bool:
        suite = failure.suite.name if failure.suite else ""
        return failure.step.startswith(self._prefix) or suite.startswith(f"{self._label}: ")

    def _as_its_own(self, failure: Failure) -> Failure:
        return replace(failure, step=self._swap(failure.step))

    def _taken_back(self, old: Plan, changed: Plan) -> Plan:
        new = self._swapped(changed)
        stages = (
            one if old.stage(one.name) else replace(one, folder=one.folder or self.inner.folder)
            for one in new.stages
        )
        return replace(new, stages=tuple(stages))

    def _swap(self, name: str) -> str:
        return (
            name.removeprefix(self._prefix) if name.startswith(self._prefix) else name and self._prefix + name
        )

    def _swapped(self, plan: Plan) -> Plan:
        """Trades marked names for plain ones, so that the ecosystem's repairs find this part's stages."""
        stages = (
            replace(
                stage,
                name=self._swap(stage.name),
                commands=tuple(replace(one, tag=self._swap(one.tag)) for one in stage.commands),
            )
            for stage in plan.stages
        )
        return replace(plan, stages=tuple(stages))

    def _sharing(self, plan: Plan) -> Plan:
        """Keeps the part's toolchains and variables from replacing those of its namesake."""
        if (first := self._namesake) is None:
            return plan
        shared = {pair for stage in first.stages for pair in stage.env.items()}
        own: Env = {}

        def with_own(given: Command) -> Command:
            more = {
                name: value.replace(f"${name}", own.get(name, f"${name}"))
                for name, value in given.env.items()
            }
            return replace(given, env=own | more)

        stages: list[Stage] = []
        for stage in plan.stages:
            own |= dict(pair for pair in stage.env.items() if pair not in shared)
            stages.append(replace(stage, env={}, commands=tuple(map(with_own, stage.commands))))
        exports = "".join(f"export {name}={shlex.quote(own[name])}\n" for name in own if "$" not in own[name])
        return replace(
            plan,
            toolchains=tuple(one for one in plan.toolchains if not first.toolchain(one.name)),
            stages=tuple(stages),
            suites=tuple(replace(one, runner=with_own(one.runner)) for one in plan.suites),
            disable=exports + plan.disable,
            inventory=f"(\n{exports}{plan.inventory}\n)",
        )


def tested_parts(
    repo: Repository, tested: Sequence[Tested], used: Sequence[Ecosystem]
) -> Iterator[TestedPart]:
    """Yields a part for each tested package that has a suite and that no earlier build includes."""
    builders = list(used)
    plans: dict[str, Plan] = {}
    for one in sorted(tested, key=lambda one: one.folder.count("/")):
        folder, place = posixpath.relpath(one.folder, repo.folder), f"{one.folder}/"
        namesakes = [other for other in builders if other.name == one.ecosystem.name]
        is_in_scope = any(path.startswith(place) or place.startswith(path) for path in repo.only)
        if any(other.builds(repo, folder) for other in namesakes) or (repo.only and not is_in_scope):
            continue
        if namesakes and one.ecosystem.name not in plans:
            plans[one.ecosystem.name] = namesakes[0].plan(repo, ())
        part = TestedPart(repo, one, plans.get(one.ecosystem.name))
        if not part.own_plan.suites:
            continue
        if len(builders) - len(used) == MAX_PARTS:
            why = f"error: more than {MAX_PARTS} other packages are tested. Choose some with --only."
            part.own_plan = Plan(suites=(_refusal("too many packages", why),))
            yield part
            return
        builders.append(part)
        yield part


def _refusal(name: str, why: str) -> Suite:
    """Returns a suite that fails with a reason, since tests that cannot be run have not passed."""
    say = command("echo", shlex.quote(why))
    return Suite(
        name=name, source=Source(note="recipe"), report="auto", before=(say,), runner=command("false")
    )
