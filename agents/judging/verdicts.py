"""The verdict rules say what a command's result shows, and what the pyramid's levels then are.

Only evidence counts here. Nothing that a rule, a model or a user says of a check can pass it.
"""

from collections.abc import Sequence

from msgspec.structs import astuple, replace

from ...events.commands import CommandFinished
from ...events.values import (
    LEVELS,
    RANK,
    Cause,
    Check,
    Counts,
    Evidence,
    Judgement,
    Level,
    LevelVerdict,
    Reached,
    Standing,
    Step,
    Verdict,
)
from ...projections.run import Run
from .criteria import criterion_verdict
from .lacking import LACKS

STRAY_SHARE = 0.02
MAX_NAMED = 8
_KILLED = 137
_LIMITS = {
    "time": "it was stopped at its time limit",
    "memory": "it was stopped at the memory limit",
    "processes": "it was stopped at the limit on processes",
}
_WITHOUT_CHECKS: dict[Level, str] = {
    "installable": "nothing was found that would show the project installed",
    "testable": "no test suite was found",
    "runnable": "no entry point, example or end-to-end suite with a checkable result was found",
}
_SUPPLY: dict[Level, str] = {
    "installable": "Give a base image that has what is missing (-i or -t).",
    "testable": "Give the project's test command (--test-command).",
    "runnable": "Give a command that does real work (--run-command).",
}
_SUPPLY_FILES = "Make a whole checkout, with its submodules and Git LFS files, and give that folder."
_SUPPLY_TIME = "Give the run more time (HERAGENT_RUN_SECONDS), or a part of the tests (--only)."
_SUPPLY_IF_BLOCKED = "Supply what it needs; HERAGENT_CHECK_NETWORK=true lets checks use the network."


def judge_step(step: Step, result: CommandFinished) -> Judgement:
    if result.violation:
        return replace(_judgement(step.name, "failed", result.violation, result), signature="tampered")
    if failure := _failure(result):
        return _judgement(step.name, *failure, result)
    reason = "; ".join(result.warnings[:3]) or "exit 0"
    return replace(_judgement(step.name, "passed", reason, result), improvable=bool(result.warnings))


def judge_check(check: Check, result: CommandFinished, pass_ratio: float) -> Judgement:
    """Returns what a check shows by itself, before any negative control."""
    if check.kind in ("unit", "integration"):
        return _judge_suite(check, result, pass_ratio)
    if failure := _failure(result):
        return _judgement(check.name, *failure, result)
    if check.level == "runnable" and result.advice:
        return _judgement(check.name, "failed", f"it did no work: {result.advice}", result)
    return _judgement(
        check.name, "passed", "it gave the expected result" if check.expect else "exit 0", result
    )


def _judge_suite(check: Check, result: CommandFinished, pass_ratio: float) -> Judgement:
    counts = result.counts
    if result.is_too_long:
        return _unfinished(check, result)
    if counts is None:
        verdict, reason = _failure(result) or (
            "passed",
            "exit 0; it is opaque, with no per-test report, and counts as one test",
        )
        if verdict == "passed" and check.report not in ("", "auto"):
            verdict, reason = "failed", f"it exited 0 without its {check.report} report"
        elif verdict == "passed" and result.printed_failure:
            verdict, reason = "failed", f"it is opaque, and exited 0 after printing: {result.printed_failure}"
        elif verdict == "passed" and result.advice:
            verdict, reason = "failed", f"it did no work: {result.advice}"
        counts = Counts(passed=1) if verdict == "passed" else Counts(errored=1)
        counts = replace(counts, excluded=len(check.excluded))
        if verdict == "passed" and (check.excluded or (check.at_least or 0) > 1):
            verdict, reason = "failed", "tests were left out, and without a report their share is unknown"
    else:
        verdict, reason = _judge_counts(counts, result, pass_ratio, _ran_to_its_end(check, result))
        reason += " (it is opaque, so each test program counts as one test)" * result.counts_programs
        reason += " (subtests count, in place of the tests that group them)" * result.has_subtests
        reason += " (its runner did not exit after its summary, and was ended)" * result.lingered
    # An error may stand for a whole file. A stray failure of no known cause is not worth mending.
    is_worth_mending = (
        counts.errored > 0
        or counts.failed > counts.passed * STRAY_SHARE
        or bool((counts.failed or counts.skipped) and result.causes)
    )
    improvable = verdict == "passed" and is_worth_mending
    return replace(_judgement(check.name, verdict, reason, result), counts=counts, improvable=improvable)


