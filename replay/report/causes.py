"""Why a run fell short, in words that are the same for runs that fell short alike."""

import re

from ...events.values import LEVELS, RANK
from ...projections.results import outcome_of
from ...projections.run import Run

_MAX_CHARACTERS = 140
_PARTICULARS = [
    (re.compile(pattern), words)
    for pattern, words in (
        (r"^(?:step [^:]+|[a-z]+:\S.*?): ", ""),  # This drops the name of the step or check.
        (r"^exit \d+: ", ""),
        (r"^\d+ of \d+ tests passed, fewer than (\d+%)", r"fewer than \1 of the tests passed"),
        (r"^\d+ of \d+ tests passed; \d+ need", "tests need"),
        (r"\w+://\S+", "…"),
        (r"(?<![\w.])[\w.+-]*(?:/[\w.+@-]+)*\.\w+(?::\d+)+:? ", ""),  # This drops a compiler's file and line.
        (r"(?<![\w.])(?:/[\w.+@-]+){2,}", "…"),
        (r"\b(?=[a-f]*\d)[0-9a-f]{7,}\b", "…"),
        (r"(?<![\w.])(?<!exit )\d+(?:\.\d+)*(?![\w%])", "N"),
    )
]


def where_it_stopped(run: Run) -> tuple[str, str] | None:
    """Returns where a set-up stopped and the recorded reason, or None if it reached the top."""
    standing, (outcome, error) = run.standing, outcome_of(run)
    if outcome != "finished":
        return outcome.replace("_", " "), error or "it has not finished"
    for level in LEVELS[RANK[standing.level] :]:
        if (found := standing.of(level)).verdict in ("failed", "untried"):
            return f"{level} {found.verdict}", found.reason
    for level in LEVELS[RANK[standing.level] :]:
        return f"{level} {standing.of(level).verdict}", standing.of(level).reason
    return None


def in_general(reason: str, project: str) -> str:
    cause = " ".join(reason[:1000].split())
    for pattern, words in _PARTICULARS:
        cause = pattern.sub(words, cause)
    return re.sub(rf"(?<!\w){re.escape(project)}(?!\w)", "the project", cause)[:_MAX_CHARACTERS]
