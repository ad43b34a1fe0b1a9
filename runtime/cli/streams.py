"""Writing to standard output and error, whose reader may leave early, as `head` does."""

import contextlib
import os
import sys
from collections.abc import Generator
from typing import TextIO

import click


def write(text: str, *, err: bool = False) -> None:
    """The command goes on unheard, so that its work is done and its exit code stays true."""
    try:
        click.echo(text, err=err)
    except BrokenPipeError:
        _discard(sys.stderr if err else sys.stdout)


@contextlib.contextmanager
def ending_with_its_reader() -> Generator[None]:
    """For output that is all of a command's work. Click would exit 1, which here means a failed project."""
    try:
        yield
    except BrokenPipeError:
        _discard(sys.stdout)
        raise click.exceptions.Exit(0) from None


def _discard(stream: TextIO) -> None:
    """What is still in its buffer would otherwise fail again as Python exits."""
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())
