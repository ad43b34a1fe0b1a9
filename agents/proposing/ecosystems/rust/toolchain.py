"""Which Rust to install."""

import re

from ....reading.crates import crates, setting
from ....reading.repository import Repository
from ....reading.versions import Version, dotted, numbers
from ...plan import Toolchain

DEBIAN_RUST = (1, 85)
_OLDEST_USABLE = (1, 68)  # Earlier ones fetch the registry's whole index with git.


def channel(repo: Repository) -> tuple[str, str]:
    """What a toolchain file pins, and that file."""
    for path in ("rust-toolchain.toml", "rust-toolchain"):
        text = repo.text(path) or repo.top.text(path)
        if found := re.search(r"""(?m)^\s*(?:channel\s*=\s*["'])?(\d[\d.]+|stable|beta|nightly)""", text):
            return found[1], path
    return "", ""


def toolchain(repo: Repository) -> Toolchain:
    pinned, path = channel(repo)
    if (version := numbers(pinned)[:2]) >= _OLDEST_USABLE:
        return of_version(version, path)
    least = max((numbers(setting(repo, crate, "rust-version"))[:2] for crate in crates(repo)), default=())
    return of_version(max(least, DEBIAN_RUST), "rust-version in Cargo.toml")


def of_version(version: Version, why: str) -> Toolchain:
    """The empty version is the newest."""
    if version == DEBIAN_RUST:
        return Toolchain(name="rust", why="Debian's Rust is new enough", debian=("cargo",))
    return Toolchain(name="rust", why=why, conda=(f"rust={dotted(version)}".rstrip("="),))
