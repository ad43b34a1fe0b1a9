"""The one path of every repair, whoever proposes it: screen, try, fold in, and keep or undo."""

from collections.abc import Iterator

from msgspec.structs import replace

from ....events.base import Event
from ....events.commands import CommandFinished, CommandRequested
from ....events.planning import CheckRevised, PlanChanged, ScriptEdited
from ....events.repair import (
    RepairApplied,
    RepairFailed,
    RepairKept,
    RepairProposed,
    RepairRefused,
    RepairUndone,
)
from ....events.run import PhaseClosed
from ....events.values import Judgement, Repair, Rewrite, Standing, Step
from ....projections.checkpoints import Checkpoint
from ....projections.repairs import Attempt
from ....projections.run import Run
from ....projections.script import as_step, edited, flaw_of, prefix_keys
from ...judging.integrity.screen import refuse_check, refuse_command, refuse_revision, refuse_step
from ...judging.verdicts import is_progress, is_relieved, judge_check, judge_step
from ...roster import SETUP
from ..proposing.rendering import CONDA_STEPS
from .agenda import has_more_to_run, return_to


@SETUP.decider(RepairProposed)
def screen(run: Run, event: RepairProposed) -> Iterator[Event]:
    repair, failure = event.repair, run.repairs.attempts[-1].failure
    if reason := _objection(run, repair):
        yield RepairRefused(key=repair.key, reason=reason)
    elif repair.trial and failure and run.settings.repair != "whole":
        yield _trial(run, repair, failure)
    else:
        yield from _apply(run, repair)


def _objection(run: Run, repair: Repair) -> str | None:
    try:
        steps = edited(run.script.steps, repair.edits)
    except ValueError as error:
        return str(error)
    old = run.pyramid.checks.get(repair.check.name) if repair.check else None
    if repair.check and old is None:
        return f"the pyramid has no check named {repair.check.name!r}"
    if prefix_keys(steps) == run.script.keys and repair.check == old and not repair.is_groundwork:
        return "it changes nothing"
    if any(attempt.repair.key == repair.key for attempt in run.repairs.attempts[:-1]):
        return "it has been tried before"
    new = [step for step in steps if step not in run.script.steps]
    if repair.author != "rule" and any(
        step.author == "rule" and step not in CONDA_STEPS and not _is_old(run, step) for step in new
    ):
        return "it would pass off its own steps as the rules'"
    reasons = [flaw_of(steps), repair.trial and refuse_command(repair.trial), *map(refuse_step, new)]
    if repair.check and old:
        reasons += [refuse_revision(old, repair.check), refuse_check(repair.check)]
    return next(filter(None, reasons), None)


def _is_old(run: Run, step: Step) -> bool:
    return any(step in version for version in run.script.versions)


def _trial(run: Run, repair: Repair, failure: Judgement) -> CommandRequested:
    steps = run.script.steps
    after = next((index for index, step in enumerate(steps) if step.name == failure.name), len(steps))
    return CommandRequested(
        purpose="trial",
        command=repair.trial,
        version=run.script.version,
        after=after,
        step=steps[after] if after < len(steps) else None,
        check=None if after < len(steps) else repair.check or run.pyramid.checks[failure.name],
        proof=repair.proof,
    )


@SETUP.decider(CommandFinished)
def weigh_trial(run: Run, result: CommandFinished) -> Iterator[Event]:
    request = run.answered
    if not isinstance(request, CommandRequested) or request.purpose not in ("trial", "proof"):
        return
    attempt = run.repairs.attempts[-1]
    if request.purpose == "trial" and result.exit_code == 0:
        yield _proof(request)
    elif reason := _why_no_help(run, attempt, request, result):
        yield RepairFailed(key=attempt.repair.key, reason=reason, excerpt=result.excerpt)
    else:
        yield from _apply(run, attempt.repair)


def _proof(trial: CommandRequested) -> CommandRequested:
    subject = trial.step or trial.check
    command = trial.proof or (subject.command if subject else "true")
    return replace(
        trial, purpose="proof", command=command, extra=(as_step("trial", trial.command, trial.step),)
    )


def _why_no_help(
    run: Run, attempt: Attempt, request: CommandRequested, result: CommandFinished
) -> str | None:
    if result.cut_by_budget:
        return "the budget ended before it was proved"
    if request.purpose == "trial":
        return f"the command itself failed: {result.headline}"
    if request.proof:
        return f"its proof failed: {result.headline or request.proof}" if result.exit_code else None
    if request.step:
        judgement = judge_step(request.step, result)
    elif request.check:
        judgement = judge_check(request.check, result, run.settings.pass_ratio)
    else:
        return None
    helped = attempt.failure is None or is_progress(attempt.failure, judgement)
    return None if helped else f"{judgement.name} got no further: {judgement.reason}"


def _apply(run: Run, repair: Repair) -> Iterator[Event]:
    yield RepairApplied(key=repair.key)
    if repair.plan:
        yield PlanChanged(plan=repair.plan)
    if repair.edits:
        yield ScriptEdited(
            version=run.script.version, edits=repair.edits, reason=repair.reason, author=repair.author
        )
    if repair.check:
        yield CheckRevised(check=repair.check, reason=repair.reason)
    yield PhaseClosed(reason="a remedy was applied")


