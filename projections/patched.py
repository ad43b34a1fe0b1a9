"""What a task's scripts and checks have shown so far, on each side of a patch."""

from typing import NamedTuple

from ..events.base import Blob, Record
from ..events.commands import CommandFinished
from ..events.task import PatchedFinished, PatchedRequested, Side
from .stream import Fold, on


def is_unready(step: CommandFinished) -> bool:
    """Tells whether a step left no built tree for the tests."""
    return bool(step.exit_code or step.violation or not step.prepared)


class Ran(NamedTuple):
    request: PatchedRequested
    result: CommandFinished

    @property
    def is_unready(self) -> bool:
        return is_unready(self.result)


class Patched(Fold):
    def __init__(self) -> None:
        self.commands: list[Ran] = []
        self.seconds = 0.0  # With those of commands that were later forgotten.
        self._asked: PatchedRequested | None = None

    def steps_on(self, side: Side, controls: Blob | None = None) -> list[Ran]:
        return [ran for ran in self._on(side, controls) if ran.request.check is None]

    def checks_on(self, side: Side, controls: Blob | None = None) -> list[Ran]:
        return [ran for ran in self._on(side, controls) if ran.request.check]

    def _on(self, side: Side, controls: Blob | None) -> list[Ran]:
        return [ran for ran in self.commands if (ran.request.side, ran.request.controls) == (side, controls)]

    def output_on(self, side: Side) -> list[Blob]:
        """Returns what the steps that failed printed, and what each check printed in its first round."""
        failed = [ran for ran in self.steps_on(side) if ran.result.exit_code or not ran.result.prepared]
        first = {ran.request.name: ran for ran in reversed(self.checks_on(side))}
        return [ran.result.output for ran in (*failed, *reversed(first.values())) if ran.result.output]

    @on(PatchedRequested)
    def _ask(self, event: PatchedRequested, record: Record) -> None:
        self._asked = event

    @on(PatchedFinished)
    def _hear(self, event: PatchedFinished, record: Record) -> None:
        self.seconds += event.result.seconds
        if event.built and not is_unready(event.built):
            self.seconds += event.built.seconds
        if self._asked:
            self.commands.append(Ran(self._asked, event.result))
