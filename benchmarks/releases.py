"""What the benchmarks that compare whole commands share: both releases, and a home with nothing in it."""

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Generator
from pathlib import Path

FIRST_RELEASE = "a6a530a"
TOP = Path(__file__).parents[1]
HERAGENT = (sys.executable, "-P", "-c", "from heragent.runtime.cli.main import main; main()")


def first_release(scratch: Path) -> dict[str, str]:
    """The variables under which `HERAGENT` is 0.1.0. It comes from this clone's history."""
    archive, installed = scratch / "release.tar", scratch / "release"
    subprocess.run(
        ["git", "archive", "--prefix=old/", f"--output={archive}", FIRST_RELEASE], cwd=TOP, check=True
    )
    install = [
        "install",
        "--quiet",
        "--disable-pip-version-check",
        "--no-deps",
        "--target",
        installed,
        archive,
    ]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    return {"PYTHONPATH": str(installed)}


@contextlib.contextmanager
def empty_home() -> Generator[dict[str, str]]:
    """Variables for a private engine that has only the base image. No other engine may be running."""
    with tempfile.TemporaryDirectory(prefix="heragent-") as home:
        variables = os.environ | {"HERAGENT_HOME": home, "PROMETHEUS_WORKING_DIRECTORY": f"{home}/work"}
        start = (
            "import anyio\nfrom heragent.runtime.adapters.docker.docker import *\n"
            "async def main():\n"
            "    async with open_sandbox(SandboxOptions(pull=False)) as sandbox:\n"
            "        await sandbox.prepare(None, None)\n"
            "anyio.run(main)"
        )
        subprocess.run([sys.executable, "-P", "-c", start], env=variables, check=True)
        try:
            yield variables
        finally:
            subprocess.run([*HERAGENT, "clean", "--stop-engine"], env=variables, stdout=subprocess.DEVNULL)
