"""The order of a task's commands. The cheapest refutation comes first, and the whole suites last.

1. The tests that the fix touches run before and after it. If none is mended, a harvest stops here.
2. The whole suites run once on each side.
3. The touched tests run again until every round has agreed; the whole suites too, if the fix reaches further.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from ...events.base import Blob
from ...events.reproduction import (
    Bench,
    ComparisonRequested,
    GradeRequested,
    KitRequested,
    PatchedRequested,
    ReproductionJudged,
    Side,
)
from ...events.values import Check
from ...projections.check_script import check_script
from ...projections.reproduction import Ran, Reproduction
from ...projections.run import Run

Move = KitRequested | PatchedRequested | ComparisonRequested | ReproductionJudged
Stage = list[tuple[Side, Check]]


def suites_of(run: Run) -> list[Check]:
    """The project's own, less any that passed with the project's code disabled."""
    if run.bench:
        return list(run.bench.suites)
    judged = ((check, run.judgement_of(check)) for check in run.pyramid.of_kind("unit"))
    return [check for check, judgement in judged if judgement and judgement.signature != "control"]


def bench_of(run: Run) -> Bench:
    """The set-up in which a run's task works."""
    if run.bench:
        return run.bench
    assert run.checkout and run.image
    return Bench(
        name=run.name,
        target=run.target,
        checkout=run.checkout,
        image=run.image,
        day=run.started_at[:10],
        root=run.root,
        steps=run.script.steps,
        suites=tuple(suites_of(run)),
        plan=run.plan,
        suite_seconds=run.suite_seconds,
    )


def checks_of(run: Run) -> list[Check]:
    """Those whose tests the task lists."""
    state = run.view(Reproduction)
    if state.candidate and state.candidate.check:
        return [state.candidate.check]
    is_narrow = state.started and state.started.only_touched and state.kit and state.kit.focus
    return list(state.kit.focus) if is_narrow and state.kit and not _ran_nothing(state) else suites_of(run)


def focus_of(run: Run) -> list[Check]:
    """Narrowed suites that run before those, and more often."""
    state = run.view(Reproduction)
    if state.kit is None or state.candidate or _ran_nothing(state):
        return []
    return [check for check in state.kit.focus if check not in checks_of(run)]


def _ran_nothing(state: Reproduction) -> bool:
    """A runner may not take the paths that it was given."""
    focus = state.kit.focus if state.kit else ()
    counts = [ran.result.counts for ran in state.checks_on("after") if ran.request.check in focus]
    return len(counts) >= len(focus) > 0 and not any(found and found.passed for found in counts)


def next_move(run: Run) -> Move:
    state = run.view(Reproduction)
    assert state.started is not None
    if state.kit is None:
        return KitRequested()
    wanted, done = Counter[tuple[Side, str]](), Counter(map(_key, state.commands))
    for stage, is_last in _stages(run):
        for side, check in stage:
            wanted[side, _identity(check)] += 1
            if done[side, _identity(check)] < wanted[side, _identity(check)]:
                return _toward(run, side, check)
        if any(done[key] > wanted[key] for key in done if key[1] in _identities(run)):
            continue  # A later stage has begun, so this one held.
        if state.comparison is None or not state.is_compared:
            return ComparisonRequested(is_last=is_last)
        # A test must fail in every round, so once none has, more rounds can add none.
        if not state.comparison.fail_to_pass and (
            state.started.is_harvested or stage[0][1] in checks_of(run)
        ):
            break
    assert state.comparison is not None
    title = f"Shows the bug in {run.name}. Apply test.patch, run the set-up script, and then this."
    return ReproductionJudged(
        reproduced=bool(state.comparison.fail_to_pass),
        reason=state.comparison.reason,
        checks=tuple(checks_of(run)),
        script=check_script(title, checks_of(run), bench_of(run).root, run.settings.check_as_root),
    )


def _identity(check: Check | None) -> str:
    return f"{check.name}\n{check.command}" if check else ""


def _identities(run: Run) -> set[str]:
    return set(map(_identity, (*focus_of(run), *checks_of(run))))


def _key(ran: Ran) -> tuple[Side, str]:
    return ran.request.side, _identity(ran.request.check)


def _stages(run: Run) -> Iterator[tuple[Stage, bool]]:
    """Each is followed by a comparison, and says whether it is the last."""
    state, whole, focus = run.view(Reproduction), checks_of(run), focus_of(run)
    assert state.started is not None
    sides: list[Side] = ["before", "after"] if state.started.patch else ["before"]

    def rounds(sides: Sequence[Side], checks: Sequence[Check], count: int = 1) -> Stage:
        return [(side, check) for _ in range(count) for side in sides for check in checks]

    if state.candidate:
        stages = [rounds(["before"], whole), rounds(["after" if state.started.patch else "control"], whole)]
    else:
        stages = [rounds(sides, focus), rounds(sides, whole)]
    is_beyond = not focus or (state.comparison and state.comparison.is_beyond_focus)
    has_gone_beyond = sum(ran.request.check in whole for ran in state.checks_on("before")) > len(whole)
    stages.append(rounds(sides, whole if is_beyond or has_gone_beyond else focus, state.started.repeats - 1))
    stages = [stage for stage in stages if stage]
    return ((stage, stage is stages[-1]) for stage in stages)


def _toward(run: Run, side: Side, check: Check) -> PatchedRequested | ReproductionJudged:
    """The check, or the step that must run before it can."""
    state = run.view(Reproduction)
    assert state.started is not None
    built: Side = "after" if side == "after" else "before"
    for ran in state.steps_on(built):
        # A fix's tests may need the fix in order to compile. The model's test may not.
        may_fail_to_build = built == "before" and state.candidate is None
        if ran.result.exit_code or ran.result.violation or not (ran.result.prepared or may_fail_to_build):
            return ReproductionJudged(reproduced=False, reason=_obstacle(ran))
    return _request(run, side, check, state.started.patch if side == "after" else None)


def _obstacle(ran: Ran) -> str:
    request, result = ran
    cause = result.violation or result.headline or f"it was stopped at the {result.ended_by} limit"
    patched = "the fix" if request.side == "after" else "the tests"
    return f"with {patched} applied, the build fails: {cause}" if request.name.endswith("patch") else cause


def _request(run: Run, side: Side, check: Check, patch: Blob | None) -> PatchedRequested:
    state = run.view(Reproduction)
    assert state.kit is not None
    built: Side = "after" if side == "after" else "before"
    steps = [ran for ran in state.commands if ran.request.check is None]
    after = sum(ran.request.after < state.kit.steps or ran.request.side == built for ran in steps)
    is_built = after > state.kit.steps
    return PatchedRequested(
        name=f"{side}: {check.name if is_built else 'patch' if after == state.kit.steps else 'prepare'}",
        side=side if is_built else built,
        version=run.script.version,
        patches=(patch,) if patch else (),
        after=after,
        check=check if is_built else None,
    )


def next_grading_move(run: Run) -> PatchedRequested | GradeRequested:
    state = run.view(Reproduction)
    assert state.grade is not None
    is_refused = any(
        ran.result.exit_code or ran.result.violation or not ran.result.prepared
        for ran in state.steps_on("after")
    )
    left = state.grade.checks[len(state.checks_on("after")) :]
    return _request(run, "after", left[0], state.grade.patch) if left and not is_refused else GradeRequested()
