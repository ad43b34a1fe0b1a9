"""Real signals to the real command, on a real engine."""

import contextlib
import io
import json
import os
import shlex
import signal
import subprocess
import tarfile
import uuid
from random import Random

import anyio
import pytest
from heragent.events.commands import CommandFinished, CommandRequested
from heragent.events.reader import LogReader
from heragent.events.run import PhaseOpened, RequestInterrupted, RunFinished, RunStarted
from heragent.runtime.adapters.docker import labels
from heragent.runtime.adapters.docker.api import Refused
from heragent.runtime.adapters.docker.archives import END, file_entry
from heragent.runtime.adapters.docker.containers import Container, labelled_containers
from heragent.runtime.adapters.docker.docker import open_sandbox
from heragent.runtime.adapters.docker.private import PrivateEngine
from support.cli import HERAGENT, OFFLINE, environment, project
from support.docker import own_engine, shared_options

pytestmark = [pytest.mark.docker, pytest.mark.anyio]

PATIENCE_SECONDS = 900
WORK = [*OFFLINE, "--require", "none"]
CHECKS = ["--test-command", "bash tests/unit.sh", "--run-command", "bash tests/use.sh"]
# Counts its starts, each under a name that no other container has, and lasts until the test lets it go.
LONG_COMMAND = """\
echo "start $(cat /proc/sys/kernel/random/uuid)" >>/tmp/counter
until [ -e /tmp/go ]; do sleep 0.2; done
cat /tmp/counter
"""


def script_project(long=False, passes=True):
    unit = f'set -e\ntest "$(./shout hello)" = {"HELLO" if passes else "other"}\n'
    return {
        "shout": '#!/bin/sh\necho "$1" | tr a-z A-Z\n',
        "tests/unit.sh": unit + (LONG_COMMAND if long else "sleep 1\n"),
        "tests/use.sh": "./shout 'real work' | grep 'REAL WORK'\n",
    }


def make_project(long=False):
    """Here the time goes into a step, whose container becomes a snapshot."""
    return {
        "Makefile": "shout: shout.c\n\tsh tests/pause.sh\n\t$(CC) -o shout shout.c\n",
        "shout.c": '#include <stdio.h>\nint main(void) { return puts("HELLO") < 0; }\n',
        "tests/pause.sh": LONG_COMMAND if long else "sleep 2\n",
        "tests/unit.sh": 'test "$(./shout)" = HELLO\n',
        "tests/use.sh": "./shout | grep HELLO\n",
    }


class Watched:
    """A batch, the processes that work on it, and its containers."""

    def __init__(self, folder, api, variables):
        self.folder, self.api, self.process = folder, api, None
        self.out = folder / "batch"
        self._variables = variables
        self._has_log = False

    def run(self, projects, *options):
        for name, files in projects.items():
            # Unlike any other tree, so that no step is answered from the snapshots of another batch.
            project(self.folder / name, files | {"salt.txt": uuid.uuid4().hex})
        self.start("run", *projects, *CHECKS, *WORK, "--out", self.out, *options)

    def resume(self):
        self.start("resume", self.out, *WORK)

    def start(self, *arguments):
        with (self.folder / "said").open("w") as said:
            self.process = subprocess.Popen(
                [*HERAGENT, *map(str, arguments)],
                cwd=self.folder,
                env=environment(self.folder, **self._variables),
                stdin=subprocess.DEVNULL,
                stdout=said,
                stderr=said,
                start_new_session=True,
            )

    def kill(self):
        self.process.kill()
        assert self.process.wait() == -signal.SIGKILL, self.said()

    def said(self):
        return (self.folder / "said").read_text()

    async def until(self, look):
        with anyio.fail_after(PATIENCE_SECONDS):
            while not (found := await look()):
                assert self.process.poll() is None, self.said()
                await anyio.sleep(0.05)
        return found

    async def until_more_than(self, count, kind=object):
        async def enough():
            return len(self.events(kind)) > count

        await self.until(enough)

    async def end(self, seconds=PATIENCE_SECONDS):
        return await anyio.to_thread.run_sync(self.process.wait, seconds)

    async def finish(self):
        """Let the long command go, and return the exit code."""
        container, _ = await self.until(self.long_command)
        await container.upload("/tmp", file_entry("go", b"") + END)
        return await self.end()

    def events(self, kind=object):
        self._has_log = self._has_log or (self.process and "Batch " in self.said())
        if not self._has_log:
            return []
        with LogReader(self.out) as log:
            return [record.event for record in log.records() if isinstance(record.event, kind)]

    def outputs(self):
        with LogReader(self.out) as log:
            return [log.load(event.output) for event in self.events(CommandFinished)]

    def results(self):
        return json.loads((self.out / "project_results.json").read_text())

    def ending(self):
        """Every verdict, and every file of every project."""
        same = ("level", "paper_level", "levels", "tests", "outcome", "repairs")
        verdicts = {name: [result[key] for key in same] for name, result in self.results().items()}
        return verdicts, {path.relative_to(self.out): path.read_text() for path in self.out.glob("*/*")}

    async def containers(self):
        started = self.events(RunStarted)
        return await labelled_containers(self.api, {labels.BATCH: started[0].batch}) if started else []

    async def left_behind(self):
        ours = labels.matching({labels.BATCH: self.events(RunStarted)[0].batch})
        volumes = (await self.api.call("GET", "volumes", {"filters": ours}))["Volumes"] or []
        files = [*self.out.glob("events.db?*"), *self.out.rglob(".*")]
        return [*await self.containers(), *volumes, *files]

    async def long_command(self):
        """Its container and its counter, if it is in flight."""
        for found in await self.containers():
            container = Container(self.api, found["Id"])
            if found["State"] == "running" and (counter := await read(container, "/tmp/counter")):
                return container, counter
        return None


