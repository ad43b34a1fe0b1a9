"""Where the reproduction of a bug stands."""

from typing import Any, Literal, NamedTuple

from ..events.base import Blob, Event, Record
from ..events.commands import CommandFinished
from ..events.reproduction import (
    CandidateProposed,
    CandidateRefused,
    CandidateScreened,
    ComparisonFinished,
    OfferDropped,
    OfferTaken,
    PatchedFinished,
    PatchedRequested,
    ReproductionJudged,
    ReproductionStarted,
    ScriptOffered,
    Side,
)
from ..events.run import RunForked, TaskOpened
from .run import view
from .stream import Fold, on


class Ran(NamedTuple):
    request: PatchedRequested
    result: CommandFinished


@view
class Reproduction(Fold):
    def __init__(self) -> None:
        self.started: ReproductionStarted | None = None  # None in any other kind of run.
        self.offer: ScriptOffered | None = None
        self.borrowed: Literal["taken", "dropped"] | None = None
        self.is_writing = False  # The newest task is the model's, to write a test.
        self.candidate: CandidateProposed | None = None
        self.test_patch: Blob | None = None
        self.commands: list[Ran] = []  # With today's `test_patch`.
        self.comparison: ComparisonFinished | None = None
        self.is_compared = False  # No check has run since.
        self.refusal = ""  # Of the model's newest test.
        self.verdict: ReproductionJudged | None = None
        self.seconds = 0.0
        self._asked: PatchedRequested | None = None

    def steps_on(self, side: Side) -> list[Ran]:
        return [ran for ran in self.commands if ran.request.side == side and ran.request.check is None]

    def checks_on(self, side: Side) -> list[Ran]:
        return [ran for ran in self.commands if ran.request.side == side and ran.request.check]

    def output_on(self, side: Side) -> list[Blob]:
        """What the steps that failed printed, and each check in its first round."""
        failed = [ran for ran in self.steps_on(side) if ran.result.exit_code]
        checks = self.checks_on(side)
        first = checks[: len({ran.request.name for ran in checks})]
        return [ran.result.output for ran in failed + first if ran.result.output]

    def files(self) -> dict[str, list[Blob]]:
        """For the project's folder: the parts of each file."""
        started = self.started or ReproductionStarted()
        given = {"problem.txt": started.problem, "fix.patch": started.patch}
        printed: dict[str, list[Blob]] = {}
        # A test of the model's is handed over only once it has held.
        if self.verdict and (self.verdict.reproduced or not started.needs_test):
            given["test.patch"] = self.test_patch
            printed = {"before.txt": self.output_on("before"), "after.txt": self.output_on("after")}
        files = {name: [blob] for name, blob in given.items() if blob}
        return files | {name: blobs for name, blobs in printed.items() if blobs}

    def summary(self, error: str | None = None) -> dict[str, Any] | None:
        """`error` is why the run itself fell short, if it did."""
        if self.started is None:
            return None
        verdict = self.verdict
        found = (self.comparison if verdict and verdict.checks else None) or ComparisonFinished(reason="")
        return {
            "reproduced": bool(verdict and verdict.reproduced),
            "reason": verdict.reason if verdict else error or "the run has not got that far",
            "fix": self.started.fix,
            "FAIL_TO_PASS": list(found.fail_to_pass),
            "PASS_TO_PASS": list(found.pass_to_pass),
            "PASS_TO_FAIL": list(found.pass_to_fail),
            "flaky": list(found.flaky),
        }

    @on(ReproductionStarted)
    def _start(self, event: ReproductionStarted, record: Record) -> None:
        self.started, self.test_patch = event, event.test_patch

    @on(ScriptOffered)
    def _offer(self, event: ScriptOffered, record: Record) -> None:
        self.offer = event

    @on(OfferTaken, OfferDropped)
    def _borrow(self, event: Event, record: Record) -> None:
        self.borrowed = "taken" if isinstance(event, OfferTaken) else "dropped"

    @on(TaskOpened, RunForked)
    def _open(self, event: TaskOpened | RunForked, record: Record) -> None:
        if isinstance(event, TaskOpened):
            self.is_writing = event.topic == "reproduce"
        elif event.changed or event.steps is not None:
            self.is_writing = False

    @on(CandidateProposed)
    def _propose(self, event: CandidateProposed, record: Record) -> None:
        self.candidate = event

    @on(CandidateScreened)
    def _screen(self, event: CandidateScreened, record: Record) -> None:
        self.test_patch = event.patch

    @on(CandidateRefused)
    def _refuse(self, event: CandidateRefused, record: Record) -> None:
        self.refusal = event.reason

    @on(CandidateRefused, RunForked)
    def _start_over(self, event: Event, record: Record) -> None:
        if isinstance(event, RunForked) and not event.changed and event.steps is None:
            return
        self.candidate, self.test_patch = None, self.started and self.started.test_patch
        self.commands, self.comparison, self.is_compared, self.verdict = [], None, False, None

    @on(PatchedRequested)
    def _ask(self, event: PatchedRequested, record: Record) -> None:
        self._asked = event

    @on(PatchedFinished)
    def _hear(self, event: PatchedFinished, record: Record) -> None:
        self.seconds += event.result.seconds
        if self._asked:
            self.commands.append(Ran(self._asked, event.result))
            self.is_compared &= self._asked.check is None

    @on(ComparisonFinished)
    def _compare(self, event: ComparisonFinished, record: Record) -> None:
        self.comparison, self.is_compared = event, True

    @on(ReproductionJudged)
    def _judge(self, event: ReproductionJudged, record: Record) -> None:
        self.verdict = event
