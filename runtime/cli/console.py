"""What every command shares: its settings, its event loop, and how it prints."""

import json
import logging
import os
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

import anyio
import click

from ...agents.observing.text import printable
from ...events.masking import Masker
from ..inputs.settings import Settings, load_settings
from .streams import write

T = TypeVar("T")
json_option = click.option("--json", "as_json", is_flag=True, help="Print data as JSON on standard output.")
_masker = Masker()


def as_text(text: str) -> str:
    """Returns a text without secrets, and with nothing that a terminal would obey."""
    return printable(_masker.mask_text(text))


def say(text: str = "") -> None:
    """Prints a result on standard output."""
    write(as_text(text))


def tell(text: str = "") -> None:
    """Prints progress or a warning on standard error."""
    write(as_text(text), err=True)


def say_json(data: object) -> None:
    write(json.dumps(data, indent=2))


class _Tell(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(self.format(record))


def settings_from(**flags: object) -> Settings:
    global _masker
    settings = load_settings(flags, os.environ, Path.cwd())
    _masker = Masker(settings.secrets)
    logger = logging.getLogger("heragent")
    logger.handlers, logger.propagate = [_Tell()], False
    logger.setLevel("DEBUG" if "--debug" in sys.argv else settings.logging_level)
    for warning in settings.warnings:
        logger.warning("warning: %s", warning)
    return settings


def run_async(work: Callable[[], Awaitable[T]]) -> T:
    return anyio.run(work, backend_options={"use_uvloop": True})
