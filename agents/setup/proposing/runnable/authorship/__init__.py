"""The experiment that tells an answer of the project's own code from one that a dependency makes by itself.

The negative control cannot: a server that only shows a framework's welcome page, or lists a folder, also
stops when the project's code is disabled. `ask.sh` has the method.
"""

import re
import shlex
from collections.abc import Sequence
from typing import Literal, NamedTuple

from ......events.observations import Observation
from ......events.values import Check, Source
from ......projections.check_script import LISTENING
from .....reading.repository import Repository, once
from ...inlining import source_of
from ..attempts import Attempt
from ..requests import server_sources

_TRACERS = {
    "tracers/sitecustomize.py": "trace_program.py",
    "tracers/trace.cjs": "trace.cjs",
    "tracers/trace.rb": "trace.rb",
}


class Candidate(NamedTuple):
    """A request that a server may answer, and what else speaks for the answer being the project's."""

    port: int  # Zero for one of the kernel's choice.
    route: str
    command: str  # It leaves the body in the file `answer`.
    basis: Literal["documented", "input", "named", "none"]


def tracers() -> dict[str, str]:
    return {path: source_of(__file__, name) + "\n" for path, name in _TRACERS.items()}


def ask_who_answers(servers: Sequence[tuple[Attempt, Sequence[Candidate]]], services: str) -> Check:
    """Returns the question that starts each server once more, and makes each of its candidate requests."""
    files = tracers()
    lines = [LISTENING, source_of(__file__, "ask.sh")]
    for attempt, candidates in servers:
        files |= {f"{attempt.key}/{path}": text for path, text in attempt.files.items()}
        start = f"{attempt.before}\n{attempt.command}".strip()
        words = (word for one in candidates for word in (str(one.port), one.basis, one.command))
        lines.append(f"serve {shlex.join([attempt.key, start, *words])}")
    return Check(
        name="whose code makes each answer",
        kind="integration",
        command="\n".join([*lines, "exit 0"]),
        source=Source(note="observation"),
        outside=True,
        files=files,
        before=services,
    )


def not_stock(attempt: Attempt, candidates: Sequence[Candidate], seen: Observation) -> list[Candidate]:
    """Returns the candidates that the experiment has let through."""
    places = {one.route for launch in seen.launches if launch.key == attempt.key for one in launch.answers}
    return [candidate for at, candidate in enumerate(candidates) if str(at) in places]


def is_named(repo: Repository, route: str) -> bool:
    """Says whether a string in the project's code spells the route, or the first part of it."""
    first = re.split(r"[/?]", route.lstrip("/"))[0]
    spelled = rf"/?{re.escape(first)}[/\"'`]" if first else r"/(\{\$\})?[\"'`]"
    return bool(re.search(rf"[\"'`](GET )?{spelled}", _code(repo)))


@once
def _code(repo: Repository) -> str:
    return "\n".join(map(repo.text, server_sources(repo)))
