"""Workers that fetch, index and read a repository. All of them can safely be asked twice."""

from collections.abc import Callable
from typing import TypeVar

import msgspec
from anyio import to_thread
from msgspec.structs import replace

from ...events.base import Blob
from ...events.errors import InfrastructureError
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
from ...events.run import RunSettings
from ...events.values import TestResult
from ...projections.reproduction import Reproduction
from ...projections.run import Run
from ...projections.script import release_of
from ..context import Context
from ..observing.causes import causes_in
from ..observing.text import readable
from ..ports.graph import Graphs
from ..ports.sandbox import Sandbox
from ..ports.source import Sources
from ..reading.repository import Repository
from ..roster import worker
from ..setup.proposing import diagnosis, drafting
from ..setup.proposing.ecosystem import Failure
from ..setup.proposing.overrides import repository_for
from ..setup.proposing.plan import Plan
from ..setup.proposing.rendering import check_of
from ..setup.proposing.runnable import mining
from ..tasks.kit import files_in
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
    return await _read(context, lambda repo: drafting.draft(repo, _settings(context.run), context.store))


@worker(MiningRequested)
async def mine(context: Context[Run], _: MiningRequested) -> MiningFinished:
    run, plan = context.run, plan_in(context, context.run.plan)
    seen = [
        msgspec.json.decode(context.load(blob), type=Observation) if blob else Observation()
        for blob in run.observations.answers
    ]

    def read(repo: Repository) -> MiningFinished:
        # The first round runs beside the draft, and may be ahead of it.
        return mining.mine(repo, plan or drafting.plans(repo, _settings(run)).first, seen, run.settings.naive)

    return await _read(context, read)


@worker(ImageRequested)
async def prepare_image(context: Context[Run], request: ImageRequested) -> ImagePrepared:
    sandbox, run = context.port(Sandbox), context.run
    try:
        return ImagePrepared(image=await sandbox.prepare(request.name, request.dockerfile))
    except InfrastructureError:
        if run.before_remedy is None or not run.images or release_of(run.script.steps) != "buster":
            raise
    # Debian's archive need not answer. The first step then fails, and the repair is undone.
    return ImagePrepared(image=next(iter(run.images.values())))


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


def _settings(run: Run) -> RunSettings:
    return replace(run.settings, image=run.target.image or run.settings.image)


async def _read(context: Context[Run], read: Callable[[Repository], T]) -> T:
    tree, run = await open_tree(context), context.run
    started, checkout = run.view(Reproduction).started, run.checkout
    assert checkout is not None
    # A harvest's set-up serves later commits too, so it is never narrowed.
    tests = started.test_patch if started and started.only_touched and not started.is_harvested else None
    touched = [file.path for file in files_in(context.load(tests))] if tests else []
    return await to_thread.run_sync(
        lambda: read(repository_for(tree, checkout, run.settings, touched)), abandon_on_cancel=True
    )
