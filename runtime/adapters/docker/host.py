"""This module finds the host's own programs, runs them and, with consent, installs them."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress

import anyio
from anyio.abc import Process

from ....events.errors import InfrastructureError
from .locks import file_lock
from .options import SandboxOptions

_PROGRAM_SECONDS = 1200
_TIDYING_SECONDS = 5
PROXIES = ("HTTP_PROXY", "HTTPS_PROXY")
_INHERITED = ("HOME", "TMPDIR", "SSL_CERT_FILE", "SSL_CERT_DIR", "NO_PROXY", *PROXIES)
_CHECK_THE_MIRROR = "Check the network and the package mirror, then try again."


def is_linux_root() -> bool:
    return sys.platform == "linux" and os.geteuid() == 0


def environment() -> dict[str, str]:
    """Returns only the variables that system programs need, since a daemon must not hold the user's keys."""
    inherited = {name: value for name, value in os.environ.items() if name.upper() in _INHERITED}
    path = os.pathsep.join([os.environ.get("PATH", os.defpath), "/usr/local/sbin", "/usr/sbin", "/sbin"])
    return inherited | {"PATH": path, "LC_ALL": "C", "DEBIAN_FRONTEND": "noninteractive"}


def program(name: str) -> str | None:
    return shutil.which(name, path=environment()["PATH"])


async def run_program(command: Sequence[str], purpose: str, advice: str = _CHECK_THE_MIRROR) -> str:
    with tempfile.TemporaryFile() as log:
        async with await anyio.open_process(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment()
        ) as process:
            try:
                with anyio.move_on_after(_PROGRAM_SECONDS) as deadline:
                    await process.wait()
            finally:
                await _end_gently(process)
        log.seek(0)
        output = log.read().decode(errors="replace")
    if process.returncode == 0:
        return output
    ending = (
        f"took over {_PROGRAM_SECONDS} s"
        if deadline.cancelled_caught
        else f"exited with {process.returncode}"
    )
    raise InfrastructureError(f"Could not {purpose}: {command[0]} {ending} ({last_lines(output)}). {advice}")


async def _end_gently(process: Process) -> None:
    """Asks a process to end before killing it, since a killed bootstrap would leave its mounts behind."""
    for end in (process.terminate, process.kill):
        if process.returncode is None:
            with suppress(ProcessLookupError), anyio.move_on_after(_TIDYING_SECONDS, shield=True):
                end()
                await process.wait()


def last_lines(text: str) -> str:
    return " | ".join(text.strip().splitlines()[-4:])[-800:]


async def install(options: SandboxOptions, packages: Sequence[str], provides: str, problem: str) -> None:
    """Makes sure that the host has a program. `problem` says why it matters, should it be missing."""
    if program(provides):
        return
    package = packages[0]
    if not (is_linux_root() and program("apt-get")):
        raise InfrastructureError(f"{problem} Install {provides} (Debian's package is {package}).")
    if not options.install_engine:
        raise InfrastructureError(
            f"{problem} Pass --install-engine to install {package} from the system's packages."
        )
    async with file_lock(options.image_cache / "apt.lock"):
        if program(provides):
            return
        options.notify(f"Installing {package} from the system's packages.")
        apt = ["apt-get", "-q", "-o", "DPkg::Lock::Timeout=300"]
        try:
            await run_program([*apt, "update"], "update the package lists")
        except InfrastructureError as error:
            options.notify(str(error))  # One dead third-party source need not stop the install.
        await run_program([*apt, "install", "-y", "--no-install-recommends", *packages], f"install {package}")
