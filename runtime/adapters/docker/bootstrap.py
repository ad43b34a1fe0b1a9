"""This module makes a Debian base image from a package mirror, for hosts that reach no image registry."""

import hashlib
import io
import json
import tarfile
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from anyio import to_thread

from ....agents.setup.proposing.debian.archive import ARCHIVE
from ....events.errors import InfrastructureError
from . import host, labels
from .archives import Streamed, file_chunks
from .endpoints import Endpoint, endpoints_in, unreachable
from .engines import Engine
from .locks import file_lock
from .options import SandboxOptions
from .passthrough import holds_credentials

SUITE = "trixie"
BOOTSTRAPPED = f"heragent-base:{SUITE}"
SERVED = ("bullseye", "bookworm", SUITE)
ARCHIVED = ("buster",)  # Mirrors have dropped these.

# What makes a Debian root fit for containers: no service starts on install, and layers stay small.
_SETTINGS = {
    "usr/sbin/policy-rc.d": (0o755, "#!/bin/sh\nexit 101\n"),
    "etc/dpkg/dpkg.cfg.d/container": (0o644, "force-unsafe-io\n"),
    "etc/apt/apt.conf.d/90container": (
        0o644,
        'Acquire::Languages "none";\n'
        'Acquire::GzipIndexes "true";\n'
        'Dir::Cache::pkgcache "";\n'
        'DPkg::Post-Invoke { "rm -f /var/cache/apt/archives/*.deb"; };\n',
    ),
}


def cached_archive(options: SandboxOptions, processor: str, suite: str = SUITE) -> Path:
    return options.image_cache / f"debian-{suite}-{processor}.tar"


async def bootstrapped_archive(options: SandboxOptions, processor: str, suite: str = SUITE) -> Path:
    archive = cached_archive(options, processor, suite)
    async with file_lock(archive.with_suffix(".lock")):
        if not archive.exists():
            await _bootstrap(archive, processor, suite, options)
    return archive


async def load_bootstrapped(engine: Engine, options: SandboxOptions, suite: str = SUITE) -> None:
    """Loads the cached archive, which gives every engine the same image id and the same snapshot keys."""
    archive = await bootstrapped_archive(options, engine.processor, suite)
    content = Streamed(file_chunks(archive, archive.stat().st_size))
    await engine.api.complete("images/load", {"quiet": True}, content)


async def _bootstrap(archive: Path, processor: str, suite: str, options: SandboxOptions) -> None:
    if not host.program("debootstrap"):
        problem = f"The image debian:{suite} is not here, was not pulled, and no tool can bootstrap it."
        await host.install(options, ["mmdebstrap", "debian-archive-keyring"], "mmdebstrap", problem)
    options.notify(f"Bootstrapping Debian {suite} from the package mirror, once (about a minute).")
    mirrors = [] if suite in ARCHIVED else [await host_mirror()]
    mirrors += [] if suite == SUITE else [[f"{ARCHIVE}/debian"]]  # Mirrors drop old releases.
    failures: list[str] = []
    for mirror in mirrors:
        with tempfile.TemporaryDirectory(dir=archive.parent) as scratch:
            try:
                layer = await _make_root(Path(scratch), processor, suite, mirror)
            except InfrastructureError as failure:
                failures.append(str(failure))
                continue
            (await to_thread.run_sync(_pack_image, layer, processor, suite)).replace(archive)
            return
    raise InfrastructureError(" Debian's archive was tried too. ".join(failures))


async def _make_root(scratch: Path, processor: str, suite: str, mirror: list[str]) -> Path:
    """Returns a tar file of the release's root folder."""
    common = [f"--arch={processor}", "--include=ca-certificates", suite]
    layer, root, purpose = scratch / "layer.tar", str(scratch / "root"), f"bootstrap Debian {suite}"
    if host.program("mmdebstrap"):
        await host.run_program(["mmdebstrap", "--variant=apt", *common, str(layer), *mirror], purpose)
    else:
        await host.run_program(["debootstrap", "--variant=minbase", *common, root, *mirror], purpose)
        await host.run_program(["tar", "-C", root, "--exclude=*.deb", "-cf", str(layer), "."], purpose)
    return layer


async def host_mirror() -> list[str]:
    """Returns the Debian mirror that the host's apt uses. With none, the tools use Debian's own."""
    return (await _host_sources("Origin: Debian", "Label: Debian"))[:1]


async def mirror_to_relay() -> set[Endpoint]:
    """Returns the host's Debian mirror, if the private engine's network has no route to it."""
    # To tell which source is Debian's, apt reads all its lists, which would delay every command by a second.
    unread = ["-oDir::State::lists=/nonexistent", "-oDir::State::status=/dev/null"]
    unread += ["-oDir::Cache::pkgcache=", "-oDir::Cache::srcpkgcache="]
    if not await unreachable(endpoints_in(await _host_sources("--no-release-info", *unread))):
        return set()
    return await unreachable(endpoints_in(await host_mirror()))


async def _host_sources(*choice: str) -> list[str]:
    if not host.program("apt-get"):
        return []
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI)", *choice]
    try:
        found = (await host.run_program(query, "read the host's package sources")).split()
    except InfrastructureError:
        return []
    return [url for url in found if url.startswith(("http://", "https://")) and not holds_credentials(url)]


def _pack_image(layer: Path, processor: str, suite: str) -> Path:
    with tarfile.open(layer, "a") as root:
        for name, (mode, text) in _SETTINGS.items():
            _add(root, f"./{name}", text.encode(), mode)
    with layer.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    created = datetime.now(UTC).isoformat()
    config = {
        "architecture": processor,
        "os": "linux",
        "created": created,
        "config": {
            "Env": ["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"],
            "Cmd": ["bash"],
            "Labels": {labels.ROLE: labels.BASE},
        },
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]},
        "history": [{"created": created, "created_by": f"bootstrap Debian {suite}"}],
    }
    manifest = [{"Config": "config.json", "RepoTags": [f"heragent-base:{suite}"], "Layers": [layer.name]}]
    image = layer.with_name("image.tar")
    with tarfile.open(image, "w") as packed:
        _add(packed, "manifest.json", json.dumps(manifest).encode())
        _add(packed, "config.json", json.dumps(config).encode())
        packed.add(layer, layer.name)
    return image


def _add(archive: tarfile.TarFile, name: str, content: bytes, mode: int = 0o644) -> None:
    entry = tarfile.TarInfo(name)
    entry.size, entry.mode = len(content), mode
    archive.addfile(entry, io.BytesIO(content))
