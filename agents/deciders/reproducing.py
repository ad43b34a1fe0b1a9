"""Reproduces a bug, once the climb has settled the environment."""

from collections.abc import Iterator

from ...events.base import Event
from ...events.planning import DraftRequested, MiningRequested
from ...events.reproduction import (
    BenchDropped,
    CandidateRefused,
    CandidateScreened,
    PatchedFinished,
    ReproductionJudged,
)
from ...events.run import BudgetSpent, RunFinished, TaskClosed, TaskOpened
from ...projections.reproduction import Reproduction
from ...projections.run import Run
from ..roster import decider
from ..tasks.course import next_grading_move, next_move, suites_of


def reproduce(run: Run) -> Iterator[Event]:
    state = run.view(Reproduction)
    if state.started is None or state.verdict or run.task_is_open:
        return
    if obstacle := _obstacle(run, state.started.needs_test):
        yield ReproductionJudged(reproduced=False, reason=obstacle)
    elif state.started.needs_test:
        yield TaskOpened(topic="reproduce", helper="model")
    else:
        yield next_move(run)


def work_on_bench(run: Run) -> Iterator[Event]:
    """A task in another commit's set-up, or the grading of a patch. Neither climbs."""
    state = run.view(Reproduction)
    if run.bench is None or (state.grade is None and run.checkout is None and not run.out_of_budget):
        return
    if state.verdict or state.graded or run.out_of_budget:
        spent = None if state.verdict or state.graded else run.out_of_budget
        yield RunFinished(outcome="budget_spent" if spent else "finished", error=spent)
    elif state.grade:
        yield next_grading_move(run)
    elif reason := _misfit(state):
        yield BenchDropped(reason=reason)
        yield DraftRequested()
        yield MiningRequested()
    else:
        yield next_move(run)


def _misfit(state: Reproduction) -> str | None:
    """Only what the bench's age may explain. The commit then gets a set-up of its own."""
    if state.kit is None or state.kit.kit is None:
        return state.kit and state.kit.reason
    for request, result in state.commands:
        if request.check is None and request.after < state.kit.steps and result.exit_code:
            return f"this commit does not build in it: {result.headline}"
        if request.side == "after" and not request.check and not result.prepared and result.causes:
            return f"with the fix, it lacks {result.causes[0]}"
        is_missing = any(cause.kind.endswith(" module") for cause in result.causes)
        if request.side == "after" and is_missing and not (result.counts and result.counts.passed):
            return f"with the fix, its tests lack {result.causes[0]}"
    return None


def _obstacle(run: Run, needs_test: bool) -> str | None:
    """A suite need not reach Testable: the bug itself may be what keeps it from that."""
    installable = run.standing.installable
    if run.out_of_budget:
        return run.out_of_budget
    if installable.verdict not in ("passed", "absent"):
        return f"the project could not be set up: {installable.reason}"
    if needs_test:
        return None if run.settings.model else "there is no model to write a test"
    if not suites_of(run):
        return f"there is no suite to run: {run.standing.testable.reason}. Give one with --test-command."
    return None


@decider(CandidateScreened)
def refuse_unfit_test(run: Run, event: CandidateScreened) -> Iterator[Event]:
    if event.patch is None:
        yield CandidateRefused(reason=event.reason)


def try_the_models_test(run: Run) -> Iterator[Event]:
    """The conversation waits meanwhile: the call that proposed the test is still unanswered."""
    state = run.view(Reproduction)
    if state.candidate is None or state.verdict or run.out_of_budget:
        return
    move = next_move(run)
    if not isinstance(move, ReproductionJudged):
        yield move
    elif move.reproduced:
        yield move
        yield TaskClosed(reason="the bug is reproduced")
    else:
        # What the test printed after the fix would give the fix away.
        yield CandidateRefused(reason=move.reason, output=next(iter(state.output_on("before")), None))


@decider(TaskClosed)
def admit_defeat(run: Run, event: TaskClosed) -> Iterator[Event]:
    state = run.view(Reproduction)
    if state.is_writing and state.verdict is None:
        last = f". Its last test was refused: {state.refusal}" if state.refusal else ""
        yield ReproductionJudged(reproduced=False, reason=event.reason.rstrip(".") + last)


@decider(PatchedFinished)
def watch_the_time(run: Run, _: PatchedFinished) -> Iterator[Event]:
    limit = run.settings.run_seconds
    if limit is not None and run.command_seconds + run.view(Reproduction).seconds >= limit:
        yield BudgetSpent(reason=f"its commands took more than the run's {limit:g} seconds")
