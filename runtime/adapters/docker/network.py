"""The private engine's own network reaches neither the host's loopback nor a link-local address.

network.sh lays it out, and slirp4netns connects it. The only way to such an address is a relay for one port.
"""

import ipaddress
import os
import sys
import tempfile
import uuid
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

import anyio

from ....events.errors import InfrastructureError
from . import host, relay
from .daemons import Daemons
from .endpoints import RESOLVER_SETTINGS, Endpoint, endpoints_in, unreachable, unreachable_resolvers
from .locks import file_lock

# A socket's path holds about 100 bytes, which the path of a home folder alone may exceed.
RUNTIME_ROOT = Path("/run/heragent")
PROGRAMS = {"slirp4netns": "slirp4netns", "ip": "iproute2", "nsenter": "util-linux"}  # Each has its package.
TUN_DEVICE = Path("/dev/net/tun")
# This subnet is reserved for documentation. The default one would hide hosts of many private networks.
_SUBNET = "198.51.100"
RESOLVER = f"{_SUBNET}.3"  # slirp4netns passes questions from here to the host's resolver.
_LINK = "slirp4netns"


def network_at(url: str) -> "PrivateNetwork | None":
    """Returns a private engine's network. It is known by its address, since DOCKER_HOST may name it too."""
    is_private = url.startswith(f"unix://{RUNTIME_ROOT}/")
    return PrivateNetwork(Path(url.removeprefix("unix://")).parent) if is_private else None


async def reach_registry(url: str, image: str) -> None:
    """Lets a private engine, but none of its containers, reach an image's registry on the host's loopback."""
    registry, slash, _ = image.partition("/")
    if (
        (network := network_at(url))
        and slash
        and ("." in registry or ":" in registry or registry == "localhost")
    ):
        await network.connect(await unreachable(endpoints_in([f"https://{registry} http://{registry}"])))


