"""Using the environment that a run ended with: keeping it and entering it."""

from collections.abc import Sequence
from pathlib import Path

from ..agents.ports.sandbox import Sandbox
from ..agents.ports.source import Sources
from ..agents.workers.environments import Environment
from ..events.chain import Chain
from ..events.errors import BadInput
from ..events.reader import LogReader
from ..events.run import ContainerKept
from ..events.values import Step
from ..projections.check_script import HAND_OVER, without_change_of_user
from ..projections.exported import exported_scripts
from ..projections.run import Run
from ..projections.script import as_step
from ..projections.setup_script import HOME, LOAD_ENV, folder_of, step_script
from ..replay.outputs import runs_in
from .adapters.choosing import Host
from .adapters.docker.docker import open_sandbox
from .batch import Batch, new_id
from .needed import finished_steps, passed_steps


def environment_of(run: Run, steps: list[Step], sandbox: Sandbox, sources: Sources) -> Environment:
    if run.image is None:
        raise BadInput(f"{run.name} never reached a container, so it has no environment.")
    return Environment(run, steps, new_id(), sandbox, sources)


def script_files(run: Run) -> dict[str, bytes]:
    return {name: text.encode() for name, text in exported_scripts(run).items()}


async def whole_environment(run: Run, sandbox: Sandbox, sources: Sources) -> str:
    """The key of a snapshot that has been through every step and holds the repository."""
    steps = passed_steps(run)
    has_tree = any(step.layer == "project" for step in steps)
    return await snapshot_after(
        run, steps if has_tree else [*steps, as_step("repository", "true")], sandbox, sources
    )


async def snapshot_after(run: Run, steps: list[Step], sandbox: Sandbox, sources: Sources) -> str:
    environment = environment_of(run, steps, sandbox, sources)
    await environment.restore()
    job = await environment.job("", {})
    assert job.parent is not None
    return job.parent


async def keep_containers(batch: Batch) -> None:
    async with open_sandbox(batch.host.sandbox_options()) as sandbox:
        for run in runs_in(batch.reader):
            if run.finished and run.image and not run.container and not run.bench:
                environment = environment_of(run, passed_steps(run), sandbox, batch.host.sources())
                await environment.restore()
                kept = ContainerKept(
                    container=await sandbox.keep(await environment.job("", script_files(run)))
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


async def enter(run: Run, log: LogReader, host: Host, mount: Path | None, command: Sequence[str] = ()) -> int:
    """A shell or a command, after the steps that passed. The project's steps run again on a mount."""
    steps, root = finished_steps(run, log), run.bench.root if run.bench else run.root
    if mount and run.bench:
        raise BadInput(
            f"{run.name} has no script of its own to run on a folder. Mount it in {run.bench.name}."
        )
    again = [step for step in run.script.steps if mount and step.layer == "project"]
    files = script_files(run) | {
        f"step{n}.sh": step_script(step, run.root).encode() for n, step in enumerate(again)
    }
    lines = [
        f'bash "$JOB/step{n}.sh" || echo "That step failed; the shell opens anyway."'
        for n in range(len(again))
    ]
    if mount:
        # The checks would give a folder of root's to another user.
        for name, text in exported_scripts(run).items():
            files[f"for-root/{name}"] = without_change_of_user(text).encode()
        lines.append('[ "$(stat -c %u /app)" != 0 ] || cp "$JOB"/for-root/* "$JOB"')
        # What root built must not be left in the user's folder as root's.
        lines += [HAND_OVER, "hand_over 0 /app"]
    lines += [LOAD_ENV, f"export HOME={HOME}", f"cd {folder_of(root)}"]
    if not command and not run.bench:
        host.notify('Inside, the checks are `bash "$JOB/test.sh"` and `bash "$JOB/run.sh"`.')
    async with open_sandbox(host.sandbox_options()) as sandbox:
        environment = environment_of(
            run, [step for step in steps if step not in again], sandbox, host.sources()
        )
        await environment.restore()
        return await sandbox.shell(await environment.job("\n".join(lines), files), mount, command)
