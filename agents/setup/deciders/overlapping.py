"""Which commands need not wait for the one that is asked for."""

from collections.abc import Iterator

from msgspec.structs import replace

from ....events.commands import CommandRequested
from ....projections.run import Run
from ..proposing.requests import check_request, inventory_request


def with_ahead(run: Run, request: CommandRequested) -> CommandRequested:
    # Checks that have the network may share one, and could meet at a port.
    return request if run.settings.check_network else replace(request, ahead=tuple(_ahead(run, request)))


def _ahead(run: Run, request: CommandRequested) -> Iterator[CommandRequested]:
    """Yields the commands that are likely to follow a request.

    A suite always follows its listing. The rest are short, so little is lost if a repair comes between.
    """
    if request.check is None or request.check.kind != "unit":
        return
    if request.purpose == "listing":
        yield check_request(run, request.check)
    elif request.purpose == "check":
        question = run.observations.question if run.purpose.goal == "runnable" else None
        if question and not (run.observations.answers or run.settings.run_command):
            yield replace(check_request(run, question), purpose="observation")
        if run.inventory is None:
            yield from inventory_request(run)
