"""Sandbox jobs for a run: each starts from the snapshot of a script prefix."""

import hashlib
from collections.abc import Sequence

from msgspec.structs import replace

from ...events.commands import SnapshotNotFound
from ...events.errors import InfrastructureError
from ...events.values import Check, Step
from ...projections.check_script import check_script
from ...projections.reproduction import Reproduction
from ...projections.run import Run
from ...projections.script import as_step, digest
from ...projections.setup_script import HOME, LOAD_ENV, step_script
from ..judging.integrity.watch import WATCH_AFTER, WATCH_BEFORE
from ..observing.excerpt import headline
from ..observing.indexes import ANSWER_SECONDS, questions_after
from ..observing.runner_hooks import hook_files, with_hooks
from ..observing.text import readable
from ..ports.sandbox import OWNER_UID, Job, JobResult, Sandbox, SnapshotMissing
from ..ports.source import Sources
from ..tasks.kit import PATCH_STEP, TASK_STEPS
from .caches import cache_files, with_caches

# Checks would do this anyway. Here the files are still in the top layer, where it copies nothing.
_HAND_OVER = f"find /app {HOME} -xdev -user root -exec chown -h {OWNER_UID}:{OWNER_UID} {{}} + 2>/dev/null"
_STEP = f"""bash "$JOB/step.sh"
status=$?
[ $status = 0 ] || for question in "$JOB"/index-*; do  # Away from the project, and so from its own addresses.
  [ -f "$question" ] || continue
  ({LOAD_ENV}; cd "$(mktemp -d)" && timeout {ANSWER_SECONDS} bash -o pipefail "$question") >/dev/null 2>&1
  echo $? >"$JOB/out/${{question##*/}}"
done
"""
_RUN_STEP = f"{WATCH_BEFORE}\n{_STEP}{WATCH_AFTER}\n{_HAND_OVER}\nexit $status\n"
_RUN_SHARED_STEP = f"{_STEP}exit $status\n"
_RUN_CHECK = 'REPORTS="$JOB/out" exec bash "$JOB/check.sh"\n'
# The mark is made before the check starts, in the one folder whose files come back.
DISABLED_MARK = "control.prepared"
TRIAL = "trial"  # The part of a request that tries a remedy's command.
_DISABLE = f'bash "$JOB/step.sh" || exit\ntouch "$JOB/out/{DISABLED_MARK}"\n'


