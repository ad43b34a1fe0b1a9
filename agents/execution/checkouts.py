"""A run's files: fixing which they are, and opening them for its workers."""

from collections.abc import Iterator

from ...events.base import Event
from ...events.planning import CheckoutFinished, CheckoutRequested
from ...projections.state import RunState
from ..context import Context
from ..ports.source import Sources, Tree
from ..roster import EVERY_RUN


def check_out(run: RunState) -> Iterator[Event]:
    if run.checkout is None and not run.out_of_budget:
        yield CheckoutRequested(target=run.target)


@EVERY_RUN.worker(CheckoutRequested)
async def fetch(context: Context[RunState], request: CheckoutRequested) -> CheckoutFinished:
    return CheckoutFinished(checkout=await context.port(Sources).checkout(request.target))


async def open_tree(context: Context[RunState]) -> Tree:
    run = context.run
    assert run.checkout is not None, "no request that needs the files is made before the checkout"
    return await context.port(Sources).open(run.target, run.checkout)
