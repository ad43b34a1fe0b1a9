"""Lends a step its repository's download and compiler caches. See caches.sh."""

import functools
from pathlib import Path

from ...projections.setup_script import ENV_FILE, HOME

_WRAPPER = Path(__file__).with_name("with_caches.sh").read_text("utf-8")


@functools.cache
def cache_files() -> dict[str, bytes]:
    return {"caches.sh": Path(__file__).with_name("caches.sh").read_bytes()}


def with_caches(script: str, steps_so_far: str) -> str:
    """Returns bash that runs `script` with the caches.

    What it builds is offered only to a step with the same `steps_so_far`, which is a digest of their text.
    """
    settings = f"home={HOME} environment={ENV_FILE} steps_so_far={steps_so_far}"
    return f"{settings}\ncached_step() {{\n{script}}}\n{_WRAPPER}"
