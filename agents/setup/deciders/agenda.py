"""What is to run next on the way up, and which failures stand in the way."""

from collections.abc import Generator, Iterator

from msgspec.structs import replace

from ....events.base import Event
from ....events.commands import CommandRequested, Purpose
from ....events.planning import CheckDropped, CheckRevised, PlanChanged, ScriptEdited
from ....events.values import Check, CheckKind, Judgement, Rewrite
from ....projections.checkpoints import Checkpoint
from ....projections.pyramid import check_key
from ....projections.run import Run
from ..proposing.requests import check_request, step_request

Item = CommandRequested | Judgement
_LOWER_KINDS: tuple[CheckKind, ...] = ("criterion", "install", "unit")


def agenda(run: Run) -> Iterator[Item]:
    """Yields each failure met on the way up, and then the next command if there is one."""
    may_go_on = yield from up_to_testable(run)
    if may_go_on and run.purpose.goal == "runnable":
        yield from _up_to_runnable(run)


def has_more_to_run(run: Run) -> bool:
    return any(isinstance(item, CommandRequested) for item in agenda(run))


def up_to_testable(run: Run) -> Generator[Item, None, bool]:
    """Returns whether the project is installed, and all of its suites have run that can."""
    if not run.pyramid.checks and run.script.version <= 1 and not (run.draft and run.draft.ecosystems):
        return False
    for index, (_, judgement) in enumerate(run.step_judgements()):
        if judgement is None:
            yield step_request(run, index)
            return False
        if _needs_repair(judgement):
            yield judgement
        if judgement.verdict != "passed":
            return False
    # The suites take far longer than a Runnable check, so they wait until its repair has been seen to work.
    if (aim := run.aim) and ((judgement := run.judgement_of(aim)) is None or judgement.verdict != "passed"):
        yield judgement or check_request(run, aim)
        return False
    for check in [one for kind in _LOWER_KINDS for one in run.pyramid.of_kind(kind)]:
        if (judgement := run.judgement_of(check)) is None:
            yield from _toward(run, check)
            return False
        if _needs_repair(judgement):
            yield judgement
        if check.kind == "install" and judgement.verdict != "passed":
            return False
        if judgement.verdict == "untried" and judgement.counts and judgement.counts.passed:
            break  # Testable is out of reach in this run's time, so the other suites would only use it up.
    return True


def _toward(run: Run, check: Check) -> Iterator[Item]:
    """Yields the next items for one check.

    After a repair, the few tests that it is meant for run first, and the whole suite waits until they show no
    further cause.
    """
    retest = run.retest_of(check)
    if retest and run.judgement_of(retest) is None:
        yield _asking(run, "retest", retest)
        return
    if (part := run.latest_of(check)) and part.causes:
        yield part
    if check.listing and check_key(run.script.key, check) not in run.observations.listings:
        yield replace(_asking(run, "listing", check), command=check.listing)
    else:
        yield check_request(run, check)


def _up_to_runnable(run: Run) -> Iterator[Item]:
    """Yields the items up to Runnable.

    Any one Runnable check will do, so all are tried before one is repaired.
    """
    question = None if run.settings.run_command else run.observations.question
    if question and not run.observations.can_wait:
        yield _asking(run, "observation", question)
        return
    failures: list[Judgement] = []
    for check in run.pyramid.of_level("runnable"):
        if (
            check.kind == "integration"
            and check.guessed
            and run.standing.testable.verdict in ("failed", "untried")
        ):
            continue  # This check is the suite that has just failed, or was too long.
        if (judgement := run.judgement_of(check)) is None:
            yield check_request(run, check)
            return
        if judgement.verdict == "passed":
            return
        # A guess that fails is worth repairing only if it names something that is missing.
        if judgement.signature != "control" and (judgement.causes or not check.guessed):
            failures.append(judgement)
    if question:
        yield _asking(run, "observation", question)
        return
    # If Testable has failed, no repair here could raise the level.
    if run.standing.testable.verdict != "failed":
        yield from failures
    # Smoke checks can only raise `paper_level` to Testable, so they run only while it is lower.
    if run.standing.paper_level == "installable":
        untried = (check for check in run.pyramid.of_kind("smoke") if run.judgement_of(check) is None)
        if check := next(untried, None):
            yield check_request(run, check)


def _asking(run: Run, purpose: Purpose, check: Check) -> CommandRequested:
    return replace(check_request(run, check), purpose=purpose)


def _needs_repair(judgement: Judgement) -> bool:
    """A suite that was too long for the run would be so again after any repair."""
    return judgement.verdict in ("failed", "blocked") or judgement.improvable


def return_to(run: Run, checkpoint: Checkpoint, reason: str) -> Iterator[Event]:
    """Yields the edits that put the plan, the script and the checks back. Their results are still known."""
    if checkpoint.plan and run.plan != checkpoint.plan:
        yield PlanChanged(plan=checkpoint.plan)
    if run.script.steps != checkpoint.steps:
        yield ScriptEdited(
            version=run.script.version, edits=(Rewrite(steps=checkpoint.steps),), reason=reason
        )
    for name, check in run.pyramid.checks.items():
        if name not in checkpoint.checks and check.level != "runnable" and check.certifies:
            yield CheckDropped(name=name, reason=reason)
    for name, earlier in checkpoint.checks.items():
        # Only a change of plan drops the rules' own checks.
        is_missed = name in run.pyramid.checks or (
            run.plan != checkpoint.plan and earlier.source.author == "rule"
        )
        if is_missed and run.pyramid.checks.get(name) != earlier:
            yield CheckRevised(check=earlier, reason=reason)
