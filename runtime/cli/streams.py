"""Writing to standard output and error, whose reader may leave early, as `head` does."""

import contextlib
import os
import sys
from collections.abc import Generator
from typing import TextIO

import click


def write(text: str, *, err: bool = False) -> None:
    """Writes a text.

    If the reader has left, the command goes on unheard, so that its work is done and its exit code stays
    true.
    """
    try:
        click.echo(text, err=err)
    except BrokenPipeError:
        _discard(sys.stderr if err else sys.stdout)


@contextlib.contextmanager
def ending_with_its_reader() -> Generator[None]:
    """Ends a command whose output is all of its work when the reader leaves.

    Click would exit 1, which here means a failed project.
    """
    try:
        yield
    except BrokenPipeError:
        _discard(sys.stdout)
        raise click.exceptions.Exit(0) from None


def _discard(stream: TextIO) -> None:
    """Discards a stream, since what is still in its buffer would otherwise fail again as Python exits."""
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())
