"""The programs that make and search the distribution's index of files, and the one that asks Maven."""

import os
import subprocess
import uuid

import pytest
from heragent.agents.observing.contents import INDEX_STEP, holders_in, lookup
from heragent.agents.observing.indexes import questions_after
from heragent.agents.ports.sandbox import Job
from heragent.events.values import Cause
from heragent.runtime.adapters.docker.docker import open_sandbox
from support.cli import project
from support.docker import shared_options

HEADER, SOURCE = Cause(kind="header", name="zlib.h"), Cause(kind="build dependencies of", name="pond")


def run(folder, text, tool, script):
    project(folder, {tool: f"#!/bin/sh\n{script}"})
    (folder / tool).chmod(0o755)
    env = {"PATH": f"{folder}:{os.defpath}", "INDEX": "index"}
    return subprocess.run(["bash", "-euc", text], cwd=folder, env=env, capture_output=True, text=True)


def test_the_search_finds_files_and_build_dependencies(tmp_path):
    project(tmp_path, {"index": "usr/include/zlib.h zlib1g-dev\nusr/include/bzlib.h libbz2-dev\n"})
    source = "echo 'Build-Depends: flex (>= 2), python3:any, hurd-dev [hurd-any]'"
    found = holders_in(run(tmp_path, lookup([HEADER, SOURCE]), "apt-cache", source).stdout)
    assert found == {HEADER: ["zlib1g-dev"], SOURCE: ["flex", "python3"]}


def test_a_cmake_packages_words_may_be_joined_by_dashes(tmp_path):
    project(tmp_path, {"index": "usr/lib/x86_64-linux-gnu/libfast-sums.so libfast-sums-dev\n"})
    cause = Cause(kind="CMake package", name="FastSums")
    assert holders_in(run(tmp_path, lookup([cause]), "apt-cache", "").stdout) == {cause: ["libfast-sums-dev"]}


@pytest.mark.parametrize("status", [0, 1])
def test_maven_is_asked_for_a_parent_that_exists(status, tmp_path):
    question = next(iter(questions_after("mvn test").values()))
    assert run(tmp_path, question, "mvn", f"grep -q '<parent>' pom.xml && exit {status}").returncode == status


@pytest.mark.full
@pytest.mark.docker
@pytest.mark.anyio
async def test_the_index_is_made_from_the_mirror():
    name, script = (
        f"index-{uuid.uuid4().hex}",
        f"apt-get update\n(\n{INDEX_STEP.command}\n)\n{lookup([HEADER])}",
    )
    async with open_sandbox(shared_options()) as sandbox:
        image = (await sandbox.prepare(None, None)).id
        try:
            result = await sandbox.run(
                Job(name=name, batch=name, run=name, image=image, script=script, network=True)
            )
        finally:
            await sandbox.release(name, name)
    assert holders_in(result.output.decode())[HEADER][0] == "zlib1g-dev"
