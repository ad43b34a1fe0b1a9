"""The private engine serves a host where no other runs. It outlives HerAgent, so that running jobs do too."""

import hashlib
import os
import shutil
import socket
from pathlib import Path

import anyio

from ....events.errors import InfrastructureError
from . import host
from .api import EngineApi
from .daemons import Daemons
from .endpoints import unreachable_resolvers
from .locks import file_lock
from .network import RESOLVER, RUNTIME_ROOT, PrivateNetwork

_FIRST, _SECOND = "engine", "engine-2"
_HANG_UP_SECONDS = 1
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
    """Returns the folder, unless the user's disk is mounted there. `ismount` sees only another device."""
    return [] if os.path.ismount(folder) else [folder]


class PrivateEngine:
    """A home has one engine. It gets a second only where the first was at work on the host's network."""

    def __init__(self, home: Path, name: str | None = None) -> None:
        self._home = home.resolve()
        self.state = self._home / (name or (_SECOND if (self._home / _SECOND).is_dir() else _FIRST))
        self.runtime = RUNTIME_ROOT / hashlib.sha256(bytes(self.state)).hexdigest()[:12]
        self.socket = self.runtime / "docker.sock"
        self.url = f"unix://{self.socket}"
        self.network = PrivateNetwork(self.runtime)
        self._daemons = Daemons(self.runtime, self.state)
        self._containerd_socket = self.runtime / "containerd.sock"
        self._lock = self.runtime.with_suffix(".lock")

    def predecessor(self) -> "PrivateEngine | None":
        has_one = self.state.name == _SECOND and (self._home / _FIRST).is_dir()
        return PrivateEngine(self._home, _FIRST) if has_one else None

    def is_running(self) -> bool:
        # An engine that has lost its home or its containerd still answers, but can do nothing. And a
        # killed dockerd goes on listening for a moment after it has dropped its first connection.
        alive = all(self.pid(daemon) for daemon in ("containerd", "dockerd"))
        return alive and listens(self.socket) and (self.state / "data").is_dir()

    def is_on_host_network(self) -> bool:
        return self.is_running() and not self.network.holds_the_engine()

    async def successor(self) -> "PrivateEngine":
        """Returns the engine to start in place of this one, which runs on the host's network.

        An idle engine is ended, and its successor has all its data. One that is at work is left alone.
        """
        async with file_lock(self._lock):
            if (
                self.is_on_host_network()
                and not (self._home / _SECOND).is_dir()
                and not await self._end_if_idle()
            ):
                (self._home / _SECOND).mkdir(mode=0o700)
        return PrivateEngine(self._home)

    async def start(self) -> None:
        async with file_lock(self._lock):
            if self.is_running():
                return
            await self._end_daemons()
            for folder in (self.state, self.runtime):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            await self.network.start()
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
                # BuildKit would replace a resolver on loopback with a public one.
                *[f"--dns={RESOLVER}"] * any(":" not in one.host for one in unreachable_resolvers()),
            )

    async def stop(self) -> bool:
        """Stops the engine, its containers and its network. Images and snapshots stay."""
        if not self.runtime.exists():
            return False
        async with file_lock(self._lock):
            was_running = self.pid("dockerd") is not None
            await self._end_daemons()
            await self.network.stop()
            for mounted in _self_mounted(self.state / "data"):  # A dockerd that was killed leaves it mounted.
                await anyio.run_process(["umount", "--lazy", str(mounted)], check=False)
            shutil.rmtree(self.runtime, ignore_errors=True)
        return was_running

    def pid(self, daemon: str) -> int | None:
        return self._daemons.pid(daemon)

    def failure(self, daemon: str = "dockerd") -> InfrastructureError:
        return InfrastructureError(
            f"The private container engine did not start ({host.last_lines(self._daemons.said(daemon))}). "
            f"See {self._daemons.log(daemon)}; or start Docker or Podman, or set DOCKER_HOST."
        )

    async def _launch(self, daemon: str, address: Path, *arguments: str) -> None:
        command = [*self.network.inside, host.program(daemon) or daemon, "--log-level=warn", *arguments]
        if not await self._daemons.launch(daemon, command, lambda: listens(address)):
            raise self.failure(daemon)

    async def _end_if_idle(self) -> bool:
        if not await self._is_idle(self.socket):
            return False
        # With the socket hidden no work can begin: a client takes the engine for dead, and awaits our lock.
        hidden = self.socket.rename(self.socket.with_suffix(".hidden"))
        try:
            if is_idle := await self._is_idle(hidden):
                await self._end_daemons()
        finally:
            hidden.rename(self.socket)
        return is_idle

    async def _is_idle(self, address: Path) -> bool:
        """Returns whether the engine has no client and no running container."""
        with anyio.move_on_after(_HANG_UP_SECONDS) as patience:
            # The kernel lists the listening socket, and each connection under the same name.
            while Path("/proc/net/unix").read_bytes().count(bytes(self.socket)) > 1:
                await anyio.sleep(0.02)
        if patience.cancelled_caught:
            return False
        async with (api := EngineApi(f"unix://{address}")):
            return not await api.call("GET", "containers/json")

    async def _end_daemons(self) -> None:
        for daemon in ("dockerd", "containerd"):
            await self._daemons.end(daemon)
        for stale in (self.socket, self._containerd_socket, self.runtime / "dockerd.pid"):
            stale.unlink(missing_ok=True)
        for mounted in (self.runtime / "exec/netns").glob("*"):  # dockerd leaves its own network mounted.
            await anyio.run_process(["umount", "--lazy", str(mounted)], check=False)
