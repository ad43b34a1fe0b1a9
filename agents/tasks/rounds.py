"""The order of a validation's commands. The cheapest refutation comes first, and the whole suites last.

1. The tests that the fix touches run before and after it. If the fix turns none to passing, a harvest stops.
2. The whole suites run once on each side.
3. The touched tests run again until every round has agreed; the whole suites too, if the fix reaches further.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from ...events.task import PatchedRequested, Side
from ...events.validation import ComparisonRequested, ScriptsRequested, ValidationJudged
from ...events.values import Check
from ...projections.check_script import check_script
from ...projections.patched import Ran
from ...projections.validation import Validation
from .patching import request_toward

Move = ScriptsRequested | PatchedRequested | ComparisonRequested | ValidationJudged
Stage = list[tuple[Side, Check]]


def suites_of(run: Validation) -> list[Check]:
    return list(run.environment.suites) if run.environment else []


def checks_of(run: Validation) -> list[Check]:
    """Returns the checks whose tests the task lists."""
    if run.candidate and run.candidate.check:
        return [run.candidate.check]
    is_narrow = run.opening.only_touched and run.scripts and run.scripts.focus
    return list(run.scripts.focus) if is_narrow and run.scripts and not _ran_nothing(run) else suites_of(run)


def focus_of(run: Validation) -> list[Check]:
    """Returns the narrowed suites, which run before the whole ones, and more often."""
    if run.scripts is None or run.candidate or _ran_nothing(run):
        return []
    return [check for check in run.scripts.focus if check not in checks_of(run)]


def _ran_nothing(run: Validation) -> bool:
    """Whether the narrowed suites passed no test, as when a runner does not take paths."""
    focus = run.scripts.focus if run.scripts else ()
    counts = [ran.result.counts for ran in run.patched.checks_on("after") if ran.request.check in focus]
    return len(counts) >= len(focus) > 0 and not any(found and found.passed for found in counts)


def next_move(run: Validation) -> Move:
    if run.scripts is None:
        return ScriptsRequested()
    wanted, done = Counter[tuple[Side, str]](), Counter(map(_key, run.patched.commands))
    for stage, is_last in _stages(run):
        for side, check in stage:
            wanted[side, _identity(check)] += 1
            if done[side, _identity(check)] < wanted[side, _identity(check)]:
                return _toward(run, side, check)
        if any(done[key] > wanted[key] for key in done if key[1] in _identities(run)):
            continue  # A later stage has begun, so this one held.
        if run.comparison is None or not run.is_compared:
            return ComparisonRequested(is_last=is_last)
        # A test must fail in every round, so once none has, more rounds can add none.
        if not run.comparison.fail_to_pass and (run.opening.is_harvested or stage[0][1] in checks_of(run)):
            break
    assert run.comparison is not None
    title = f"Shows the bug in {run.name}. Apply test.patch, run the set-up script, and then this."
    return ValidationJudged(
        reproduced=bool(run.comparison.fail_to_pass),
        reason=run.comparison.reason,
        checks=tuple(checks_of(run)),
        script=check_script(title, checks_of(run), run.root, run.settings.check_as_root),
    )


def _identity(check: Check | None) -> str:
    return f"{check.name}\n{check.command}" if check else ""


def _identities(run: Validation) -> set[str]:
    return set(map(_identity, (*focus_of(run), *checks_of(run))))


def _key(ran: Ran) -> tuple[Side, str]:
    return ran.request.side, _identity(ran.request.check)


def _stages(run: Validation) -> Iterator[tuple[Stage, bool]]:
    """Yields the stages, each with whether it is the last. A comparison follows every stage."""
    whole, focus = checks_of(run), focus_of(run)
    sides: list[Side] = ["before", "after"] if run.opening.patch else ["before"]

    def rounds(sides: Sequence[Side], checks: Sequence[Check], count: int = 1) -> Stage:
        return [(side, check) for _ in range(count) for side in sides for check in checks]

    if run.candidate:
        stages = [rounds(["before"], whole), rounds(["after" if run.opening.patch else "control"], whole)]
    else:
        stages = [rounds(sides, focus), rounds(sides, whole)]
    is_beyond = not focus or (run.comparison and run.comparison.is_beyond_focus)
    has_gone_beyond = sum(ran.request.check in whole for ran in run.patched.checks_on("before")) > len(whole)
    stages.append(rounds(sides, whole if is_beyond or has_gone_beyond else focus, run.opening.repeats - 1))
    stages = [stage for stage in stages if stage]
    return ((stage, stage is stages[-1]) for stage in stages)


def _toward(run: Validation, side: Side, check: Check) -> PatchedRequested | ValidationJudged:
    """Returns the request for a check or for the step before it, unless a step has failed."""
    built: Side = "after" if side == "after" else "before"
    for ran in run.patched.steps_on(built):
        # A fix's tests may need the fix in order to compile. The model's test may not.
        may_fail_to_build = built == "before" and run.candidate is None
        if ran.result.exit_code or ran.result.violation or not (ran.result.prepared or may_fail_to_build):
            return ValidationJudged(reproduced=False, reason=_obstacle(ran))
    assert run.scripts and run.scripts.scripts
    patch = run.fix if side == "after" else None
    return request_toward(check, side, patch, run.scripts.scripts, run.patched)


def _obstacle(ran: Ran) -> str:
    request, result = ran
    cause = result.violation or result.headline or f"it was stopped at the {result.ended_by} limit"
    patched = "the fix" if request.side == "after" else "the tests"
    return f"with {patched} applied, the build fails: {cause}" if request.name.endswith("patch") else cause
