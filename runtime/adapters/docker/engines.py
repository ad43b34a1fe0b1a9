"""This module chooses the engine: the one that the user named, else one that runs here, else our own."""

import json
import os
import ssl
from dataclasses import dataclass
from pathlib import Path

import aiodocker
import anyio

from ....events.errors import InfrastructureError
from . import host
from .api import EngineApi, Json
from .network import PROGRAMS, PrivateNetwork, network_at
from .options import SandboxOptions
from .private import PrivateEngine, listens

_GREETING_SECONDS = 15
_PRIVATE_GREETING_SECONDS = 180  # It listens at once, but answers only after restoring its containers.
NO_LIMITS = "this rootless engine cannot limit a container's memory or processes"
HOW_TO_GET_LIMITS = "Use a host with cgroup v2, or an engine that runs as root."
HOW_TO_GET_ONE = "Start Docker or Podman (https://docs.docker.com/engine/install/), or set DOCKER_HOST."


@dataclass(frozen=True)
class Engine:
    api: EngineApi
    version: str
    processor: str
    storage_driver: str
    data_folder: Path | None  # This is None for an engine on another machine, or a virtual one.
    private: PrivateEngine | None
    cores: int = 1
    names_by_manifest: bool = False  # The containerd store names images so. See `identities`.
    has_limits: bool = True  # A rootless engine has none under cgroup v1.
    is_podman: bool = False

    @property
    def private_network(self) -> PrivateNetwork | None:
        return network_at(self.api.url)

    @property
    def network(self) -> str:
        """Returns a container's network mode. To a private engine, "host" is the engine's own network."""
        return "host" if self.private_network else "default"


async def connect(options: SandboxOptions) -> Engine:
    private = PrivateEngine(options.home)
    is_wanted = _names_our_own(private) or not (os.environ.get("DOCKER_HOST") or _current_context())
    if is_wanted and private.is_on_host_network():
        await install_network(options)
        private = await private.successor()
        await private.start()
    engine = await running_engine(private)
    if engine is None:
        if not host.is_linux_root():
            raise InfrastructureError(
                f"No container engine answers{_closed_sockets()}, and starting a private one needs Linux "
                f"and root. {HOW_TO_GET_ONE}"
            )
        await host.install(options, _engine_packages(), "dockerd", "No container engine is installed.")
        engine = await running_engine(private)  # The package starts one where there is an init system.
    if engine is None:
        await install_network(options)
        await private.start()
        engine = await greet_private(private)
    if engine.private_network:
        options.notify(f"Using a private container engine (DOCKER_HOST={engine.api.url}).")
    if not engine.has_limits:
        options.notify(f"warning: {NO_LIMITS}. {HOW_TO_GET_LIMITS}")
    return engine


async def install_network(options: SandboxOptions) -> None:
    for program, package in PROGRAMS.items():
        await host.install(options, [package], program, f"The private engine's network needs {program}.")


async def has_any_engine(options: SandboxOptions) -> bool:
    """Returns whether an engine runs, or a private one has run and left its data."""
    private = PrivateEngine(options.home)
    if engine := await running_engine(private):
        await engine.api.close()
    return engine is not None or private.state.exists()


async def running_engine(private: PrivateEngine) -> Engine | None:
    if not _names_our_own(private) and (named := await _named_engine()):
        return named
    if private.is_running():  # It comes before the usual sockets, since it may hold jobs to pick up.
        return await greet_private(private)
    for path in () if _names_our_own(private) else usual_sockets():
        if listens(path):
            return await _greet(EngineApi(f"unix://{path}"), None, _GREETING_SECONDS)
    return None


def usual_sockets() -> list[Path]:
    session = Path(os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}")
    return [
        Path("/var/run/docker.sock"),
        session / "docker.sock",
        Path.home() / ".docker/run/docker.sock",
        session / "podman/podman.sock",
        Path("/run/podman/podman.sock"),
    ]


async def greet_private(private: PrivateEngine) -> Engine:
    try:
        return await _greet(EngineApi(private.url), private, _PRIVATE_GREETING_SECONDS)
    except InfrastructureError as error:
        raise private.failure() from error


def _names_our_own(private: PrivateEngine) -> bool:
    return any(one and one.url == os.environ.get("DOCKER_HOST") for one in (private, private.predecessor()))


async def _named_engine() -> Engine | None:
    """Returns the engine that the user chose. No other stands in for a dead one, whose jobs it would lack."""
    url, context = os.environ.get("DOCKER_HOST"), _current_context()
    if not url and not context:
        return None
    choice = f"DOCKER_HOST={url}" if url else f'the Docker context "{context}"'
    try:
        api = _api_at(url) if url else EngineApi(context=context)
        return await _greet(api, None, _GREETING_SECONDS)
    except (InfrastructureError, aiodocker.DockerError, ValueError, OSError, ImportError) as error:
        cause = error
        while cause.__cause__ or cause.__context__:
            cause = cause.__cause__ or cause.__context__ or cause
        undo = "unset DOCKER_HOST" if url else "run `docker context use default`"
        raise InfrastructureError(
            f"No container engine answers at {choice} ({str(cause) or 'timed out'}). "
            f"Start that engine, or {undo}."
        ) from error


def _api_at(url: str) -> EngineApi:
    if not (url.startswith(("tcp://", "https://")) and os.environ.get("DOCKER_TLS_VERIFY")):
        return EngineApi(url.replace("tcp://", "http://", 1))
    folder = Path(os.environ.get("DOCKER_CERT_PATH") or Path.home() / ".docker")
    tls = ssl.create_default_context(cafile=folder / "ca.pem")
    if (folder / "cert.pem").exists():
        tls.load_cert_chain(folder / "cert.pem", folder / "key.pem")
    return EngineApi(url.replace("tcp://", "https://", 1), tls=tls)


def _current_context() -> str | None:
    name = os.environ.get("DOCKER_CONTEXT")
    if not name:
        try:
            name = json.loads((Path.home() / ".docker/config.json").read_bytes()).get("currentContext")
        except (OSError, ValueError, AttributeError):
            return None
    return None if name == "default" else name


async def _greet(api: EngineApi, private: PrivateEngine | None, seconds: float) -> Engine:
    try:
        with anyio.move_on_after(seconds):
            version: Json = await api.call("GET", "version")
            info: Json = await api.call("GET", "info")
            data = Path(info.get("DockerRootDir") or "/nonexistent")
            local = api.url.startswith("unix://") and os.path.isdir(data)
            return Engine(
                api,
                version["Version"],
                version["Arch"],
                info["Driver"],
                data if local else None,
                private,
                info.get("NCPU", 1),
                "containerd.snapshotter" in str(info.get("DriverStatus")),
                info.get("CgroupVersion") == "2" or "rootless" not in str(info.get("SecurityOptions")),
                "Podman" in str(version.get("Components")),
            )
        raise InfrastructureError(f"The container engine at {api.url} gave no answer in {seconds} s.")
    except BaseException:
        with anyio.CancelScope(shield=True):
            await api.close()
        raise


def _engine_packages() -> list[str]:
    """Returns the packages of an engine. Under AppArmor it also needs the tool that loads its profile."""
    return ["docker.io", "apparmor"] if Path("/sys/kernel/security/apparmor").exists() else ["docker.io"]


def _closed_sockets() -> str:
    closed = [p for p in usual_sockets() if os.path.exists(p) and not os.access(p, os.W_OK)]
    return f" (this user may not use {closed[0]}: join the group that owns it)" if closed else ""