class Environment:
    """The state after some steps. `name` is the same after a crash, so that jobs can be picked up."""

    def __init__(
        self, run: Run, steps: Sequence[Step], name: str, sandbox: Sandbox, sources: Sources
    ) -> None:
        bench = run.bench
        checkout = bench.checkout if bench else run.checkout
        assert run.image is not None and checkout is not None
        self.jobs: set[str] = set()
        self.steps = list(steps)
        self._run = run
        self._image = run.image.id
        self._checkout = checkout
        self._target = bench.target if bench else run.target
        self._root = bench.root if bench else run.root
        self._day = bench.day if bench else run.started_at[:10]
        self._name = name
        self._sandbox = sandbox
        self._sources = sources

    async def can_pick_up(self, step: Step | None) -> bool:
        """Whether an earlier process left a container of this work, or the snapshot of its `step`."""
        self.jobs |= {name for name in map(self._name_of, ("", TRIAL)) if await self._sandbox.knows(name)}
        return bool(self.jobs or (step and await self._sandbox.has(self._key([*self.steps, step]))))

    async def add(self, step: Step, part: str = "") -> JobResult:
        """Run a step and, if it passes, go on from its snapshot."""
        result = await self.run(await self._step_job(step, self.steps, part))
        if result.exit_code == 0:
            self.steps.append(step)
        return result

    async def trial_job(self, step: Step) -> Job:
        """A step in a container that is then thrown away."""
        return replace(await self._step_job(step, self.steps, ""), snapshot=None)

    async def check(self, check: Check, disable: str | None = None) -> JobResult:
        """With `disable`, as the negative control."""
        return await self.run(await self.check_job(check, disable))

    async def check_job(self, check: Check, disable: str | None = None) -> Job:
        settings = self._run.settings
        files = {"check.sh": check_script(check.name, [check], self._root, settings.check_as_root).encode()}
        if disable is not None:
            files["step.sh"] = step_script(as_step("disable", disable), self._root).encode()
        is_suite = check.kind in ("unit", "integration", "criterion")
        seconds = settings.test_seconds if is_suite else settings.check_seconds
        script = _RUN_CHECK
        if check.kind == "unit" and check.report and not settings.naive:
            run = self._run  # A task's bug may well be an endless loop, and is met in every round.
            usual = (run.bench or run).suite_seconds if run.view(Reproduction).kit else 0
            (script, seconds), files = with_hooks(check.report, seconds, usual), files | hook_files()
        job = await self.job(script if disable is None else _DISABLE + script, files)
        return replace(job, network=settings.check_network, limits=replace(job.limits, seconds=seconds))

    async def job(self, script: str, files: dict[str, bytes]) -> Job:
        """A job that starts from this environment, with the repository in place."""
        return await self._job(script, files, self.steps, "", needs_tree=True)

    async def run(self, job: Job) -> JobResult:
        """Raises `SnapshotMissing`."""
        self.jobs.add(job.name)
        return await self._sandbox.run(job)

    async def what_is_left(self) -> SnapshotNotFound:
        """The longest prefix that still has its snapshot."""
        kept = len(self.steps)
        while kept and not await self._sandbox.has(self._key(self.steps[:kept])):
            kept -= 1
        return SnapshotNotFound(steps=tuple(self.steps), kept=kept)

    async def restore(self) -> None:
        """Make the missing snapshots of a finished run. One that is still going asks for each as an event."""
        for index in range((await self.what_is_left()).kept, len(self.steps)):
            step = self.steps[index]
            job = await self._step_job(step, self.steps[:index], f"again{index}")
            try:
                result = await self._sandbox.run(job)
            except SnapshotMissing as error:
                raise InfrastructureError(
                    "a snapshot was removed as soon as it was made. Is the disk full?"
                ) from error
            await self._sandbox.forget(job.name)
            if result.exit_code:
                raise InfrastructureError(
                    f"step {step.name} had passed, but failed when its lost snapshot was made again: "
                    f"{headline(readable(result.output))}"
                )

    def _name_of(self, part: str) -> str:
        return f"{self._name}-{part}" if part else self._name

    async def _step_job(self, step: Step, before: Sequence[Step], part: str) -> Job:
        has_tree = step.layer == "project"
        script = _RUN_STEP if has_tree or step.author != "rule" else _RUN_SHARED_STEP
        files = {"step.sh": step_script(step, self._root).encode()}
        files |= {name: text.encode() for name, text in questions_after(step.command).items()}
        cache = None
        if step.name.startswith(TASK_STEPS):  # They change the project on purpose, so nothing watches them.
            script = f"{_STEP}{_HAND_OVER}\nexit $status\n"
        elif has_tree and all(one.author == "rule" for one in (*before, step)):
            (script, cache), files = self._with_cache(script, [*before, step]), files | cache_files()
        job = await self._job(script, files, before, part, has_tree)
        network = step.name != PATCH_STEP or self._run.settings.check_network
        return replace(job, snapshot=self._key([*before, step]), network=network, cache=cache)

    def _with_cache(self, script: str, steps: Sequence[Step]) -> tuple[str, str]:
        """A cache is one repository's, and lasts a day as snapshots do."""
        target = self._target
        place = target.path or (target.url or "").lower().removesuffix(".git")
        so_far = digest(*(step_script(replace(step, why=""), self._root) for step in steps))
        return with_caches(script, so_far), digest(place, self._image, self._day)

    def snapshots(self) -> list[str]:
        """The keys after each step."""
        return [self._key(self.steps[: count + 1]) for count in range(len(self.steps))]

    async def _job(
        self, script: str, files: dict[str, bytes], before: Sequence[Step], part: str, needs_tree: bool
    ) -> Job:
        run = self._run
        copy = needs_tree and not any(step.layer == "project" for step in before)
        return Job(
            name=self._name_of(part),
            batch=run.batch,
            run=run.run_id,
            image=self._image,
            parent=self._key(before) if before else None,
            script=script,
            files=files,
            tree=(await self._sources.open(self._target, self._checkout)).folder if copy else None,
            limits=run.settings.limits,
        )

    def _key(self, steps: Sequence[Step]) -> str:
        """Covers the base image, the steps as they run and, once it is copied in, the tree.

        It covers the day too: package lists go stale, and a result from last month proves little today.
        """
        key = hashlib.sha256(f"{self._image}\0{self._day}\0{_RUN_STEP}".encode())
        for step in steps:
            tree = self._checkout.tree if step.layer == "project" else ""
            key.update(f"\0{tree}\0{step.author}\0{step_script(step, self._root)}".encode())
        return key.hexdigest()
