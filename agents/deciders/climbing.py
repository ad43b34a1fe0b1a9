"""The climb. Whenever a run is idle, the first of these that has something to say is heard."""

from collections.abc import Iterator

from ...events.base import Event
from ...events.commands import CommandRequested
from ...events.run import Helper, PyramidJudged, RunFinished, TaskOpened
from ...events.values import LEVELS, Judgement, Standing
from ...projections.exported import exported_scripts
from ...projections.reproduction import Reproduction
from ...projections.run import Run
from ..judging.verdicts import standing_of
from ..roster import Idle, decider
from .agenda import agenda, has_more_to_run, image_request, return_to


@decider(Idle, order=10)
def take_stock(run: Run, _: Idle) -> Iterator[Event]:
    """Record the levels whenever a verdict changes, and their evidence whenever the climb ends."""
    if run.draft is None or (standing := standing_of(run)) == run.standing:
        return
    if _outline(standing) != _outline(run.standing) or run.out_of_budget or not has_more_to_run(run):
        yield PyramidJudged(standing=standing)


def _outline(standing: Standing) -> object:
    verdicts = [standing.of(level).verdict for level in LEVELS]
    return verdicts, standing.criterion and standing.criterion.verdict, standing.paper_level, standing.tests


@decider(Idle, order=30)
def climb(run: Run, _: Idle) -> Iterator[Event]:
    """Run the next step or check, but first let the rules try whatever has gone wrong below it."""
    if run.task_is_open or run.out_of_budget:
        return
    for item in agenda(run):
        if isinstance(item, CommandRequested):
            yield item if run.image else image_request(run)
            return
        if run.before_remedy is None and _may_repair(run, "rule", item):
            yield TaskOpened(topic="repair", helper="rule", trouble=item)
            return


@decider(Idle, order=40)
def ask_model_to_mend(run: Run, _: Idle) -> Iterator[Event]:
    """The model is asked only once the rules have done all they can."""
    if not _wants_model(run):
        return
    troubles = [item for item in agenda(run) if isinstance(item, Judgement) and item.verdict != "passed"]
    unknown = run.draft is not None and not run.draft.ecosystems
    broken = run.standing.installable.verdict in ("failed", "blocked") and run.settings.repair in (
        "hybrid",
        "whole",
    )
    if "script" not in run.repairs.topics and (unknown or broken):
        yield TaskOpened(topic="script", helper="model", trouble=next(iter(troubles), None))
        return
    for trouble in troubles:
        check = run.pyramid.checks.get(trouble.name)
        # A better check may turn up, so Runnable checks are mended only after the model has mined.
        early = check is not None and check.level == "runnable" and "pyramid" not in run.repairs.topics
        if not early and _may_repair(run, "model", trouble):
            yield TaskOpened(topic="repair", helper="model", trouble=trouble)
            return


@decider(Idle, order=50)
def keep_the_best(run: Run, _: Idle) -> Iterator[Event]:
    if run.best and not run.task_is_open:
        yield from return_to(run, run.best, "back to the best version: later edits gained nothing")


@decider(Idle, order=60)
def ask_model_to_mine(run: Run, _: Idle) -> Iterator[Event]:
    installed = run.standing.installable.verdict in ("passed", "absent") and run.standing.level != "runnable"
    has_enough = run.view(Reproduction).started and run.pyramid.of_kind("unit")
    if _wants_model(run) and installed and not has_enough and "pyramid" not in run.repairs.topics:
        yield TaskOpened(topic="pyramid", helper="model")


@decider(Idle, order=90)
def take_inventory(run: Run, _: Idle) -> Iterator[Event]:
    if run.draft and run.standing.level != "none" and run.inventory is None and not run.task_is_open:
        script = run.script
        yield CommandRequested(
            purpose="inventory", command=run.draft.inventory, version=script.version, after=len(script.steps)
        )


@decider(Idle, order=100)
def finish(run: Run, _: Idle) -> Iterator[Event]:
    if not run.task_is_open:
        spent = run.out_of_budget if run.standing.level != "runnable" else None
        yield RunFinished(
            outcome="budget_spent" if spent else "finished", error=spent, files=exported_scripts(run)
        )


def _may_repair(run: Run, helper: Helper, trouble: Judgement) -> bool:
    return (
        run.settings.repair != "none"
        and run.repairs.spent_by(helper) < run.settings.max_repairs
        and not run.repairs.has_given_up(helper, trouble)
    )


def _wants_model(run: Run) -> bool:
    best = run.best.standing if run.best else Standing()
    content = best.level == "runnable" and (best.criterion is None or best.criterion.verdict == "passed")
    return run.settings.model is not None and not (content or run.task_is_open or run.out_of_budget)
