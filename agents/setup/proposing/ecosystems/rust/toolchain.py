"""Which Rust to install."""

import datetime
import re

from .....reading.crates import crates, setting
from .....reading.repository import Repository
from .....reading.versions import Version, commit_day, dotted, numbers
from ...plan import Toolchain

DEBIAN_RUST = (1, 85)
_OLDEST_USABLE = (1, 68)  # Earlier ones fetch the registry's whole index with git.
RESOLVER = Toolchain(
    name="cargo-resolver",
    why="only a new Cargo resolves as of a date",
    conda=("rust=1.96",),
    env={"PATH": "$PATH"},
)
_FIRST_DAY, _DAYS_A_RELEASE = datetime.date(2015, 5, 15), 42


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


def newest_then(repo: Repository) -> Version:
    """The newest release on the commit's day. Empty without a commit."""
    if not repo.checkout.committed_at:
        return ()
    return 1, (datetime.date.fromisoformat(commit_day(repo)) - _FIRST_DAY).days // _DAYS_A_RELEASE


def of_its_time(repo: Repository) -> Toolchain | None:
    """None if that is Debian's."""
    # The resolver writes lock files that Cargo reads from 1.78 on.
    version = max(newest_then(repo) or DEBIAN_RUST, _OLDEST_USABLE if repo.has("Cargo.lock") else (1, 78))
    why = f"Rust {dotted(version)}, as the code does not compile with one of another time"
    return None if version == DEBIAN_RUST else of_version(version, why)
