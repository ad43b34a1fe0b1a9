"""A run starts from the script of a nearby commit, and returns to its own draft if that falls short."""

from collections.abc import Iterator

from ...events.base import Event
from ...events.planning import ChecksProposed, ScriptEdited
from ...events.values import RANK, Judgement, Rewrite
from ...projections.reproduction import Reproduction
from ...projections.run import Run
from ...projections.script import prefix_keys
from .agenda import agenda

_DRAFT, _BORROWED = 1, 2  # Versions of the script.


def borrow_script(run: Run) -> Iterator[Event]:
    offer = run.view(Reproduction).offer
    if offer is None or run.script.version != _DRAFT or run.image or run.task_is_open:
        return
    if prefix_keys(offer.steps) != run.script.keys:
        reason = f"it is certified for {offer.name}, a nearby commit"
        yield ScriptEdited(version=_DRAFT, edits=(Rewrite(steps=offer.steps),), reason=reason)
        if offer.checks:
            yield ChecksProposed(checks=offer.checks)


def return_to_own_draft(run: Run) -> Iterator[Event]:
    offer = run.view(Reproduction).offer
    if offer is None or run.script.version != _BORROWED or run.script.steps != offer.steps:
        return
    if run.task_is_open or run.before_remedy or run.repairs.kept:
        return
    for item in agenda(run):
        if isinstance(item, Judgement) and item.verdict != "passed":
            check = run.pyramid.checks.get(item.name)
            if check is None or RANK[check.level] <= RANK[offer.level]:
                reason = f"back to the draft: with the script of {offer.name}, {item.name} fails"
                edits = (Rewrite(steps=run.script.versions[_DRAFT]),)
                yield ScriptEdited(version=_BORROWED, edits=edits, reason=reason)
                return