def _unfinished(check: Check, result: CommandFinished) -> Judgement:
    """Returns the judgement on a suite that was too long for the run. Its first tests stand for no share."""
    counts, reason = result.counts, "it was stopped, since it could not end within the run's time"
    if counts:
        ran = counts.passed + counts.failed + counts.errored - counts.never_run
        reason += f"; {counts.passed} of the {ran} tests that ran passed ({_tally(counts)})"
    return replace(_judgement(check.name, "untried", reason, result), counts=counts)


def _ran_to_its_end(check: Check, result: CommandFinished) -> bool:
    """Tells whether the runner went through all its tests, even if one was killed for its memory."""
    is_accounted = bool(check.listing and result.counts and not result.counts.never_run)
    return result.ended_by == "exit" or (
        result.ended_by == "memory" and is_accounted and result.exit_code != _KILLED
    )


def _judge_counts(
    counts: Counts, result: CommandFinished, pass_ratio: float, is_whole: bool
) -> tuple[Verdict, str]:
    bad = counts.failed + counts.errored
    total = counts.passed + bad + counts.excluded
    share = f"{counts.passed} of {total} tests passed"
    if counts.passed < counts.found:
        share += f" ({_tally(counts)})"
    if not is_whole:
        return "failed", f"{_LIMITS[result.ended_by]}, when {share}"
    share += "; a process was killed at the memory limit" * (result.ended_by == "memory")
    if total == 0:
        return "failed", f"all {counts.skipped} tests were skipped" if counts.skipped else "no test ran"
    if (bad == 0) != (result.exit_code == 0) and not (bad and result.is_hooked):
        return "failed", f"the report ({share}) disagrees with exit status {result.exit_code}"
    if counts.passed and counts.passed / (total + result.unknown_tests) >= pass_ratio:
        return "passed", share
    free = total - result.blocked_tests
    if result.blocked_tests and (free == 0 or counts.passed / free >= pass_ratio):
        if result.lacking:
            return "blocked", f"{share}; {LACKS} {_listed(result.lacking)}"
        return "blocked", f"{share}; {result.blocked_tests} need an outside host, credentials or a device"
    if counts.passed and counts.passed / total >= pass_ratio:
        more = f"the files that did not load may hold {result.unknown_tests} more"
        return "failed", f"{share}, but {more}, so {pass_ratio:.0%} is not shown"
    return "failed", f"{share}, fewer than {pass_ratio:.0%}"


def _tally(counts: Counts) -> str:
    parts = {
        "found": counts.found,
        "failed": counts.failed + counts.errored - counts.blocked - counts.never_run,
        "skipped": counts.skipped,
        "blocked": counts.blocked,
        "never run": counts.never_run,
        "left out": counts.excluded,
    }
    return ", ".join(f"{count} {word}" for word, count in parts.items() if count)


def _failure(result: CommandFinished) -> tuple[Verdict, str] | None:
    if result.ended_by != "exit":
        return "failed", _LIMITS[result.ended_by]
    if result.exit_code == 0:
        return None
    if result.blocked:
        return "blocked", result.blocked
    return "failed", f"exit {result.exit_code}" + (f": {result.headline}" if result.headline else "")


def _judgement(name: str, verdict: Verdict, reason: str, result: CommandFinished) -> Judgement:
    return Judgement(
        name=name,
        verdict=verdict,
        reason=reason,
        exit_code=result.exit_code,
        signature=result.signature,
        excerpt=result.excerpt,
        output=result.output,
        tests=result.tests,
        generated=result.generated,
        causes=result.causes,
        remaining=result.remaining,
    )


def unless_withheld(judgement: Judgement, run: Run) -> Judgement:
    """Returns the judgement as blocked if its suite cannot start without what an outside host has."""
    withheld = {name for repair in run.repairs.kept for name in repair.withheld}
    missed = {cause.name for cause in judgement.causes}
    has_started = judgement.counts is None or judgement.counts.passed
    if judgement.verdict != "failed" or has_started or not missed or not missed <= withheld:
        return judgement
    return replace(
        judgement, verdict="blocked", reason=f"it needs {_listed(sorted(missed))}, from an outside host"
    )


