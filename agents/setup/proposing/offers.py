"""What a finished run has to offer other commits of its repository, and how that is fitted to one."""

import re
from datetime import date, timedelta

from msgspec import UNSET
from msgspec.structs import replace

from ....events.offers import ScriptOffered
from ....events.values import LEVELS, Check, Counts, Step
from ....projections.run import Run
from ....projections.script import Steps


def offer_of(run: Run) -> ScriptOffered:
    first = {check.name: check for check in run.pyramid.rounds[0]} if run.pyramid.rounds else {}
    # A suite that is narrowed to one fix's files would run none of another fix's tests.
    narrowed = {
        check.name
        for check in (*first.values(), *run.pyramid.checks.values())
        if run.purpose.scope and check.kind == "unit"
    }
    checks = [
        _portable(item.check, item.judgement.counts)
        for level in LEVELS
        for item in run.standing.of(level).evidence
        if item.judgement and (item.judgement.verdict == "passed" or level != "runnable")
        if item.check.source.author != "user" and first.get(item.check.name) != item.check
        if item.check.name not in narrowed
        # The rules find their own Runnable checks again.
        if level != "runnable" or item.check.source.author != "rule"
    ]
    return ScriptOffered(
        name=run.name,
        level=run.standing.level,
        steps=run.script.steps,
        checks=tuple(checks),
        draft=run.script.versions[1],
        dropped=tuple(name for name in first if name not in {*run.pyramid.checks, *narrowed}),
        commit=run.checkout and run.checkout.commit,
        committed_at=run.checkout and run.checkout.committed_at,
    )


def is_models_work(offer: ScriptOffered) -> bool:
    authors = {step.author for step in offer.steps} | {check.source.author for check in offer.checks}
    return bool(authors & {"model", "web"})


def _portable(check: Check, counts: Counts | None) -> Check:
    """Another commit has other tests, so their number holds only for a suite that was short of it."""
    is_short = counts and counts.excluded > len(check.excluded)
    check = replace(check, stands_for=UNSET, at_least=counts.found if counts and is_short else UNSET)
    return replace(check, guessed=True) if check.level == "runnable" else check


def carried_over(offer: ScriptOffered, own: Steps, committed_at: str | None) -> Steps:
    """A merge of three: what the other run changed in its draft is changed in this run's."""
    theirs, ours = ({step.name: step for step in steps} for steps in (offer.draft, own))
    steps = [
        ours[step.name]
        if step.name in ours and theirs.get(step.name) == step
        else _redated(step, offer.committed_at, committed_at)
        for step in offer.steps
        if step.name in ours or theirs.get(step.name) != step
    ]
    for at, step in enumerate(own):
        if step.name not in theirs and all(step.name != other.name for other in steps) and offer.draft:
            earlier = [n + 1 for n, other in enumerate(steps) if other.name in {one.name for one in own[:at]}]
            steps.insert(max(earlier, default=0), step)
    return tuple(steps)


def _redated(step: Step, theirs: str | None, ours: str | None) -> Step:
    """Dependencies are taken as of a commit's day, or the day after."""
    if not theirs or not ours:
        return step
    old, new = date.fromisoformat(theirs[:10]), date.fromisoformat(ours[:10])
    days = {str(old + timedelta(later)): str(new + timedelta(later)) for later in (0, 1)}

    def moved(text: str) -> str:
        return re.sub("|".join(days), lambda found: days[found[0]], text)

    return replace(step, command=moved(step.command), env={name: moved(v) for name, v in step.env.items()})
