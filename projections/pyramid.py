"""The pyramid: its checks, and everything that steps and checks have shown."""

from ..events.base import Record
from ..events.commands import CheckJudged, StepJudged
from ..events.planning import CheckDropped, CheckRefused, CheckRevised, ChecksAdded
from ..events.values import Check, CheckKind, Judgement, Level
from .script import digest
from .stream import Fold, on


class Pyramid(Fold):
    def __init__(self) -> None:
        self.checks: dict[str, Check] = {}
        self.refused: list[CheckRefused] = []
        self.rounds: list[tuple[Check, ...]] = []  # These are the checks after each round of mining.
        # Results are kept by key, so an edit makes them stale, and undoing it makes them good again.
        self.judgements: dict[str, Judgement] = {}

    def of_kind(self, kind: CheckKind) -> list[Check]:
        return [check for check in self.checks.values() if check.kind == kind]

    def of_level(self, level: Level) -> list[Check]:
        """Returns the checks that can certify a level."""
        return [check for check in self.checks.values() if check.level == level and check.certifies]

    @on(ChecksAdded)
    def _add(self, event: ChecksAdded, record: Record) -> None:
        self.checks |= {check.name: check for check in event.checks}
        self.rounds.append(tuple(self.checks.values()))

    @on(CheckRefused)
    def _refuse(self, event: CheckRefused, record: Record) -> None:
        self.refused.append(event)

    @on(CheckRevised)
    def _revise(self, event: CheckRevised, record: Record) -> None:
        self.checks[event.check.name] = event.check

    @on(CheckDropped)
    def _drop(self, event: CheckDropped, record: Record) -> None:
        del self.checks[event.name]

    @on(StepJudged, CheckJudged)
    def _judge(self, event: StepJudged | CheckJudged, record: Record) -> None:
        self.judgements[event.key] = event.judgement


def check_key(script_key: str, check: Check) -> str:
    return digest(script_key, check)