def keep_or_undo(run: Run) -> Iterator[Event]:
    """Keeps or undoes the applied repair.

    A trial is only a hint: what counts is how far the edited script gets in untouched containers.
    """
    before = run.before_repair
    if before is None:
        return
    attempt = run.repairs.attempts[-1]
    key = attempt.repair.key
    if attempt.repair.is_groundwork:
        yield RepairKept(key=key)
    elif attempt.repair.author != "rule" and has_more_to_run(run) and not run.out_of_budget:
        return
    elif setback := (_setback if attempt.repair.author == "rule" else _harm)(run, attempt, before):
        reason = f"{setback.name} got no further: {setback.reason}"
        yield RepairUndone(key=key, reason=reason, judgement=setback)
        yield from return_to(run, before, f"undone: {reason}")
    elif not has_more_to_run(run) or (attempt.repair.author == "rule" and _is_proved(run, attempt)):
        yield RepairKept(key=key)
    elif run.out_of_budget:
        yield RepairUndone(key=key, reason=run.out_of_budget)
        yield from return_to(run, before, "undone: the budget ended before it was proved")


def take_back_worse_repairs(run: Run) -> Iterator[Event]:
    """Returns to the best version if repairs that helped a few tests or a check led nowhere, or did harm.

    The fallback and the Runnable checks would otherwise build on the worse version.
    """
    best = run.best
    if best is None or run.phase_is_open or run.before_repair or run.before_fallback:
        return
    since = [one for one in run.repairs.attempts[best.attempts :] if one.fate == "kept"]
    if any(one.repair.author != "rule" for one in since):
        return
    runnable = {check.name for check in run.pyramid.of_level("runnable")}
    now, was = ((one.testable.verdict == "passed", one.tests.passed) for one in (run.standing, best.standing))
    if run.aim:
        yield from return_to(run, best, f"back to the best version: {run.aim.name} still does not pass")
    elif any(one.failure and one.failure.name in runnable for one in since):
        if _score(run.standing) < _score(best.standing):
            yield from return_to(run, best, "back to the best version: a lower level no longer passes")
    elif now < was and any(one.repair.retest for one in since):
        yield from return_to(run, best, "back to the best version: the whole suite did worse")


def _score(standing: Standing) -> tuple[bool, bool]:
    return standing.installable.verdict == "passed", standing.testable.verdict in (
        "passed",
        "blocked",
        "absent",
    )


def _setback(run: Run, attempt: Attempt, before: Checkpoint) -> Judgement | None:
    """Returns the first sign that the edit did harm on the way to the failure, or did no good there."""
    # A new script is expected to fail in new places; the best version is kept in any case.
    rewritten = any(isinstance(edit, Rewrite) for edit in attempt.repair.edits)
    for name, judgement in run.judgements().items():
        if attempt.failure and name == attempt.failure.name:
            is_retest = attempt.repair.retest and run.judgement_of(run.pyramid.checks[name]) is None
            has_helped = (
                is_relieved(attempt.repair.causes, judgement)
                if is_retest
                else is_progress(attempt.failure, judgement)
            )
            return None if has_helped else judgement
        earlier = before.judgements.get(name)
        broke = (
            earlier.verdict == "passed"
            if earlier
            else name not in {*before.checks, *(s.name for s in before.steps)}
        )
        if judgement.verdict != "passed" and (judgement.signature == "tampered" or (broke and not rewritten)):
            return judgement
    return None


def _is_proved(run: Run, attempt: Attempt) -> bool:
    return attempt.failure is None or attempt.failure.name in run.judgements()


def _harm(run: Run, attempt: Attempt, before: Checkpoint) -> Judgement | None:
    """Returns the first sign that a model's edit did harm.

    The edit need not help yet, since a session may aim at any failure, or prepare for a check that it has yet
    to propose.
    """
    now, was = run.judgements(), before.judgements
    if tampered := next((one for one in now.values() if one.signature == "tampered"), None):
        return tampered
    if any(isinstance(edit, Rewrite) for edit in attempt.repair.edits):
        # A new script is expected to fail in new places, and the best version is kept in any case.
        return None
    known = {*before.checks, *(step.name for step in before.steps)}
    steps = {step.name for step in run.script.steps}
    for name, shown in now.items():
        had_passed = was[name].verdict == "passed" if name in was else name in steps - known
        if shown.verdict != "passed" and (
            had_passed or shown.signature == "control" != _signature(was, name)
        ):
            return shown
    if attempt.repair.check:
        return None  # A corrected check often shows the next cause, or more tests, before it passes.
    lower = steps | {name for name, check in before.checks.items() if check.kind in ("install", "unit")}
    stuck = [name for name in lower & was.keys() & now.keys() if was[name].verdict == "failed"]
    has_helped = any(is_progress(was[name], now[name]) for name in stuck)
    return now[min(stuck)] if stuck and not has_helped else None


def _signature(judgements: dict[str, Judgement], name: str) -> str:
    return judgements[name].signature if name in judgements else ""
