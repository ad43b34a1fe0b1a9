"""A run's files, for its workers."""

from ...projections.run import Run
from ..context import Context
from ..ports.source import Sources, Tree


async def open_tree(context: Context[Run]) -> Tree:
    """A run that only grades has no checkout but that of its bench."""
    run, sources = context.run, context.port(Sources)
    if run.checkout is None and run.bench:
        return await sources.open(run.bench.target, run.bench.checkout)
    assert run.checkout is not None, "no request that needs the files is made before the checkout"
    return await sources.open(run.target, run.checkout)
