"""A run's files, for its workers."""

from ...projections.run import Run
from ..context import Context
from ..ports.source import Sources, Tree


async def open_tree(context: Context[Run]) -> Tree:
    run = context.run
    assert run.checkout is not None, "no request that needs the files is made before the checkout"
    return await context.port(Sources).open(run.target, run.checkout)
