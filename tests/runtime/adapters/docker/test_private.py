"""What only an engine of one's own can be put through: death, cleaning, pruning and a full disk."""

import contextlib
import dataclasses
import os
import signal
import subprocess
from pathlib import Path

import anyio
import pytest
from heragent.events.errors import InfrastructureError, Interrupted
from heragent.runtime.adapters.docker import admission, labels, snapshots
from heragent.runtime.adapters.docker.containers import Container, container_name, labelled_containers
from heragent.runtime.adapters.docker.docker import Cleaned, open_sandbox, snapshot_image
from heragent.runtime.adapters.docker.doctor import examine
from heragent.runtime.adapters.docker.private import PrivateEngine
from support import missing
from support.docker import own_engine
from support.sandbox_contract import harness_on, new_key

pytestmark = [pytest.mark.docker, pytest.mark.anyio]

TEN_MB = "head -c 10M /dev/zero > $RANDOM$RANDOM"


async def until_running(api, count=1):
    with anyio.fail_after(300):
        while len(await api.call("GET", "containers/json")) < count:
            await anyio.sleep(0.05)


def is_alive(pid):
    with contextlib.suppress(OSError):
        return bool(Path(f"/proc/{int(pid)}/cmdline").read_bytes())
    return False


async def left_behind(api):
    containers = await api.call("GET", "containers/json", {"all": True})
    return len(containers), len((await api.call("GET", "volumes"))["Volumes"] or [])


async def test_two_engines_coexist_and_agree_on_the_base_image(own, harness):
    job = own.job("true")
    await own.sandbox.run(job)
    assert own.sandbox.engine_url != harness.sandbox.engine_url
    assert not await harness.sandbox.knows(job.name)
    assert own.image == harness.image


async def test_the_user_is_told_the_address_and_the_doctor_sees_the_engine(own, own_options):
    notices = []
    async with open_sandbox(dataclasses.replace(own_options, notify=notices.append)) as sandbox:
        assert (notices, sandbox.engine_url) == ([], None)
        await sandbox.has(new_key())
    assert own.sandbox.engine_url in notices[-1]
    findings = {finding.name: finding for finding in await examine(own_options)}
    assert own.sandbox.engine_url in findings["engine"].detail
    assert "a network of its own" in findings["engine"].detail
    assert findings["container"].ok, findings["container"].detail
    assert (findings["base image"].ok, findings["base image"].detail) == (True, own.image.name)


async def test_an_engine_that_dies_mid_step_is_our_fault_and_is_started_again(own, own_options):
    key = new_key()
    await own.run("echo kept > file", snapshot=key)
    job = own.job("sleep 600")

    async def kill_engine():
        await until_running((await own.sandbox.engine()).api)
        os.kill(PrivateEngine(own_options.home).pid("dockerd"), signal.SIGKILL)

    async with anyio.create_task_group() as group:
        group.start_soon(kill_engine)
        with pytest.raises(InfrastructureError, match="does not answer"):
            await own.sandbox.run(job)
    with pytest.raises(Interrupted):
        await own.sandbox.run(job)
    assert (await own.run("cat file", name=job.name, parent=key)).output == b"kept\n"


@pytest.mark.full
async def test_an_engine_that_lost_its_containerd_is_started_again(own, own_options):
    private = PrivateEngine(own_options.home)
    os.kill(private.pid("containerd"), signal.SIGKILL)
    while private.pid("containerd"):
        await anyio.sleep(0.01)
    assert (await own.run("echo back")).output == b"back\n"


async def test_clean_removes_ours_and_spares_strangers_and_live_batches(own):
    await own.sandbox.clean()
    api = (await own.sandbox.engine()).api
    lone, borrowed, child = new_key(), new_key(), new_key()
    await own.together([own.job("touch a", snapshot=lone), own.job("touch b", snapshot=borrowed)])
    await own.run("touch c", parent=lone, snapshot=child)
    await own.run("exit 1")
    await own.abandon(own.job("sleep 600"))
    by_hand = own.job("true")
    await own.sandbox.run(by_hand)
    assert await api.remove(f"containers/{container_name(by_hand.name)}", {"force": True})
    live = own.job("true", batch="live")
    await own.sandbox.run(live)
    stranger = Container(api, "stranger")
    await stranger.create({"Image": snapshot_image(borrowed), "Volumes": {"/data": {}}})

    assert await own.sandbox.clean(live={"live"}) == Cleaned(containers=5, volumes=6, snapshots=0)
    assert await own.sandbox.knows(live.name)
    assert await own.sandbox.clean() == Cleaned(containers=1, volumes=1, snapshots=2)
    assert await left_behind(api) == (1, 1)
    assert [await own.sandbox.has(key) for key in (lone, child, borrowed)] == [False, False, True]
    await stranger.remove()
    assert await own.sandbox.clean() == Cleaned(snapshots=1)
    assert await api.find(f"images/{own.image.id}")


async def test_the_least_recently_used_snapshots_go_first_but_never_one_in_use(own, own_options, monkeypatch):
    await own.sandbox.clean()
    monkeypatch.setattr(admission, "IDLE_SECONDS", 0)
    keys = in_use, reused, oldest, newest = [new_key() for _ in range(4)]
    for key in keys:
        await own.run(TEN_MB, snapshot=key, run="done")
        if key == in_use:
            await own.run("true", parent=in_use, run="busy")
    await own.sandbox.release(own.batch, "done")
    await own.sandbox.has(reused)
    async with harness_on(open_sandbox(dataclasses.replace(own_options, snapshots_mb=35))) as thrifty:
        await thrifty.run("true")
    assert {key for key in keys if await own.sandbox.has(key)} == {in_use, reused, newest}
    assert not (await own.run("true", snapshot=oldest)).cached


