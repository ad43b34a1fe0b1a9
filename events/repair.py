"""Diagnosis, and the life of a remedy: proposed, then refused, failed or applied, then kept or undone."""

from .base import Event, Outcome, Request
from .commands import CommandRequested
from .values import Cause, Judgement, Remedy
from .wire import named


@named("diagnosis.requested")
class DiagnosisRequested(Request, frozen=True, kw_only=True):
    """Asks the rules what might mend a step or check."""

    name: str
    version: int


@named("diagnosis.finished")
class DiagnosisFinished(Outcome, frozen=True, kw_only=True):
    remedies: tuple[Remedy, ...]
    undeclared: tuple[str, ...] = ()  # What the knowledge graph told the rules.
    lookup: CommandRequested | None = None  # Searches the distribution's index. Then it is asked again.
    sought: tuple[Cause, ...] = ()  # What that search is for.


@named("remedy.proposed")
class RemedyProposed(Event, frozen=True, kw_only=True):
    """Only inside a task."""

    remedy: Remedy


@named("remedy.refused")
class RemedyRefused(Event, frozen=True, kw_only=True):
    """It would tamper, lower the bar or change nothing. The task stays open."""

    key: str
    reason: str


@named("remedy.failed")
class RemedyFailed(Event, frozen=True, kw_only=True):
    """Its trial did not help. The task stays open."""

    key: str
    reason: str
    excerpt: str = ""


@named("remedy.applied")
class RemedyApplied(Event, frozen=True, kw_only=True):
    """Its edits follow, and then the task is closed."""

    key: str


@named("remedy.kept")
class RemedyKept(Event, frozen=True, kw_only=True):
    key: str


@named("remedy.undone")
class RemedyUndone(Event, frozen=True, kw_only=True):
    """The edited script got no further. Edits that put it back follow."""

    key: str
    reason: str
    judgement: Judgement | None = None
