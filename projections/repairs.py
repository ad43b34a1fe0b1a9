"""What has been tried, what is being tried, and what has been given up."""

from typing import Literal

import msgspec

from ..events.base import Record
from ..events.planning import FallbackStarted
from ..events.repair import (
    DiagnosisFinished,
    RemedyApplied,
    RemedyFailed,
    RemedyKept,
    RemedyProposed,
    RemedyRefused,
    RemedyUndone,
)
from ..events.run import Helper, PhaseClosed, PhaseOpened, Topic
from ..events.session import SessionEnded
from ..events.values import Judgement, Remedy
from .stream import Fold, on


class Attempt(msgspec.Struct, kw_only=True):
    remedy: Remedy
    failure: Judgement | None
    fate: Literal["proposed", "refused", "failed", "applied", "kept", "undone"] = "proposed"
    reason: str = ""
    excerpt: str = ""


class Repairs(Fold):
    def __init__(self) -> None:
        self.phase: PhaseOpened | None = None
        self.topics: set[Topic] = set()  # Of every phase so far.
        self.attempts: list[Attempt] = []
        self.known: tuple[Remedy, ...] = ()  # From the newest diagnosis.
        self.model_said = ""  # Why the model stopped.
        self._given_up: set[tuple[Helper, str, str]] = set()
        self._applied = False

    @property
    def kept(self) -> list[Remedy]:
        return [attempt.remedy for attempt in self.attempts if attempt.fate == "kept"]

    def has_tried(self, key: str) -> bool:
        return any(attempt.remedy.key == key for attempt in self.attempts)

    def spent_by(self, helper: Helper) -> int:
        return sum((attempt.remedy.author == "rule") == (helper == "rule") for attempt in self.attempts)

    def has_given_up(self, helper: Helper, failure: Judgement) -> bool:
        """The same failure twice is a stall, not a reason to try again."""
        return (helper, failure.name, failure.signature) in self._given_up

    def abandon(self, which: slice, reason: str) -> None:
        """The script no longer holds what these attempts did."""
        for attempt in self.attempts[which]:
            if attempt.fate == "kept":
                attempt.fate, attempt.reason = "undone", reason

    @on(FallbackStarted)
    def _start_afresh(self, event: FallbackStarted, record: Record) -> None:
        self._given_up = {entry for entry in self._given_up if entry[0] != "rule"}

    @on(PhaseOpened)
    def _open(self, event: PhaseOpened, record: Record) -> None:
        self.phase, self.known, self._applied = event, (), False
        self.topics.add(event.topic)

    @on(PhaseClosed)
    def _close(self, event: PhaseClosed, record: Record) -> None:
        phase, self.phase = self.phase, None
        if phase and phase.helper == "model" and phase.topic != "session" and not self._applied:
            self.model_said = event.reason
        if phase and phase.topic == "repair" and phase.failure and not self._applied:
            self._given_up.add((phase.helper, phase.failure.name, phase.failure.signature))

    @on(SessionEnded)
    def _end(self, event: SessionEnded, record: Record) -> None:
        self.model_said = event.reason

    @on(DiagnosisFinished)
    def _diagnose(self, event: DiagnosisFinished, record: Record) -> None:
        self.known = event.remedies

    @on(RemedyProposed)
    def _propose(self, event: RemedyProposed, record: Record) -> None:
        self.attempts.append(Attempt(remedy=event.remedy, failure=self.phase and self.phase.failure))

    @on(RemedyRefused)
    def _refuse(self, event: RemedyRefused, record: Record) -> None:
        self.attempts[-1].fate, self.attempts[-1].reason = "refused", event.reason

    @on(RemedyFailed)
    def _fail(self, event: RemedyFailed, record: Record) -> None:
        attempt = self.attempts[-1]
        attempt.fate, attempt.reason, attempt.excerpt = "failed", event.reason, event.excerpt

    @on(RemedyApplied)
    def _apply(self, event: RemedyApplied, record: Record) -> None:
        self.attempts[-1].fate, self._applied = "applied", True

    @on(RemedyKept)
    def _keep(self, event: RemedyKept, record: Record) -> None:
        self.attempts[-1].fate = "kept"

    @on(RemedyUndone)
    def _undo(self, event: RemedyUndone, record: Record) -> None:
        attempt = self.attempts[-1]
        attempt.fate, attempt.reason = "undone", event.reason
        attempt.excerpt = event.judgement.excerpt if event.judgement else ""
