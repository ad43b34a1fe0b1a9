"""The workers that finish a task: they search its image, choose its controls, and store it."""

from anyio import to_thread
from msgspec.structs import replace

from ...events.base import Blob
from ...events.commands import SnapshotNotFound
from ...events.errors import Interrupted
from ...events.task import CONTROLS_KEPT, Control
from ...events.validation import (
    ControlProposed,
    CopiesListed,
    CopiesRequested,
    TaskRequested,
    TaskStored,
)
from ...projections.validation import Validation
from ..context import Context
from ..execution.checkouts import open_tree
from ..execution.jobs import Jobs
from ..execution.opening import environment_here
from ..execution.outcomes import facts_of, take_up
from ..observing.excerpt import headline
from ..observing.text import readable
from ..ports.sandbox import SnapshotMissing
from ..ports.source import Sources
from ..reading.repository import Repository
from ..roster import VALIDATION
from .assembling import validated_task
from .comparison import failing_controls, suite_of
from .controls.patches import control_patches
from .later_copies import FOUND_FILE, later_copies_script
from .patching import tests_in
from .scripts import TaskScripts
from .texts import Texts, files_in


@VALIDATION.worker(CopiesRequested)
async def find_copies(context: Context[Validation], _: CopiesRequested) -> CopiesListed | SnapshotNotFound:
    run, environment = context.run, environment_here(context)
    assert run.scripts and run.scripts.scripts and run.checkout
    repo, fix = (
        Repository(await open_tree(context), run.checkout, ""),
        context.load(run.fix) if run.fix else b"",
    )
    script = await to_thread.run_sync(lambda: later_copies_script(repo, files_in(fix)))
    own = TaskScripts.load(run.scripts.scripts, context.load).first_steps
    jobs = Jobs.of(context, environment, [*environment.steps, *own])
    await take_up(context, jobs, None)
    try:
        job = await jobs.job('exec bash "$JOB/step.sh"', {"step.sh": script.encode()})
        result = await jobs.run(replace(job, network=False))
    except SnapshotMissing:
        return await jobs.what_is_left()
    # A search that broke off must not pass for one that found nothing.
    if result.exit_code:
        said = headline((await facts_of(context, result)).text)
        raise Interrupted(f"the search for later copies of the project failed: {said}")
    found = readable(context.masker.mask(result.files.get(FOUND_FILE, b"")))
    return CopiesListed(paths=tuple(found.splitlines()))


@VALIDATION.worker(TaskRequested)
async def store_task(context: Context[Validation], _: TaskRequested) -> TaskStored | ControlProposed:
    run, environment = context.run, environment_here(context)
    assert run.environment and run.scripts and run.scripts.scripts
    controls = [control for patch in run.controls if (control := _tried(context, patch)).failing]
    if not controls or len(run.controls) < CONTROLS_KEPT:
        base, tests = (
            Texts.of(await open_tree(context)),
            context.load(run.test_patch) if run.test_patch else b"",
        )
        patches = await to_thread.run_sync(control_patches, base, tests, run.found.fail_to_pass, run.name)
        if untried := patches[len(run.controls) :]:
            return ControlProposed(patch=context.store(untried[0]))
    # The sources are on disk before the log says that there is a task.
    await context.port(Sources).keep(environment.target, environment.checkout)
    return TaskStored(task=validated_task(run, run.environment, run.scripts.scripts, controls, context.store))


def _tried(context: Context[Validation], patch: Blob) -> Control:
    suites = [
        suite_of(request.check, result, tests_in(context, result.tests), "")
        for request, result in context.run.patched.checks_on("after", patch)
        if request.check
    ]
    return Control(patch=patch, failing=failing_controls(context.run.found.fail_to_pass, suites))
