"""Jobs whose client or container is lost part-way."""

import random
import subprocess
import sys

import anyio
import msgspec
import pytest
from heragent.events.errors import Interrupted
from heragent.events.values import Limits
from heragent.runtime.adapters.docker.api import Refused
from heragent.runtime.adapters.docker.containers import Container
from heragent.runtime.adapters.docker.snapshots import Snapshots
from support.engine_contract import CLIENT, container_when, start_and_kill_client
from support.sandbox_contract import UNIQUE, new_key

pytestmark = [pytest.mark.docker, pytest.mark.anyio]

COUNTING = "echo ran >> /count; cat /count"


class Crash(Exception):
    pass


async def test_the_deadline_holds_while_no_client_is_alive(harness):
    job = harness.job(f"{COUNTING}; sleep 600", limits=Limits(seconds=1.5))
    await start_and_kill_client(harness, job)
    await container_when(harness, job, "exited")
    result = await harness.sandbox.run(job)
    assert (result.ended_by, result.output) == ("time", b"ran\n")


@pytest.mark.parametrize(
    ("owner", "stage"),
    [(Container, stage) for stage in ("create", "upload", "start", "outcome")] + [(Snapshots, "save")],
)
async def test_a_crash_after_any_stage_still_runs_the_command_once(harness, monkeypatch, owner, stage):
    real = getattr(owner, stage)

    async def then_crash(*arguments):
        await real(*arguments)
        raise Crash

    job = harness.job(COUNTING, snapshot=new_key())
    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(owner, stage, then_crash)
        await harness.sandbox.run(job)
    result = await harness.sandbox.run(job)
    assert (result.exit_code, result.output, result.cached) == (0, b"ran\n", False)
    assert await harness.sandbox.has(job.snapshot)


async def test_a_container_started_again_by_hand_does_not_repeat_its_command(harness):
    job = harness.job(UNIQUE)
    first = await harness.sandbox.run(job)
    await (await container_when(harness, job, "exited")).start()
    assert await harness.sandbox.run(job) == first


async def test_a_job_waits_for_an_abandoned_one_with_the_same_key(harness):
    abandoned = harness.job(f"sleep 1.5; {UNIQUE}", snapshot=new_key())
    await start_and_kill_client(harness, abandoned)
    second = await harness.run(abandoned.script, snapshot=abandoned.snapshot)
    assert second.cached
    assert second.output == (await harness.sandbox.run(abandoned)).output


@pytest.mark.parametrize("ending", ["kill", "stop", "remove"])
async def test_a_container_ended_from_outside_is_an_interruption(harness, ending):
    job = harness.job("sleep 600")

    async def end_it():
        container = await container_when(harness, job, "running")
        await (
            container.remove()
            if ending == "remove"
            else container.api.call("POST", f"{container.path}/{ending}")
        )

    async with anyio.create_task_group() as group:
        group.start_soon(end_it)
        with pytest.raises(Interrupted, match=job.name):
            await harness.sandbox.run(job)
    assert not await harness.sandbox.knows(job.name)
    assert (await harness.run("echo again", name=job.name)).output == b"again\n"


async def test_a_command_that_only_mentions_a_full_disk_is_an_ordinary_failure(harness):
    result = await harness.run("echo x > /dev/full")
    assert (result.exit_code, b"No space left" in result.output) == (1, True)


@pytest.mark.full
async def test_clients_killed_at_random_moments_never_repeat_or_lose_a_command(harness):
    moments = random.Random(1)
    for _ in range(12):
        job = harness.job(COUNTING, snapshot=new_key())
        with subprocess.Popen([sys.executable, "-c", CLIENT, msgspec.json.encode(job)]) as client:
            await harness.until_known(job)
            await anyio.sleep(moments.uniform(0, 0.7))
            client.kill()
        result = await harness.sandbox.run(job)
        assert (result.exit_code, result.output, result.cached) == (0, b"ran\n", False)
        assert (await harness.run("cat /count", parent=job.snapshot)).output == b"ran\n"


async def test_a_container_that_the_engine_fails_to_start_can_be_asked_for_again(harness, monkeypatch):
    await harness.run("true", snapshot=(key := new_key()))
    create, job = Container.create, harness.job("echo again", parent=key)
    with monkeypatch.context() as patched:
        patched.setattr(
            Container, "create", lambda self, settings: create(self, settings | {"Entrypoint": ["absent"]})
        )
        with pytest.raises(Interrupted, match="did not start"):
            await harness.sandbox.run(job)
    assert (await harness.sandbox.run(job)).output == b"again\n"


async def test_a_container_whose_files_vanish_as_it_is_made_can_be_asked_for_again(harness, monkeypatch):
    async def create(self, settings):
        raise Refused(500, "failed to stat /data/overlay2/e7a2/merged/heragent: no such file or directory")

    await harness.run("true", snapshot=(key := new_key()))
    job = harness.job("echo again", parent=key)
    with monkeypatch.context() as patched:
        patched.setattr(Container, "create", create)
        with pytest.raises(Interrupted, match="did not start"):
            await harness.sandbox.run(job)
    assert (await harness.sandbox.run(job)).output == b"again\n"
