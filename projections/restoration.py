"""A request that waits while the snapshots that it starts from are made."""

from ..events.base import Outcome, Record, Request
from ..events.commands import CommandFinished, CommandRequested, SnapshotNotFound
from ..events.run import RunResumed
from ..events.values import Step
from .stream import Fold, on


class Restoration(Fold):
    def __init__(self) -> None:
        self.waiting: Request | None = None
        self.steps: tuple[Step, ...] = ()
        self.kept = 0  # This many of the steps have a snapshot.
        self.losses = 0  # Losses are counted for one request.
        self._asked: Request | None = None

    @property
    def _is_restoring(self) -> bool:
        return isinstance(self._asked, CommandRequested) and self._asked.purpose == "restore"

    @on(Request)
    def _request(self, event: Request, record: Record) -> None:
        self._asked = event
        if event == self.waiting:
            self.waiting = None

    @on(Outcome)
    def _answer(self, event: Outcome, record: Record) -> None:
        if isinstance(event, SnapshotNotFound):
            self.kept, self.losses = event.kept, self.losses + 1
            if not self._is_restoring:
                self.waiting, self.steps = self._asked, event.steps
        elif not self._is_restoring:
            self.losses = 0
        elif isinstance(event, CommandFinished) and event.exit_code == 0:
            self.kept += 1

    @on(RunResumed)
    def _forgive(self, event: RunResumed, record: Record) -> None:
        self.losses = 0