def needs_control(check: Check, result: CommandFinished) -> bool:
    """Tells whether a check faces the negative control.

    Only a known runner's report, from a command that the rules wrote, is taken on trust.
    """
    if not check.certifies:
        return False
    if check.level == "runnable" or check.source.author != "rule":
        return True
    return check.kind == "unit" and (result.counts is None or check.report == "auto")


def after_control(check: Check, judgement: Judgement, control: CommandFinished, ratio: float) -> Judgement:
    """Returns the judgement after the control.

    A check that passes without the project's code is discarded.
    """
    if not control.prepared:
        reason = f"the negative control could not disable the project: {control.headline}"
    elif judge_check(check, replace(control, advice=None), ratio).verdict == "passed":
        reason = "discarded: it passes even with the project's own code disabled"
    else:
        return _past_control(judgement)
    return _discarded(judgement, reason)


def after_tracing(judgement: Judgement, traced: CommandFinished) -> Judgement:
    """Returns the judgement on a proposed check that opened a port, and has got past its control."""
    if traced.stock_routes:
        asked = f"its server's answer to {_listed(traced.stock_routes)}"
        return _discarded(
            judgement,
            f"discarded: the project's own code did not make {asked}. Ask for a route of the project's, "
            "with curl, wget, Python or Node.js",
        )
    if traced.exit_code:
        return _discarded(judgement, "discarded: its server could not be traced to the project's own code")
    return _past_control(judgement)


def _past_control(judgement: Judgement) -> Judgement:
    return replace(judgement, reason=f"{judgement.reason}, and fails with the project's code disabled")


def _discarded(judgement: Judgement, reason: str) -> Judgement:
    counts = judgement.counts and Counts(errored=1)
    return replace(
        judgement, verdict="failed", reason=reason, signature="control", counts=counts, improvable=False
    )


def is_progress(old: Judgement, new: Judgement) -> bool:
    """Tells whether a step or check got further than it did before."""
    if (old.verdict == "passed") != (new.verdict == "passed"):
        return new.verdict == "passed"
    before, after = (judgement.counts.passed if judgement.counts else 0 for judgement in (old, new))
    if before != after or new.signature == "tampered":
        return after > before
    return is_relieved(old.causes, new) or (not before and new.signature != old.signature)


def is_relieved(causes: Sequence[Cause], new: Judgement) -> bool:
    """Tells whether a cause is gone, which is progress even if the same tests now fail for the next one."""
    return not set(causes) <= set(new.causes)


def standing_of(run: Run) -> Standing:
    installable = _script_verdict(run)
    ran = installable is None
    installable = installable or _level_verdict(run, "installable")
    if ran and installable.verdict in ("passed", "absent"):
        testable, runnable = _level_verdict(run, "testable"), _level_verdict(run, "runnable")
    else:
        testable = runnable = LevelVerdict(reason="the project is not installed")
    if run.draft and run.draft.unreached and testable.verdict != "untried":
        apart = f"; not judged, since the build does not include them: {_listed(run.draft.unreached)}"
        testable = replace(testable, reason=testable.reason + apart)
    if run.draft and run.draft.scope and testable.verdict != "untried":
        testable = replace(testable, reason=f"{testable.reason}; scoped to {_listed(run.draft.scope)}")
    if parts := [part for repair in run.repairs.kept for part in repair.left_out]:
        without = f"; left out, for want of an outside host: {_listed(parts)}"
        installable = replace(installable, reason=installable.reason + without)
    verdicts = {"installable": installable, "testable": testable, "runnable": runnable}
    level: Reached = "none"
    for name in LEVELS:
        if verdicts[name].verdict in ("failed", "untried"):
            break
        level = name if verdicts[name].verdict == "passed" else level
    suites = [item.judgement.counts for item in testable.evidence if item.judgement and item.judgement.counts]
    totals = map(sum, zip(*map(astuple, suites), strict=True))
    standing = Standing(
        version=run.script.version,
        level=level,
        paper_level=max(level, _paper_level(run) if ran else "none", key=RANK.__getitem__),
        installable=installable,
        testable=testable,
        runnable=runnable,
        tests=Counts(**dict(zip(Counts.__struct_fields__, totals, strict=False))),
    )
    return replace(standing, criterion=criterion_verdict(run, standing, ran))