async def read(container, path):
    with contextlib.suppress(Refused):
        async with container.api.stream("GET", f"{container.path}/archive", {"path": path}) as response:
            archive = io.BytesIO(await response.read())
        with tarfile.open(fileobj=archive) as tar:
            return tar.extractfile(tar.next()).read()
    return None


@contextlib.asynccontextmanager
async def watching(folder, options=None):
    variables = {"HERAGENT_HOME": str(options.home)} if options else {}
    folder.mkdir(exist_ok=True)
    async with open_sandbox(options or shared_options()) as sandbox:
        batch = Watched(folder, (await sandbox.engine()).api, variables)
        batch.base = await sandbox.prepare(None, None)
        try:
            yield batch
        finally:
            if batch.process:
                batch.process.kill()
                batch.process.wait()
            for found in await batch.containers():
                await Container(batch.api, found["Id"]).remove()


FEW = {"long": script_project(long=True), "quick": script_project()}
MANY = {
    "long": make_project(long=True),
    **{f"make{number}": make_project() for number in range(2)},
    **{f"script{number}": script_project() for number in range(3)},
    "failing": script_project(passes=False),
}


@pytest.mark.parametrize(("projects", "kills"), [(FEW, 3), pytest.param(MANY, 20, marks=pytest.mark.full)])
async def test_a_batch_that_is_killed_at_random_ends_as_an_unbroken_one(tmp_path, projects, kills):
    random = Random(kills)
    async with watching(tmp_path / "unbroken") as unbroken, watching(tmp_path / "broken") as batch:
        unbroken.run(projects, "-w", "3")
        assert await unbroken.finish() == 0, unbroken.said()
        assert {name: result["level"] for name, result in unbroken.results().items()} == {
            name: "none" if name == "failing" else "runnable" for name in projects
        }

        batch.run(projects, "-w", "2")
        _, counter = await batch.until(batch.long_command)
        for _ in range(kills):
            await anyio.sleep(random.uniform(0, 2))
            batch.kill()
            before = batch.events()
            batch.start("resume", batch.out, "-w", "2", *WORK)
            await batch.until_more_than(len(before))
            assert batch.events()[: len(before)] == before
        if await batch.finish() == 3:  # Five kills in a row can cost one request its container.
            assert "interrupted 5 times" in batch.said()
            batch.resume()
            await batch.end()
        assert batch.process.returncode == 0, batch.said()

        assert batch.ending() == unbroken.ending()
        assert len(batch.events(CommandFinished)) == len(unbroken.events(CommandFinished))
        (output,) = [output for output in batch.outputs() if b"start " in output]
        assert (output.count(b"start "), counter in output) == (1, True)
        assert await batch.left_behind() == []


