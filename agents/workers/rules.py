"""Workers that fetch, index and read a repository. All of them can safely be asked twice."""

from collections.abc import Callable
from typing import TypeVar

import msgspec
from anyio import to_thread
from msgspec.structs import replace

from ...events.base import Blob
from ...events.observations import Observation
from ...events.planning import (
    CheckoutFinished,
    CheckoutRequested,
    DraftFinished,
    DraftRequested,
    ImagePrepared,
    ImageRequested,
    IndexFinished,
    IndexRequested,
    MiningFinished,
    MiningRequested,
)
from ...events.repair import DiagnosisFinished, DiagnosisRequested
from ...events.values import TestResult
from ...projections.run import Run
from ..context import Context
from ..observing.causes import causes_in
from ..observing.text import readable
from ..ports.graph import Graphs
from ..ports.sandbox import Sandbox
from ..ports.source import Sources
from ..proposing import diagnosis, drafting
from ..proposing.claims import project_in
from ..proposing.ecosystem import Failure
from ..proposing.plan import Plan
from ..proposing.rendering import check_of
from ..proposing.runnable import mining
from ..reading.repository import Repository
from ..roster import worker
from .checkouts import open_tree

T = TypeVar("T")


@worker(CheckoutRequested)
async def check_out(context: Context[Run], request: CheckoutRequested) -> CheckoutFinished:
    return CheckoutFinished(checkout=await context.port(Sources).checkout(request.target))


@worker(IndexRequested)
async def index(context: Context[Run], request: IndexRequested) -> IndexFinished:
    size = await context.port(Graphs).index(request.tree, await open_tree(context))
    return IndexFinished(files=size.files, nodes=size.nodes, edges=size.edges)


@worker(DraftRequested)
async def draft(context: Context[Run], _: DraftRequested) -> DraftFinished:
    return await _read(context, lambda repo: drafting.draft(repo, context.run.settings, context.store))


@worker(MiningRequested)
async def mine(context: Context[Run], _: MiningRequested) -> MiningFinished:
    run, plan = context.run, plan_in(context, context.run.plan)
    seen = [
        msgspec.json.decode(context.load(blob), type=Observation) if blob else Observation()
        for blob in run.observations.answers
    ]

    def read(repo: Repository) -> MiningFinished:
        # The first round runs beside the draft, and may be ahead of it.
        return mining.mine(repo, plan or drafting.plans(repo, run.settings).first, seen, run.settings.naive)

    return await _read(context, read)


@worker(ImageRequested)
async def prepare_image(context: Context[Run], request: ImageRequested) -> ImagePrepared:
    return ImagePrepared(image=await context.port(Sandbox).prepare(request.name, request.dockerfile))


@worker(DiagnosisRequested)
async def diagnose(context: Context[Run], request: DiagnosisRequested) -> DiagnosisFinished:
    run, plan = context.run, plan_in(context, context.run.plan)
    if plan is None:
        return await _read(context, lambda repo: diagnosis.afresh(repo, run, context.store))
    judgement = run.judgements()[request.name]
    check = run.pyramid.checks.get(request.name)
    tests = context.load(judgement.tests) if judgement.tests else b"[]"
    failure = Failure(
        step="" if check else request.name,
        check=check,
        suite=next((suite for suite in plan.suites if check_of(plan, suite) == check), None),
        passed=judgement.verdict == "passed",
        output=readable(context.load(judgement.output)) if judgement.output else "",
        tests=msgspec.json.decode(tests, type=tuple[TestResult, ...]),
        causes=judgement.causes,
    )
    # A judgement that 0.1.0 made names no causes.
    failure = replace(failure, causes=failure.causes or causes_in([failure.said] * bool(judgement.exit_code)))
    if check and any(cause.kind == "Python module" for cause in failure.causes):
        failure = replace(failure, undeclared=await _undeclared(context))
    answers = "\n".join(readable(context.load(blob)) for blob in run.observations.lookups)
    return await _read(
        context, lambda repo: diagnosis.diagnose(repo, run, plan, failure, answers, context.store)
    )


def plan_in(context: Context[Run], blob: Blob | None) -> Plan | None:
    """None if the script was written by a release that had no plans, or plans of another shape."""
    try:
        return blob and msgspec.json.decode(context.load(blob), type=Plan)
    except msgspec.ValidationError:
        return None


async def _undeclared(context: Context[Run]) -> tuple[str, ...]:
    graphs, checkout = context.port(Graphs), context.run.checkout
    assert checkout is not None
    await graphs.index(checkout.tree, await open_tree(context))
    hits = await graphs.query(checkout.tree, "undeclared", context.run.root, 100)
    return tuple(dict.fromkeys(hit.name for hit in hits if hit.kind != "cut"))


async def _read(context: Context[Run], read: Callable[[Repository], T]) -> T:
    tree, checkout = await open_tree(context), context.run.checkout
    assert checkout is not None
    return await to_thread.run_sync(
        lambda: read(project_in(Repository(tree, checkout))), abandon_on_cancel=True
    )
