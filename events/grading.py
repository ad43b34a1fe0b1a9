"""Grading: whether one patch resolves one task."""

from .base import Blob, Input, Outcome, Request
from .task import Task
from .wire import named


@named("grade.started", 2)
class GradeStarted(Input, frozen=True, kw_only=True):
    """Follows `run.started`, and makes the run a grading. It needs nothing more of the task's log."""

    instance_id: str
    model: str
    patch: Blob | None
    task: Task
    excused: tuple[str, ...] = ()  # Tests of PASS_TO_PASS that other tasks proved flaky.
    tasks_folder: str = ""  # The batch that keeps the task's sources.


@named("grade.requested")
class GradeRequested(Request, frozen=True, kw_only=True):
    """Asks what the commands so far come to."""


@named("grade.finished")
class GradeFinished(Outcome, frozen=True, kw_only=True):
    resolved: bool
    reason: str
    failed: tuple[str, ...] = ()  # The required tests that did not pass.
