"""Writes exports: what the log gives, together with the checkout or the image where a format needs one."""

import json
import os
import re
import shutil
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path

import msgspec
from anyio import to_thread

from ..events.errors import BadInput
from ..events.reader import LogReader
from ..projections.reproduction import MARKS, Reproduction
from ..projections.run import Run
from ..replay.exports import environment, tasks
from ..replay.exports.environment import REPOSITORY, Files
from ..replay.exports.trajectories import trajectory
from ..replay.flaky import KnownFlaky
from ..replay.outputs import plain_folder, runs_in, write_atomically
from ..replay.tasks import Task, task_of
from .adapters.choosing import Host
from .adapters.docker.docker import open_sandbox
from .cli.batches import only_run
from .finished import snapshot_after, whole_environment
from .publishing import build_image, push_image, save_image

# The formats that are one JSON Lines file, and its name when --out is a folder.
_LINES = {
    "envbench": "scripts.jsonl",
    "swebench": "instances.jsonl",
    "huggingface": "tasks.jsonl",
    "jsonl": "trajectories.jsonl",
}
FORMATS = ("dockerfile", "image", "devcontainer", "harbor", *_LINES)
_TASK_FORMATS = ("harbor", "swebench", "huggingface")


class Unfit(Exception):
    """This run has nothing to give in this format."""


class Wishes(msgspec.Struct, frozen=True, kw_only=True):
    """Which tasks are exported, and what becomes of their images."""

    without: tuple[str, ...] = ()  # Marks, beside `breaks_tests`.
    allow: tuple[str, ...] = ()
    since: str | None = None  # Dates, as 2024-05-01.
    until: str | None = None
    max_fix_lines: int | None = None
    build: bool = False
    push: str | None = None  # A registry and the start of the images' names.

    def objection_to(self, run: Run) -> str | None:
        facts = run.view(Reproduction).task_summary()
        day = (facts["created_at"] or (run.checkout and run.checkout.committed_at) or "")[:10]
        if marks := [one for one in facts["marks"] if one in {"breaks_tests", *self.without} - {*self.allow}]:
            return f"it is marked {marks[0]}" + " (--allow breaks_tests keeps it)" * (
                marks[0] not in self.without
            )
        if (self.since and day < self.since) or (self.until and (day or "9") > self.until):
            return f"it is dated {day}" if day else "it has no date"
        is_large = self.max_fix_lines is not None and facts["fix_lines"] > self.max_fix_lines
        return f"its fix has {facts['fix_lines']} lines" if is_large else None


async def export_runs(
    log: LogReader, names: Mapping[str, str], name: str, out: Path, host: Host, wishes: Wishes
) -> dict[str, str]:
    """Where each project went. `names` are by run id."""
    if name not in FORMATS or {*wishes.without, *wishes.allow} - {*MARKS}:
        raise BadInput(f"The formats are {', '.join(FORMATS)}, and the marks are {', '.join(MARKS)}.")
    if (wishes.build or wishes.push) and name not in _TASK_FORMATS:
        raise BadInput(
            f"--build and --push make the images of tasks. Use them with {', '.join(_TASK_FORMATS)}."
        )
    if wishes.push and not re.fullmatch(
        r"[A-Za-z0-9][\w.:-]*(/[a-z0-9][a-z0-9_.-]*)*/?", wishes.push, re.ASCII
    ):
        raise BadInput(
            f"--push {wishes.push!r} cannot start an image's name. Write it like registry.example/team."
        )
    written: dict[str, str] = {}
    exporter = Exporter(name, out, log, host, wishes, several=len(names) > 1)
    for run_id, called in names.items():
        try:
            written[called] = str(await exporter.add(Run.of(log.records(run_id))))
        except Unfit as reason:
            host.notify(f"{called} is left out: {reason}.")
    exporter.close()
    if not written:
        raise BadInput(f"no project of {log.path.parent} can be exported as {name}.")
    return written


