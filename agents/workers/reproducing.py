"""Runs steps and checks on patched copies of the checkout, and compares what they show."""

import functools
import re
from collections.abc import Sequence

import msgspec
from anyio import to_thread
from msgspec.structs import replace

from ...events.base import Blob
from ...events.commands import CommandFinished, SnapshotNotFound
from ...events.errors import BadInput, InfrastructureError, Interrupted
from ...events.reproduction import (
    CandidateProposed,
    CandidateScreened,
    ComparisonFinished,
    ComparisonRequested,
    GradeFinished,
    GradeRequested,
    KitMade,
    KitRequested,
    PatchedFinished,
    PatchedRequested,
    Side,
)
from ...events.values import Check, TestResult
from ...projections.reproduction import Reproduction
from ...projections.run import Run
from ..context import Context
from ..judging.evidence import Facts
from ..observing.causes import causes_in
from ..observing.excerpt import headline
from ..observing.text import readable
from ..ports.sandbox import JobResult, Sandbox, SnapshotMissing
from ..ports.source import Histories, Sources
from ..roster import worker
from ..tasks.candidates import objection_to, weigh
from ..tasks.comparison import Rounds, Suite, conclude, suite_of, unless_unsteady
from ..tasks.course import bench_of, checks_of, focus_of, suites_of
from ..tasks.diffs import adding
from ..tasks.focus import focused, words_changed
from ..tasks.grading import shortfall
from ..tasks.kit import PATCH_STEP, READY, STATUS_FILE, TAMPERED, UNAPPLIED, Kit, files_in, kit_for
from ..tasks.quality import quality_of
from .checkouts import open_tree
from .commands import forget_jobs, rule_out_an_outage
from .environments import DISABLED_MARK, Environment
from .rules import plan_in

MAX_FILE_BYTES = 1 << 20


@worker(KitRequested)
async def make_kit(context: Context[Run], _: KitRequested) -> KitMade:
    run, state, tree = context.run, context.run.view(Reproduction), await open_tree(context)
    assert state.started and run.checkout
    bench, bridge = bench_of(run), b""
    if run.bench and bench.checkout.commit and run.checkout.commit:
        bridge = await context.port(Histories).between(run.target, bench.checkout.commit, run.checkout.commit)
        if bridge is None:
            return KitMade(reason=f"this commit does not follow from that of {bench.name} by a patch")
    fix, tests, problem = (
        _load(context, blob) for blob in (state.started.patch, state.test_patch, state.started.problem)
    )
    plan = plan_in(context, bench.plan)

    def make() -> KitMade:
        def read(path: str) -> str:
            return tree.read(path, MAX_FILE_BYTES).decode(errors="replace")

        kit, touched = kit_for(bench, tree.paths, fix, tests, bridge), files_in(tests)
        return KitMade(
            kit=context.store(msgspec.json.encode(kit)),
            steps=len(kit.first_steps),
            focus=tuple(focused(bench, plan, touched, read)) if plan else (),
            quality=quality_of(files_in(fix), touched, problem.decode(errors="replace"), read),
        )

    return await to_thread.run_sync(make)


@worker(PatchedRequested)
async def run_patched(context: Context[Run], request: PatchedRequested) -> PatchedFinished | SnapshotNotFound:
    run, sandbox, check = context.run, context.port(Sandbox), request.check
    made = run.view(Reproduction).kit
    if made is None or made.kit is None:  # 0.1.0 asked for it. The task starts again, with a kit.
        return PatchedFinished(
            result=CommandFinished(exit_code=1, headline="an earlier release asked for this")
        )
    kit = msgspec.json.decode(context.load(made.kit), type=Kit)
    own = kit.steps(b"".join(map(context.load, request.patches)))
    steps, name = [*bench_of(run).steps, *own[: request.after]], f"{run.run_id}-{context.seq}"
    environment = Environment(run, steps, name, sandbox, context.port(Sources))
    if context.resumed and not await environment.can_pick_up(None if check else own[request.after]):
        raise Interrupted("its container was gone when the run was resumed")
    context.after_commit.append(functools.partial(forget_jobs, sandbox, environment))
    disable = run.draft.disable if run.draft and request.side == "control" else None
    try:
        result = await (environment.check(check, disable) if check else environment.add(own[request.after]))
    except SnapshotMissing:
        return await environment.what_is_left()
    masked = replace(result, output=context.masker.mask(result.output))
    facts = await to_thread.run_sync(Facts, masked, context.store)
    if check:
        prepared = request.side != "control" or DISABLED_MARK in result.files
        shown = await to_thread.run_sync(facts.of_check, check, await open_tree(context))
        return PatchedFinished(result=replace(shown, prepared=prepared))
    if own[request.after].name == PATCH_STEP:
        return PatchedFinished(result=_of_patching(run, result, facts))
    if result.exit_code:
        await rule_out_an_outage(run, result, facts.text)
    return PatchedFinished(result=facts.outcome)


