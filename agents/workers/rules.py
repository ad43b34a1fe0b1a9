"""Workers that fetch, index and read a repository. All of them can safely be asked twice."""

import itertools
from collections.abc import Callable
from typing import TypeVar

import msgspec
from anyio import to_thread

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
from ..observing.text import readable
from ..ports.graph import Graphs
from ..ports.sandbox import Sandbox
from ..ports.source import Sources
from ..proposing import drafting as planning
from ..proposing.ecosystem import Failure
from ..reading.repository import Repository
from ..roster import worker
from .checkouts import open_tree

T = TypeVar("T")
MAX_REMEDIES = 12


@worker(CheckoutRequested)
async def check_out(context: Context[Run], request: CheckoutRequested) -> CheckoutFinished:
    return CheckoutFinished(checkout=await context.port(Sources).checkout(request.target))


@worker(IndexRequested)
async def index(context: Context[Run], request: IndexRequested) -> IndexFinished:
    size = await context.port(Graphs).index(request.tree, await open_tree(context))
    return IndexFinished(files=size.files, nodes=size.nodes, edges=size.edges)


@worker(DraftRequested)
async def draft(context: Context[Run], _: DraftRequested) -> DraftFinished:
    return await _read(context, lambda repo: planning.draft(repo, context.run.settings))


@worker(MiningRequested)
async def mine(context: Context[Run], _: MiningRequested) -> MiningFinished:
    return MiningFinished(checks=await _read(context, lambda repo: planning.mine(repo, context.run.settings)))


@worker(ImageRequested)
async def prepare_image(context: Context[Run], request: ImageRequested) -> ImagePrepared:
    return ImagePrepared(image=await context.port(Sandbox).prepare(request.name, request.dockerfile))


@worker(DiagnosisRequested)
async def diagnose(context: Context[Run], request: DiagnosisRequested) -> DiagnosisFinished:
    run = context.run
    steps, trouble = run.script.versions[request.version], run.judgements()[request.name]
    failure = Failure(
        steps=steps,
        step=next((step for step in steps if step.name == request.name), None),
        check=run.pyramid.checks.get(request.name),
        passed=trouble.verdict == "passed",
        output=readable(context.load(trouble.output)) if trouble.output else "",
        tests=msgspec.json.decode(context.load(trouble.tests), type=tuple[TestResult, ...])
        if trouble.tests
        else (),
        undeclared=await _undeclared(context),
    )

    def untried(repo: Repository) -> DiagnosisFinished:
        fresh = (
            remedy for remedy in planning.remedies(repo, failure) if not run.repairs.has_tried(remedy.key)
        )
        return DiagnosisFinished(
            remedies=tuple(itertools.islice(fresh, MAX_REMEDIES)), undeclared=failure.undeclared
        )

    return await _read(context, untried)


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
        lambda: read(planning.project_in(Repository(tree, checkout))), abandon_on_cancel=True
    )
