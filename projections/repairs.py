"""What has been tried, what is being tried, and what has been given up."""

from typing import Literal

import msgspec

from ..events.base import Record
from ..events.planning import FallbackStarted
from ..events.repair import (
    DiagnosisFinished,
    RepairApplied,
    RepairFailed,
    RepairKept,
    RepairProposed,
    RepairRefused,
    RepairUndone,
)
from ..events.run import Helper, PhaseClosed, PhaseOpened, Topic
from ..events.session import SessionEnded
from ..events.values import Judgement, Repair
from .stream import Fold, on


class Attempt(msgspec.Struct, kw_only=True):
    repair: Repair
    failure: Judgement | None
    fate: Literal["proposed", "refused", "failed", "applied", "kept", "undone"] = "proposed"
    reason: str = ""
    excerpt: str = ""
    setback: Judgement | None = None  # This step or check had it undone.
    made_no_difference: bool = False  # It was undone although it did no harm.


class Repairs(Fold):
    def __init__(self) -> None:
        self.phase: PhaseOpened | None = None
        self.topics: set[Topic] = set()  # These are the topics of every phase so far.
        self.attempts: list[Attempt] = []
        self.known: tuple[Repair, ...] = ()  # The newest diagnosis offered these.
        self.model_said = ""  # This says why the model stopped.
        self._given_up: set[tuple[Helper, str, str]] = set()
        self._applied = False

    @property
    def kept(self) -> list[Repair]:
        return [attempt.repair for attempt in self.attempts if attempt.fate == "kept"]

    def has_tried(self, key: str) -> bool:
        return any(attempt.repair.key == key for attempt in self.attempts)

    def is_futile(self, repair: Repair, failure: Judgement | None) -> bool:
        """Tells whether a repair supplies only a part of what made no difference to this failure.

        Smaller groups exist for the case that one name spoils the rest, and here none did.
        """
        return bool(repair.causes) and any(
            one.made_no_difference and one.failure == failure and set(repair.causes) < set(one.repair.causes)
            for one in self.attempts
        )

    def spent_by(self, helper: Helper) -> int:
        return sum((attempt.repair.author == "rule") == (helper == "rule") for attempt in self.attempts)

    def has_given_up(self, helper: Helper, failure: Judgement) -> bool:
        """Tells whether a helper has given this failure up.

        The same failure twice is a stall, not a reason to try again.
        """
        return (helper, failure.name, failure.signature) in self._given_up

    def abandon(self, which: slice, reason: str, is_tie: bool = False) -> None:
        """Marks these attempts as undone, since the script no longer holds what they did."""
        for attempt in self.attempts[which]:
            if attempt.fate == "kept":
                attempt.fate, attempt.reason, attempt.made_no_difference = "undone", reason, is_tie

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
        self.known = event.repairs

    @on(RepairProposed)
    def _propose(self, event: RepairProposed, record: Record) -> None:
        self.attempts.append(Attempt(repair=event.repair, failure=self.phase and self.phase.failure))

    @on(RepairRefused)
    def _refuse(self, event: RepairRefused, record: Record) -> None:
        self.attempts[-1].fate, self.attempts[-1].reason = "refused", event.reason

    @on(RepairFailed)
    def _fail(self, event: RepairFailed, record: Record) -> None:
        attempt = self.attempts[-1]
        attempt.fate, attempt.reason, attempt.excerpt = "failed", event.reason, event.excerpt

    @on(RepairApplied)
    def _apply(self, event: RepairApplied, record: Record) -> None:
        self.attempts[-1].fate, self._applied = "applied", True

    @on(RepairKept)
    def _keep(self, event: RepairKept, record: Record) -> None:
        self.attempts[-1].fate = "kept"

    @on(RepairUndone)
    def _undo(self, event: RepairUndone, record: Record) -> None:
        attempt = self.attempts[-1]
        attempt.fate, attempt.reason = "undone", event.reason
        attempt.setback = event.judgement
        attempt.excerpt = event.judgement.excerpt if event.judgement else ""
