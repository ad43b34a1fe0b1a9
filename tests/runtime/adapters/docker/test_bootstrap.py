"""Where an old Debian release comes from, with stand-ins for the tools."""

import subprocess

import pytest
from heragent.agents.setup.proposing.debian.archive import ARCHIVE, update_or_archive
from heragent.events.errors import InfrastructureError
from heragent.runtime.adapters.docker import bootstrap
from heragent.runtime.adapters.docker.options import SandboxOptions
from support.cli import project

pytestmark = pytest.mark.anyio


@pytest.fixture
def tool(tmp_path, monkeypatch):
    def install(name, text):
        (project(tmp_path / "bin", {name: f"#!/bin/sh\n{text}\n"}) / name).chmod(0o755)

    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    return install


@pytest.mark.parametrize(("has_it", "tried"), [("mirror.test", 1), (ARCHIVE, 2), ("neither", 2)])
async def test_the_archive_is_tried_when_the_mirror_lacks_a_release(tool, tmp_path, has_it, tried):
    tool("apt-get", "echo http://mirror.test/debian")
    serve = 'tar -cf "$5" -T /dev/null'
    tool(
        "mmdebstrap",
        f'echo "$6" >>{tmp_path}/tried; case $6 in *{has_it}*) {serve};; *) echo "$6 404"; exit 1; esac',
    )
    making = bootstrap.bootstrapped_archive(SandboxOptions(image_cache=tmp_path), "amd64", "bullseye")
    if has_it == "neither":
        with pytest.raises(InfrastructureError, match=rf"mirror.test/debian 404.*{ARCHIVE}/debian 404"):
            await making
    else:
        assert (await making).exists()
    order = ["http://mirror.test/debian", f"{ARCHIVE}/debian"]
    assert (tmp_path / "tried").read_text().split() == order[:tried]


@pytest.mark.parametrize("has_it", ["mirror.test", f"{ARCHIVE}/debian bullseye main"])
def test_a_script_turns_to_the_archive_only_when_its_sources_lack_the_release(tool, tmp_path, has_it):
    (sources := tmp_path / "sources.list").write_text("deb http://mirror.test/debian bullseye main\n")
    tool("apt-get", f"grep -q '{has_it}' {sources} || exit 100")
    subprocess.run(
        ["bash", "-ec", update_or_archive("bullseye").replace("/etc/apt", str(tmp_path))], check=True
    )
    assert has_it in sources.read_text()


@pytest.mark.parametrize(
    ("debian", "other", "relayed", "reads_lists"),
    [
        ("127.0.0.1:3142", "127.0.0.1:8080", {("127.0.0.1", 3142)}, True),
        ("192.0.2.1", "127.0.0.1:8080", set(), True),
        ("192.0.2.1", "192.0.2.2", set(), False),
    ],
)
async def test_apts_lists_are_read_only_if_a_source_is_on_loopback(
    monkeypatch, debian, other, relayed, reads_lists
):
    asked = []

    async def apt(query, purpose):
        asked.append("--no-release-info" not in query)
        return f"http://{other}/a/\n" * (not asked[-1]) + f"http://{debian}/debian/\n"

    monkeypatch.setattr(bootstrap.host, "program", lambda name: name)
    monkeypatch.setattr(bootstrap.host, "run_program", apt)
    assert (await bootstrap.mirror_to_relay(), any(asked)) == (relayed, reads_lists)