class PrivateNetwork:
    def __init__(self, runtime: Path) -> None:
        self._runtime = runtime
        self.namespace = runtime / "engine.net"
        self.router = runtime / "router.net"
        self.daemons = Daemons(runtime, runtime)
        self._laid_out = runtime / "network.ready"
        self._repaired = runtime / "network.repaired"
        self._lock = runtime / "network.lock"

    @property
    def inside(self) -> list[str]:
        """Returns the words that run a command in this network."""
        return ["nsenter", f"--net={self.namespace}"]

    def holds_the_engine(self) -> bool:
        with suppress(OSError):
            return self.namespace.samefile(f"/proc/{self.daemons.pid('dockerd')}/ns/net")
        return False

    def is_whole(self) -> bool:
        return all(self.daemons.pid(name) for name in (_LINK, *self.daemons.names("relay-*")))

    def failed_since(self, moment: float) -> bool:
        return not self.is_whole() or (self._repaired.exists() and self._repaired.stat().st_mtime > moment)

    async def start(self) -> None:
        """Makes the namespaces if they are missing, and connects them. The caller holds the engine's lock."""
        if not self._laid_out.exists():
            await self.stop()
            script = Path(__file__).with_name("network.sh")
            command = ["bash", str(script), str(self.namespace), str(self.router), _SUBNET]
            await host.run_program(command, "give the private engine a network", _advice())
            self._laid_out.touch()
        proxies = (value for name, value in host.environment().items() if name.upper() in host.PROXIES)
        await self.connect(await unreachable(endpoints_in(proxies)))

    async def connect(self, for_engine: Iterable[Endpoint] = ()) -> None:
        """Starts whatever has died, and relays for the host's resolvers and for these endpoints."""
        async with file_lock(self._lock):
            if not self.is_whole() and self.daemons.names(_LINK):
                self._repaired.touch()
            if not self.daemons.pid(_LINK):
                await self._start_link()
            resolvers = unreachable_resolvers()
            for endpoint in resolvers:
                self._open_file(_relay_name(endpoint)).touch()
            for endpoint in {*resolvers, *for_engine, *map(_relayed_by, self.daemons.names("relay-*"))}:
                if not self.daemons.pid(_relay_name(endpoint)):
                    await self._start_relay(endpoint)

    async def lease(self, endpoints: Collection[Endpoint], *, is_idle: bool) -> Path:
        """Opens these endpoints to containers. Returns a file, which the caller deletes when it is done.

        Ports that no living process has leased are closed, unless a job is running that may need them.
        """
        async with file_lock(self._lock):
            ours = self._runtime / f"{os.getpid()}.{uuid.uuid4().hex}.lease"
            ours.write_text(" ".join(map(_relay_name, endpoints)))
            needed = set(map(_relay_name, unreachable_resolvers()))
            for lease in self._runtime.glob("*.lease"):
                with suppress(FileNotFoundError):
                    if Path("/proc", lease.name.partition(".")[0]).exists():
                        needed.update(lease.read_text().split())
                    else:
                        lease.unlink()
            for name in self.daemons.names("relay-*"):
                if is_idle and name not in needed and self._open_file(name).exists():
                    await self._end_relay(name)
            for endpoint in endpoints:
                self._open_file(_relay_name(endpoint)).touch()
        await self.connect(endpoints)
        return ours

    async def stop(self) -> None:
        self._laid_out.unlink(missing_ok=True)
        for name in (_LINK, *self.daemons.names("relay-*")):
            await self.daemons.end(name)
        for namespace in filter(Path.exists, (self.namespace, self.router)):
            await anyio.run_process(["umount", "--lazy", str(namespace)], check=False)

    async def _start_link(self) -> None:
        options = ["--mtu=65520", f"--cidr={_SUBNET}.0/24", "--disable-host-loopback", "--enable-seccomp"]
        # In its sandbox it sees only these two folders, and it must be able to read the resolver's settings.
        options += ["--enable-sandbox"] * (RESOLVER_SETTINGS.resolve().parts[1] in ("etc", "run"))
        with tempfile.TemporaryFile() as sign:
            ready = sign.fileno()
            command = [_LINK, *options, f"--ready-fd={ready}", "--netns-type=path", str(self.router), "tap0"]
            is_up = await self.daemons.launch(_LINK, command, lambda: os.fstat(ready).st_size > 0, [ready])
        if not is_up:
            said = host.last_lines(self.daemons.said(_LINK))
            raise InfrastructureError(f"Could not connect the private engine's network ({said}). {_advice()}")

    async def _start_relay(self, endpoint: Endpoint) -> None:
        name = _relay_name(endpoint)
        await self._add_address(endpoint)
        files = (self._open_file(name), self._runtime / "dockerd.started")
        command = [sys.executable, "-IS", relay.__file__, *map(str, (self.namespace, *endpoint, *files))]
        if not await self.daemons.launch(
            name, command, lambda: relay.READY in self.daemons.said(name).split()
        ):
            said = self.daemons.said(name).strip().rpartition("\n")[2]
            await self._end_relay(name)
            raise InfrastructureError(
                f"Could not open port {endpoint.port} of {endpoint.host} to the private engine ({said}). "
                "If one of its containers listens there, let that end, then resume."
            )

    async def _end_relay(self, name: str) -> None:
        self._open_file(name).unlink(missing_ok=True)
        await self.daemons.end(name)

    async def _add_address(self, endpoint: Endpoint) -> None:
        """Gives the network a server's own address for the relay, so that settings and certificates hold."""
        if not ipaddress.ip_address(endpoint.host).is_loopback:
            command = [*self.inside, "ip", "address", "replace", endpoint.host, "dev", "lo"]
            await host.run_program(command, f"relay {endpoint.host} to the private engine", _advice())

    def _open_file(self, name: str) -> Path:
        return self._runtime / f"{name}.open"


def _relay_name(endpoint: Endpoint) -> str:
    return f"relay-{endpoint.host}-{endpoint.port}"


def _relayed_by(name: str) -> Endpoint:
    _, address, port = name.split("-")
    return Endpoint(address, int(port))


def _advice() -> str:
    return (
        f"It needs {TUN_DEVICE} and the right to make network namespaces. "
        "Where they cannot be had, start Docker or Podman, or set DOCKER_HOST."
    )
