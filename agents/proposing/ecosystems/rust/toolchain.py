"""Which Rust to install."""

import re

from .....events.values import Step
from ....reading.crates import crates, setting
from ....reading.repository import Repository
from ....reading.versions import Version, dotted, numbers
from ...ecosystem import APT_INSTALL
from ..conda_forge import toolchain_step
from ..native.build import COMPILERS

DEBIAN_RUST = (1, 85)
_OLDEST_USABLE = (1, 68)  # Earlier ones fetch the registry's whole index with git.


def channel(repo: Repository) -> tuple[str, str]:
    """What a toolchain file pins, and that file."""
    for path in ("rust-toolchain.toml", "rust-toolchain"):
        text = repo.text(path) or repo.top.text(path)
        if found := re.search(r"""(?m)^\s*(?:channel\s*=\s*["'])?(\d[\d.]+|stable|beta|nightly)""", text):
            return found[1], path
    return "", ""


def toolchain(repo: Repository) -> tuple[Step, ...]:
    pinned, path = channel(repo)
    if (version := numbers(pinned)[:2]) >= _OLDEST_USABLE:
        return steps(version, path)
    least = max((numbers(setting(repo, crate, "rust-version"))[:2] for crate in crates(repo)), default=())
    return steps(max(least, DEBIAN_RUST), "rust-version in Cargo.toml")


def steps(version: Version, why: str) -> tuple[Step, ...]:
    """The empty version is the newest."""
    if version == DEBIAN_RUST:
        debian = Step(
            name="rust", layer="toolchain", command=f"{APT_INSTALL} cargo", why="Debian's Rust is new enough"
        )
        return COMPILERS, debian
    return COMPILERS, *toolchain_step("rust", [f"rust={dotted(version)}".rstrip("=")], why, "/opt/rust")
