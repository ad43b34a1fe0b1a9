"""One run's whole state, which is all that a decider may look at."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal, Self, cast

from ..events.base import Blob, Event, Outcome, Record, Request
from ..events.commands import CommandFinished, CommandRequested
from ..events.planning import (
    CheckoutFinished,
    DraftFinished,
    FallbackEnded,
    FallbackStarted,
    ImagePrepared,
    PlanChanged,
    ScriptEdited,
)
from ..events.repair import RemedyApplied, RemedyKept, RemedyUndone
from ..events.reproduction import Bench, BenchDropped, BenchOffered, GradeStarted
from ..events.run import (
    BudgetSpent,
    ContainerKept,
    PyramidJudged,
    RequestInterrupted,
    RunAdmitted,
    RunFinished,
    RunForked,
    RunResumed,
    RunSettings,
    RunStarted,
)
from ..events.values import RANK, Check, Checkout, Counts, Image, Judgement, Standing, Step, Target
from .ahead import Ahead
from .checkpoints import Checkpoint, beats
from .forks import start_fork
from .observations import Observations
from .pyramid import Pyramid, check_key
from .repairs import Repairs
from .restoration import Restoration
from .script import Script, prefix_keys, release_of
from .stream import P, Projection, Stream, on
from .usage import Usage

_views: list[type[Projection]] = [Usage]


def view(projection: type[P]) -> type[P]:
    """Have every run fold this projection too, so that deciders can read it with `run.view`."""
    if projection not in _views:
        _views.append(projection)
    return projection


class Run(Stream):
    started: RunStarted

    def __init__(self) -> None:
        super().__init__()
        self.script = Script()
        self.pyramid = Pyramid()
        self.repairs = Repairs()
        self.observations = Observations()
        self.restoration = Restoration()
        self.ahead = Ahead()
        self._views = {projection: projection() for projection in _views}
        self.batch = ""
        self.settings = RunSettings()
        self.started_at = ""
        self.checkout: Checkout | None = None
        self.draft: DraftFinished | None = None
        self.plan: Blob | None = None
        self.image: Image | None = None
        self.images: dict[str, Image] = {}  # By the release for which each was prepared.
        self.bench: Bench | None = None  # Another run's set-up, in which this one works.
        self.standing = Standing()
        self.best: Checkpoint | None = None
        self.before_remedy: Checkpoint | None = None  # While an applied remedy has yet to prove itself.
        self.before_fallback: Checkpoint | None = None  # While the stock plan is on trial.
        self.fallback: Literal["untried", "tried", "kept"] = "untried"
        self.last_check: CommandFinished | None = None  # Held while its negative control runs.
        self.inventory: Blob | None = None
        self.lost: Request | None = None  # Interrupted, and not yet made again.
        self.interruptions = 0  # In a row.
        self.infrastructure_retries = 0
        self.abandoned: list[Event] = []  # The requests and the task that were open at a fork.
        self.out_of_budget: str | None = None
        self.command_seconds = 0.0
        self.suite_seconds = 0.0  # The longest so far.
        self.active_seconds = 0.0
        self.finished_at = ""
        self.finished_head = ""
        self.container: str | None = None
        self._last_at = ""

    @classmethod
    def of(cls, records: Iterable[Record]) -> Self:
        run = cls()
        for record in records:
            run.apply(record)
        return run

    def apply(self, record: Record) -> None:
        if self.is_active and not isinstance(record.event, RunResumed | RunForked):
            elapsed = datetime.fromisoformat(record.at) - datetime.fromisoformat(self._last_at)
            self.active_seconds += max(elapsed.total_seconds(), 0)
        self._last_at = record.at
        own = self.script, self.pyramid, self.repairs, self.observations, self.restoration, self.ahead
        for part in (*own, *self._views.values()):
            part.apply(record)
        super().apply(record)

    def view(self, projection: type[P]) -> P:
        return cast("P", self._views[projection])

    @property
    def target(self) -> Target:
        return self.started.target

    @property
    def name(self) -> str:
        return self.started.target.name

    @property
    def root(self) -> str:
        return self.draft.root if self.draft else ""

    @property
    def task_is_open(self) -> bool:
        return self.repairs.task is not None

    def judgement_of(self, check: Check) -> Judgement | None:
        """What a check has shown under today's script."""
        return self.pyramid.judgements.get(check_key(self.script.key, check))

    def step_judgements(self) -> list[tuple[Step, Judgement | None]]:
        judgements = map(self.pyramid.judgements.get, self.script.keys)
        return list(zip(self.script.steps, judgements, strict=True))

    def retest_of(self, check: Check) -> Check | None:
        """The few tests of a suite that the newest repair is meant for."""
        made = [attempt.remedy for attempt in self.repairs.attempts if attempt.fate in ("applied", "kept")]
        retest = made[-1].retest if made else None
        return retest if retest and retest.name == check.name else None

    def latest_of(self, check: Check) -> Judgement | None:
        """What a check has shown or, until it has run, what its retest has, if that ran any test."""
        retest = self.retest_of(check)
        part = retest and self.judgement_of(retest)
        return self.judgement_of(check) or (part if part and part.tests and part.counts != Counts() else None)

    def judgements(self) -> dict[str, Judgement]:
        """All that is known under today's script, by name, in the order of the climb."""
        checks = sorted(self.pyramid.checks.values(), key=lambda check: RANK[check.level])
        found = [judgement for _, judgement in self.step_judgements()] + [*map(self.latest_of, checks)]
        return {judgement.name: judgement for judgement in found if judgement}

    def _checkpoint(self) -> Checkpoint:
        return Checkpoint(
            steps=self.script.steps,
            checks=dict(self.pyramid.checks),
            judgements=self.judgements(),
            standing=self.standing,
            attempts=len(self.repairs.attempts),
            plan=self.plan,
        )

    @on(RunStarted)
    def _start(self, event: RunStarted, record: Record) -> None:
        self.started, self.started_at = event, record.at

    @on(RunStarted, RunForked)
    def _configure(self, event: RunStarted | RunForked, record: Record) -> None:
        self.batch, self.settings = event.batch, event.settings

    @on(RunForked)
    def _fork(self, event: RunForked, record: Record) -> None:
        start_fork(self, event)

    @on(RequestInterrupted, RunResumed)
    def _retry(self, event: Event, record: Record) -> None:
        self.infrastructure_retries += 1

    @on(RunAdmitted, RunResumed)
    def _forgive(self, event: Event, record: Record) -> None:
        if self.lost is not None:
            self.interruptions = 0

    @on(CheckoutFinished)
    def _check_out(self, event: CheckoutFinished, record: Record) -> None:
        self.checkout = event.checkout

    @on(DraftFinished)
    def _draft(self, event: DraftFinished, record: Record) -> None:
        self.draft, self.plan = event, event.plan

    @on(PlanChanged)
    def _replan(self, event: PlanChanged, record: Record) -> None:
        self.plan = event.plan

    @on(FallbackStarted)
    def _fall_back(self, event: FallbackStarted, record: Record) -> None:
        self.before_fallback, self.fallback = self._checkpoint(), "tried"

    @on(FallbackEnded)
    def _choose_plan(self, event: FallbackEnded, record: Record) -> None:
        if event.kept and self.before_fallback:
            self.repairs.abandon(slice(self.before_fallback.attempts), "the stock plan did better")
            self.best, self.fallback = self._checkpoint(), "kept"
        elif self.before_fallback:
            self.repairs.abandon(slice(self.before_fallback.attempts, None), "the stock plan did no better")
        self.before_fallback = None

    @on(BenchOffered, GradeStarted)
    def _share(self, event: BenchOffered | GradeStarted, record: Record) -> None:
        self.bench, self.image = event.bench, event.bench.image

    @on(BenchDropped)
    def _stand_alone(self, event: BenchDropped, record: Record) -> None:
        self.bench = self.image = None

    @on(ImagePrepared)
    def _prepare(self, event: ImagePrepared, record: Record) -> None:
        self.image = self.images[release_of(self.script.steps)] = event.image

    @on(ScriptEdited)
    def _change_release(self, event: ScriptEdited, record: Record) -> None:
        if (release := release_of(self.script.steps)) != release_of(self.script.versions[-2]):
            self.image = self.images.get(release)

    @on(Request)
    def _request(self, event: Request, record: Record) -> None:
        if event == self.lost:
            self.lost = None

    @on(Outcome)
    def _answer(self, event: Outcome, record: Record) -> None:
        if isinstance(event, RequestInterrupted):
            self.lost = self.answered
            self.interruptions += 1
        else:
            self.interruptions = 0

    @on(CommandFinished)
    def _command(self, event: CommandFinished, record: Record) -> None:
        self.command_seconds += event.seconds
        limit = self.settings.run_seconds
        if limit is not None and self.command_seconds >= limit:
            self.out_of_budget = f"its commands took more than the run's {limit:g} seconds"
        request = self.answered
        if not isinstance(request, CommandRequested):
            return
        if request.purpose == "check":
            self.last_check = event
            if request.check and request.check.kind == "unit":
                self.suite_seconds = max(self.suite_seconds, event.seconds)
        elif request.purpose == "inventory":
            self.inventory = event.output
        elif request.purpose == "listing" and request.check:
            key = prefix_keys(self.script.versions[request.version])[-1]
            self.observations.listings[check_key(key, request.check)] = event.observed

    @on(BudgetSpent)
    def _stop(self, event: BudgetSpent, record: Record) -> None:
        self.out_of_budget = event.reason

    @on(RemedyApplied)
    def _mark(self, event: RemedyApplied, record: Record) -> None:
        self.before_remedy = self._checkpoint()

    @on(RemedyKept, RemedyUndone)
    def _unmark(self, event: Event, record: Record) -> None:
        self.before_remedy = None

    @on(PyramidJudged)
    def _judge(self, event: PyramidJudged, record: Record) -> None:
        self.standing = event.standing
        if self.before_fallback is None and (self.best is None or beats(self._checkpoint(), self.best)):
            self.best = self._checkpoint()

    @on(ScriptEdited)
    def _restore(self, event: ScriptEdited, record: Record) -> None:
        is_settled = self.before_remedy is None and self.before_fallback is None
        if self.best and self.script.steps == self.best.steps and is_settled:
            self.repairs.abandon(slice(self.best.attempts, None), "it led to no better level")

    @on(RunFinished)
    def _finish(self, event: RunFinished, record: Record) -> None:
        self.finished_at, self.finished_head = record.at, record.hash

    @on(ContainerKept)
    def _keep(self, event: ContainerKept, record: Record) -> None:
        self.container = event.container
