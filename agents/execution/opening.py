"""Opens an environment that another run made, perhaps on another machine."""

import re

from msgspec.structs import replace

from ...events.commands import CommandFinished, CommandRequested, SnapshotNotFound
from ...events.environment import Environment, EnvironmentOpened, EnvironmentWanted
from ...events.errors import BadInput, InfrastructureError
from ...events.run import RunSettings
from ...events.values import Image
from ...projections.state import RunState
from ..context import Context
from ..ports.sandbox import Sandbox, SnapshotMissing
from ..ports.source import Sources
from ..roster import EVERY_RUN
from .jobs import Jobs, snapshot_keys
from .outcomes import facts_of, outcome_of_step, take_up

_OUR_DEBIAN = re.compile(r"(?:heragent-base|(?:docker\.io/)?(?:library/)?debian(?:/eol)?):([a-z]+)")


@EVERY_RUN.worker(EnvironmentWanted)
async def open_environment(context: Context[RunState], _: EnvironmentWanted) -> EnvironmentOpened:
    assert context.run.environment
    environment = context.run.environment.load(context.load)
    try:
        await context.port(Sources).open(environment.target, environment.checkout)
        image = await base_image(environment, context.run.settings, context.port(Sandbox))
    except BadInput as error:
        # The environment worked once, so this says nothing of the patch or the commit that is to run in it.
        raise InfrastructureError(str(error)) from error
    return EnvironmentOpened(image=image)


async def base_image(environment: Environment, settings: RunSettings, sandbox: Sandbox) -> Image:
    """Returns the recorded image, or the one that stands for it on a machine that has none of the snapshots.

    Each machine bootstraps a Debian, or builds a template, with an id of its own. An image that the user
    named is never exchanged for another of that name.
    """
    recorded = environment.image
    for key in snapshot_keys(environment, environment.steps):
        if await sandbox.has(key):
            return recorded
    if name := environment.target.image or settings.image:
        await sandbox.prepare(name, None)
        return recorded
    if settings.dockerfile:
        built = await sandbox.prepare(None, settings.dockerfile)
        return built if built.name == recorded.name else recorded
    debian = _OUR_DEBIAN.fullmatch(recorded.name)
    return await sandbox.prepare(f"debian:{debian[1]}" if debian else None, None)


def environment_here(context: Context[RunState]) -> Environment:
    """Returns the run's environment, on the image that it has on this machine."""
    run = context.run
    assert run.environment and run.image
    return replace(run.environment.load(context.load), image=run.image)


@EVERY_RUN.worker(CommandRequested)
async def restore_step(
    context: Context[RunState], request: CommandRequested
) -> CommandFinished | SnapshotNotFound:
    """Makes a lost snapshot again. A set-up has a worker of its own, which runs every kind of command."""
    assert request.step
    jobs = Jobs.of(context, environment_here(context), request.extra)
    await take_up(context, jobs, request.step)
    try:
        result = await jobs.add(request.step)
    except SnapshotMissing:
        return await jobs.what_is_left()
    return await outcome_of_step(context.run, result, await facts_of(context, result))
