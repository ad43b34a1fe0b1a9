"""Runs a command in the sandbox."""

import math

import msgspec
from anyio import to_thread
from msgspec.structs import replace

from ....events.base import Blob
from ....events.commands import CommandFinished, CommandRequested, SnapshotNotFound
from ....events.errors import BadInput, InfrastructureError, Interrupted
from ....events.values import NEVER_RUN, Check, Step, TestResult
from ....projections.run import Run
from ....projections.script import as_step
from ...context import Context
from ...execution.checkouts import open_tree
from ...execution.jobs import DISABLED_MARK, TRIAL, Jobs
from ...execution.outcomes import facts_of, rule_out_an_outage, take_up
from ...judging.evidence import Facts
from ...judging.lacking import Lacking
from ...judging.reports.unloaded import declared_tests
from ...judging.stand_ins import Known
from ...ports.sandbox import Job, JobResult, Sandbox, SnapshotMissing, StartsEarly
from ...ports.source import Tree
from ...reading.repository import Repository
from ...roster import SETUP
from ..environment import site_of
from ..proposing.remaining import with_remaining
from ..proposing.rendering import BASE_STEP
from ..proposing.runnable.authorship.proposed import ask_who_answered, stock_routes
from ..session.shell import STATUS_FILE

_CRASHES = (134, 135, 139)  # These are the statuses of SIGABRT, SIGBUS and SIGSEGV.
_CONTROL_PATIENCE = (
    0.3  # The hooks allow ten times the usual, so a control may be silent for three whole runs.
)


@SETUP.worker(CommandRequested)
async def run_command(context: Context[Run], request: CommandRequested) -> CommandFinished | SnapshotNotFound:
    run = context.run
    jobs = _jobs(context, request, run.ahead.name_of(context.seq))
    await take_up(context, jobs, _step_to_keep(request))
    await _start_ahead(context, request)
    if request.purpose == "authorship" and request.check:
        request = replace(request, check=ask_who_answered(request.check, run.root, request.command))
    try:
        result = await _execute(run, jobs, request)
    except SnapshotMissing:
        return await jobs.what_is_left()
    facts = await facts_of(context, result)
    if request.purpose == "shell":
        return _of_shell(result, facts)
    if result.ended_by == "time" and result.seconds >= jobs.seconds_left - 1:
        return replace(facts.outcome, seconds=max(result.seconds, jobs.seconds_left), cut_by_budget=True)
    if result.exit_code and (_step_to_keep(request) or (request.purpose == "proof" and request.step)):
        await _rule_out_our_faults(run, request, result, facts)
    return await _read(context, request, result, facts)


def _jobs(context: Context[Run], request: CommandRequested, name: str) -> Jobs:
    run = context.run
    steps = (*run.script.versions[request.version][: request.after], *request.extra)
    jobs = Jobs.of(context, site_of(run), steps, name)
    # Even a run that has spent its time needs these two, to end with its best version.
    if run.settings.run_seconds is not None and request.purpose not in ("inventory", "restore"):
        jobs.seconds_left = max(math.ceil(run.seconds_left), 1)
    return jobs


async def _start_ahead(context: Context[Run], request: CommandRequested) -> None:
    if isinstance(sandbox := context.port(Sandbox), StartsEarly):
        for later in request.ahead:
            if name := context.run.ahead.find(later):
                await sandbox.start_early(await _throwaway_job(_jobs(context, later, name), later))


def _step_to_keep(request: CommandRequested) -> Step | None:
    """Returns the step whose snapshot the request makes."""
    if request.purpose == "trial":
        return as_step("trial", request.command, request.step)
    return request.step if request.purpose in ("step", "restore", "shell") else None


def _of_shell(result: JobResult, facts: Facts) -> CommandFinished:
    """Returns the outcome of a shell command.

    Its step always passes, and leaves the command's status in a file.
    """
    status = result.files.get(STATUS_FILE, b"").strip()[:3]
    exit_code = int(status) if status.isdigit() else result.exit_code
    return replace(facts.outcome, exit_code=exit_code, prepared=result.exit_code == 0)


