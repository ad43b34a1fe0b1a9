"""What the rules plan for a repository held in memory. Nothing in a plan may be refused."""

import hashlib

from heragent.agents.judging.integrity.checks import refuse_check, refuse_revision
from heragent.agents.judging.integrity.screen import refuse_step
from heragent.agents.observing.causes import causes_in
from heragent.agents.setup.proposing import drafting
from heragent.agents.setup.proposing.claims import ecosystems_of, project_in
from heragent.agents.setup.proposing.ecosystem import Failure
from heragent.agents.setup.proposing.plan_edits import repair_of
from heragent.agents.setup.proposing.rendering import check_of, steps_of
from heragent.agents.setup.proposing.repairs import repairs
from heragent.agents.setup.proposing.runnable.mining import foreseeable
from heragent.events.base import Blob
from heragent.events.run import RunSettings
from heragent.projections.script import edited, flaw_of
from heragent.projections.setup_script import whole_script

from .trees import repository


def store(data):
    return Blob(blob=hashlib.sha256(data).hexdigest(), size=len(data))


class Plan:
    """`plan` is the typed plan that is tried first, and `steps` and `checks` are what it renders to."""

    def __init__(self, files, day="2025-06-01", **checkout):
        self._draft(project_in(repository(files, committed_at=f"{day}T12:00:00Z", **checkout)))

    @classmethod
    def for_repository(cls, repo):
        planned = object.__new__(cls)
        planned._draft(repo)
        return planned

    def _draft(self, repo):
        self.repo = repo
        self.draft = drafting.draft(self.repo, RunSettings(), store)
        self.plan, self.fallback, self.left_out = drafting.plans(self.repo, RunSettings())
        self._render()

    def _render(self):
        self.steps = {step.name: step for step in steps_of(self.plan)}
        self.checks = foreseeable(self.repo, self.plan)
        assert not flaw_of(steps_of(self.plan))
        assert not list(filter(None, map(refuse_step, self.steps.values())))
        assert not list(filter(None, map(refuse_check, self.checks)))

    def following(self, plan):
        """The same repository under another typed plan: a repair's, or the fallback."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), plan=plan)
        other._render()
        return other

    def of(self, kind):
        return [check for check in self.checks if check.kind == kind]

    @property
    def script(self):
        return whole_script("project", list(self.steps.values()), self.repo.root)

    @property
    def programs(self):
        ecosystems = ecosystems_of(self.repo)
        return {program.name: program.command for one in ecosystems for program in one.programs(self.repo)}

    def failure(self, where, output, **more):
        """Of a step by its name, or of the first check of a kind. `more` sets other fields of the failure."""
        check = None if where in self.steps else self.of(where)[0]
        fields = {
            "step": "" if check else where,
            "check": check,
            "suite": next((one for one in self.plan.suites if check_of(self.plan, one) == check), None),
            "output": output,
            "causes": causes_in([*(test.message for test in more.get("tests", ())), output]),
        }
        return Failure(**fields | more)

    def offers(self, where, output, holders=None, **more):
        """Returns each repaired plan with its repair. `holders` is what the package index says."""
        failure, steps, found = self.failure(where, output, **more), tuple(self.steps.values()), {}
        for repaired in repairs(self.repo, self.plan, failure, holders or {}, lambda _: False):
            if repair := repair_of(repaired, self.plan, failure, steps, store):
                after = edited(steps, repair.edits)
                assert not flaw_of(after)
                assert not list(filter(None, map(refuse_step, after)))
                assert not (repair.check and refuse_revision(failure.check, repair.check))
                found.setdefault(repair.key, (repaired, repair))
        return list(found.values())

    def repairs(self, where, output, holders=None, **more):
        return [repaired for repaired, _ in self.offers(where, output, holders, **more)]

    def proposals(self, where, output, holders=None, **more):
        return [repair for _, repair in self.offers(where, output, holders, **more)]

    def after(self, where, output, holders=None, **more):
        """The repository under its first repair."""
        return self.following(self.repairs(where, output, holders, **more)[0].plan)

    def repaired(self, where, output, holders=None, **more):
        """The text of the changed steps, and the check's, after each repair."""
        steps, texts = tuple(self.steps.values()), []
        for repair in self.proposals(where, output, holders, **more):
            changed = [f"{one.env}\n{one.command}" for one in edited(steps, repair.edits) if one not in steps]
            texts.append("\n".join([*changed, repair.check.command if repair.check else ""]))
        return texts
