"""The moves of a validation. `agents.tasks.policy` gives their order."""

from collections.abc import Iterator, Sequence

from ...events.base import Blob, Event
from ...events.commands import CommandFinished
from ...events.environment import EnvironmentWanted
from ...events.planning import SetupBegun
from ...events.revision import RevisionFinished
from ...events.run import BudgetSpent, RunFinished
from ...events.task import PatchedFinished, Side
from ...events.validation import CopiesRequested, EnvironmentDropped, TaskRequested, ValidationJudged
from ...events.values import Check
from ...projections.exported import exported_scripts
from ...projections.validation import Validation
from ..roster import VALIDATION
from .patching import request_toward
from .reported_bugs import writing_phase
from .rounds import checks_of, focus_of, next_move, suites_of


def choose_environment(run: Validation) -> Iterator[Event]:
    """Takes the offered environment for as long as the commit fits it, and otherwise begins a set-up."""
    if run.has_own_setup or run.verdict or run.out_of_budget:
        return
    if run.offered is None:
        tools = ("write_test",) if run.opening.needs_test else ()
        yield SetupBegun(goal="testable", scope=run.opening.scope, tools=tools)
    elif run.opened_image is None:
        yield EnvironmentWanted()
    elif reason := _misfit(run):
        yield EnvironmentDropped(reason=reason)


def _misfit(run: Validation) -> str | None:
    """Returns a failure that the age of the offered environment may explain."""
    if run.scripts is None or run.scripts.scripts is None:
        return run.scripts and run.scripts.reason
    for request, result in run.patched.commands:
        if request.check is None and request.after < run.scripts.scripts.steps and result.exit_code:
            return f"this commit does not build in it: {result.headline}"
        if request.side == "after" and not request.check and not result.prepared and result.causes:
            return f"with the fix, it lacks {result.causes[0]}"
        is_missing = any(cause.kind.endswith(" module") for cause in result.causes)
        if request.side == "after" and is_missing and not _passes_a_test(result):
            return f"with the fix, its tests lack {result.causes[0]}"
    # The command may name a file that has since moved, or a runner that the project has since left.
    suites = suites_of(run)
    first = [ran.result for ran in run.patched.checks_on("after") if ran.request.check in suites]
    if len(first) >= len(suites) > 0 and all(one.exit_code and not _passes_a_test(one) for one in first):
        return f"with the fix, its suites pass no test: {first[0].headline}"
    return None


def _passes_a_test(result: CommandFinished) -> bool:
    return bool(result.counts and result.counts.passed)


def validate(run: Validation) -> Iterator[Event]:
    if run.verdict:
        return
    if obstacle := run.out_of_budget or (None if run.offered else _obstacle_in_setup(run)):
        yield ValidationJudged(reproduced=False, reason=obstacle)
    elif run.opening.needs_test:
        yield writing_phase(run)
    else:
        yield next_move(run)


def _obstacle_in_setup(run: Validation) -> str | None:
    """A suite need not reach Testable, since the bug itself may be what keeps it from that."""
    standing = run.setup.standing
    if run.environment is None or standing.installable.verdict not in ("passed", "absent"):
        return f"the project could not be set up: {standing.installable.reason}"
    if run.opening.needs_test:
        return None if run.settings.model else "there is no model to write a test"
    if not run.environment.suites:
        return f"there is no suite to run: {standing.testable.reason}. Give one with --test-command."
    return None


def try_without_the_build(run: Validation) -> Iterator[Event]:
    """Runs the checks on the real fix with nothing built, to see whether grades can skip the build."""
    if run.buildless and run.task is None:
        yield from _next_on(run, checks_of(run), "unbuilt", None)


def try_controls(run: Validation) -> Iterator[Event]:
    """Runs the newest candidate with the real fix, to see which tests it makes fail."""
    if run.sweep and run.task is None:
        yield from _next_on(run, checks_of(run), "after", run.sweep)
    elif run.controls and run.task is None:
        yield from _next_on(run, focus_of(run) or checks_of(run), "after", run.controls[-1])


def _next_on(run: Validation, checks: Sequence[Check], side: Side, controls: Blob | None) -> Iterator[Event]:
    assert run.scripts and run.scripts.scripts
    left = checks[len(run.patched.checks_on(side, controls)) :]
    if left and not any(step.is_unready for step in run.patched.steps_on(side, controls)):
        yield request_toward(left[0], side, run.fix, run.scripts.scripts, run.patched, controls)


def store_task(run: Validation) -> Iterator[Event]:
    if run.makes_a_task and run.task is None:
        yield CopiesRequested() if run.later_copies is None else TaskRequested()


def finish(run: Validation) -> Iterator[Event]:
    if run.is_revising:
        assert run.task
        yield RevisionFinished(reason=f"statement: {run.task.statement_author}")
        return
    spent = None if run.verdict and run.verdict.checks else run.out_of_budget
    outcome = "budget_spent" if spent else "finished"
    yield RunFinished(outcome=outcome, error=spent, files=exported_scripts(run.setup))


@VALIDATION.decider(PatchedFinished)
def watch_the_time(run: Validation, _: PatchedFinished) -> Iterator[Event]:
    limit = run.settings.run_seconds
    if limit is not None and run.command_seconds + run.patched.seconds >= limit:
        yield BudgetSpent(reason=f"its commands took more than the run's {limit:g} seconds")