def _of_patching(run: Run, result: JobResult, facts: Facts) -> CommandFinished:
    word, _, reason = readable(result.files.get(STATUS_FILE, b"")).strip()[:400].partition(" ")
    started = run.view(Reproduction).started
    if (
        word == UNAPPLIED
        and started
        and not started.is_harvested
        and run.view(Reproduction).candidate is None
    ):
        commit = (run.checkout and run.checkout.commit) or "its present state"
        raise BadInput(
            f"the fix does not apply to {run.name} at {commit[:17]}: {reason}. "
            "Name the commit that the patch was made for, as TARGET@COMMIT."
        )
    refusals = {UNAPPLIED: f"the patch does not apply: {reason}", TAMPERED: reason}
    return replace(
        facts.outcome,
        violation=refusals.get(word),
        prepared=word == READY,
        causes=() if word == READY else causes_in([facts.text]),
        headline=reason if word == READY else headline(facts.text),
    )


def _load(context: Context[Run], blob: Blob | None) -> bytes:
    return context.load(blob) if blob else b""


@worker(GradeRequested)
async def grade(context: Context[Run], _: GradeRequested) -> GradeFinished:
    state = context.run.view(Reproduction)
    assert state.grade
    mended, kept = msgspec.json.decode(context.load(state.grade.required), type=tuple[list[str], list[str]])
    request, patching = state.steps_on("after")[-1]
    if request.after < state.grade.kit.steps:
        raise InfrastructureError(f"the task's environment could not be made again: {patching.headline}")
    if patching.violation or patching.exit_code or not patching.prepared:
        cause = patching.headline if patching.ended_by == "exit" else f"it met the {patching.ended_by} limit"
        return GradeFinished(
            resolved=False, reason=patching.violation or f"the build fails: {cause}", failed=tuple(mended)
        )
    suites = [
        suite_of(ran.request.check, ran.result, _tests(context, ran.result.tests), "")
        if ran.result.is_witnessed or ran.request.check.name not in state.grade.witnessed
        else Suite({}, is_whole=False)
        for ran in state.checks_on("after")
        if ran.request.check
    ]
    reason, failed = await to_thread.run_sync(shortfall, suites, mended, kept)
    reason = "; ".join(filter(None, [reason, patching.headline]))
    return GradeFinished(resolved=not failed, reason=reason, failed=tuple(failed))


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
    whole, focus = (_rounds(context, some) for some in (checks, focus_of(context.run)))
    if state.candidate and state.started.problem:
        controls = [suite for check in checks for suite in _suites(context, "control", check)]
        report = context.load(state.started.problem).decode()
        old = _old_tests(context)
        found = await to_thread.run_sync(weigh, whole, controls, old, state.candidate.symptom, report)
    else:
        is_built = all(ran.result.prepared for ran in state.steps_on("before"))
        written = words_changed(files_in(_load(context, state.test_patch)))
        found = await to_thread.run_sync(conclude, whole, focus, is_built, written)
        found = unless_unsteady(found) if request.is_last and state.started.is_harvested else found
    return (
        found
        if request.is_last or not found.fail_to_pass
        else replace(found, pass_to_pass=(), shared_build=())
    )


def _rounds(context: Context[Run], checks: Sequence[Check]) -> list[Rounds]:
    """Of those that have run."""
    rounds = (
        Rounds(_suites(context, "before", check), _suites(context, "after", check), _is_compiled(check))
        for check in checks
    )
    return [one for one in rounds if one.before]


def _is_compiled(check: Check) -> bool:
    return check.report in ("go", "cargo", "ctest", "meson") or bool(
        re.search(r"\b(mvn|gradle)\b", check.command)
    )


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
