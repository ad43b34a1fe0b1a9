"""Finds a task's tests in a run in which a part of their ids has moved."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable

_MOVING = re.compile(
    r"""\(line\ \d+\)
      | (?<=[A-Za-z]):\d+(?::\d+)?\b(?=[\s\])]|$)       # A line, and perhaps a column, after a file's name.
      | \b0x[0-9a-fA-F]{6,}\b | (?<=\w)@[0-9a-f]{6,8}\b  # An address, or Java's hash of an object.
      | \b\d{4}-\d\d-\d\d(?:[T\ _]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?)? | \b\d\d:\d\d:\d\d(?:[.,]\d+)?
      | \b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),?\ (?:\d\d?\ [A-Z][a-z]{2}|[A-Z][a-z]{2}\ \d\d?)(?:\ \d{4})?
      | (?:^|(?<=\ >\ ))\d+$  # An assertion without a title has its number in the whole run.
      | /tmp/[^\s\])'",]+""",
    re.VERBOSE,
)


def identity(id: str) -> str:
    """Returns an id without its line numbers, running numbers, addresses, dates and temporary paths."""
    return _MOVING.sub("*", id)


def among(wanted: Iterable[str], chosen: Collection[str], reported: Collection[str]) -> set[str]:
    """Returns those of `wanted` that are among `chosen`, which is a part of all the tests `reported`.

    An id that was reported stands for itself. Any other takes the place of one test with its identity that
    no wanted id stands for.
    """
    ids = dict.fromkeys(wanted)
    found = {id for id in ids if id in chosen}
    if absent := [id for id in ids if id not in reported]:
        spare: defaultdict[str, int] = defaultdict(int)
        for id in chosen:
            spare[identity(id)] += id not in ids
        for id in absent:
            if spare[key := identity(id)]:
                spare[key] -= 1
                found.add(id)
    return found
