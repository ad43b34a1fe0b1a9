"""Show where two runs part, and how their scripts and verdicts differ."""

from collections.abc import Iterator
from pathlib import Path

import click
import msgspec

from ....events.errors import BadInput
from ....replay.diff import Comparison
from ...batch.finding import find_batch
from ...inputs.settings import Settings
from ...operations.history import diff
from ..console import json_option, say, say_json, settings_from


@click.command()
@click.argument("left", metavar="RUN")
@click.argument("right", metavar="RUN")
@json_option
def command(left: str, right: str, as_json: bool) -> None:
    """Compare two runs. A RUN is BATCH or BATCH:PROJECT."""
    settings = settings_from()
    found = diff(_run(settings, left), _run(settings, right))
    if as_json:
        say_json(msgspec.to_builtins(found))
    else:
        say("\n".join([f"a: {left}", f"b: {right}", "", *_lines(found)]))


def _run(settings: Settings, run: str) -> tuple[Path, str | None]:
    """Returns the batch and project that an argument names.

    Both a folder's name and a project's may hold a colon, so the longest batch that exists wins.
    """
    cuts = [len(run), *(index for index in reversed(range(len(run))) if run[index] == ":")]
    for cut in cuts:
        try:
            return find_batch(settings, run[:cut] or None), run[cut + 1 :] or None
        except BadInput:
            if cut == cuts[-1]:
                raise
    raise AssertionError


def _lines(found: Comparison) -> Iterator[str]:
    if parting := found.parting:
        yield "They part here:"
        for side, place in (("a", parting.left), ("b", parting.right)):
            yield f"  {side}: {f'seq {place.seq} {place.type} {place.story}' if place else 'no more events'}"
        if parting.difference and parting.difference.field != "type":
            yield from (f"  {line}" for line in parting.difference.lines("a", "b"))
    else:
        yield "They take the same course."
    for title, differences in (("settings", found.settings), ("verdicts", found.verdicts)):
        yield f"\nTheir {title} {'differ:' if differences else 'are the same.'}"
        yield from (f"  {line}" for difference in differences for line in difference.lines("a", "b"))
    if not found.scripts:
        yield "\nTheir scripts are the same."
    for name, lines in found.scripts.items():
        yield from (f"\n--- a/{name}", f"+++ b/{name}", *lines)
