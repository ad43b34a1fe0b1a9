"""The whole order of a grading's moves."""

from collections.abc import Iterator

from ...events.base import Event
from ...events.environment import EnvironmentWanted
from ...events.grading import GradeRequested
from ...events.run import RunFinished
from ...projections.grading import Grading
from ..tasks.patching import request_toward


def finish(run: Grading) -> Iterator[Event]:
    if run.grade:
        yield RunFinished(outcome="finished")
    elif run.out_of_budget:
        yield RunFinished(outcome="budget_spent", error=run.out_of_budget)


def open_environment(run: Grading) -> Iterator[Event]:
    if not run.is_opened:
        yield EnvironmentWanted()


def run_tests(run: Grading) -> Iterator[Event]:
    """Applies the patch, builds, and runs each check. A patch that does not apply or build ends there."""
    task, done = run.opening.task, run.patched
    left = task.checks[len(done.checks_on("after")) :]
    if left and not any(step.is_unready for step in done.steps_on("after")):
        yield request_toward(left[0], "after", run.opening.patch, task.scripts, done)


def grade(run: Grading) -> Iterator[Event]:
    yield GradeRequested()


MOVES = ((0, finish), (10, open_environment), (20, run_tests), (30, grade))
