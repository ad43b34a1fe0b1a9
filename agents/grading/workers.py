"""The workers of a grading: they run the task's scripts on the patch, and say what that comes to."""

from anyio import to_thread

from ...events.commands import SnapshotNotFound
from ...events.errors import InfrastructureError
from ...events.grading import GradeFinished, GradeRequested
from ...events.task import PatchedFinished, PatchedRequested
from ...projections.grading import Grading
from ..context import Context
from ..execution.opening import environment_here
from ..ports.source import Sources
from ..roster import GRADING
from ..tasks.comparison import Suite, suite_of
from ..tasks.patching import run_patched, tests_in
from .verdict import failed_requirements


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
async def grade(context: Context[Grading], _: GradeRequested) -> GradeFinished:
    opening, done = context.run.opening, context.run.patched
    fail_to_pass, pass_to_pass = opening.task.required_tests(context.load)
    step = done.steps_on("after")[-1]
    patching = step.result
    if step.is_unready:
        cause = patching.headline if patching.ended_by == "exit" else f"it met the {patching.ended_by} limit"
        reason = patching.violation or f"the build fails: {cause}"
        return GradeFinished(resolved=False, reason=reason, failed=tuple(fail_to_pass))
    suites = [
        suite_of(request.check, result, tests_in(context, result.tests), "")
        if result.is_hooked or request.check.name not in opening.task.hooked
        else Suite({}, is_whole=False)
        for request, result in done.checks_on("after")
        if request.check
    ]
    excused = set(opening.excused)
    steady = [test for test in pass_to_pass if test not in excused]
    reason, failed = await to_thread.run_sync(failed_requirements, suites, fail_to_pass, steady)
    reason = "; ".join(filter(None, [reason, patching.headline]))
    return GradeFinished(resolved=not failed, reason=reason, failed=tuple(failed))
