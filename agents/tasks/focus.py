"""The tests that a fix touches."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from ...events.environment import Environment
from ...events.values import Check
from ..ports.sandbox import TREE
from ..setup.proposing.narrowing import narrowed
from ..setup.proposing.plan import Plan
from ..setup.proposing.rendering import check_of
from .diffs import FileDiff

_STARTS_A_TEST = re.compile(
    r"\s*(?:func |(?:pub )?(?:async )?fn |(?:public )?void |fun |\w*TEST\w*\(|\w+!\()"
)


def focused(
    environment: Environment, plan: Plan, touched: Sequence[FileDiff], read: Callable[[str], str]
) -> Iterator[Check]:
    """Yields the environment's suites, narrowed to the touched files if the rules wrote them."""
    added = {f"{TREE}/{file.paths[0]}": "\n".join(file.lines("+")) for file in touched if not file.is_gone}

    def text_of(path: str) -> str:
        return f"{read(path.removeprefix(f'{TREE}/'))}\n{added.get(path, '')}"

    planned = {check_of(plan, suite).command: suite for suite in plan.suites}
    for whole in environment.suites:
        if (suite := planned.get(whole.command)) is None:
            yield whole
        elif part := narrowed(suite, posixpath.normpath(f"{TREE}/{environment.root}"), list(added), text_of):
            check = check_of(plan, replace(part, name=f"{suite.name}, touched tests", listing=None))
            # A suite that had passed does not get the services that a later repair gave to another.
            yield replace(check, before=whole.before)


def words_changed(files: Sequence[FileDiff]) -> set[str]:
    """Returns the words of the changed lines, and of the line that starts the function around each."""
    lines: list[str] = []
    for file in files:
        lines += [posixpath.basename(file.path)] * file.is_new
        for hunk in file.hunks:
            around = hunk.heading
            for line in hunk.lines:
                around = line[1:] if _STARTS_A_TEST.match(line, 1) else "" if line[1:2] == "}" else around
                lines += [line, around] * (line[0] in "+-" and bool(line[1:].strip()))
    return set(re.findall(r"\w+", "\n".join(lines)))
