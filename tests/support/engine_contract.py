"""What every container engine must do, beyond `SandboxContract`. Give it an `engine` fixture.

That has `options` for an engine that the tests may clean, and `beside`, the start of a command that shares
its loopback address. The environment must lead other processes to the same engine.
"""

import contextlib
import dataclasses
import hashlib
import json
import os
import random
import subprocess
import sys
import tarfile
from pathlib import Path

import anyio
import msgspec
import pytest
from heragent.events.errors import BadInput, InfrastructureError, Interrupted
from heragent.runtime.adapters.docker import bootstrap, docker, host
from heragent.runtime.adapters.docker.containers import Container, container_name
from heragent.runtime.adapters.docker.publishing import push_image

from .cli import heragent, project, set_up
from .registry import busy_registry, log_in, registry
from .sandbox_contract import SandboxContract, harness_on, new_key

CLIENT = """
import anyio, msgspec, sys
from heragent.agents.ports.sandbox import Job
from heragent.runtime.adapters.docker.docker import SandboxOptions, open_sandbox

async def main():
    async with open_sandbox(SandboxOptions(pull=False)) as sandbox:
        await sandbox.run(msgspec.json.decode(sys.argv[1], type=Job))

anyio.run(main)
"""
GREETER = {
    "README.md": "# greet\n\n```console\n$ ./greet Ann\nHello, Ann\n```\n",
    "greet.c": '#include <stdio.h>\nint main(int n, char **v) { printf("Hello, %s\\n", v[n - 1]); }\n',
    "Makefile": "greet: greet.c\n\t$(CC) -o greet greet.c\ntest: greet\n\t./greet Bo | grep 'Hello, Bo'\n",
}


async def container_when(harness, job, status):
    container = Container((await harness.sandbox.engine()).api, container_name(job.name))
    with anyio.fail_after(120):
        while await container.status() != status:
            await anyio.sleep(0.02)
    return container


async def start_and_kill_client(harness, job):
    with subprocess.Popen([sys.executable, "-c", CLIENT, msgspec.json.encode(job)]) as client:
        try:
            return await container_when(harness, job, "running")
        finally:
            client.kill()


async def first_process(container):
    """Returns its folder in /proc. The engine may count process ids differently."""
    identity = (await container.api.find(container.path))["Id"]
    with anyio.fail_after(60):
        while True:
            for process in Path("/proc").glob("[0-9]*"):
                with contextlib.suppress(OSError):
                    is_bash = (process / "comm").read_text() == "bash\n"
                    if is_bash and identity in (process / "mountinfo").read_text():
                        return process
            await anyio.sleep(0.02)


def route_to(address, namespace):
    """Returns what the kernel says of the route to an address, which sends nothing there."""
    command = ["nsenter", f"--net={namespace}", "ip", "route", "get", *address.split()]
    done = subprocess.run(command, capture_output=True, text=True, env=host.environment())
    return done.stdout + done.stderr


