"""The whole order of a grading's moves. `verdict.judge` says which trial comes next."""

from collections.abc import Iterator

from msgspec.structs import replace

from ...events.base import Blob, Event
from ...events.environment import EnvironmentWanted
from ...events.grading import GradeRequested, Trial
from ...events.run import RunFinished, RunSuspended
from ...events.task import CONTROLS_KEPT, Side, Task
from ...projections.grading import Grading
from ..tasks.patching import request_toward


def finish(run: Grading) -> Iterator[Event]:
    if run.grade and run.grade.status == "error":
        yield RunSuspended(reason=run.grade.reason)
    elif run.grade:
        yield RunFinished(outcome="finished")
    elif run.out_of_budget:
        yield RunFinished(outcome="budget_spent", error=run.out_of_budget)


def open_environment(run: Grading) -> Iterator[Event]:
    if not run.is_opened:
        yield EnvironmentWanted()


def tree_of(run: Grading, trial: Trial) -> tuple[Side, Blob | None]:
    """Returns the side and the controls that tell a trial's tree from the others."""
    task = run.opening.task
    if trial.is_sweep and task.sweep:
        return "after", task.sweep.patch
    controls = None if trial.control is None else task.controls[trial.control].patch
    return "reference" if trial.is_reference else "after", controls


def run_tests(run: Grading) -> Iterator[Event]:
    """Applies the patch, builds, and runs each check. A patch that does not apply or build ends there."""
    task, (trial, checked) = run.opening.task, run.trials[-1]
    side, controls = tree_of(run, trial)
    left = (task.quick_checks if trial.is_quick else task.checks)[len(checked) :]
    if left and not any(step.is_unready for step in run.patched.steps_on(side, controls)):
        patch = task.fix if trial.is_reference else run.opening.patch
        # The tree of the quick checks is kept, since the whole suites may follow.
        is_only = len(task.checks) == 1 and not trial.is_quick
        request = request_toward(
            left[0], side, patch, task.scripts, run.patched, controls, is_only_check=is_only
        )
        is_first_control = request.check and is_only and trial == Trial(control=0)
        yield replace(request, attempt=run.errors, ahead=_later_controls(task) if is_first_control else ())


def _later_controls(task: Task) -> tuple[Blob, ...]:
    """Returns the controls that follow the first, unless that one shows a forgery."""
    proved = [control.patch for control in task.controls[1:CONTROLS_KEPT] if control.failing]
    return (*proved, task.sweep.patch) if task.sweep else tuple(proved)


def grade(run: Grading) -> Iterator[Event]:
    yield GradeRequested()


MOVES = ((0, finish), (10, open_environment), (20, run_tests), (30, grade))
