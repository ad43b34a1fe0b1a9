"""The real command, in a process of its own."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import anyio
from heragent.runtime.adapters.docker.docker import open_sandbox

from support import missing
from support.docker import shared_options

TOP = Path(__file__).parents[2]
EXAMPLES = TOP / "examples"
HERAGENT = [sys.executable, "-c", "from heragent.runtime.cli.main import main; main()"]
OFFLINE = ["--install-engine", "--no-pull"]


def environment(folder, **variables):
    # The tests share a home, and one test's model must not help another's run.
    own = {"PROMETHEUS_WORKING_DIRECTORY": str(folder / "working"), "HERAGENT_REUSE": "false"}
    return os.environ | own | variables


def heragent(folder, *arguments, stdin="", **variables):
    """Runs in `folder`, so that no .env of the developer's is read."""
    return subprocess.run(
        [*HERAGENT, *map(str, arguments)],
        cwd=folder,
        env=environment(folder, **variables),
        input=stdin,
        capture_output=True,
        text=True,
        timeout=1500,
    )


def set_up(folder, *arguments, **variables):
    """`heragent run` on real Docker, into `folder`/batch. Returns the results by project."""
    done = heragent(folder, "run", *arguments, *OFFLINE, "--out", folder / "batch", "--json", **variables)
    assert done.returncode in (0, 1), done.stderr
    return json.loads(done.stdout)


def project(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(content).lstrip("\n"))
        if content.lstrip().startswith("#!"):
            path.chmod(0o755)
    return folder


def engine_url():
    async def engine():
        async with open_sandbox(shared_options()) as sandbox:
            await sandbox.engine()
            return sandbox.engine_url

    return anyio.run(engine)


def docker(*words):
    """The plain client, on the engine that the tests share."""
    if not shutil.which("docker"):
        missing("the docker client")
    variables = os.environ | {"DOCKER_HOST": engine_url(), "DOCKER_BUILDKIT": "0"}
    return subprocess.run(
        ["docker", *map(str, words)], env=variables, capture_output=True, text=True, timeout=1200
    )
