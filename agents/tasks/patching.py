"""Runs a task's scripts and checks on a patched tree. Validation and grading both do it through this file."""

import msgspec
from anyio import to_thread
from msgspec.structs import replace

from ...events.base import Blob
from ...events.commands import CommandFinished, SnapshotNotFound
from ...events.task import PatchedFinished, PatchedRequested, Side, StoredScripts
from ...events.values import Check, Step, TestResult
from ...projections.patched import Patched
from ...projections.script import digest
from ...projections.state import RunState
from ..context import Context
from ..execution.jobs import DISABLED_MARK, PATCH_STEP, Jobs
from ..execution.opening import environment_here
from ..execution.outcomes import facts_of, outcome_of_step, take_up
from ..judging.evidence import Facts
from ..observing.causes import causes_in
from ..observing.excerpt import headline
from ..ports.sandbox import Job, JobResult, Sandbox, SnapshotMissing, StartsEarly
from ..ports.source import Tree
from .one_container import joined, parted
from .scripts import TaskScripts
from .status import DOES_NOT_APPLY, READY, UNAPPLIED, status_in


def request_toward(
    check: Check,
    side: Side,
    patch: Blob | None,
    scripts: StoredScripts,
    done: Patched,
    controls: Blob | None = None,
    *,
    is_only_check: bool = False,
) -> PatchedRequested:
    """Returns the request for a check, or for the next step that must run before it can.

    A tree that only one check will use needs no snapshot, so that check builds it.
    """
    built: Side = "before" if side == "control" else side
    steps = [ran.request for ran in done.commands if ran.request.check is None]
    after = sum(
        step.after < scripts.steps or (step.side, step.controls) == (built, controls) for step in steps
    )
    is_built = after > scripts.steps or (is_only_check and after == scripts.steps)
    work = check.name if is_built else "patch" if after == scripts.steps else "prepare"
    return PatchedRequested(
        name=f"{side}{', controls' * bool(controls)}: {work}",
        side=side if is_built else built,
        patches=(patch,) if patch else (),
        controls=controls,
        after=after,
        check=check if is_built else None,
    )


async def run_patched(
    context: Context[RunState], request: PatchedRequested, scripts: StoredScripts, tree: Tree
) -> PatchedFinished | SnapshotNotFound:
    environment, check = environment_here(context), request.check
    jobs, own = _jobs_and_steps(context, request, scripts)
    await take_up(context, jobs, None if check else own[request.after])
    try:
        if check and request.after == scripts.steps:
            await _start_ahead(context, request, check, scripts)
            return await _build_and_check(context, jobs, own[-1], check, tree)
        if check:
            disable = environment.disable if request.side == "control" else None
            # A task's bug may well be an endless loop, and is met in every round.
            result = await jobs.run(await jobs.check_job(check, disable, environment.suite_seconds))
        else:
            result = await jobs.add(own[request.after])
    except SnapshotMissing:
        return await jobs.what_is_left()
    facts = await facts_of(context, result)
    if check:
        prepared = request.side != "control" or DISABLED_MARK in result.files
        shown = await to_thread.run_sync(facts.of_check, check, tree)
        return PatchedFinished(result=replace(shown, prepared=prepared))
    if own[request.after].name == PATCH_STEP:
        return PatchedFinished(result=_of_patching(result, facts))
    return PatchedFinished(result=await outcome_of_step(context.run, result, facts))


def _jobs_and_steps(
    context: Context[RunState], request: PatchedRequested, scripts: StoredScripts
) -> tuple[Jobs, list[Step]]:
    environment, patch = environment_here(context), b"".join(map(context.load, request.patches))
    controls = context.load(request.controls) if request.controls else b""
    own = TaskScripts.load(scripts, context.load).steps(patch, controls, request.attempt)
    # A control's round may start before it is asked for, so its container is not named after its request.
    is_foreseen = controls and request.check and request.after == scripts.steps
    name = f"{request.side}{request.attempt}-{digest(own[-1].command)[:16]}" if is_foreseen else ""
    return Jobs.of(context, environment, [*environment.steps, *own[: request.after]], name), own


async def _start_ahead(
    context: Context[RunState], request: PatchedRequested, check: Check, scripts: StoredScripts
) -> None:
    if isinstance(sandbox := context.port(Sandbox), StartsEarly):
        for controls in request.ahead:
            jobs, own = _jobs_and_steps(context, replace(request, controls=controls), scripts)
            await sandbox.start_early(joined(*await _halves(context, jobs, own[-1], check)))


async def _halves(context: Context[RunState], jobs: Jobs, step: Step, check: Check) -> tuple[Job, Job]:
    usual_seconds = environment_here(context).suite_seconds
    return await jobs.trial_job(step), await jobs.check_job(check, None, usual_seconds)


async def _build_and_check(
    context: Context[RunState], jobs: Jobs, step: Step, check: Check, tree: Tree
) -> PatchedFinished:
    halves = await _halves(context, jobs, step, check)
    first, second = parted(await jobs.run(joined(*halves)), *halves)
    built = _of_patching(first, await facts_of(context, first))
    if second is None:
        unready = replace(built, prepared=False)
        return PatchedFinished(result=unready, built=unready)
    facts = await facts_of(context, second)
    return PatchedFinished(result=await to_thread.run_sync(facts.of_check, check, tree), built=built)


def _of_patching(result: JobResult, facts: Facts) -> CommandFinished:
    word, reason = status_in(result.files)
    return replace(
        facts.outcome,
        violation=DOES_NOT_APPLY + reason if word == UNAPPLIED else None,
        prepared=word == READY,
        causes=() if word == READY else causes_in([facts.text]),
        headline=reason if word == READY else headline(facts.text),
    )


def tests_in(context: Context[RunState], blob: Blob | None) -> list[TestResult] | None:
    return msgspec.json.decode(context.load(blob), type=list[TestResult]) if blob else None
