"""Choosing an engine, against stand-ins that only say who they are."""

import contextlib
import dataclasses
import hashlib
import json
import ssl
import subprocess
import tempfile
from pathlib import Path

import pytest
from aiohttp import web
from heragent.events.errors import BatchStopped
from heragent.runtime.adapters.docker import engines, host
from heragent.runtime.adapters.docker.docker import Cleaned, SandboxOptions, open_sandbox
from heragent.runtime.adapters.docker.doctor import examine

pytestmark = pytest.mark.anyio


@pytest.fixture
def sockets():
    with tempfile.TemporaryDirectory() as folder:  # Shorter than tmp_path, as a socket's path must be.
        yield Path(folder)


@pytest.fixture
def options(tmp_path, sockets, monkeypatch):
    for name in ("DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_TLS_VERIFY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(engines, "usual_sockets", lambda: [sockets / "docker", sockets / "podman"])
    return SandboxOptions(home=tmp_path / "home", image_cache=tmp_path / "cache", pull=False)


@contextlib.asynccontextmanager
async def stand_in(version, path=None, tls=None):
    async def answer(request):
        return web.json_response({"ApiVersion": "1.41", "Version": version, "Arch": "amd64", "Driver": "x"})

    runner = web.ServerRunner(web.Server(answer))
    await runner.setup()
    await (
        web.UnixSite(runner, path) if path else web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls)
    ).start()
    try:
        yield f"unix://{path}" if path else f"tcp://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


async def chosen(options):
    async with open_sandbox(options) as sandbox:
        engine = await sandbox.engine()
        assert (engine.network, await sandbox.stop_engine()) == ("default", False)
        return engine.version


def use_context(home, name, url):
    folder = home / ".docker/contexts/meta" / hashlib.sha256(name.encode()).hexdigest()
    folder.mkdir(parents=True)
    (folder / "meta.json").write_text(json.dumps({"Endpoints": {"docker": {"Host": url}}}))
    (home / ".docker/config.json").write_text(json.dumps({"currentContext": name}))


async def test_docker_host_beats_the_context_which_beats_a_socket(options, sockets, tmp_path, monkeypatch):
    (sockets / "docker").touch()
    async with (
        stand_in("socket", sockets / "podman"),
        stand_in("context", sockets / "context") as context,
        stand_in("variable") as variable,
    ):
        assert await chosen(options) == "socket"
        use_context(tmp_path, "work", context)
        assert await chosen(options) == "context"
        monkeypatch.setenv("DOCKER_HOST", variable)
        assert await chosen(options) == "variable"


async def test_docker_host_speaks_mutual_tls(options, tmp_path, monkeypatch):
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key.pem -out cert.pem -addext"
    subprocess.run(
        [*make.split(), "subjectAltName=IP:127.0.0.1"], cwd=tmp_path, check=True, capture_output=True
    )
    (tmp_path / "ca.pem").symlink_to("cert.pem")
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=tmp_path / "ca.pem")
    tls.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    tls.verify_mode = ssl.CERT_REQUIRED
    async with stand_in("secure", tls=tls) as url:
        monkeypatch.setenv("DOCKER_HOST", url)
        monkeypatch.setenv("DOCKER_TLS_VERIFY", "1")
        monkeypatch.setenv("DOCKER_CERT_PATH", str(tmp_path))
        assert await chosen(options) == "secure"


@pytest.mark.parametrize("url", ["unix://{sockets}/dead", "nonsense"])
async def test_a_dead_docker_host_is_one_error_and_nothing_stands_in(options, sockets, monkeypatch, url):
    monkeypatch.setenv("DOCKER_HOST", url := url.format(sockets=sockets))
    async with stand_in("socket", sockets / "docker"):
        with pytest.raises(BatchStopped, match=f"DOCKER_HOST={url}.*unset DOCKER_HOST"):
            await chosen(options)
        [finding] = await examine(options)
    assert (finding.ok, url in finding.detail, "unset DOCKER_HOST" in finding.remedy) == (False, True, True)
    assert not options.home.exists()


async def test_a_context_that_does_not_exist_is_named(options, monkeypatch):
    monkeypatch.setenv("DOCKER_CONTEXT", "gone")
    with pytest.raises(BatchStopped, match=r'context "gone".*docker context use default'):
        await chosen(options)


@pytest.mark.parametrize(("root", "remedy"), [(True, "--install-engine"), (False, "Start Docker or Podman")])
async def test_with_no_engine_and_no_consent_the_message_says_what_to_do(options, monkeypatch, root, remedy):
    monkeypatch.setattr(host, "is_linux_root", lambda: root)
    monkeypatch.setattr(host, "program", lambda name: "/nonexistent/apt-get" if name == "apt-get" else None)
    with pytest.raises(BatchStopped, match=remedy):
        await chosen(options)
    findings = {finding.name: finding for finding in await examine(options)}
    assert (findings["engine"].ok, findings["base image"].ok) == (False, False)
    assert remedy in findings["engine"].remedy
    assert not options.home.exists()


async def test_what_the_private_network_needs_is_asked_for_and_installed(options, monkeypatch):
    present, commands = {"apt-get", "dockerd", "nsenter"}, []

    async def run_program(command, purpose):
        commands.append(command[-1])

    monkeypatch.setattr(host, "is_linux_root", lambda: True)
    monkeypatch.setattr(host, "program", lambda name: name if name in present else None)
    monkeypatch.setattr(host, "run_program", run_program)
    with pytest.raises(BatchStopped, match="--install-engine to install slirp4netns"):
        await chosen(options)
    [finding] = [one for one in await examine(options) if one.name == "network"]
    assert (finding.ok, finding.detail) == (False, "a private engine needs slirp4netns and iproute2")
    await engines.install_network(dataclasses.replace(options, install_engine=True))
    assert commands == ["update", "slirp4netns", "update", "iproute2"]


async def test_cleaning_where_no_engine_ever_ran_starts_none(options):
    async with open_sandbox(options) as sandbox:
        assert await sandbox.clean() == Cleaned()
    assert not options.home.exists()


async def test_with_consent_the_package_is_installed_once_despite_a_dead_source(tmp_path, monkeypatch):
    (tmp_path / "apt-get").write_text(
        f'#!/bin/sh\necho "$*" >> {tmp_path}/calls\n'
        f'case "$*" in *install*) cp "$0" {tmp_path}/wanted;; *) exit 100;; esac\n'
    )
    (tmp_path / "apt-get").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setattr(host, "is_linux_root", lambda: True)
    for _ in range(2):
        await host.install(
            SandboxOptions(install_engine=True, image_cache=tmp_path), ["package"], "wanted", ""
        )
    assert [line.split()[-1] for line in (tmp_path / "calls").read_text().splitlines()] == [
        "update",
        "package",
    ]
