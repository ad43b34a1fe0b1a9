import json
import os
import pty
import subprocess
import sys

import pytest
from heragent.events.errors import InfrastructureError
from heragent.runtime.adapters.docker import docker
from heragent.runtime.adapters.docker.containers import container_name
from heragent.runtime.adapters.docker.snapshots import snapshot_image
from support.docker import shared_options
from support.sandbox_contract import harness_on, new_key

pytestmark = [pytest.mark.docker, pytest.mark.anyio]

SHELL = """
import anyio, pathlib, sys
from heragent.agents.ports.sandbox import Job
from heragent.runtime.adapters.docker.docker import SandboxOptions, open_sandbox

async def main():
    script = "set -e; export SET=up; cat"
    job = Job(name="", batch="b", run="r", image=sys.argv[1], script=script, network=False)
    async with open_sandbox(SandboxOptions(pull=False)) as sandbox:
        return await sandbox.shell(job, pathlib.Path(sys.argv[2]))

sys.exit(anyio.run(main, backend_options={"use_uvloop": True}))
"""


async def test_a_container_has_no_privileges_and_no_host_mount(harness):
    job = harness.job("grep NoNewPrivs /proc/self/status", network=True)
    assert (await harness.sandbox.run(job)).output.split() == [b"NoNewPrivs:", b"1"]
    found = await (await harness.sandbox.engine()).api.find(f"containers/{container_name(job.name)}")
    assert not found["HostConfig"]["Privileged"]
    assert [mount["Type"] for mount in found["Mounts"]] == ["volume"]


async def test_network_settings_reach_a_job_but_no_snapshot_and_credentials_reach_neither(
    harness, monkeypatch
):
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:3128")
    monkeypatch.setenv("https_proxy", "http://me:hunter2@127.0.0.1:3128")
    monkeypatch.setenv("OPENAI_API_KEY", "hunter2")
    key, notices = new_key(), []
    async with harness_on(docker.open_sandbox(shared_options(notify=notices.append))) as online:
        during = await online.run('env; head -n 1 "$SSL_CERT_FILE"', network=True, snapshot=key)
    after = await harness.run("env; find /heragent -name '*.pem'", parent=key)
    image = json.dumps(await (await harness.sandbox.engine()).api.find(f"images/{snapshot_image(key)}"))
    assert b"HTTP_PROXY=http://127.0.0.1:3128\n" in during.output
    assert during.output.endswith(b"-----BEGIN CERTIFICATE-----\n")
    assert b"hunter2" not in during.output
    assert not any(mark in image + after.output.decode() for mark in ("127.0.0.1:3128", ".pem", "hunter2"))
    assert any("https_proxy" in notice and "hunter2" not in notice for notice in notices)


async def test_a_tree_that_cannot_be_read_is_named_and_the_job_can_run_later(harness, tmp_path):
    job = harness.job("ls", tree=tmp_path / "gone")
    with pytest.raises(InfrastructureError, match=r"No such file.*gone"):
        await harness.sandbox.run(job)
    job.tree.mkdir()
    (job.tree / "back").touch()
    assert (await harness.sandbox.run(job)).output == b"back\n"


async def test_a_kept_container_has_the_files_and_outlasts_its_run(harness):
    key = new_key()
    await harness.run("echo built > artefact", snapshot=key)
    job = harness.job("", parent=key, files={"test.sh": b"cat artefact"})
    identity = await harness.sandbox.keep(job)
    api = (await harness.sandbox.engine()).api
    try:
        assert await harness.sandbox.keep(job) == identity
        await harness.sandbox.release(job.batch, job.run)
        command = await api.containers.container(identity).exec(["bash", "/app/test.sh"])
        async with command.start() as stream:
            assert (await stream.read_out()).data == b"built\n"
    finally:
        await api.remove(f"containers/{identity}", {"force": True, "v": True})


async def test_a_shell_takes_piped_input_and_edits_the_mounted_folder(harness, tmp_path):
    typed = b"false; echo $SET > edited; sleep 0.2; echo late; echo oops >&2; (exit 9)\n"
    command = [sys.executable, "-c", SHELL, harness.image.id, tmp_path]
    done = subprocess.run(command, input=typed, capture_output=True, timeout=120)
    assert (done.returncode, done.stdout, done.stderr) == (9, b"late\n", b"oops\n")
    assert (tmp_path / "edited").read_text() == "up\n"


async def test_a_shell_on_a_terminal_gets_one_and_gives_ours_back_unchanged(harness, tmp_path):
    ours, theirs = pty.openpty()
    before = pty.tcgetattr(theirs)
    command = [sys.executable, "-c", SHELL, harness.image.id, tmp_path]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as shell:
        shown = b""
        while b"@sandbox" not in shown:
            shown += os.read(ours, 1000)
            assert b"Traceback" not in shown
        os.write(ours, b"tty > seen; exit 4\r")
        assert shell.wait(120) == 4
    assert (tmp_path / "seen").read_text().startswith("/dev/pts/")
    assert pty.tcgetattr(theirs) == before