async def _read(
    context: Context[Run], request: CommandRequested, result: JobResult, facts: Facts
) -> CommandFinished:
    check, purpose = request.check, request.purpose
    if purpose in ("trial", "restore") or request.proof:
        return replace(facts.outcome, prepared=purpose != "trial" or result.exit_code == 0)
    if purpose == "observation":
        return await to_thread.run_sync(facts.of_observation)
    if purpose == "authorship":
        repo = Repository(await open_tree(context), site_of(context.run).checkout)
        return replace(facts.outcome, stock_routes=await to_thread.run_sync(stock_routes, repo, facts.text))
    if purpose == "listing" and check:
        return await to_thread.run_sync(facts.of_listing, check)
    if purpose == "control" and DISABLED_MARK not in result.files:
        return replace(facts.outcome, prepared=False)
    if context.run.checkout and (check or (request.step and result.exit_code)):
        await to_thread.run_sync(facts.heed, Lacking(await open_tree(context), context.run.checkout))
    if check:
        listed = msgspec.json.decode(context.load(request.listed), type=list[str]) if request.listed else []
        tree = await open_tree(context)
        is_models = purpose == "check" and check.kind == "unit" and check.source.author in ("model", "web")
        known = await _known_tests(context, check, tree) if is_models else None
        outcome = await to_thread.run_sync(facts.of_check, check, tree, listed, known)
        if check.kind == "unit" and purpose in ("check", "retest") and facts.counted:
            return await to_thread.run_sync(_with_remaining, context, outcome, facts.counted, tree)
        return outcome
    if request.step and result.exit_code == 0:
        return await to_thread.run_sync(facts.of_step, request.step, await open_tree(context))
    return facts.outcome


def _with_remaining(
    context: Context[Run], outcome: CommandFinished, tests: list[TestResult], tree: Tree
) -> CommandFinished:
    # Reasons are cut short, after which a secret in one would no longer be found.
    left = [
        one
        for one in tests
        if one.status != "passed" and not (outcome.is_too_long and one.message == NEVER_RUN)
    ]
    masked = context.masker.mask(msgspec.json.encode(left))
    repo = Repository(tree, site_of(context.run).checkout, context.run.root)
    return with_remaining(outcome, msgspec.json.decode(masked, type=list[TestResult]), repo)


async def _known_tests(context: Context[Run], check: Check, tree: Tree) -> Known:
    def results(blob: Blob | None) -> list[TestResult]:
        return msgspec.json.decode(context.load(blob), type=list[TestResult]) if blob else []

    run, at_least = context.run, check.at_least or 0
    others = [run.judgement_of(one) for one in run.pyramid.of_kind("unit") if one.name != check.name]
    if at_least <= 1 and not others:
        # Files also hold tests for other systems and runners, so only a suite with under half is short.
        at_least = await to_thread.run_sync(declared_tests, tree, run.root) // 2
    elsewhere = {test.id for other in others if other for test in results(other.tests)}
    return Known(results(check.stands_for or None), at_least, elsewhere)


async def _rule_out_our_faults(run: Run, request: CommandRequested, result: JobResult, facts: Facts) -> None:
    """Raises if a step failed through no fault of the repository."""
    await rule_out_an_outage(run, result, facts.text)
    if request.purpose == "step" and request.step and _is_our_crash(request.step, result):
        raise Interrupted(f"step {request.step.name} crashed with exit {result.exit_code}")
    if request.purpose == "step" and request.step == BASE_STEP:
        raise _unusable_base(run, facts.outcome.headline or facts.outcome.ended_by)


def _is_our_crash(step: Step, result: JobResult) -> bool:
    """Tells whether one of our own installers crashed.

    Before the project layer, a rule's step runs nothing else.
    """
    return step.author == "rule" and step.layer != "project" and result.exit_code in _CRASHES


def _unusable_base(run: Run, cause: str) -> Exception:
    """Returns the error for a failed first step.

    That step is ours and is the same for every project, so its failure is never the repository's.
    """
    message = f"the base image {run.image and run.image.name} cannot install common tools with apt: {cause}"
    is_users = run.target.image or run.settings.image or run.settings.dockerfile
    return (
        BadInput(f"{message}. Give an image whose apt works.") if is_users else InfrastructureError(message)
    )


async def _execute(run: Run, jobs: Jobs, request: CommandRequested) -> JobResult:
    if kept := _step_to_keep(request):
        return await jobs.add(kept, TRIAL if request.purpose == "trial" else "")
    # Tests often wait for ever on a program that is disabled, and the suite has just shown how long it takes.
    passed = run.last_check if request.purpose == "control" else None
    return await jobs.run(
        await _throwaway_job(jobs, request, passed.seconds * _CONTROL_PATIENCE if passed else 0)
    )


async def _throwaway_job(jobs: Jobs, request: CommandRequested, usual_seconds: float = 0) -> Job:
    step, check = request.step, request.check
    if request.proof:
        return await jobs.trial_job(as_step("proof", request.proof, step))
    if check and request.purpose == "listing":
        return await jobs.check_job(replace(check, command=request.command, report=""))
    if check:
        disable = request.command if request.purpose == "control" else None
        return await jobs.check_job(check, disable, usual_seconds, is_setup=True)
    return await jobs.trial_job(step or as_step(request.purpose, request.command))