async def test_ctrl_c_removes_our_containers_spares_a_strangers_and_says_how_to_continue(tmp_path):
    projects = FEW | {"failing": script_project(passes=False)}
    async with watching(tmp_path) as batch:
        stranger = Container(batch.api, f"stranger-{uuid.uuid4().hex}")
        settings = {"Image": batch.base.id, "Cmd": ["sleep", "3600"], "HostConfig": {"NetworkMode": "none"}}
        await stranger.create(settings)
        try:
            await stranger.start()
            batch.run(projects)
            await batch.until_more_than(1, RunFinished)
            await batch.until(batch.long_command)
            os.killpg(batch.process.pid, signal.SIGINT)
            assert await batch.end(60) == 130, batch.said()
            assert (await batch.left_behind(), await stranger.status()) == ([], "running")
        finally:
            await stranger.remove()
        assert [result["outcome"] for result in batch.results().values()] == ["unfinished", *["finished"] * 2]
        assert batch.results()["failing"]["levels"]["testable"]["verdict"] == "failed"
        batch.start(*shlex.split(batch.said().rpartition("Continue with: heragent")[2]))
        await batch.finish()
        assert batch.results()["long"]["level"] == "runnable"


async def test_a_container_that_dies_mid_command_is_run_again_and_nothing_is_repaired(tmp_path):
    async with watching(tmp_path) as batch:
        batch.run({"long": script_project(long=True)})
        container, _ = await batch.until(batch.long_command)
        await batch.api.call("POST", f"{container.path}/kill")
        await batch.until_more_than(0, RequestInterrupted)
        assert await batch.finish() == 0, batch.said()
        assert (batch.results()["long"]["level"], batch.events(PhaseOpened)) == ("runnable", [])
        assert await batch.left_behind() == []


async def test_a_container_that_a_finished_run_left_is_removed(tmp_path):
    async with watching(tmp_path) as batch:
        batch.run({"failing": script_project(passes=False)})
        await batch.end()
        events, run_id = batch.events(), batch.results()["failing"]["run_id"]
        # As a kill between the last commit and the removal leaves it.
        ours = {labels.ROLE: labels.JOB, labels.BATCH: events[0].batch, labels.RUN: run_id}
        left = Container(batch.api, f"left-{run_id}")
        await left.create({"Image": batch.base.id, "Cmd": ["true"], "Labels": ours})
        batch.resume()
        await batch.end()
        assert (await left.status(), batch.events()) == (None, events), batch.said()


async def test_a_base_tag_that_moves_before_a_resume_changes_no_run(tmp_path):
    name = {"repo": "moving-base", "tag": uuid.uuid4().hex}
    tag = f"{name['repo']}:{name['tag']}"
    async with watching(tmp_path) as batch:
        await batch.api.call("POST", f"images/{batch.base.id}/tag", name)
        try:
            batch.run(FEW, "-w", "1", "-i", tag)
            await batch.until(batch.long_command)
            batch.kill()
            await batch.api.complete("images/create", name | {"fromSrc": "-"}, file_entry("empty", b"") + END)
            assert (await batch.api.find(f"images/{tag}"))["Id"] != batch.base.id
            batch.resume()
            assert await batch.finish() == 0, batch.said()
        finally:
            await batch.api.remove(f"images/{tag}")
        endings = [(result["level"], result["base_image_id"]) for result in batch.results().values()]
        assert endings == [("runnable", batch.base.id)] * 2


@pytest.mark.full
async def test_an_engine_that_dies_is_a_resumable_stop_and_lost_snapshots_are_made_again(tmp_path):
    with own_engine() as options:
        async with watching(tmp_path, options) as batch:
            batch.run({"long": script_project(long=True)})
            await batch.until(batch.long_command)
            os.kill(PrivateEngine(options.home).pid("dockerd"), signal.SIGKILL)
            assert await batch.end() == 3, batch.said()
            assert "heragent resume" in batch.said()
            assert batch.results()["long"]["outcome"] == "infrastructure_error"

            async with open_sandbox(options) as sandbox:
                assert (await sandbox.clean()).snapshots
            batch.resume()
            assert await batch.finish() == 0, batch.said()
            assert (batch.results()["long"]["level"], batch.events(PhaseOpened)) == ("runnable", [])
            assert "restore" in [request.purpose for request in batch.events(CommandRequested)]
            assert await batch.left_behind() == []
