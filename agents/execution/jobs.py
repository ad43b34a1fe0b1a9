"""Sandbox jobs for a run: each starts from the snapshot of a script prefix."""

import hashlib
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from ...events.commands import SnapshotNotFound
from ...events.environment import Site
from ...events.errors import InfrastructureError
from ...events.values import Check, Limits, Step
from ...projections.check_script import check_script
from ...projections.script import as_step, digest
from ...projections.setup_script import ENV_FILE, HOME, step_script
from ...projections.state import RunState
from ..context import Context
from ..judging.evidence import PORTS
from ..judging.integrity.watch import WATCH_AFTER, WATCH_BEFORE
from ..observing.excerpt import headline
from ..observing.indexes import ANSWER_SECONDS, questions_after
from ..observing.runner_hooks import hook_files, with_hooks, within, without_waiting
from ..observing.text import readable
from ..ports.sandbox import OWNER_UID, Job, JobResult, Sandbox, SnapshotMissing
from ..ports.source import Sources
from .caches import cache_files, with_caches


def _program(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")


# These steps change the project on purpose, so nothing watches them. No step of a script has a colon.
TASK_STEPS = "task:"
PATCH_STEP = f"{TASK_STEPS}patch"  # It runs a stranger's patch, and so has no network.
_STEP = f"answer_seconds={ANSWER_SECONDS} environment={ENV_FILE}\n{_program('run_step.sh')}"
_GIVE_AWAY = f"home={HOME} owner={OWNER_UID}\n{_program('give_away.sh')}"
_RUN_STEP = f"{WATCH_BEFORE}\n{_STEP}{WATCH_AFTER}\n{_GIVE_AWAY}\nexit $status\n"
_RUN_SHARED_STEP = f"{_STEP}exit $status\n"
_RUN_CHECK = 'REPORTS="$JOB/out" exec bash "$JOB/check.sh"\n'
_WATCH_PORTS = f'perl "$JOB/watch_ports.pl" "$JOB/out/{PORTS}" >/dev/null 2>&1\n'
# The mark is made before the check starts, in the one folder whose files come back.
DISABLED_MARK = "control.prepared"
TRIAL = "trial"  # This names the part of a request that tries a repair's command.
_DISABLE = f'bash "$JOB/step.sh" || exit\ntouch "$JOB/out/{DISABLED_MARK}"\n'


def snapshot_keys(site: Site, steps: Sequence[Step]) -> list[str]:
    """Returns the key after each step, which covers the image, the steps and, once copied in, the tree.

    It covers the day too: package lists go stale, and a result from last month proves little today.
    """
    key, keys = hashlib.sha256(f"{site.image.id}\0{site.day}\0{_RUN_STEP}".encode()), list[str]()
    for step in steps:
        tree = site.checkout.tree if step.layer == "project" else ""
        key.update(f"\0{tree}\0{step.author}\0{step_script(step, site.root)}".encode())
        keys.append(key.hexdigest())
    return keys


class Jobs:
    """Makes and runs the jobs that follow some steps. `name` outlasts a crash, so they can be picked up."""

    def __init__(
        self, run: RunState, site: Site, steps: Sequence[Step], name: str, sandbox: Sandbox, sources: Sources
    ) -> None:
        self.started: set[str] = set()
        self.steps = list(steps)
        self._run = run
        self._site = site
        self._name = name
        self._sandbox = sandbox
        self._sources = sources
        self.seconds_left = math.inf  # No job may take longer, whatever its own limit.

    @classmethod
    def of(cls, context: Context[RunState], site: Site, steps: Sequence[Step], name: str = "") -> Self:
        """Returns the jobs of a worker's request."""
        name = f"{context.run.run_id}-{name or context.seq}"
        return cls(context.run, site, steps, name, context.port(Sandbox), context.port(Sources))

    async def can_pick_up(self, step: Step | None) -> bool:
        """Tells whether an earlier process left a container of this work, or the snapshot of its `step`."""
        self.started |= {name for name in map(self._name_of, ("", TRIAL)) if await self._sandbox.knows(name)}
        return bool(self.started or (step and await self._sandbox.has(self._key([*self.steps, step]))))

    async def add(self, step: Step, part: str = "") -> JobResult:
        """Runs a step and, if it passes, goes on from its snapshot."""
        result = await self.run(await self._step_job(step, self.steps, part))
        if result.exit_code == 0:
            self.steps.append(step)
        return result

    async def trial_job(self, step: Step) -> Job:
        """Returns a job that runs a step in a container which is then thrown away."""
        return replace(await self._step_job(step, self.steps, ""), snapshot=None)

    async def check_job(
        self, check: Check, disable: str | None = None, usual_seconds: float = 0, *, is_setup: bool = False
    ) -> Job:
        """Returns the job that runs a check.

        `disable` makes it the negative control, and `usual_seconds` lets a hang be noticed sooner. The hooks
        change what a suite does only in a set-up.
        """
        settings = self._run.settings
        files = {
            "check.sh": check_script(check.name, [check], self._site.root, settings.check_as_root).encode()
        }
        if disable is not None:
            files["step.sh"] = step_script(as_step("disable", disable), self._site.root).encode()
        is_suite = check.kind in ("unit", "integration", "criterion")
        seconds = settings.test_seconds if is_suite else settings.check_seconds
        script = _RUN_CHECK
        if check.kind == "unit" and check.report and not settings.naive:
            (script, seconds), files = (
                with_hooks(check.report, seconds, usual_seconds),
                files | hook_files(),
            )
            is_offline = not settings.check_network and settings.sandbox != "local"
            script = without_waiting(is_offline) * is_setup + script
            # A control that was stopped would pass for one that failed.
            script = within(self.seconds_left, seconds) * (is_setup and disable is None) + script
        elif check.level == "runnable" and check.source.author != "rule":
            script, files["watch_ports.pl"] = _WATCH_PORTS + script, _program("watch_ports.pl").encode()
        job = await self.job(script if disable is None else _DISABLE + script, files)
        return replace(job, network=settings.check_network, limits=self._limits(seconds))

    async def job(self, script: str, files: dict[str, bytes]) -> Job:
        """Returns a job that starts after these steps, with the repository in place."""
        return await self._job(script, files, self.steps, "", needs_tree=True)

    async def run(self, job: Job) -> JobResult:
        """Raises `SnapshotMissing`."""
        self.started.add(job.name)
        return await self._sandbox.run(job)

    async def what_is_left(self) -> SnapshotNotFound:
        """Returns the outcome that names the longest prefix of the steps which still has its snapshot."""
        kept = len(self.steps)
        while kept and not await self._sandbox.has(self._key(self.steps[:kept])):
            kept -= 1
        return SnapshotNotFound(steps=tuple(self.steps), kept=kept)

    async def restore(self) -> None:
        """Makes the missing snapshots of a finished run.

        A run that is still going asks for each with an event.
        """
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
        files = {"step.sh": step_script(step, self._site.root).encode()}
        files |= {name: text.encode() for name, text in questions_after(step.command).items()}
        cache = None
        if step.name.startswith(TASK_STEPS):
            script = f"{_STEP}{_GIVE_AWAY}\nexit $status\n"
        elif has_tree and all(one.author == "rule" for one in (*before, step)):
            (script, cache), files = self._with_cache(script, [*before, step]), files | cache_files()
        job = await self._job(script, files, before, part, has_tree)
        network = step.name != PATCH_STEP or self._run.settings.check_network
        return replace(job, snapshot=self._key([*before, step]), network=network, cache=cache)

    def _with_cache(self, script: str, steps: Sequence[Step]) -> tuple[str, str]:
        """Returns the script with caches lent to it, and the cache's key.

        A cache belongs to one repository, and lasts a day as snapshots do.
        """
        target = self._site.target
        place = target.path or (target.url or "").lower().removesuffix(".git")
        so_far = digest(*(step_script(replace(step, why=""), self._site.root) for step in steps))
        return with_caches(script, so_far), digest(place, self._site.image.id, self._site.day)

    async def _job(
        self, script: str, files: dict[str, bytes], before: Sequence[Step], part: str, needs_tree: bool
    ) -> Job:
        run = self._run
        copy = needs_tree and not any(step.layer == "project" for step in before)
        return Job(
            name=self._name_of(part),
            batch=run.batch,
            run=run.run_id,
            image=self._site.image.id,
            parent=self._key(before) if before else None,
            script=script,
            files=files,
            tree=(await self._sources.open(self._site.target, self._site.checkout)).folder if copy else None,
            limits=self._limits(run.settings.limits.seconds),
        )

    def _limits(self, seconds: float) -> Limits:
        return replace(self._run.settings.limits, seconds=min(seconds, self.seconds_left))

    def _key(self, steps: Sequence[Step]) -> str:
        return snapshot_keys(self._site, steps)[-1]
