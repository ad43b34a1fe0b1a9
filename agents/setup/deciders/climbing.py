"""The climb. `agents.setup.policy` gives the order of these moves."""

from collections.abc import Iterator

from ....events.base import Event
from ....events.commands import CommandRequested
from ....events.environment import EnvironmentRequested
from ....events.run import PhaseOpened, PyramidJudged, RunFinished
from ....events.values import LEVELS, Judgement, Standing
from ....projections.exported import exported_scripts
from ....projections.run import Run
from ...judging.verdicts import standing_of
from ..proposing.requests import image_request, inventory_request
from .agenda import Item, agenda, has_more_to_run, return_to, up_to_testable
from .overlapping import with_ahead

_FOR_RUNNABLE = 0.2


def record_levels(run: Run) -> Iterator[Event]:
    """Records the levels whenever a verdict changes, and their evidence whenever the climb ends."""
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
    """Runs the next step or check, but first lets the rules repair what has gone wrong below it."""
    if run.phase_is_open or run.out_of_budget:
        return
    for item in items:
        if isinstance(item, CommandRequested):
            yield with_ahead(run, item) if run.image else image_request(run)
            return
        if run.before_repair is None and _may_repair(run, item):
            yield PhaseOpened(topic="repair", helper="rule", failure=item)
            return


def keep_the_best(run: Run) -> Iterator[Event]:
    if run.best and not run.phase_is_open:
        yield from return_to(run, run.best, "back to the best version: later edits gained nothing")


def take_inventory(run: Run) -> Iterator[Event]:
    if run.standing.level != "none" and run.inventory is None and not run.phase_is_open:
        yield from inventory_request(run)


def store_environment(run: Run) -> Iterator[Event]:
    if run.image and run.environment is None and not run.phase_is_open:
        yield EnvironmentRequested()


def finish(run: Run) -> Iterator[Event]:
    if not run.phase_is_open:
        spent = run.out_of_budget if run.standing.level != "runnable" else None
        yield RunFinished(
            outcome="budget_spent" if spent else "finished", error=spent, files=exported_scripts(run)
        )


def _may_repair(run: Run, failure: Judgement) -> bool:
    return (
        run.settings.repair != "none"
        and run.repairs.spent_by("rule") < run.settings.max_repairs
        and not run.repairs.has_given_up("rule", failure)
        and (failure.verdict != "passed" or _has_time_to_improve(run))
    )


def _has_time_to_improve(run: Run) -> bool:
    """Tells whether the suite can run once more, and still leave a share of the run's time for Runnable."""
    return run.seconds_left >= run.suite_seconds + (run.settings.run_seconds or 0) * _FOR_RUNNABLE
