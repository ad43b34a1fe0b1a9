"""The workers of a grading: they run the task's scripts on the patch, and say what that comes to."""

from collections.abc import Sequence

from anyio import to_thread
from msgspec.structs import replace

from ...events.commands import CommandFinished, SnapshotNotFound
from ...events.errors import InfrastructureError
from ...events.grading import GradeFinished, GradeRequested, Trial, TrialNeeded
from ...events.task import PatchedFinished, PatchedRequested
from ...projections.grading import Grading
from ...projections.patched import Ran, is_unready
from ..context import Context
from ..execution.opening import environment_here
from ..ports.source import Sources
from ..roster import GRADING
from ..tasks.comparison import Suite, suite_of
from ..tasks.patch_forms import well_formed
from ..tasks.patching import run_patched, tests_in
from .policy import tree_of
from .verdict import Demands, Round, judge


@GRADING.worker(PatchedRequested)
async def run_on_patch(
    context: Context[Grading], request: PatchedRequested
) -> PatchedFinished | SnapshotNotFound:
    environment, scripts = environment_here(context), context.run.opening.task.scripts
    tree = await context.port(Sources).open(environment.target, environment.checkout)
    outcome = await run_patched(context, request, scripts, tree)
    if isinstance(outcome, PatchedFinished) and request.after < scripts.steps and outcome.result.exit_code:
        # This step knows nothing of the patch, and passed when the task was made.
        raise InfrastructureError(
            f"the task's environment could not be made again: {outcome.result.headline}"
        )
    return outcome


@GRADING.worker(GradeRequested)
async def grade(context: Context[Grading], _: GradeRequested) -> GradeFinished | TrialNeeded:
    run, opening, task = context.run, context.run.opening, context.run.opening.task
    fail_to_pass, pass_to_pass = task.required_tests(context.load)
    excused, patch = set(opening.excused), context.load(opening.patch) if opening.patch else b""
    has_reference = bool(task.fix or not fail_to_pass)
    demands = Demands(
        fail_to_pass=fail_to_pass,
        pass_to_pass=[test for test in pass_to_pass if test not in excused],
        controls=[control.failing for control in task.controls],
        swept=task.sweep.failing_tests(context.load) if task.sweep else [],
        may_stop_early=run.may_stop_early,
        has_reference=has_reference,
        is_fix=has_reference and patch == (well_formed(context.load(task.fix)) if task.fix else b""),
    )
    trials = run.trials
    builds = [_build_of(run, number, trial) for number, (trial, _) in enumerate(trials)]
    rounds = [_round(context, *tried, built) for tried, built in zip(trials, builds, strict=True)]
    found = await to_thread.run_sync(judge, demands, rounds)
    if isinstance(found, Trial):
        return TrialNeeded(trial=found)
    put_back = "" if is_unready(builds[0]) else builds[0].headline
    return replace(found, reason="; ".join(filter(None, [found.reason, put_back])))


def _build_of(run: Grading, number: int, trial: Trial) -> CommandFinished:
    """Returns the result of the step that made a trial's tree."""
    return run.builds.get(number) or run.patched.steps_on(*tree_of(run, trial))[-1].result


def _round(context: Context[Grading], trial: Trial, checked: Sequence[Ran], built: CommandFinished) -> Round:
    if is_unready(built):
        cause = built.headline if built.ended_by == "exit" else f"it met the {built.ended_by} limit"
        return Round(trial, refusal=built.violation or "", build_fault=cause or "it gave no reason")
    suites = [
        suite_of(request.check, result, tests_in(context, result.tests), "")
        if result.is_hooked or request.check.name not in context.run.opening.task.hooked
        else Suite({}, is_whole=False)
        for request, result in checked
        if request.check
    ]
    return Round(trial, suites)
