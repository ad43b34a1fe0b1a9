"""Runs a command in the sandbox."""

import contextlib
import functools

import anyio
from anyio import to_thread
from msgspec.structs import replace

from ...events.commands import CommandFinished, CommandRequested
from ...events.errors import BadInput, InfrastructureError, Interrupted
from ...events.values import Step
from ...projections.run import Run
from ..context import Context
from ..judging.evidence import Facts
from ..observing.signs import infrastructure_fault
from ..ports.sandbox import JobResult, Sandbox
from ..ports.source import Sources
from ..proposing.drafting import BASE_STEP
from ..roster import worker
from .checkouts import open_tree
from .environments import DISABLED_MARK, TRIAL, Environment, as_step

OUTAGE_PAUSE_SECONDS = 3
_CRASHES = (134, 135, 139)  # SIGABRT, SIGBUS and SIGSEGV.


@worker(CommandRequested)
async def run_command(context: Context[Run], request: CommandRequested) -> CommandFinished:
    run, sandbox = context.run, context.port(Sandbox)
    steps = run.script.versions[request.version][: request.after]
    environment = Environment(run, steps, f"{run.run_id}-{context.seq}", sandbox, context.port(Sources))
    if context.resumed and not await environment.can_pick_up(
        request.step if request.purpose == "step" else None
    ):
        raise Interrupted("it had no container when the run was resumed")
    # Until the outcome is in the log, a container is the only record that its command has run.
    context.after_commit.append(functools.partial(forget_jobs, sandbox, environment))
    result, prepared = await _execute(environment, request)
    facts = await to_thread.run_sync(
        Facts, replace(result, output=context.masker.mask(result.output)), context.store
    )
    ran_subject = prepared and not request.proof
    if ran_subject and request.check:
        outcome = await to_thread.run_sync(facts.of_check, request.check, await open_tree(context))
    elif (
        result.exit_code
        and request.purpose in ("step", "trial")
        and (outage := infrastructure_fault(facts.text))
    ):
        await anyio.sleep(OUTAGE_PAUSE_SECONDS)
        raise Interrupted(outage)
    elif request.purpose == "step" and request.step and _is_our_crash(request.step, result):
        raise Interrupted(f"step {request.step.name} crashed with exit {result.exit_code}")
    elif request.purpose == "step" and request.step == BASE_STEP and result.exit_code:
        raise _unusable_base(run, facts.outcome.headline or facts.outcome.ended_by)
    elif ran_subject and request.step and result.exit_code == 0:
        outcome = await to_thread.run_sync(facts.of_step, request.step, await open_tree(context))
    else:
        outcome = facts.outcome
    return replace(outcome, prepared=prepared, rebuilt=environment.rebuilt)


def _is_our_crash(step: Step, result: JobResult) -> bool:
    """Before the project layer, a rule's step runs only our own installers."""
    return step.author == "rule" and step.layer != "project" and result.exit_code in _CRASHES


def _unusable_base(run: Run, cause: str) -> Exception:
    """The first step is ours and is the same for every project, so its failure is never the repository's."""
    message = f"the base image {run.image and run.image.name} cannot install common tools with apt: {cause}"
    is_users = run.target.image or run.settings.image or run.settings.dockerfile
    return (
        BadInput(f"{message}. Give an image whose apt works.") if is_users else InfrastructureError(message)
    )


async def _execute(environment: Environment, request: CommandRequested) -> tuple[JobResult, bool]:
    """The result, and whether what had to come before it succeeded."""
    step, check = request.step, request.check
    if request.purpose == "step" and step:
        return await environment.add(step), True
    if request.purpose == "control" and check:
        result = await environment.check(check, disable=request.command)
        return result, DISABLED_MARK in result.files
    if request.purpose == "trial":
        result = await environment.add(as_step("trial", request.command, step), TRIAL)
        if result.exit_code:
            return result, False
        if request.proof:
            step, check = as_step("proof", request.proof, step), None
    if check:
        return await environment.check(check), True
    return await environment.try_out(step or as_step(request.purpose, request.command)), True


async def forget_jobs(sandbox: Sandbox, environment: Environment) -> None:
    with contextlib.suppress(InfrastructureError):  # What is missed here goes when the run is released.
        for job in sorted(environment.jobs):
            await sandbox.forget(job)
