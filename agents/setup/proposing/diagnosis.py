"""The rules' answer to a failure: a search of the distribution's index, or else untried repairs."""

import itertools
from collections.abc import Callable

from ....events.base import Blob
from ....events.commands import CommandRequested
from ....events.repair import DiagnosisFinished
from ....events.values import Cause
from ....projections.run import Run
from ...observing.contents import INDEX_STEP, holders_in, lookup
from ...reading.repository import Repository
from .debian.supplying import is_for_the_index
from .ecosystem import Failure
from .plan import Plan
from .plan_edits import repair_of
from .rendering import BASE_STEP
from .repairs import foreseen, repairs

MAX_REPAIRS = 4  # One that is applied ends the phase, so later ones are seldom reached.
Store = Callable[[bytes], Blob]


def diagnose(
    repo: Repository, run: Run, plan: Plan, failure: Failure, answers: str, store: Store
) -> DiagnosisFinished:
    """`answers` is what the index has said so far."""
    causes = foreseen(repo, plan, failure)
    if sought := [
        one for one in causes if one not in run.observations.sought and is_for_the_index(repo, plan, one)
    ]:
        search = CommandRequested(
            purpose="lookup", command=lookup(sought), version=0, after=0, extra=(BASE_STEP, INDEX_STEP)
        )
        return DiagnosisFinished(repairs=(), lookup=search, sought=tuple(sought))

    def is_defeated(cause: Cause) -> bool:
        """Supplying it has failed, by itself or with its name in the error."""
        return any(
            attempt.fate == "undone" and attempt.repair.key.startswith("recipe") == bool(plan.recipe)
            for attempt in run.repairs.attempts
            if attempt.repair.causes == (cause,)
            or (cause in attempt.repair.causes and cause.name in attempt.reason)
        )

    found = (
        repair_of(repaired, plan, failure, run.script.steps, store)
        for repaired in repairs(repo, plan, failure, holders_in(answers), is_defeated)
    )
    fresh = {
        repair.key: repair
        for repair in itertools.islice(
            (one for one in found if one and not run.repairs.has_tried(one.key)), MAX_REPAIRS
        )
    }
    return DiagnosisFinished(repairs=tuple(fresh.values()), undeclared=failure.undeclared)
