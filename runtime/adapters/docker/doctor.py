"""The doctor says what the sandbox lacks on this machine. It installs nothing, and starts no engine."""

import os
import uuid
from dataclasses import dataclass, replace
from pathlib import Path

from ....agents.ports.sandbox import Job
from ....events.errors import BadInput, InfrastructureError, Interrupted
from ....events.values import Limits
from . import host
from .admission import available_memory_mb, free_disk_mb
from .bootstrap import BOOTSTRAPPED, cached_archive
from .docker import open_sandbox
from .engines import HOW_TO_GET_LIMITS, HOW_TO_GET_ONE, NO_LIMITS, Engine, running_engine
from .images import OFFICIAL
from .network import PROGRAMS, TUN_DEVICE
from .options import SandboxOptions, say_nothing
from .passthrough import read_passthrough
from .private import PrivateEngine


@dataclass(frozen=True)
class Finding:
    name: str
    ok: bool
    detail: str
    remedy: str = ""


async def examine(options: SandboxOptions) -> list[Finding]:
    try:
        engine = await running_engine(PrivateEngine(options.home))
    except InfrastructureError as error:
        detail, _, remedy = str(error).rpartition("). ")
        return [Finding("engine", False, f"{detail})." if detail else remedy, remedy if detail else "")]
    try:
        findings = [*_engine(engine), await _base_image(engine, options)]
    finally:
        if engine:
            await engine.api.close()
    network = engine and engine.private_network
    if engine and findings[-1].ok and (not network or network.holds_the_engine()):
        findings.append(await _container(options))
    if folder := engine.data_folder if engine else options.home:
        findings += _room(folder, options)
    return [*findings, _network_settings()]


def _engine(engine: Engine | None) -> list[Finding]:
    if engine:
        kind = "yours"
        if network := engine.private_network:
            on_host = "private, on the host's network; one with its own takes its place on first use"
            kind = "private, with a network of its own" if network.holds_the_engine() else on_host
        found = [Finding("engine", True, f"version {engine.version} at {engine.api.url} ({kind})")]
        if engine.storage_driver == "vfs":
            detail = "the vfs driver copies the whole image for every command"
            found.append(Finding("storage", False, detail, "Keep the engine's data on ext4 or XFS."))
        if not engine.has_limits:
            found.append(Finding("limits", False, NO_LIMITS, HOW_TO_GET_LIMITS))
        return found + (_network_needs() if network else [])
    if not host.is_linux_root():
        return [
            Finding("engine", False, "none answers, and a private one needs Linux and root", HOW_TO_GET_ONE)
        ]
    if host.program("dockerd"):
        return [
            Finding("engine", True, "none is running; a private one starts on first use"),
            *_network_needs(),
        ]
    return [Finding("engine", False, "none is installed", _how_to_install())]


def _how_to_install() -> str:
    return "Pass --install-engine to `heragent run`." if host.program("apt-get") else HOW_TO_GET_ONE


def _network_needs() -> list[Finding]:
    if lacking := [package for program, package in PROGRAMS.items() if not host.program(program)]:
        return [
            Finding("network", False, f"a private engine needs {' and '.join(lacking)}", _how_to_install())
        ]
    if not TUN_DEVICE.exists():
        return [Finding("network", False, f"a private engine needs {TUN_DEVICE}", "Run `modprobe tun`.")]
    return []


async def _container(options: SandboxOptions) -> Finding:
    """Runs a command as a set-up step would, since an engine may answer and yet start no container."""
    name = f"doctor-{uuid.uuid4().hex}"
    try:
        async with open_sandbox(replace(options, install_engine=False, notify=say_nothing)) as sandbox:
            image = await sandbox.prepare(None, None)
            job = Job(name=name, batch="", run=name, image=image.id, script="true", limits=Limits(seconds=60))
            try:
                result = await sandbox.run(job)
            finally:
                await sandbox.forget(name)
    except (InfrastructureError, Interrupted, BadInput) as error:
        return Finding("container", False, str(error))
    if result.exit_code:
        said = host.last_lines(result.output.decode(errors="replace"))
        return Finding("container", False, f"a trial command exited with {result.exit_code} ({said})")
    return Finding("container", True, "a trial command ran")


async def _base_image(engine: Engine | None, options: SandboxOptions) -> Finding:
    for name in (BOOTSTRAPPED, OFFICIAL):
        if engine and await engine.api.find(f"images/{name}"):
            return Finding("base image", True, name)
    if any(options.image_cache.glob(cached_archive(options, engine.processor if engine else "*").name)):
        return Finding("base image", True, f"{BOOTSTRAPPED} is cached in {options.image_cache}")
    ways = ["pulled"] if options.pull else []
    if host.program("mmdebstrap") or host.program("debootstrap"):
        ways.append("bootstrapped from the package mirror")
    if ways:
        return Finding("base image", True, f"Debian will be {' or '.join(ways)} on first use")
    remedy = "Pass --install-engine to install mmdebstrap, or leave out --no-pull."
    return Finding("base image", False, "it is not here, and can be neither pulled nor bootstrapped", remedy)


def _room(folder: Path, options: SandboxOptions) -> list[Finding]:
    disk = free_disk_mb(next(path for path in (folder, *folder.absolute().parents) if os.path.exists(path)))
    memory = available_memory_mb()
    has_disk, has_memory = disk >= options.free_disk_mb, memory >= options.free_memory_mb
    more_disk = f"Free {options.free_disk_mb} MB (`heragent clean`), or set HERAGENT_HOME to a larger disk."
    more_memory = f"Below {options.free_memory_mb} MB containers run one at a time. Close other programs."
    return [
        Finding("disk", has_disk, f"{disk / 1024:.1f} GB free for {folder}", "" if has_disk else more_disk),
        Finding("memory", has_memory, f"{memory / 1024:.1f} GB available", "" if has_memory else more_memory),
    ]


def _network_settings() -> Finding:
    passthrough = read_passthrough(os.environ, Path.home())
    if passthrough.withheld:
        detail = f"not passed to containers, for holding credentials: {', '.join(passthrough.withheld)}"
        return Finding(
            "network settings", False, detail, "Use a local proxy or mirror that adds them itself."
        )
    passed = ["certificates"] * bool(passthrough.certificates) + sorted(passthrough.variables)
    return Finding("network settings", True, f"passed to set-up steps: {', '.join(passed) or 'none'}")
