"""A grading's whole state: the patch, its task, what the tests showed, and the grade."""

from collections.abc import Iterable

from ..events.base import Record
from ..events.commands import CommandFinished
from ..events.environment import EnvironmentOpened
from ..events.grading import GradeFinished, GradeStarted, Trial, TrialNeeded
from ..events.run import RunForked, RunRestarted, RunResumed
from ..events.task import PatchedFinished
from .patched import Patched, Ran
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
        self.errors = 0
        self._trials: list[tuple[Trial, int]] = []  # Each has the number of commands that came before it.
        # These are the builds that ran in their check's own container, by the number of their trial.
        self.builds: dict[int, CommandFinished] = {}

    def _parts(self) -> Iterable[Projection]:
        return self.patched, *super()._parts()

    @property
    def trials(self) -> list[tuple[Trial, list[Ran]]]:
        """Returns each trial with the checks that it has run. The last is the present one."""
        ends = [*(start for _, start in self._trials[1:]), None]
        return [
            (trial, [ran for ran in self.patched.commands[start:end] if ran.request.check])
            for (trial, start), end in zip(self._trials, ends, strict=True)
        ]

    @property
    def may_stop_early(self) -> bool:
        task = self.opening.task
        return bool(task.quick_checks) and not self.opening.wants_counts and self.opening.patch != task.fix

    def _start_over(self) -> None:
        self.patched.commands, self.grade, self.builds = [], None, {}
        self._trials = [(Trial(is_quick=self.may_stop_early), 0)]

    @on(GradeStarted)
    def _open(self, event: GradeStarted, record: Record) -> None:
        self.opening, self.environment = event, event.task.environment
        self.image = event.task.environment.image
        self._start_over()

    @on(EnvironmentOpened)
    def _enter(self, event: EnvironmentOpened, record: Record) -> None:
        self.image, self.is_opened = event.image, True

    @on(RunRestarted)
    def _restart(self, event: RunRestarted, record: Record) -> None:
        self._start_over()

    @on(RunForked)
    def _fork(self, event: RunForked, record: Record) -> None:
        if event.changed:
            self.abandoned = []
            self._start_over()

    @on(RunResumed, RunForked)
    def _try_again(self, event: RunResumed | RunForked, record: Record) -> None:
        if self.grade and self.grade.status == "error":
            self.errors += 1
            self._start_over()

    @on(TrialNeeded)
    def _go_on(self, event: TrialNeeded, record: Record) -> None:
        self._trials.append((event.trial, len(self.patched.commands)))

    @on(PatchedFinished)
    def _note_build(self, event: PatchedFinished, record: Record) -> None:
        if event.built:
            self.builds[len(self._trials) - 1] = event.built

    @on(GradeFinished)
    def _grade(self, event: GradeFinished, record: Record) -> None:
        self.grade = event
