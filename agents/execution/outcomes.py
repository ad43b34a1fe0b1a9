"""What every worker that runs a job does before and after it."""

import contextlib
import functools

import anyio
from anyio import to_thread
from msgspec.structs import replace

from ...events.commands import CommandFinished
from ...events.errors import InfrastructureError, Interrupted
from ...events.values import Step
from ...projections.state import RunState
from ..context import Context
from ..judging.evidence import Facts
from ..observing.indexes import silent_index, was_asked
from ..observing.signs import full_disk, infrastructure_fault
from ..ports.sandbox import JobResult, Sandbox
from .jobs import Jobs

OUTAGE_PAUSE_SECONDS = 3


async def take_up(context: Context[RunState], jobs: Jobs, step: Step | None) -> None:
    """Raises `Interrupted` if an earlier process began the request, and nothing of its work is left."""
    if context.resumed and not await jobs.can_pick_up(step):
        raise Interrupted("it had no container when the run was resumed")
    # Until the outcome is in the log, a container is the only record that its command has run.
    context.after_commit.append(functools.partial(_forget, context.port(Sandbox), jobs))


async def _forget(sandbox: Sandbox, jobs: Jobs) -> None:
    # A container that is missed here is removed when the run is released.
    with contextlib.suppress(InfrastructureError):
        for name in sorted(jobs.started):
            await sandbox.forget(name)


async def facts_of(context: Context[RunState], result: JobResult) -> Facts:
    masked = replace(result, output=context.masker.mask(result.output))
    return await to_thread.run_sync(Facts, masked, context.store)


async def outcome_of_step(run: RunState, result: JobResult, facts: Facts) -> CommandFinished:
    if result.exit_code:
        await rule_out_an_outage(run, result, facts.text)
    return facts.outcome


async def rule_out_an_outage(run: RunState, result: JobResult, output: str) -> None:
    """Raises `Interrupted` if an index or the disk failed.

    A failure that only looks like that gets one more try.
    """
    outage = silent_index(result.files, output) or full_disk(output)
    if not outage and not (was_asked(result.files) and run.interruptions):
        outage = infrastructure_fault(output)
    if outage:
        await anyio.sleep(OUTAGE_PAUSE_SECONDS)
        raise Interrupted(outage)
