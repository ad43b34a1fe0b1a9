"""Which release of HerAgent this is, as a log records it."""

import functools
import importlib.metadata


@functools.cache
def code_version() -> str:
    return importlib.metadata.version("heragent")