def _script_verdict(run: Run) -> LevelVerdict | None:
    """Returns the verdict of the first step that has not passed, or None once all have."""
    if run.draft and not run.draft.ecosystems and not run.pyramid.checks and run.script.version == 1:
        return LevelVerdict(reason="no rule knows this kind of project", advice="Give a model (--model).")
    for step, judgement in run.step_judgements():
        if judgement is None:
            return LevelVerdict(reason=f"step {step.name} has not run")
        if judgement.verdict != "passed":
            return LevelVerdict(
                verdict=judgement.verdict,
                reason=f"step {step.name}: {judgement.reason}",
                excerpt=judgement.excerpt,
                advice=_SUPPLY_FILES if LACKS in judgement.reason else _advice(run, "installable"),
            )
    return None if run.script.steps else LevelVerdict(reason="there is no script")


def _level_verdict(run: Run, level: Level) -> LevelVerdict:
    evidence = tuple(
        Evidence(check=check, judgement=run.judgement_of(check)) for check in run.pyramid.of_level(level)
    )
    failed_guesses = list(filter(_says_nothing, evidence))
    if len(failed_guesses) == len(evidence):
        if level == "runnable" and run.observations.question and not run.settings.run_command:
            return LevelVerdict(reason="its programs have not been observed")
        # The level is not absent if the user gave a check for it, or the rules found a suite.
        for refusal in run.pyramid.refused:
            check = refusal.check
            stood = check.source.author == "user" or (check.source.author == "rule" and level != "runnable")
            if stood and check.level == level and check.certifies:
                reason = f"{check.name} was refused: {refusal.reason}"
                return LevelVerdict(verdict="failed", reason=reason, advice=_advice(run, level))
        # A guess of ours that fails says nothing of the project.
        tried = [item.check.name.partition(":")[2] for item in failed_guesses]
        tried += run.observations.tried if level == "runnable" else ()
        reason = _WITHOUT_CHECKS[level] + (f"; tried: {_listed(tried)}" if tried else "")
        return LevelVerdict(verdict="absent", reason=reason, advice=_advice(run, level), evidence=evidence)
    # Runnable checks are alternatives, so the best one decides. Elsewhere the worst does.
    order: Sequence[Verdict] = (
        ("passed", "untried", "failed", "blocked")
        if level == "runnable"
        else ("failed", "untried", "blocked", "passed")
    )
    deciding = min(
        (item for item in evidence if item not in failed_guesses),
        key=lambda item: order.index(item.judgement.verdict if item.judgement else "untried"),
    )
    judgement = deciding.judgement
    if judgement is None:
        return LevelVerdict(reason=f"{deciding.check.name} has not run", evidence=evidence)
    if judgement.verdict == "passed":
        shown = [item.judgement for item in evidence if item.judgement and item.judgement.verdict == "passed"]
        reason = "; ".join(f"{passed.name}: {passed.reason}" for passed in shown)
        return LevelVerdict(verdict="passed", reason=reason, evidence=evidence)
    if_blocked = _SUPPLY_FILES if LACKS in judgement.reason else _SUPPLY_IF_BLOCKED
    return LevelVerdict(
        verdict=judgement.verdict,
        reason=f"{judgement.name}: {judgement.reason}",
        excerpt=judgement.excerpt,
        advice={"blocked": if_blocked, "untried": _SUPPLY_TIME}.get(judgement.verdict) or _advice(run, level),
        evidence=evidence,
    )


def _says_nothing(item: Evidence) -> bool:
    """Tells whether a Runnable check is a guess that failed."""
    is_guess = item.check.guessed and item.check.level == "runnable"
    return bool(is_guess and item.judgement and item.judgement.verdict == "failed")


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:MAX_NAMED]) + (f" and {len(names) - MAX_NAMED} more" if names[MAX_NAMED:] else "")


def _advice(run: Run, level: Level) -> str:
    return _SUPPLY[level] if run.settings.model else f"{_SUPPLY[level]} Or let a model try (--model)."


def _paper_level(run: Run) -> Reached:
    """Returns the level on the looser scale, where exit 0 of the script or of any check is enough."""
    reached: list[Reached] = ["installable"]
    for check in run.pyramid.checks.values():
        if (judgement := run.judgement_of(check)) and judgement.exit_code == 0:
            reached.append(check.level)
    return max(reached, key=RANK.__getitem__)