class Exporter:
    def __init__(
        self, name: str, out: Path, log: LogReader, host: Host, wishes: Wishes, *, several: bool
    ) -> None:
        self._name = name
        self._out = out
        self._log = log
        self._flaky = KnownFlaky(runs_in(log))
        self._host = host
        self._wishes = wishes
        self._several = several
        self._rows: list[bytes] = []
        is_file = out.suffix in (".jsonl", ".json") and name != "huggingface"
        self._file = out if is_file else out / _LINES.get(name, "")
        self._copies: dict[str, Path] = {}  # The first copy of each tree.

    async def add(self, run: Run) -> Path:
        if self._name != "jsonl" and run.finished is None:
            raise Unfit("it has not finished")
        if self._name not in ("jsonl", *_TASK_FORMATS) and run.standing.level == "none":
            raise Unfit(
                f"it worked in the set-up of {run.bench.name}"
                if run.bench
                else "it has no certified environment"
            )
        write: Callable[[Run], Awaitable[Path]] = getattr(self, f"_{self._name}")
        return await write(run)

    def close(self) -> None:
        if self._rows:
            is_array = self._file.suffix == ".json"
            write_atomically(
                self._file,
                b"[%s]\n" % b",\n".join(self._rows) if is_array else b"\n".join([*self._rows, b""]),
            )
        if self._rows and self._name == "huggingface" and not (self._out / "README.md").exists():
            write_atomically(self._out / "README.md", tasks.DATASET_CARD.encode())

    def _row(self, row: object) -> Path:
        self._rows.append(json.dumps(row).encode())
        return self._file

    def _folder(self, run: Run) -> Path:
        return self._out / plain_folder(run) if self._several else self._out

    async def _task(self, run: Run) -> tuple[Task, Run]:
        """With the run whose set-up it uses."""
        task = await task_of(run, self._log, self._host.sources(), self._flaky)
        if task is None:
            found = run.view(Reproduction).summary()
            raise Unfit(
                found["reason"] if found and not found["reproduced"] else "it has no passing tests, or no fix"
            )
        if reason := self._wishes.objection_to(run):
            raise Unfit(reason)
        return task, only_run(self._log, run.bench.name) if run.bench else run

    async def _write(self, folder: Path, files: Files, run: Run | None = None, context: str = "") -> Path:
        """With a run, its checkout goes into the build context too."""
        for name in [*files, *([f"{context}{REPOSITORY}"] if run else [])]:
            if (folder / name).exists():
                raise BadInput(
                    f"{folder / name} exists, and an export overwrites nothing. Give another --out."
                )
        if run and run.checkout:
            place, first = folder / f"{context}{REPOSITORY}", self._copies.get(run.checkout.tree)
            source = first or (await self._host.sources().open(run.target, run.checkout)).folder
            await to_thread.run_sync(
                lambda: shutil.copytree(source, place, True, copy_function=_link if first else shutil.copy2)
            )
            self._copies.setdefault(run.checkout.tree, place)
        for name, content in files.items():
            write_atomically(folder / name, content)
        return folder

    async def _dockerfile(self, run: Run) -> Path:
        return await self._write(self._folder(run), environment.build_context(run, self._log), run)

    async def _devcontainer(self, run: Run) -> Path:
        return await self._write(self._folder(run), environment.devcontainer(run))

    async def _harbor(self, run: Run) -> Path:
        task, owner = await self._task(run)
        context = {
            f"environment/{name}": data for name, data in tasks.graded_context(owner, self._log, task).items()
        }
        files = tasks.harbor_task(run, task, await self._task_image(run, task, owner))
        return await self._write(self._folder(run), files | context, owner, "environment/")

    async def _envbench(self, run: Run) -> Path:
        return self._row(environment.envbench_row(run))

    async def _jsonl(self, run: Run) -> Path:
        return self._row(trajectory(run, self._log))

    async def _swebench(self, run: Run) -> Path:
        task, owner = await self._task(run)
        image = await self._task_image(run, task, owner) or tasks.image_name(task, None)
        await self._write(
            self._file.with_suffix(".images") / task.name, tasks.graded_context(owner, self._log, task), owner
        )
        return self._row(tasks.swebench_row(run, task, image))

    _huggingface = _swebench

    async def _task_image(self, run: Run, task: Task, owner: Run) -> str | None:
        """On the very snapshots in which the task was found, so that tasks share those layers."""
        if not (self._wishes.build or self._wishes.push):
            return None
        image, (*shared, own) = tasks.image_name(task, self._wishes.push), task.kit.first_steps
        async with open_sandbox(self._host.sandbox_options()) as sandbox:
            steps = [*task.bench.steps, *shared, tasks.grader_step(), own]
            snapshot = await snapshot_after(run, steps, sandbox, self._host.sources())
            api, files = (await sandbox.engine()).api, environment.scripts_of(owner) | tasks.grader_files()
            await build_image(api, snapshot, image, owner, files, [tasks.TESTBED])
            if self._wishes.push:
                await push_image(api, image)
            self._host.notify(
                f"{image} is " + ("pushed." if self._wishes.push else f"on DOCKER_HOST={sandbox.engine_url}.")
            )
        return image

    async def _image(self, run: Run) -> Path:
        """An archive for `docker load`, of the very snapshot that was certified."""
        path = (
            self._out
            if self._out.suffix == ".tar" and not self._several
            else self._out / f"{plain_folder(run)}.tar"
        )
        if path.exists():
            raise BadInput(f"{path} exists, and an export overwrites nothing. Give another --out.")
        name = re.sub(r"[^a-z0-9]+", "-", run.started.folder.lower()).strip("-") or "project"
        tag = f"heragent/{name}:{run.run_id}"
        async with open_sandbox(self._host.sandbox_options()) as sandbox:
            snapshot = await whole_environment(run, sandbox, self._host.sources())
            api = (await sandbox.engine()).api
            await build_image(api, snapshot, tag, run, environment.scripts_of(run))
            await save_image(api, tag, path)
            await api.remove(f"images/{tag}")
        return path


def _link(source: str, target: str) -> None:
    """A thousand tasks of one set-up must not take a thousand copies of its tree."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
