"""The one path of every remedy, whoever proposes it: screen, try, fold in, and keep or undo."""

from collections.abc import Iterator

from msgspec.structs import replace

from ....events.base import Event
from ....events.commands import CommandFinished, CommandRequested
from ....events.planning import CheckRevised, PlanChanged, ScriptEdited
from ....events.repair import (
    RemedyApplied,
    RemedyFailed,
    RemedyKept,
    RemedyProposed,
    RemedyRefused,
    RemedyUndone,
)
from ....events.run import PhaseClosed
from ....events.values import Judgement, Remedy, Rewrite, Step
from ....projections.checkpoints import Checkpoint
from ....projections.repairs import Attempt
from ....projections.run import Run
from ....projections.script import as_step, edited, flaw_of, prefix_keys
from ...judging.integrity.screen import refuse_check, refuse_command, refuse_revision, refuse_step
from ...judging.verdicts import is_progress, is_relieved, judge_check, judge_step
from ...roster import SETUP
from ..proposing.rendering import CONDA_STEPS
from .agenda import has_more_to_run, return_to


@SETUP.decider(RemedyProposed)
def screen(run: Run, event: RemedyProposed) -> Iterator[Event]:
    remedy, failure = event.remedy, run.repairs.attempts[-1].failure
    if reason := _objection(run, remedy):
        yield RemedyRefused(key=remedy.key, reason=reason)
    elif remedy.trial and failure and run.settings.repair != "whole":
        yield _trial(run, remedy, failure)
    else:
        yield from _apply(run, remedy)


def _objection(run: Run, remedy: Remedy) -> str | None:
    try:
        steps = edited(run.script.steps, remedy.edits)
    except ValueError as error:
        return str(error)
    old = run.pyramid.checks.get(remedy.check.name) if remedy.check else None
    if remedy.check and old is None:
        return f"the pyramid has no check named {remedy.check.name!r}"
    if prefix_keys(steps) == run.script.keys and remedy.check == old and not remedy.is_groundwork:
        return "it changes nothing"
    if any(attempt.remedy.key == remedy.key for attempt in run.repairs.attempts[:-1]):
        return "it has been tried before"
    new = [step for step in steps if step not in run.script.steps]
    if remedy.author != "rule" and any(
        step.author == "rule" and step not in CONDA_STEPS and not _is_old(run, step) for step in new
    ):
        return "it would pass off its own steps as the rules'"
    reasons = [flaw_of(steps), remedy.trial and refuse_command(remedy.trial), *map(refuse_step, new)]
    if remedy.check and old:
        reasons += [refuse_revision(old, remedy.check), refuse_check(remedy.check)]
    return next(filter(None, reasons), None)


def _is_old(run: Run, step: Step) -> bool:
    return any(step in version for version in run.script.versions)


def _trial(run: Run, remedy: Remedy, failure: Judgement) -> CommandRequested:
    steps = run.script.steps
    after = next((index for index, step in enumerate(steps) if step.name == failure.name), len(steps))
    return CommandRequested(
        purpose="trial",
        command=remedy.trial,
        version=run.script.version,
        after=after,
        step=steps[after] if after < len(steps) else None,
        check=None if after < len(steps) else remedy.check or run.pyramid.checks[failure.name],
        proof=remedy.proof,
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
        yield RemedyFailed(key=attempt.remedy.key, reason=reason, excerpt=result.excerpt)
    else:
        yield from _apply(run, attempt.remedy)


def _proof(trial: CommandRequested) -> CommandRequested:
    subject = trial.step or trial.check
    command = trial.proof or (subject.command if subject else "true")
    return replace(
        trial, purpose="proof", command=command, extra=(as_step("trial", trial.command, trial.step),)
    )


def _why_no_help(
    run: Run, attempt: Attempt, request: CommandRequested, result: CommandFinished
) -> str | None:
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


def _apply(run: Run, remedy: Remedy) -> Iterator[Event]:
    yield RemedyApplied(key=remedy.key)
    if remedy.plan:
        yield PlanChanged(plan=remedy.plan)
    if remedy.edits:
        yield ScriptEdited(
            version=run.script.version, edits=remedy.edits, reason=remedy.reason, author=remedy.author
        )
    if remedy.check:
        yield CheckRevised(check=remedy.check, reason=remedy.reason)
    yield PhaseClosed(reason="a remedy was applied")


def keep_or_undo(run: Run) -> Iterator[Event]:
    """A trial is only a hint. What counts is how far the edited script gets, in untouched containers."""
    before = run.before_remedy
    if before is None:
        return
    attempt = run.repairs.attempts[-1]
    key = attempt.remedy.key
    if attempt.remedy.is_groundwork:
        yield RemedyKept(key=key)
    elif attempt.remedy.author != "rule" and has_more_to_run(run) and not run.out_of_budget:
        return
    elif setback := (_setback if attempt.remedy.author == "rule" else _harm)(run, attempt, before):
        reason = f"{setback.name} got no further: {setback.reason}"
        yield RemedyUndone(key=key, reason=reason, judgement=setback)
        yield from return_to(run, before, f"undone: {reason}")
    elif not has_more_to_run(run) or (attempt.remedy.author == "rule" and _is_proved(run, attempt)):
        yield RemedyKept(key=key)
    elif run.out_of_budget:
        yield RemedyUndone(key=key, reason=run.out_of_budget)
        yield from return_to(run, before, "undone: the budget ended before it was proved")


def _setback(run: Run, attempt: Attempt, before: Checkpoint) -> Judgement | None:
    """The first sign that the edit did harm on the way to the failure, or no good there."""
    # A new script is expected to fail in new places; the best version is kept in any case.
    rewritten = any(isinstance(edit, Rewrite) for edit in attempt.remedy.edits)
    for name, judgement in run.judgements().items():
        if attempt.failure and name == attempt.failure.name:
            is_retest = attempt.remedy.retest and run.judgement_of(run.pyramid.checks[name]) is None
            has_helped = (
                is_relieved(attempt.remedy.causes, judgement)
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
    """A session may aim at any failure, or prepare for a check that it has yet to propose."""
    now, was = run.judgements(), before.judgements
    if tampered := next((one for one in now.values() if one.signature == "tampered"), None):
        return tampered
    if any(isinstance(edit, Rewrite) for edit in attempt.remedy.edits):
        return None  # It is expected to fail in new places, and the best version is kept in any case.
    known = {*before.checks, *(step.name for step in before.steps)}
    steps = {step.name for step in run.script.steps}
    for name, shown in now.items():
        had_passed = was[name].verdict == "passed" if name in was else name in steps - known
        if shown.verdict != "passed" and (
            had_passed or shown.signature == "control" != _signature(was, name)
        ):
            return shown
    if attempt.remedy.check:
        return None  # A corrected check often shows the next cause, or more tests, before it passes.
    lower = steps | {name for name, check in before.checks.items() if check.kind in ("install", "unit")}
    stuck = [name for name in lower & was.keys() & now.keys() if was[name].verdict == "failed"]
    has_helped = any(is_progress(was[name], now[name]) for name in stuck)
    return now[min(stuck)] if stuck and not has_helped else None


def _signature(judgements: dict[str, Judgement], name: str) -> str:
    return judgements[name].signature if name in judgements else ""
