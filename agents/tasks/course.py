"""The order of a reproduction: build each side, run its checks, compare, and repeat while it holds."""

from ...events.base import Blob
from ...events.reproduction import ComparisonRequested, PatchedRequested, ReproductionJudged, Side
from ...events.values import Check
from ...projections.check_script import check_script
from ...projections.reproduction import Reproduction
from ...projections.run import Run
from .patched_script import PATCH_STEP, shared_steps

Move = PatchedRequested | ComparisonRequested | ReproductionJudged


def suites_of(run: Run) -> list[Check]:
    """The project's own, less any that passed with the project's code disabled."""
    judged = ((check, run.judgement_of(check)) for check in run.pyramid.of_kind("unit"))
    return [check for check, judgement in judged if judgement and judgement.signature != "control"]


def checks_of(run: Run) -> list[Check]:
    candidate = run.view(Reproduction).candidate
    return [candidate.check] if candidate and candidate.check else suites_of(run)


def next_move(run: Run) -> Move:
    state, checks = run.view(Reproduction), checks_of(run)
    stages = _stages(state)
    rounds: list[Side] = []
    for number, stage in enumerate(stages, 1):
        for side in stage:
            rounds.append(side)
            done = len(state.checks_on(side))
            if done < rounds.count(side) * len(checks):
                return _toward(run, side, checks[done % len(checks)])
        if sum(ran.request.check is not None for ran in state.commands) > len(rounds) * len(checks):
            continue
        found, is_last = state.comparison, number == len(stages)
        if found is None or not state.is_compared:
            return ComparisonRequested(is_last=is_last)
        # A test must fail in every round, so once none has, more rounds can add none.
        if is_last or not found.fail_to_pass:
            break
    assert state.comparison is not None
    title = f"Shows the bug in {run.name}. Apply test.patch, run the set-up script, and then this."
    return ReproductionJudged(
        reproduced=bool(state.comparison.fail_to_pass),
        reason=state.comparison.reason,
        checks=tuple(checks),
        script=check_script(title, checks, run.root, run.settings.check_as_root),
    )


def _stages(state: Reproduction) -> list[list[Side]]:
    """The rounds to run. A comparison follows each stage, and the cheapest refutation comes first."""
    assert state.started is not None
    sides: list[Side] = ["before", "after"] if state.started.patch else ["before"]
    first: list[list[Side]] = [sides]
    if state.candidate:
        first = [["before"], ["after" if state.started.patch else "control"]]
    return [stage for stage in (*first, sides * (state.started.repeats - 1)) if stage]


def _toward(run: Run, side: Side, check: Check) -> Move:
    """The check, or the step that must run before it can."""
    state, steps = run.view(Reproduction), run.script.steps
    assert state.started is not None
    given: list[Blob | None] = [state.test_patch, state.started.patch if side == "after" else None]
    patches = tuple(filter(None, given))
    names = [step.name for step in steps]
    done = state.steps_on("after" if side == "after" else "before")
    failed = [ran for ran in done if ran.result.exit_code]
    after = len(steps)
    if patches:
        names.insert(shared_steps(steps), PATCH_STEP)
        after = shared_steps(steps) + len(done) - len(failed)
    # A fix's tests may need the fix in order to compile. The model's test may not.
    if len(failed) > (side == "before" and state.candidate is None):
        request, result = failed[-1]
        cause = result.headline or f"it was stopped at the {result.ended_by} limit"
        patched = "the fix" if side == "after" else "the tests"
        reason = f"with {patched} applied, step {names[request.after]} fails: {cause}"
        return ReproductionJudged(reproduced=False, reason=reason)
    is_built = after == len(names)
    return PatchedRequested(
        name=f"{side}: {check.name if is_built else f'step {names[after]}'}",
        side=side if is_built or side == "after" else "before",
        version=run.script.version,
        patches=patches,
        after=after,
        keep_going_from=failed[0].request.after if failed else None,
        check=check if is_built else None,
    )
