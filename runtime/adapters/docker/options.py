"""These options hold what the user decides about the sandbox."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path


def user_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "heragent"


def default_home() -> Path:
    return Path(os.environ.get("HERAGENT_HOME") or user_cache()).expanduser()


def say_nothing(message: str) -> None:
    pass


@dataclass(frozen=True)
class SandboxOptions:
    home: Path = field(default_factory=default_home)
    install_engine: bool = False
    pull: bool = True
    notify: Callable[[str], None] = say_nothing
    # This lies outside `home`, so that the engines of several homes bootstrap one base image between them.
    image_cache: Path = field(default_factory=lambda: user_cache() / "images")
    max_containers: int | None = None
    workers: int = 1  # This many runs share the engine's cores.
    snapshots_mb: int = 40 << 10
    idle_caches: int = 4  # This many are kept beside those of the runs at work.
    free_disk_mb: int = 2 << 10
    free_memory_mb: int = 1 << 10