@pytest.mark.full
async def test_short_of_memory_jobs_run_one_at_a_time(own_options):
    async with harness_on(open_sandbox(dataclasses.replace(own_options, free_memory_mb=1 << 40))) as tight:
        results = await tight.together([tight.job("date +%s.%N; sleep 0.5; date +%s.%N") for _ in range(2)])
    first, second = sorted([float(time) for time in result.output.split()] for result in results)
    assert first[1] < second[0]


async def test_short_of_disk_snapshots_are_pruned_and_then_the_run_stops(own, own_options):
    key = new_key()
    await own.run("touch a", snapshot=key)
    await own.sandbox.release(own.batch, "run")
    async with harness_on(open_sandbox(dataclasses.replace(own_options, free_disk_mb=1 << 40))) as tight:
        with pytest.raises(InfrastructureError, match=r"MB free.*heragent clean"):
            await tight.run("true")
    assert not await own.sandbox.has(key)


@pytest.mark.full
async def test_a_recorded_base_image_is_restored_or_named(own):
    await own.sandbox.clean()
    assert await (await own.sandbox.engine()).api.remove(f"images/{own.image.id}")
    assert (await own.run("echo back")).output == b"back\n"
    with pytest.raises(InfrastructureError, match="base image sha256:0000"):
        await own.run("true", image="sha256:" + "0" * 64)


@pytest.mark.parametrize("steps", [3, 130])
@pytest.mark.full
async def test_a_chain_of_snapshots_outgrows_the_layer_limit(own, monkeypatch, tmp_path, steps):
    if steps < snapshots.MOST_LAYERS:
        monkeypatch.setattr(snapshots, "MOST_LAYERS", 2)
    (tmp_path / "Dockerfile").write_text("FROM debian:trixie\nENV ODD='a \"b\" $c \\d'\n")
    image, parent = await own.sandbox.prepare(None, str(tmp_path / "Dockerfile")), None
    for _ in range(steps):
        job = own.job("echo step >> steps; chown 7 steps", image=image.id, parent=parent, snapshot=new_key())
        await own.sandbox.run(job)
        parent = job.snapshot
    result = await own.run('wc -l < steps; stat -c %u steps; echo "$ODD"', parent=parent)
    assert result.output == b'%d\n7\na "b" $c \\d\n' % steps
    found = await (await own.sandbox.engine()).api.find(f"images/{snapshot_image(parent)}")
    assert len(found["RootFS"]["Layers"]) <= snapshots.MOST_LAYERS
    await own.sandbox.clean()
    assert not await own.sandbox.has(parent)


@pytest.mark.full
async def test_fifty_containers_hold_at_once_with_over_a_hundred_streams_and_nothing_leaks(own):
    await own.sandbox.clean()
    api = (await own.sandbox.engine()).api
    jobs = [own.job(f"until [ -e /go ]; do sleep 2; done; echo {number}") for number in range(50)]

    async def let_them_go():
        await until_running(api, len(jobs))
        containers = [Container(api, container_name(job.name)) for job in jobs]
        async with anyio.create_task_group() as onlookers:
            for container in containers * 2:
                onlookers.start_soon(container.wait)
            await anyio.sleep(1)
            for container in containers:
                await (await api.containers.container(container.name).exec(["touch", "/go"])).start(
                    detach=True
                )

    with anyio.fail_after(600):
        async with anyio.create_task_group() as group:
            group.start_soon(let_them_go)
            results = await own.together(jobs)
    assert [int(result.output) for result in results] == list(range(50))
    assert len(await labelled_containers(api, {labels.BATCH: own.batch})) == 50
    await own.sandbox.release(own.batch, "run")
    assert await left_behind(api) == (0, 0)


@pytest.mark.full
async def test_a_disk_that_fills_mid_step_is_a_resumable_stop():
    with own_engine(free_disk_mb=1) as options:
        if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=500m", "tmpfs", options.home]).returncode:
            missing("the right to mount a small disk")
        try:
            async with harness_on(open_sandbox(options)) as small:
                job = small.job("cat /dev/zero > filler")
                with pytest.raises(InfrastructureError, match="disk"):
                    await small.sandbox.run(job)
                with pytest.raises(InfrastructureError, match="disk"):
                    await small.run("cat /dev/zero > filler 2>/dev/null; sleep 2; rm filler", name="tidy")
                assert (await small.run("echo room", name=job.name)).output == b"room\n"
        finally:
            await PrivateEngine(options.home).stop()
            subprocess.run(["umount", "--lazy", options.home], check=True)


async def test_stopping_the_engine_ends_its_daemons_and_keeps_its_snapshots(own, own_options):
    key, private = new_key(), PrivateEngine(own_options.home)
    await own.run("touch a", snapshot=key)
    daemons = [private.pid(name) for name in ("dockerd", "containerd", "slirp4netns")]
    assert await own.sandbox.stop_engine()
    assert not private.runtime.exists()
    assert not any(is_alive(pid) for pid in daemons)
    assert not await own.sandbox.stop_engine()
    assert "none is running" in (await examine(own_options))[0].detail
    assert not private.is_running()
    assert await own.sandbox.has(key)
