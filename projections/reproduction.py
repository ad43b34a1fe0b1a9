"""Where the reproduction of a bug stands, or the grading of a patch for one."""

from typing import Any, Literal, NamedTuple

from ..events.base import Blob, Event, Record
from ..events.commands import CommandFinished
from ..events.reproduction import (
    BenchDropped,
    CandidateProposed,
    CandidateRefused,
    CandidateScreened,
    ComparisonFinished,
    GradeFinished,
    GradeStarted,
    KitMade,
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

MARKS = (
    "breaks_tests",
    "flaky_tests",
    "compile_or_import_only",
    "needs_unstated_names",
    "statement_leaks_fix",
    "changes_settings",
    "statement_edited_after_fix",
)


class Ran(NamedTuple):
    request: PatchedRequested
    result: CommandFinished


@view
class Reproduction(Fold):
    def __init__(self) -> None:
        self.started: ReproductionStarted | None = None  # None in any other kind of run.
        self.grade: GradeStarted | None = None
        self.graded: GradeFinished | None = None
        self.kit: KitMade | None = None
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
        failed = [ran for ran in self.steps_on(side) if ran.result.exit_code or not ran.result.prepared]
        first = {ran.request.name: ran for ran in reversed(self.checks_on(side))}
        return [ran.result.output for ran in (*failed, *reversed(first.values())) if ran.result.output]

    def marks(self) -> list[str]:
        """What may make the task a poor one. docs/tasks.md explains each."""
        found, quality = self.comparison or ComparisonFinished(reason=""), (self.kit or KitMade()).quality
        evidence = (
            found.pass_to_fail,
            found.flaky,
            found.is_unloaded,
            quality.unnamed,
            quality.leak,
            quality.changes_settings,
            self.started and self.started.is_edited_after_fix,
        )
        marked = [mark for mark, holds in zip(MARKS, evidence, strict=True) if holds]
        return marked if self.verdict and found.fail_to_pass else []

    def grade_summary(self, error: str | None) -> dict[str, Any] | None:
        if self.grade is None:
            return None
        graded = self.graded or GradeFinished(resolved=False, reason=error or "it has not been graded yet")
        return {
            "instance_id": self.grade.instance_id,
            "model_name_or_path": self.grade.model,
            "resolved": graded.resolved,
            "reason": graded.reason,
            "failed_tests": list(graded.failed),
        }

    def task_summary(self) -> dict[str, Any]:
        """What releases after 0.1.0 add to `summary`."""
        quality = (self.kit or KitMade()).quality
        return {
            "created_at": self.started and self.started.created_at,
            "marks": self.marks(),
            "fix_files": quality.fix_files,
            "fix_lines": quality.fix_lines,
            "unstated_names": list(quality.unnamed),
            "leak": quality.leak or None,
            "shared_build": list(self.comparison.shared_build) if self.comparison and self.verdict else [],
            "command_seconds": round(self.seconds, 1),
        }

    def files(self) -> dict[str, list[Blob]]:
        """For the project's folder: the parts of each file."""
        started = self.started or ReproductionStarted()
        given = {"problem.txt": started.problem, "fix.patch": started.patch}
        printed: dict[str, list[Blob]] = {}
        if self.grade:
            given, printed = {"model.patch": self.grade.patch}, {"output.txt": self.output_on("after")}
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

    @on(GradeStarted)
    def _start_grading(self, event: GradeStarted, record: Record) -> None:
        self.grade, self.kit = event, event.kit

    @on(GradeFinished)
    def _grade(self, event: GradeFinished, record: Record) -> None:
        self.graded = event

    @on(KitMade)
    def _equip(self, event: KitMade, record: Record) -> None:
        """What a run of 0.1.0 had found so far was found in another way."""
        self.kit, self.commands, self.comparison, self.is_compared = event, [], None, False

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

    @on(CandidateRefused, BenchDropped, RunForked)
    def _start_over(self, event: Event, record: Record) -> None:
        if isinstance(event, RunForked) and not event.changed and event.steps is None:
            return
        self.candidate, self.test_patch = None, self.started and self.started.test_patch
        self.commands, self.comparison, self.is_compared, self.verdict = [], None, False, None
        self.kit, self.graded = self.grade and self.grade.kit, None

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
