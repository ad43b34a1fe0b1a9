"""How a fork takes up its parent's work. What it forgets is in `projections.forks`."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ....events.base import Event
from ....events.planning import CheckDropped, ChecksProposed, ScriptEdited
from ....events.run import RunFinished, RunForked
from ....events.values import Rewrite, Step
from ....projections.run import Run
from ....projections.script import flaw_of
from ...judging.integrity.screen import refuse_step
from ...roster import SETUP
from ..proposing.user_checks import with_user_checks


def objection_to(run: Run, steps: Sequence[Step]) -> str | None:
    """Returns the reason, if any, why the user's own version of the script may not run."""
    if not run.script.steps:
        return "the run has no script yet at that event"
    refusals = (
        f"step {step.name}: {reason}"
        for step in steps
        if step.author == "user" and (reason := refuse_step(step))
    )
    return flaw_of(tuple(steps)) or next(refusals, None)


def take_users_script(run: Run) -> Iterator[Event]:
    steps = run.users_steps
    if steps is None or run.has_users_steps or not run.script.steps:
        return
    if reason := objection_to(run, steps):
        yield RunFinished(outcome="bad_input", error=f"the script was refused: {reason}")
    else:
        edits = (Rewrite(steps=steps),)
        yield ScriptEdited(version=run.script.version, edits=edits, reason="the user's edit", author="user")


@SETUP.decider(RunForked)
def take_users_checks(run: Run, fork: RunForked) -> Iterator[Event]:
    """Puts the user's checks in place after a fork.

    Before the first round of mining there is nothing to replace, since that round reads the new settings.
    """
    if not run.pyramid.rounds:
        return
    same = {name: None for name in ("test_command", "run_command") if name not in fork.changed}
    present = list(run.pyramid.checks.values())
    wanted = with_user_checks(present, replace(fork.settings, **same))
    for check in present:
        if check not in wanted:
            yield CheckDropped(name=check.name, reason="the user's own command takes its place")
    if new := tuple(check for check in wanted if check not in present):
        yield ChecksProposed(checks=new)
