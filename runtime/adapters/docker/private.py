"""An engine of our own, for a host where none runs. It outlives us, so that running jobs do too."""

import hashlib
import os
import shutil
import signal
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import anyio

from ....events.errors import InfrastructureError
from . import host
from .locks import file_lock

# Not under the home folder, whose path alone may exceed the 100 or so bytes that a socket's can hold.
RUNTIME_ROOT = Path("/run/heragent")
_START_SECONDS = 120
_STOP_SECONDS = 30
_CONTAINERD_SETTINGS = """\
version = 2
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
"""
_LEAVE_THE_NETWORK_ALONE = ("--bridge=none", "--iptables=false", "--ip6tables=false", "--ip-forward=false")


def listens(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        try:
            probe.connect(str(path))
        except BlockingIOError:
            return True  # Its queue is full: it is busy, not dead.
        except OSError:
            return False
    return True


def _self_mounted(folder: Path) -> list[Path]:
    """The folder, unless a disk of the user's is mounted there: `ismount` sees only another device."""
    return [] if os.path.ismount(folder) else [folder]


class PrivateEngine:
    def __init__(self, home: Path) -> None:
        self.state = home.resolve() / "engine"
        self.runtime = RUNTIME_ROOT / hashlib.sha256(bytes(self.state)).hexdigest()[:12]
        self.socket = self.runtime / "docker.sock"
        self.url = f"unix://{self.socket}"
        self._containerd_socket = self.runtime / "containerd.sock"
        self._lock = self.runtime.with_suffix(".lock")

    def is_running(self) -> bool:
        # An engine that has lost its home or its containerd still answers, but can do nothing. And a
        # killed dockerd goes on listening for a moment after it has dropped its first connection.
        alive = all(self.pid(daemon) for daemon in ("containerd", "dockerd"))
        return alive and listens(self.socket) and (self.state / "data").is_dir()

    async def start(self) -> None:
        async with file_lock(self._lock):
            if self.is_running():
                return
            await self._end_daemons()
            for folder in (self.state, self.runtime):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            (self.runtime / "containerd.toml").write_text(_CONTAINERD_SETTINGS)
            (self.runtime / "daemon.json").write_text("{}")  # The host's own settings are not for us.
            await self._launch(
                "containerd",
                self._containerd_socket,
                f"--config={self.runtime / 'containerd.toml'}",
                f"--address={self._containerd_socket}",
                f"--root={self.state / 'containerd'}",
                f"--state={self.runtime / 'containerd'}",
            )
            await self._launch(
                "dockerd",
                self.socket,
                f"--config-file={self.runtime / 'daemon.json'}",
                f"--host={self.url}",
                "--group=root",
                f"--containerd={self._containerd_socket}",
                f"--data-root={self.state / 'data'}",
                f"--exec-root={self.runtime / 'exec'}",
                f"--pidfile={self.runtime / 'dockerd.pid'}",
                "--ip-masq=false",
                *_LEAVE_THE_NETWORK_ALONE,
            )

    async def stop(self) -> bool:
        """Stop the engine and its containers. Images and snapshots stay."""
        if not self.runtime.exists():
            return False
        async with file_lock(self._lock):
            was_running = self.pid("dockerd") is not None
            await self._end_daemons()
            # dockerd leaves the host's network namespace mounted, and its data too if it was once killed.
            for mounted in (*(self.runtime / "exec/netns").glob("*"), *_self_mounted(self.state / "data")):
                await anyio.run_process(["umount", "--lazy", str(mounted)], check=False)
            shutil.rmtree(self.runtime, ignore_errors=True)
        return was_running

    def pid(self, daemon: str) -> int | None:
        """The daemon's process, if the recorded id still belongs to it."""
        try:
            pid = int((self.runtime / f"{daemon}.started").read_text())
            return pid if bytes(self.runtime) in Path(f"/proc/{pid}/cmdline").read_bytes() else None
        except (OSError, ValueError):
            return None

    def failure(self, daemon: str = "dockerd") -> InfrastructureError:
        log = self.state / f"{daemon}.log"
        said = host.last_lines(log.read_text(errors="replace")) if log.exists() else "no log"
        return InfrastructureError(
            f"The private container engine did not start ({said}). See {log}; "
            "or start Docker or Podman, or set DOCKER_HOST."
        )

    async def _launch(self, daemon: str, address: Path, *arguments: str) -> None:
        with (self.state / f"{daemon}.log").open("wb") as log:
            # Not the event loop's kind of process, which is killed when the loop closes.
            process = subprocess.Popen(
                [host.program(daemon) or daemon, "--log-level=warn", *arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd="/",
                env=host.environment(),
                start_new_session=True,
                umask=0o022,
            )
        (self.runtime / f"{daemon}.started").write_text(str(process.pid))
        with anyio.move_on_after(_START_SECONDS):
            while process.poll() is None:
                if listens(address):
                    return
                await anyio.sleep(0.02)
        raise self.failure(daemon)

    async def _end_daemons(self) -> None:
        for daemon in ("dockerd", "containerd"):
            for ending in (signal.SIGTERM, signal.SIGKILL):
                if pid := self.pid(daemon):
                    with suppress(ProcessLookupError):
                        os.kill(pid, ending)
                with anyio.move_on_after(_STOP_SECONDS):
                    while self.pid(daemon):
                        await anyio.sleep(0.02)
        for stale in (self.socket, self._containerd_socket, self.runtime / "dockerd.pid"):
            stale.unlink(missing_ok=True)
