"""A run starts from what was found for another commit, and returns to its own draft if that falls short."""

from collections.abc import Iterator

from ....events.base import Event
from ....events.offers import OfferDropped, OfferTaken, ScriptOffered
from ....events.planning import CheckDropped, CheckRevised, ChecksProposed, ScriptEdited
from ....events.values import RANK, Check, Judgement, Rewrite
from ....projections.run import Run
from ....projections.script import flaw_of, prefix_keys
from ...judging.integrity.screen import refuse_check, refuse_step
from ..proposing.offers import carried_over
from .agenda import agenda

_DRAFT = 1  # The draft is this version of the script.
_BORROWING = "it was certified for another commit"


def borrow_script(run: Run) -> Iterator[Event]:
    offer = run.offer
    if offer is None or run.borrowed or run.script.version != _DRAFT or run.image or run.phase_is_open:
        return
    steps = carried_over(offer, run.script.steps, run.checkout and run.checkout.committed_at)
    if flaw_of(steps) or any(refuse_step(step) for step in steps if step.author != "rule"):
        return
    yield OfferTaken()
    if prefix_keys(steps) != run.script.keys:
        yield ScriptEdited(
            version=_DRAFT, edits=(Rewrite(steps=steps),), reason=f"{_BORROWING}, {offer.name}"
        )
    yield from _borrow_checks(run, offer)


def _borrow_checks(run: Run, offer: ScriptOffered) -> Iterator[Event]:
    own, settings = run.pyramid.checks, run.settings
    for name in offer.dropped:
        if name in own and own[name].source.author == "rule":
            yield CheckDropped(name=name, reason="the offered script has other checks")
    new: list[Check] = []
    for check in offer.checks:
        is_users = (
            settings.run_command
            if check.level == "runnable"
            else check.kind == "unit" and settings.test_command
        )
        if is_users or own.get(check.name) == check:
            continue
        if check.name not in own:
            new.append(check)
        elif not refuse_check(check):
            yield CheckRevised(check=check, reason=_BORROWING)
    if new:
        yield ChecksProposed(checks=tuple(new))


def return_to_own_draft(run: Run) -> Iterator[Event]:
    if run.offer is None or run.borrowed != "taken" or run.phase_is_open or run.repairs.topics:
        return
    for item in agenda(run):
        check = run.pyramid.checks.get(item.name) if isinstance(item, Judgement) else None
        is_promised = check is None or RANK[check.level] <= min(RANK[run.offer.level], RANK["testable"])
        if isinstance(item, Judgement) and item.verdict == "failed" and is_promised:
            reason = f"back to the draft: with the script of {run.offer.name}, {item.name} fails"
            yield OfferDropped(reason=reason)
            yield from _first_draft(run, reason)
            return


def _first_draft(run: Run, reason: str) -> Iterator[Event]:
    draft, first = run.script.versions[_DRAFT], {check.name: check for check in run.pyramid.rounds[0]}
    if run.script.steps != draft:
        yield ScriptEdited(version=run.script.version, edits=(Rewrite(steps=draft),), reason=reason)
    for name, check in run.pyramid.checks.items():
        if name not in first and check.level != "runnable":
            yield CheckDropped(name=name, reason=reason)
    for name, check in first.items():
        if run.pyramid.checks.get(name) != check:
            yield CheckRevised(check=check, reason=reason)
