"""Versions of a run to which it may return, and which of two is the better."""

import msgspec
from msgspec.structs import astuple

from ..events.base import Blob
from ..events.values import LEVELS, RANK, Check, Judgement, Standing
from .script import Steps, digest


class Checkpoint(msgspec.Struct, frozen=True, kw_only=True):
    """A checkpoint holds a script and a pyramid, with what they had shown."""

    steps: Steps
    checks: dict[str, Check]
    judgements: dict[str, Judgement]
    standing: Standing
    attempts: int  # This many repairs had been proposed.
    plan: Blob | None = None


def beats(new: Checkpoint, old: Checkpoint) -> bool:
    """Tells whether the new script is better than the old.

    On a tie the older one stays, since the edits bought nothing, unless it was never fully tried.
    """
    if _score(new.standing) != _score(old.standing):
        return _score(new.standing) > _score(old.standing)
    is_tidier = set(map(digest, new.steps)) <= set(map(digest, old.steps))
    return is_tidier or any(old.standing.of(level).verdict == "untried" for level in LEVELS)


def ties(one: Standing, other: Standing) -> bool:
    return _score(one) == _score(other)


def outdoes(stock: Standing, recipe: Standing, pass_ratio: float) -> bool:
    """Tells whether stock commands did better than the project's own recipe.

    They must not win a level by finding fewer tests.
    """
    known = sum(astuple(recipe.tests)) - recipe.tests.skipped
    is_as_wide = stock.tests.passed >= recipe.tests.passed and sum(astuple(stock.tests)) >= known * pass_ratio
    return is_as_wide and _score(stock) > _score(recipe)


def _score(standing: Standing) -> tuple[int, ...]:
    passed = sum(standing.of(level).verdict == "passed" for level in LEVELS)
    met = standing.criterion is not None and standing.criterion.verdict == "passed"
    return RANK[standing.level], met, passed, standing.tests.passed
