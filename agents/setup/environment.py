"""A set-up as the `Environment` in which it ends."""

import msgspec

from ...events.blobs import Load
from ...events.environment import Environment, Site
from ...events.values import Check
from ...projections.exported import exported_scripts
from ...projections.run import Run


def site_of(run: Run) -> Site:
    assert run.checkout and run.image, "no command is asked for before the checkout and the image"
    return Site(
        target=run.target, checkout=run.checkout, image=run.image, root=run.root, day=run.started_at[:10]
    )


def environment_of(run: Run, load: Load) -> Environment:
    """Returns the set-up as it stands, whether or not it has finished."""
    passed = [
        step for step, judgement in run.step_judgements() if judgement and judgement.verdict == "passed"
    ]
    return Environment(
        **msgspec.structs.asdict(site_of(run)),
        level=run.standing.level,
        steps=run.script.steps,
        passed=len(passed),
        suites=tuple(_own_suites(run)),
        suite_seconds=float(run.suite_seconds),
        disable=run.draft.disable if run.draft else "",
        plan=load(run.plan).decode() if run.plan else "",
        pins=load(run.inventory).decode(errors="replace") if run.inventory else "",
        scripts=exported_scripts(run),
    )


def _own_suites(run: Run) -> list[Check]:
    judged = ((check, run.judgement_of(check)) for check in run.pyramid.of_kind("unit"))
    return [check for check, judgement in judged if judgement and judgement.signature != "control"]
