"""What the rules plan for a repository held in memory. Nothing in a plan may be refused."""

from heragent.agents.judging.integrity.screen import (
    refuse_check,
    refuse_command,
    refuse_revision,
    refuse_step,
)
from heragent.agents.proposing import drafting as planning
from heragent.agents.proposing.ecosystem import Failure
from heragent.projections.script import edited, flaw_of

from .trees import repository


class Plan:
    def __init__(self, files, day="2025-06-01", **checkout):
        whole = repository(files, committed_at=f"{day}T12:00:00Z", **checkout)
        self.repo = planning.project_in(whole)
        self.draft = planning.draft(self.repo)
        self.steps = {step.name: step for step in self.draft.steps}
        self.checks = planning.mine(self.repo)
        assert not any(map(refuse_step, self.draft.steps))
        assert not any(map(refuse_check, self.checks))

    def of(self, kind):
        return [check for check in self.checks if check.kind == kind]

    @property
    def programs(self):
        ecosystems = planning.ecosystems_of(self.repo)
        return {program.name: program.command for one in ecosystems for program in one.programs(self.repo)}

    def repaired(self, where, output):
        """The script's text, and the check's, after each remedy for a failed step or kind of check."""
        check = None if where in self.steps else self.of(where)[0]
        failure = Failure(steps=self.draft.steps, step=self.steps.get(where), check=check, output=output)
        texts = []
        for remedy in planning.ecosystems_of(self.repo)[0].remedies(self.repo, failure):
            steps = edited(self.draft.steps, remedy.edits)
            assert not flaw_of(steps) and not any(map(refuse_step, steps))
            assert not refuse_command(remedy.trial)
            assert not (remedy.check and refuse_revision(check, remedy.check))
            changed = [f"{step.env}\n{step.command}" for step in steps if step not in self.draft.steps]
            texts.append("\n".join([*changed, remedy.check.command if remedy.check else ""]))
        return texts
