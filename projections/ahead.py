"""Commands that were announced before their turn, and so may have a container already."""

from msgspec.structs import replace

from ..events.base import Record
from ..events.commands import CommandRequested
from ..events.run import RunForked
from .stream import Fold, on


class Ahead(Fold):
    def __init__(self) -> None:
        # These have not yet been asked for. The keys are their jobs' names.
        self.announced: dict[str, CommandRequested] = {}
        self._taken: dict[int, str] = {}

    def name_of(self, seq: int) -> str:
        """Returns the name that tells the job of the request at `seq` from the run's other jobs."""
        return self._taken.get(seq, str(seq))

    def find(self, request: CommandRequested) -> str | None:
        # The list of tests changes how a result is read, and not what runs.
        bare = replace(request, ahead=(), listed=None)
        return next((name for name, announced in self.announced.items() if announced == bare), None)

    @on(CommandRequested)
    def _request(self, event: CommandRequested, record: Record) -> None:
        if name := self.find(event):
            self._taken[record.seq] = name
            del self.announced[name]
        for place, later in enumerate(event.ahead):
            if not self.find(later):
                self.announced[f"{record.seq}-ahead{place}"] = later

    @on(RunForked)
    def _forget(self, event: RunForked, record: Record) -> None:
        self.announced.clear()
