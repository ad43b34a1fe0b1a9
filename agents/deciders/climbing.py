"""The climb. `agents.policy` gives the order of these moves."""

from collections.abc import Iterator

from ...events.base import Event
from ...events.commands import CommandRequested
from ...events.run import Helper, PyramidJudged, RunFinished, TaskOpened
from ...events.values import LEVELS, Judgement, Standing
from ...projections.exported import exported_scripts
from ...projections.reproduction import Reproduction
from ...projections.run import Run
from ..judging.verdicts import standing_of
from ..proposing.requests import image_request
from .agenda import Item, agenda, has_more_to_run, return_to, up_to_testable


def record_levels(run: Run) -> Iterator[Event]:
    """Record the levels whenever a verdict changes, and their evidence whenever the climb ends."""
    if run.draft is None or (standing := standing_of(run)) == run.standing:
        return
    if _outline(standing) != _outline(run.standing) or run.out_of_budget or not has_more_to_run(run):
        yield PyramidJudged(standing=standing)


def _outline(standing: Standing) -> object:
    verdicts = [standing.of(level).verdict for level in LEVELS]
    return verdicts, standing.criterion and standing.criterion.verdict, standing.paper_level, standing.tests


def climb_to_testable(run: Run) -> Iterator[Event]:
    return _climb(run, up_to_testable(run))


def climb_to_runnable(run: Run) -> Iterator[Event]:
    return _climb(run, agenda(run))


def _climb(run: Run, items: Iterator[Item]) -> Iterator[Event]:
    """Run the next step or check, but first let the rules try whatever has gone wrong below it."""
    if run.task_is_open or run.out_of_budget:
        return
    for item in items:
        if isinstance(item, CommandRequested):
            yield item if run.image else image_request(run)
            return
        if run.before_remedy is None and _may_repair(run, "rule", item):
            yield TaskOpened(topic="repair", helper="rule", trouble=item)
            return


def ask_model_to_mend(run: Run) -> Iterator[Event]:
    """The model is asked only once the rules have done all they can."""
    if not _wants_model(run):
        return
    failures = [item for item in agenda(run) if isinstance(item, Judgement) and item.verdict != "passed"]
    unknown = run.draft is not None and not run.draft.ecosystems
    broken = run.standing.installable.verdict in ("failed", "blocked") and run.settings.repair in (
        "hybrid",
        "whole",
    )
    if "script" not in run.repairs.topics and (unknown or broken):
        yield TaskOpened(topic="script", helper="model", trouble=next(iter(failures), None))
        return
    for failure in failures:
        check = run.pyramid.checks.get(failure.name)
        # A better check may turn up, so Runnable checks are mended only after the model has mined.
        early = check is not None and check.level == "runnable" and "pyramid" not in run.repairs.topics
        if not early and _may_repair(run, "model", failure):
            yield TaskOpened(topic="repair", helper="model", trouble=failure)
            return


def keep_the_best(run: Run) -> Iterator[Event]:
    if run.best and not run.task_is_open:
        yield from return_to(run, run.best, "back to the best version: later edits gained nothing")


def ask_model_to_mine(run: Run) -> Iterator[Event]:
    installed = run.standing.installable.verdict in ("passed", "absent") and run.standing.level != "runnable"
    has_enough = run.view(Reproduction).started and run.pyramid.of_kind("unit")
    if _wants_model(run) and installed and not has_enough and "pyramid" not in run.repairs.topics:
        yield TaskOpened(topic="pyramid", helper="model")


def take_inventory(run: Run) -> Iterator[Event]:
    if run.draft and run.standing.level != "none" and run.inventory is None and not run.task_is_open:
        script = run.script
        yield CommandRequested(
            purpose="inventory", command=run.draft.inventory, version=script.version, after=len(script.steps)
        )


def finish(run: Run) -> Iterator[Event]:
    if not run.task_is_open:
        spent = run.out_of_budget if run.standing.level != "runnable" else None
        yield RunFinished(
            outcome="budget_spent" if spent else "finished", error=spent, files=exported_scripts(run)
        )


def _may_repair(run: Run, helper: Helper, failure: Judgement) -> bool:
    return (
        run.settings.repair != "none"
        and run.repairs.spent_by(helper) < run.settings.max_repairs
        and not run.repairs.has_given_up(helper, failure)
    )


def _wants_model(run: Run) -> bool:
    best = run.best.standing if run.best else Standing()
    content = best.level == "runnable" and (best.criterion is None or best.criterion.verdict == "passed")
    return run.settings.model is not None and not (content or run.task_is_open or run.out_of_budget)
