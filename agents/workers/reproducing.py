"""Runs steps and checks on patched copies of the checkout, and compares what they show."""

import functools

import msgspec
from anyio import to_thread
from msgspec.structs import replace

from ...events.base import Blob
from ...events.commands import SnapshotNotFound
from ...events.errors import BadInput, Interrupted
from ...events.reproduction import (
    CandidateProposed,
    CandidateScreened,
    ComparisonFinished,
    ComparisonRequested,
    PatchedFinished,
    PatchedRequested,
    Side,
)
from ...events.values import Check, TestResult
from ...projections.reproduction import Reproduction
from ...projections.run import Run
from ..context import Context
from ..judging.evidence import Facts
from ..observing.text import readable
from ..ports.sandbox import Sandbox, SnapshotMissing
from ..ports.source import Sources
from ..roster import worker
from ..tasks.candidates import objection_to, weigh
from ..tasks.comparison import Rounds, Suite, compare, explain, suite_of
from ..tasks.course import checks_of, suites_of
from ..tasks.diffs import adding
from ..tasks.patched_script import patched_steps, shared_steps
from .checkouts import open_tree
from .commands import forget_jobs, rule_out_an_outage
from .environments import DISABLED_MARK, Environment


@worker(PatchedRequested)
async def run_patched(context: Context[Run], request: PatchedRequested) -> PatchedFinished | SnapshotNotFound:
    run, sandbox, check = context.run, context.port(Sandbox), request.check
    assert run.draft and run.checkout
    script = run.script.versions[request.version]
    steps = patched_steps(script, [*map(context.load, request.patches)], request.keep_going_from)
    name = f"{run.run_id}-{context.seq}"
    environment = Environment(run, steps[: request.after], name, sandbox, context.port(Sources))
    if context.resumed and not await environment.can_pick_up(None if check else steps[request.after]):
        raise Interrupted("its container was gone when the run was resumed")
    context.after_commit.append(functools.partial(forget_jobs, sandbox, environment))
    try:
        if check:
            result = await environment.check(check, run.draft.disable if request.side == "control" else None)
        else:
            result = await environment.add(steps[request.after])
    except SnapshotMissing:
        return await environment.what_is_left()
    masked = replace(result, output=context.masker.mask(result.output))
    facts = await to_thread.run_sync(Facts, masked, context.store)
    if check:
        prepared = request.side != "control" or DISABLED_MARK in result.files
        shown = await to_thread.run_sync(facts.of_check, check, await open_tree(context))
        return PatchedFinished(result=replace(shown, prepared=prepared))
    if result.exit_code:
        await rule_out_an_outage(run, result, facts.text)
    is_users = request.side == "after" or run.view(Reproduction).candidate is None
    if result.exit_code and request.after == shared_steps(script) and is_users:
        raise BadInput(
            f"the fix does not apply to {run.name} at {(run.checkout.commit or 'its present state')[:17]}: "
            f"{facts.outcome.headline}. Name the commit that the patch was made for, as TARGET@COMMIT."
        )
    return PatchedFinished(result=facts.outcome)


@worker(CandidateProposed)
async def screen_candidate(context: Context[Run], request: CandidateProposed) -> CandidateScreened:
    tree = await open_tree(context)
    if reason := await to_thread.run_sync(lambda: objection_to(request, set(tree.paths))):
        return CandidateScreened(reason=reason)
    return CandidateScreened(patch=context.store(adding(request.files)))


@worker(ComparisonRequested)
async def compare_sides(context: Context[Run], request: ComparisonRequested) -> ComparisonFinished:
    state, checks = context.run.view(Reproduction), checks_of(context.run)
    assert state.started
    for _, control in state.checks_on("control"):
        if not control.prepared:
            return ComparisonFinished(reason=f"the project could not be disabled: {control.headline}")
    rounds = [Rounds(_suites(context, "before", check), _suites(context, "after", check)) for check in checks]
    if state.candidate and state.started.problem:
        controls = [suite for check in checks for suite in _suites(context, "control", check)]
        report = context.load(state.started.problem).decode()
        old = _old_tests(context)
        found = await to_thread.run_sync(weigh, rounds, controls, old, state.candidate.symptom, report)
    else:
        is_built = not any(ran.result.exit_code for ran in state.steps_on("before"))
        found = await to_thread.run_sync(compare, rounds, is_built)
        found = replace(found, reason=explain(found, rounds))
    return found if request.is_last or not found.fail_to_pass else replace(found, pass_to_pass=())


def _suites(context: Context[Run], side: Side, check: Check) -> list[Suite]:
    state = context.run.view(Reproduction)
    suites: list[Suite] = []
    for request, result in state.checks_on(side):
        if request.check == check:
            tests = _tests(context, result.tests)
            is_needed = (
                state.candidate and result.output and not (tests and all(map(_explains_itself, tests)))
            )
            output = readable(context.load(result.output)) if is_needed and result.output else ""
            told = [one if _explains_itself(one) else replace(one, message=output) for one in tests or ()]
            suites.append(suite_of(check, result, None if tests is None else told, output))
    return suites


def _explains_itself(test: TestResult) -> bool:
    return bool(test.message) or test.status not in ("failed", "errored")


def _old_tests(context: Context[Run]) -> set[str]:
    """Those of the unpatched commit. A suite without a report is one, unless it passed there."""
    run, ids = context.run, set[str]()
    for check in suites_of(run):
        if judgement := run.judgement_of(check):
            ids.update(test.id for test in _tests(context, judgement.tests) or ())
            ids.update([check.name] if judgement.exit_code else [])
    return ids


def _tests(context: Context[Run], blob: Blob | None) -> list[TestResult] | None:
    return msgspec.json.decode(context.load(blob), type=list[TestResult]) if blob else None
