"""A private engine that is found running on the host's network, as release 0.2.0 left it."""

import dataclasses
import os

import pytest
from heragent.agents.ports.sandbox import Job
from heragent.events.errors import BatchStopped
from heragent.runtime.adapters.docker import engines
from heragent.runtime.adapters.docker.docker import open_sandbox
from heragent.runtime.adapters.docker.images import Images
from heragent.runtime.adapters.docker.jobs import Jobs
from heragent.runtime.adapters.docker.network import PrivateNetwork
from heragent.runtime.adapters.docker.passthrough import Passthrough
from heragent.runtime.adapters.docker.private import PrivateEngine
from support.docker import own_engine
from support.sandbox_contract import new_key

pytestmark = [pytest.mark.docker, pytest.mark.anyio]
NETWORK = "readlink /proc/self/ns/net"


@pytest.fixture
def options():
    with own_engine() as options:
        yield options


@pytest.fixture
async def old(options):
    async def nothing(network):
        pass

    private = PrivateEngine(options.home)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(PrivateNetwork, "inside", [])
        patch.setattr(PrivateNetwork, "start", nothing)
        await private.start()
    jobs = Jobs(await engines.greet_private(private), options, Passthrough({}, b"", ()))
    yield jobs
    await jobs.engine.api.close()


async def begun(jobs, options, script):
    image = await Images(jobs, options).prepare(None, None)
    job = Job(name=new_key(), batch="b", run="r", image=image.id, script=script, snapshot=new_key())
    await jobs.start_early(job)
    return job, jobs.container(job.name)


async def goes_on_isolated(sandbox, job):
    before = await sandbox.run(job)
    script = f"cat /made; {NETWORK}"
    after = await sandbox.run(
        Job(name=new_key(), batch="b", run="r", image=job.image, script=script, parent=job.snapshot)
    )
    assert before.output.decode().strip() == os.readlink("/proc/self/ns/net")
    made, network = after.output.split()
    assert (made, network != before.output.strip()) == (b"once", True)


async def test_one_at_work_is_left_running_and_its_job_and_images_are_taken_over(old, options, monkeypatch):
    job, container = await begun(
        old, options, f"until [ -e /go ]; do sleep 0.1; done; echo once >>/made; {NETWORK}"
    )
    await old.engine.api.call("POST", f"images/{job.image}/tag", {"repo": "mine", "tag": "1"})
    async with open_sandbox(options) as sandbox:
        assert await sandbox.knows(job.name)
        assert sandbox.engine_url != old.engine.api.url
        assert (await container.status(), await sandbox.occupants("b")) == ("running", {"r"})
        await (await container.api.containers.container(container.name).exec(["touch", "/go"])).start(
            detach=True
        )
        await goes_on_isolated(sandbox, job)
        assert (await sandbox.prepare("mine:1", None)).id == job.image
        await sandbox.release("b", "r")
        assert await container.status() is None
    monkeypatch.setenv("DOCKER_HOST", old.engine.api.url)
    async with open_sandbox(dataclasses.replace(options, home=options.home / "other")) as stranger:
        with pytest.raises(BatchStopped, match="on the host's network"):
            await stranger.run(job)
    assert await sandbox.stop_engine()
    assert not old.engine.private.is_running()


@pytest.mark.full
async def test_an_idle_one_is_started_again_in_isolation_with_all_that_it_had(old, options):
    job, container = await begun(old, options, f"echo once >>/made; {NETWORK}")
    await container.wait()
    await old.engine.api.close()
    async with open_sandbox(options) as sandbox:
        await goes_on_isolated(sandbox, job)
        assert sandbox.engine_url == old.engine.api.url
