"""The session's shell is a prefix of the script, and then each of its commands as a step of its own.

So its files are a snapshot like any other, and a lost one is made again from the log.
"""

from ..events.base import Record
from ..events.commands import CommandFinished, CommandRequested
from ..events.run import RunForked
from ..events.values import Step
from .state import view
from .stream import Fold, on


@view
class Shell(Fold):
    def __init__(self) -> None:
        self.version = 0
        self.after = 0
        self.commands: tuple[Step, ...] = ()  # This is empty until the shell has been used.
        self._asked: CommandRequested | None = None

    @on(CommandRequested)
    def _ask(self, event: CommandRequested, record: Record) -> None:
        self._asked = event if event.purpose == "shell" else None

    @on(CommandFinished)
    def _hear(self, event: CommandFinished, record: Record) -> None:
        if (asked := self._asked) and asked.step and event.prepared:
            self.version, self.after, self.commands = asked.version, asked.after, (*asked.extra, asked.step)

    @on(RunForked)
    def _fork(self, event: RunForked, record: Record) -> None:
        if event.changed or event.steps is not None:
            self.commands = ()
