"""A grading's whole state: the patch, its task, what the tests showed, and the grade."""

from collections.abc import Iterable

from ..events.base import Record
from ..events.environment import EnvironmentOpened
from ..events.grading import GradeFinished, GradeStarted
from ..events.run import RunForked
from .patched import Patched
from .state import RunState
from .stream import Projection, on


class Grading(RunState):
    opening: GradeStarted
    LASTING = (*RunState.LASTING, "environment", "image")

    def __init__(self) -> None:
        super().__init__()
        self.is_opened = False  # The task's environment can be had on this machine.
        self.patched = Patched()
        self.grade: GradeFinished | None = None

    def _parts(self) -> Iterable[Projection]:
        return self.patched, *super()._parts()

    @on(GradeStarted)
    def _open(self, event: GradeStarted, record: Record) -> None:
        self.opening, self.environment = event, event.task.environment
        self.image = event.task.environment.image

    @on(EnvironmentOpened)
    def _enter(self, event: EnvironmentOpened, record: Record) -> None:
        self.image, self.is_opened = event.image, True

    @on(RunForked)
    def _fork(self, event: RunForked, record: Record) -> None:
        if event.changed:
            self.abandoned, self.patched.commands, self.grade = [], [], None

    @on(GradeFinished)
    def _grade(self, event: GradeFinished, record: Record) -> None:
        self.grade = event
