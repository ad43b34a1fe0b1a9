"""Stock commands get their turn if the project's own recipe falls short, and the better result stays."""

from collections.abc import Iterator

from ....events.base import Event
from ....events.planning import (
    CheckDropped,
    ChecksProposed,
    FallbackEnded,
    FallbackStarted,
    PlanChanged,
    ScriptEdited,
)
from ....events.values import Rewrite
from ....projections.checkpoints import outdoes
from ....projections.run import Run
from .agenda import return_to


def try_stock_plan(run: Run) -> Iterator[Event]:
    stock = run.draft and run.draft.fallback
    if stock is None or run.fallback != "untried" or run.phase_is_open or run.out_of_budget:
        return
    # A script that the user or a model has had a hand in is not the rules' to throw away.
    is_shared = "session" in run.repairs.topics or any(step.author != "rule" for step in run.script.steps)
    if run.standing.testable.verdict == "passed" or is_shared:
        return
    # No plan brings an outside host or more time. A suite in which nothing passes may be the wrong one.
    if run.standing.testable.verdict in ("blocked", "untried") and run.standing.tests.passed:
        return
    missed = run.standing.testable if run.standing.level == "installable" else run.standing.installable
    reason = f"stock commands, since the project's recipe fell short: {missed.reason}"
    yield FallbackStarted(reason=reason)
    yield PlanChanged(plan=stock.plan)
    if stock.steps != run.script.steps:
        yield ScriptEdited(version=run.script.version, edits=(Rewrite(steps=stock.steps),), reason=reason)
    kinds = ("install",) if run.settings.test_command else ("install", "unit")
    for check in run.pyramid.checks.values():
        if check.kind in kinds and check.source.author == "rule":
            yield CheckDropped(name=check.name, reason="the stock plan has checks of its own")
    yield ChecksProposed(checks=tuple(check for check in stock.checks if check.kind in kinds))


def keep_better_plan(run: Run) -> Iterator[Event]:
    recipe = run.before_fallback
    if recipe is None or run.phase_is_open:
        return
    if outdoes(run.standing, recipe.standing, run.settings.pass_ratio):
        yield FallbackEnded(kept=True, reason="stock commands did better than the project's recipe")
    else:
        reason = "back to the project's recipe: stock commands did no better"
        yield FallbackEnded(kept=False, reason=reason)
        yield from return_to(run, recipe, reason)
