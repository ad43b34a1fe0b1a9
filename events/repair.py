"""Diagnosis, and the life of a repair: proposed, then refused, failed or applied, then kept or undone."""

import msgspec

from .base import Event, Outcome, Request
from .commands import CommandRequested
from .values import Cause, Judgement, Repair
from .wire import named


@named("diagnosis.requested")
class DiagnosisRequested(Request, frozen=True, kw_only=True):
    """Asks the rules what might fix a step or check."""

    name: str
    version: int


@named("diagnosis.finished")
class DiagnosisFinished(Outcome, frozen=True, kw_only=True):
    repairs: tuple[Repair, ...] = msgspec.field(name="remedies")
    undeclared: tuple[str, ...] = ()  # What the knowledge graph told the rules.
    lookup: CommandRequested | None = None  # Searches the distribution's index. Then it is asked again.
    sought: tuple[Cause, ...] = ()  # What that search is for.


@named("remedy.proposed")
class RepairProposed(Event, frozen=True, kw_only=True):
    """Only inside a phase."""

    repair: Repair = msgspec.field(name="remedy")


@named("remedy.refused")
class RepairRefused(Event, frozen=True, kw_only=True):
    """It would tamper, lower the bar or change nothing. The phase stays open."""

    key: str
    reason: str


@named("remedy.failed")
class RepairFailed(Event, frozen=True, kw_only=True):
    """Its trial did not help. The phase stays open."""

    key: str
    reason: str
    excerpt: str = ""


@named("remedy.applied")
class RepairApplied(Event, frozen=True, kw_only=True):
    """Its edits follow, and then the phase is closed."""

    key: str


@named("remedy.kept")
class RepairKept(Event, frozen=True, kw_only=True):
    key: str


@named("remedy.undone")
class RepairUndone(Event, frozen=True, kw_only=True):
    """The edited script got no further. Edits that put it back follow."""

    key: str
    reason: str
    judgement: Judgement | None = None
