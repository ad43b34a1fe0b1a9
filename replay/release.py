"""Which HerAgent this is, as a log records it: its release, and a fingerprint of the code that decides."""

import functools
import hashlib
import importlib.metadata
from pathlib import Path

from .. import agents, events, projections

# The deciders screen bash with this parser, so another version of it may decide otherwise.
_LIBRARIES = ("tree-sitter", "tree-sitter-bash")


@functools.cache
def code_version() -> str:
    return importlib.metadata.version("heragent")


@functools.cache
def fingerprint() -> str:
    """Returns a hash that changes with any edit of the events, the projections or the agents."""
    digest = hashlib.sha256(" ".join(map(importlib.metadata.version, _LIBRARIES)).encode())
    for package in (events, projections, agents):
        folder = Path(package.__path__[0])
        for path in sorted(folder.rglob("*")):
            if path.is_file() and "__pycache__" not in path.parts:
                digest.update(f"\0{path.relative_to(folder)}\0".encode() + path.read_bytes())
    return digest.hexdigest()[:16]