class EngineContract(SandboxContract):
    @pytest.fixture
    def open_sandbox(self, engine):
        return lambda **changes: docker.open_sandbox(dataclasses.replace(engine.options, **changes))

    async def test_a_job_outlives_its_client_and_is_picked_up_with_its_snapshot(self, harness):
        job = harness.job("echo ran >> /count; sleep 2; cat /count", snapshot=new_key())
        await start_and_kill_client(harness, job)
        result = await harness.sandbox.run(job)
        assert (result.exit_code, result.output, result.cached) == (0, b"ran\n", False)
        assert (await harness.run("cat /count", parent=job.snapshot)).output == b"ran\n"

    async def test_not_even_root_can_speak_for_the_supervisor(self, harness):
        result = await harness.run("echo forged > /proc/1/fd/1; exit 3")
        assert (result.exit_code, b"Permission denied" in result.output) == (3, True)

    async def test_large_files_go_in_and_come_out(self, harness):
        files = {"noise": random.Random(1).randbytes(5 << 20)}
        copied = await harness.run('cp "$JOB/noise" "$JOB/out"', files=files)
        made = await harness.run('head -c 5M /dev/zero > "$JOB/out/zeros"')
        assert (copied.files, made.files) == (files, {"zeros": bytes(5 << 20)})

    async def test_a_container_that_is_killed_is_an_interruption(self, harness):
        job = harness.job("sleep 600")
        container = await start_and_kill_client(harness, job)
        await container.api.call("POST", f"{container.path}/kill")
        with pytest.raises(Interrupted, match=job.name):
            await harness.sandbox.run(job)

    async def test_a_step_with_the_network_can_follow_one_without_and_the_reverse(self, harness):
        keys, routes = [new_key(), new_key()], "tail -n +2 /proc/net/route | cut -f 3 | grep -vc 00000000; :"
        await harness.run("touch a", snapshot=keys[0])
        online = await harness.run(routes, parent=keys[0], snapshot=keys[1], network=True)
        offline = await harness.run(routes, parent=keys[1])
        assert (int(online.output) > 0, int(offline.output)) == (True, 0)

    async def test_link_local_addresses_have_no_route_and_root_cannot_add_one(self, harness):
        """The kernel is only asked for the route. Nothing is sent."""
        job = harness.job("grep CapBnd /proc/self/status > /rights; sleep 600", network=True)
        container = await start_and_kill_client(harness, job)
        root = await first_process(container)
        with anyio.fail_after(60):
            while not ((root / "root/rights").exists() and (said := (root / "root/rights").read_text())):
                await anyio.sleep(0.02)
        net_admin, net_raw = 1 << 12, 1 << 13
        assert int(said.split()[1], 16) & (net_admin | net_raw) == 0
        assert "Permission denied" in route_to("169.254.1.7", root / "ns/net")
        assert " dev " not in route_to("fe80::7 ipproto tcp", root / "ns/net")
        assert " via " in route_to("203.0.113.7", root / "ns/net")

    async def test_a_cache_is_shared_by_its_key_alone_and_is_in_no_snapshot(self, harness):
        ours, theirs, key = new_key(), new_key(), new_key()
        await harness.run('echo kept > "$JOB_CACHE/file"', cache=ours, snapshot=key)
        look = "cat /heragent/cache/file 2>/dev/null"
        jobs = [harness.job(look, parent=key, cache=cache) for cache in (ours, theirs, None)]
        assert [result.output for result in await harness.together(jobs)] == [b"kept\n", b"", b""]

    @pytest.mark.parametrize("network", [False, True])
    async def test_a_job_that_started_early_runs_once_and_is_picked_up(self, harness, network):
        job = harness.job("echo x >> count; wc -l < count; exit 5", network=network)
        for _ in range(2):
            await harness.sandbox.start_early(job)
        assert await harness.sandbox.knows(job.name) == ((await harness.sandbox.engine()).cores > 1)
        result = await harness.sandbox.run(job)
        assert (result.exit_code, result.output) == (5, b"1\n")

    async def test_a_job_whose_snapshot_is_lost_does_not_start_early(self, harness):
        await harness.sandbox.start_early(job := harness.job("true", parent=new_key()))
        assert not await harness.sandbox.knows(job.name)

    async def test_a_runs_snapshots_are_dropped_unless_needed_or_in_use(self, harness):
        keys = base, needed, spare, spares_child, used = [new_key() for _ in range(5)]
        await harness.run("touch base", snapshot=base)
        for key, parent in ((needed, base), (spare, base), (spares_child, spare), (used, base)):
            await harness.run(f"touch {key}", parent=parent, snapshot=key)
        await harness.run("true", parent=used, run="another")
        await harness.sandbox.drop_snapshots(harness.batch, "run", [base, needed])
        assert {key for key in keys if await harness.sandbox.has(key)} == {base, needed, used}

    async def test_clean_removes_all_that_is_ours_but_the_base_image(self, harness):
        await harness.sandbox.clean()
        api, parent, child = (await harness.sandbox.engine()).api, new_key(), new_key()
        before = {image["Id"] for image in await api.call("GET", "images/json", {"all": True})}
        await harness.run("touch a", snapshot=parent, cache=new_key())
        await harness.run("touch b", parent=parent, snapshot=child)
        await harness.abandon(harness.job("sleep 600"), after=0.5)
        cleaned = await harness.sandbox.clean()
        assert (cleaned.containers, cleaned.snapshots) == (3, 2)
        assert await api.call("GET", "containers/json", {"all": True}) == []
        assert not (await api.call("GET", "volumes"))["Volumes"]
        assert {image["Id"] for image in await api.call("GET", "images/json", {"all": True})} == before
        assert (await harness.run("echo still")).output == b"still\n"

    async def test_the_base_image_has_the_id_that_other_engines_record(self, harness, engine, open_sandbox):
        archive = bootstrap.cached_archive(engine.options, (await harness.sandbox.engine()).processor)
        with tarfile.open(archive) as packed:
            digest = hashlib.sha256(packed.extractfile("config.json").read()).hexdigest()
        assert harness.image.id == f"sha256:{digest}"
        async with open_sandbox() as resumed:
            assert (await resumed.run(harness.job("echo found"))).output == b"found\n"

    @pytest.mark.parametrize(
        "lines",
        [
            "RUN cp /given /made",
            "RUN --mount=type=bind,source=given,target=/lent cp /lent /made",
            "RUN <<END\ncat /given > /made\ncat > /dev/null <<INNER\nfrom a import b\nINNER\nEND",
        ],
        ids=["plain", "mount", "heredoc"],
    )
    async def test_a_template_is_built(self, harness, tmp_path, lines):
        text = f"# syntax=docker/dockerfile:1\nFROM debian:trixie\nCOPY given /\n{lines}\n"
        path = str(project(tmp_path, {"Dockerfile": text, "given": "text\n"}) / "Dockerfile")
        if "<<" in lines and (await harness.sandbox.engine()).version.startswith("20."):
            with pytest.raises(BadInput, match=r"here-document.*Docker 23"):
                await harness.sandbox.prepare(None, path)
            return
        image = await harness.sandbox.prepare(None, path)
        assert (await harness.run("cat /made", image=image.id)).output == b"text\n"

    @pytest.mark.parametrize("flag", ["", "--mount=type=tmpfs,target=/scratch"])
    async def test_a_template_that_fails_is_the_users_to_correct(self, harness, tmp_path, flag):
        text = f"FROM debian:trixie\nRUN {flag} echo it went $((1 + 1)) far; exit 3\n"
        with pytest.raises(BadInput, match=r"does not build.*it went 2 far"):
            await harness.sandbox.prepare(None, str(project(tmp_path, {"Dockerfile": text}) / "Dockerfile"))

    async def test_images_are_pushed_and_pulled_with_the_users_login(
        self, harness, engine, open_sandbox, tmp_path, monkeypatch
    ):
        api, key = (await harness.sandbox.engine()).api, new_key()
        await harness.run("echo private > /mark", snapshot=key)

        async def pull(name):
            async with open_sandbox(pull=True) as sandbox:
                return await sandbox.prepare(name, None)

        with registry(tmp_path, engine) as address:
            name = f"{address}/team/image"
            await api.call("POST", f"images/{docker.snapshot_image(key)}/tag", {"repo": name, "tag": "1"})
            monkeypatch.setenv("DOCKER_CONFIG", log_in(tmp_path, address, "wrong"))
            with pytest.raises(BadInput, match=r"Could not push.*docker login"):
                await push_image(api, f"{name}:1")
            log_in(tmp_path, address)
            await push_image(api, f"{name}:1")
            assert await api.remove(f"images/{name}:1")
            await harness.sandbox.clean()
            with pytest.raises(BadInput, match=r"Could not pull.*image:2"):
                await pull(f"{name}:2")
            for refused in (lambda: log_in(tmp_path, address, "wrong"), (tmp_path / "config.json").unlink):
                refused()
                with pytest.raises(BadInput, match=r"Could not pull.*docker login"):
                    await pull(f"{name}:1")
            log_in(tmp_path, address)
            image = await pull(f"{name}:1")
        assert (await harness.run("cat /mark", image=image.id)).output == b"private\n"

    async def test_a_busy_registry_is_not_the_users_fault(self, engine, open_sandbox, tmp_path):
        with busy_registry(tmp_path, engine) as address:
            async with harness_on(open_sandbox(pull=True)) as harness:
                with pytest.raises(InfrastructureError, match="Resume when the registry answers"):
                    await harness.sandbox.prepare(f"{address}/team/image", None)
        assert '" 429 ' in (tmp_path / "busy.log").read_text()

    def test_a_project_is_set_up_exported_and_worked_on_in_a_mounted_folder(self, engine, tmp_path):
        [result] = set_up(tmp_path, project(tmp_path / "greet", GREETER), "--model", "none").values()
        assert result["level"] == "runnable"

        exported = heragent(
            tmp_path, "export", "batch", "--format", "image", "--out", "image.tar", "--no-pull"
        )
        assert exported.returncode == 0, exported.stderr
        with tarfile.open(tmp_path / "image.tar") as image:
            [manifest] = json.load(image.extractfile("manifest.json"))
            assert "test.sh" in json.load(image.extractfile(manifest["Config"]))["config"]["Cmd"][-1]

        checkout = project(engine.folder / new_key(), GREETER)
        for path in (checkout, *checkout.iterdir()):
            os.chown(path, engine.user, engine.user)
        (checkout / "roots").touch()
        typed = 'bash "$JOB/test.sh"'
        shell = heragent(tmp_path, "shell", "batch", "--mount", checkout, "--no-pull", stdin=typed)
        assert (shell.returncode, "Hello, Bo" in shell.stdout) == (0, True), shell.stderr
        assert {path.stat().st_uid for path in (checkout, checkout / "greet", checkout / "greet.c")} == {
            engine.user
        }
        assert (checkout / "roots").stat().st_uid == 0
