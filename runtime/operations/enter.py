"""Using the environment that a run ended with: entering it, and keeping a container of it."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from ...agents.execution.jobs import Jobs
from ...agents.execution.opening import base_image
from ...agents.ports.sandbox import Sandbox
from ...agents.ports.source import Sources
from ...agents.tasks.scripts import TaskScripts
from ...events.chain import Chain
from ...events.environment import Environment
from ...events.errors import BadInput
from ...events.reader import LogReader
from ...events.run import ContainerKept
from ...events.values import Step
from ...projections.check_script import HAND_OVER, without_change_of_user
from ...projections.kinds import setup_of
from ...projections.run import Run
from ...projections.setup_script import HOME, LOAD_ENV, folder_of, step_script
from ...projections.state import RunState
from ...projections.validation import Validation
from ...replay.exports.environment import scripts_of
from ...replay.outputs import runs_in
from ...replay.stored import SourcesWithHistory, environment_in, task_in
from ..adapters.choosing import Host
from ..adapters.docker.docker import open_sandbox
from ..batch.batch import Batch
from ..batch.finding import only_run
from ..batch.ids import new_id
from ..batch.snapshots import task_steps


def environment_of(log: LogReader, run: RunState) -> Environment:
    if (stored := environment_in(log, run)) is None:
        raise BadInput(f"{run.name} never reached a container, so it has no environment.")
    return stored.load(log.load)


async def jobs_after(
    steps: Sequence[Step], environment: Environment, run: RunState, sandbox: Sandbox, sources: Sources
) -> Jobs:
    """Returns the jobs that follow these steps, having made again any snapshot that this machine lacks."""
    here = replace(environment, image=await base_image(environment, run.settings, sandbox))
    jobs = Jobs(run, here, steps, new_id(), sandbox, sources)
    await jobs.restore()
    return jobs


async def keep_containers(batch: Batch) -> None:
    async with open_sandbox(batch.host.sandbox_options()) as sandbox:
        for run in runs_in(batch.reader):
            if run.finished and run.image and not run.container and setup_of(run):
                environment, sources = environment_of(batch.reader, run), batch.host.sources(batch.folder)
                jobs = await jobs_after(environment.passed_steps, environment, run, sandbox, sources)
                kept = ContainerKept(
                    container=await sandbox.keep(await jobs.job("", scripts_of(environment)))
                )
                chain = Chain(run.run_id, batch.masker, run.seq, run.head)
                run.apply(chain.seal(kept, None))
                await batch.writer.append(chain.take())
                batch.note(run)
        batch.publish()
        if sandbox.engine_url:
            batch.host.notify(
                f"Kept containers are on DOCKER_HOST={sandbox.engine_url}, until `heragent clean`."
            )


async def _steps_to_task(run: RunState, log: LogReader, sources: SourcesWithHistory) -> list[Step]:
    """Returns the steps that lead from a run's environment to where a solver works."""
    if isinstance(run, Validation) and (task := await task_in(log, run, sources)):
        return TaskScripts.load(task.scripts, log.load).first_steps
    return [] if setup_of(run) else task_steps(run, log)


async def enter(
    batch: Path,
    project: str | None,
    host: Host,
    mount: Path | None = None,
    command: Sequence[str] = (),
    *,
    network: bool = False,
) -> int:
    """Runs a shell or a command after the steps that passed, and returns its exit code.

    A task has the network only on request, since a solver could fetch a release that holds the fix.
    """
    with LogReader(batch) as log:
        run = only_run(log, project)
        environment, is_own = environment_of(log, run), setup_of(run) is not None
        sources = host.sources(log.path.parent)
        steps = [*environment.passed_steps, *([] if mount else await _steps_to_task(run, log, sources))]
    network = network or isinstance(run, Run)
    if mount and not is_own:
        raise BadInput(
            f"{run.name} has no script of its own to run on a folder. Mount it in {environment.name}."
        )
    if mount and not network:
        raise BadInput(
            f"--mount runs the steps of {run.name} again, and a task has no network. Add --network."
        )
    # The project's own steps run again on a mounted folder.
    again = [step for step in environment.steps if mount and step.layer == "project"]
    files = (scripts_of(environment) if is_own else {}) | {
        f"step{n}.sh": step_script(step, environment.root).encode() for n, step in enumerate(again)
    }
    lines = [
        f'bash "$JOB/step{n}.sh" || echo "That step failed; the shell opens anyway."'
        for n in range(len(again))
    ]
    if mount:
        # The checks would give a folder of root's to another user.
        for name, text in environment.scripts.items():
            files[f"for-root/{name}"] = without_change_of_user(text).encode()
        lines.append('[ "$(stat -c %u /app)" != 0 ] || cp "$JOB"/for-root/* "$JOB"')
        # What root built must not be left in the user's folder as root's.
        lines += [HAND_OVER, "hand_over 0 /app"]
    lines += [LOAD_ENV, f"export HOME={HOME}", f"cd {folder_of(environment.root)}"]
    if is_own and not command:
        host.notify('Inside, the checks are `bash "$JOB/test.sh"` and `bash "$JOB/run.sh"`.')
    async with open_sandbox(host.sandbox_options()) as sandbox:
        kept = [step for step in steps if step not in again]
        jobs = await jobs_after(kept, environment, run, sandbox, sources)
        job = await jobs.job("\n".join(lines), files)
        return await sandbox.shell(replace(job, network=network), mount, command)
