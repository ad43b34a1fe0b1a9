"""A set-up's whole state, which is all that its deciders may look at."""

from collections.abc import Iterable
from typing import Literal

from ..events.base import Blob, Event, Record
from ..events.commands import CommandFinished, CommandRequested
from ..events.environment import EnvironmentStored
from ..events.offers import OfferDropped, OfferTaken, ScriptOffered
from ..events.planning import (
    DraftFinished,
    FallbackEnded,
    FallbackStarted,
    ImagePrepared,
    PlanChanged,
    ScriptEdited,
    SetupBegun,
)
from ..events.repair import RepairApplied, RepairKept, RepairUndone
from ..events.run import PyramidJudged, RunForked
from ..events.values import RANK, Check, Counts, Image, Judgement, Standing, Step
from .ahead import Ahead
from .checkpoints import Checkpoint, beats, ties
from .forks import start_fork
from .observations import Observations
from .pyramid import Pyramid, check_key
from .repairs import Repairs
from .script import Script, prefix_keys, release_of
from .state import RunState
from .stream import Projection, on


class Run(RunState):
    LASTING = (*RunState.LASTING, "users_steps")

    def __init__(self) -> None:
        super().__init__()
        self.script = Script()
        self.pyramid = Pyramid()
        self.repairs = Repairs()
        self.observations = Observations()
        self.ahead = Ahead()
        self.purpose = SetupBegun(goal="runnable")
        self.draft: DraftFinished | None = None
        self.plan: Blob | None = None
        self.images: dict[str, Image] = {}  # The key is the Debian release for which each image was prepared.
        self.offer: ScriptOffered | None = None
        self.borrowed: Literal["taken", "dropped"] | None = None
        self.users_steps: tuple[Step, ...] | None = None  # The user gave this script to a fork.
        self.has_users_steps = False
        self.standing = Standing()
        self.best: Checkpoint | None = None
        # This is set while an applied repair has yet to prove itself.
        self.before_repair: Checkpoint | None = None
        self.before_fallback: Checkpoint | None = None  # This is set while the stock plan is on trial.
        self.fallback: Literal["untried", "tried", "kept"] = "untried"
        # A check's result is held here while its negative control runs.
        self.last_check: CommandFinished | None = None
        self.inventory: Blob | None = None
        self.suite_seconds = 0.0  # The slowest suite so far took this long.

    def _parts(self) -> Iterable[Projection]:
        return self.script, self.pyramid, self.repairs, self.observations, self.ahead, *super()._parts()

    @property
    def root(self) -> str:
        return self.draft.root if self.draft else ""

    @property
    def phase_is_open(self) -> bool:
        return self.repairs.phase is not None

    def judgement_of(self, check: Check) -> Judgement | None:
        """Returns what a check has shown under the current script."""
        return self.pyramid.judgements.get(check_key(self.script.key, check))

    def step_judgements(self) -> list[tuple[Step, Judgement | None]]:
        judgements = map(self.pyramid.judgements.get, self.script.keys)
        return list(zip(self.script.steps, judgements, strict=True))

    def retest_of(self, check: Check) -> Check | None:
        """Returns the few tests of a suite that the newest repair is meant for."""
        made = [attempt.repair for attempt in self.repairs.attempts if attempt.fate in ("applied", "kept")]
        retest = made[-1].retest if made else None
        return retest if retest and retest.name == check.name else None

    @property
    def aim(self) -> Check | None:
        """Returns the Runnable check that the rules' newest repair is for, until a suite has run again."""
        made = [attempt for attempt in self.repairs.attempts if attempt.fate in ("applied", "kept")]
        failure = made[-1].failure if made and made[-1].repair.author == "rule" else None
        check = failure and self.pyramid.checks.get(failure.name)
        suites = self.pyramid.of_kind("unit")
        is_open = suites and not any(map(self.judgement_of, suites))
        return check if check and check.level == "runnable" and is_open else None

    def latest_of(self, check: Check) -> Judgement | None:
        """Returns what a check has shown or, until it has run, what its retest has, if that ran any test."""
        retest = self.retest_of(check)
        part = retest and self.judgement_of(retest)
        return self.judgement_of(check) or (part if part and part.tests and part.counts != Counts() else None)

    def judgements(self) -> dict[str, Judgement]:
        """Returns all that is known under the current script, by name, in the order of the climb."""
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

    @on(SetupBegun)
    def _begin(self, event: SetupBegun, record: Record) -> None:
        self.purpose = event

    @on(RunForked)
    def _fork(self, event: RunForked, record: Record) -> None:
        start_fork(self, event)

    @on(ScriptOffered)
    def _offer(self, event: ScriptOffered, record: Record) -> None:
        self.offer = event

    @on(OfferTaken, OfferDropped)
    def _borrow(self, event: Event, record: Record) -> None:
        self.borrowed = "taken" if isinstance(event, OfferTaken) else "dropped"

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

    @on(ImagePrepared)
    def _prepare(self, event: ImagePrepared, record: Record) -> None:
        self.image = self.images[release_of(self.script.steps)] = event.image

    @on(ScriptEdited)
    def _change_release(self, event: ScriptEdited, record: Record) -> None:
        if (release := release_of(self.script.steps)) != release_of(self.script.versions[-2]):
            self.image = self.images.get(release)

    @on(CommandFinished)
    def _command(self, event: CommandFinished, record: Record) -> None:
        request = self.answered
        if not isinstance(request, CommandRequested) or event.cut_by_budget:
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

    @on(RepairApplied)
    def _mark(self, event: RepairApplied, record: Record) -> None:
        self.before_repair = self._checkpoint()

    @on(RepairKept, RepairUndone)
    def _unmark(self, event: Event, record: Record) -> None:
        self.before_repair = None

    @on(PyramidJudged)
    def _judge(self, event: PyramidJudged, record: Record) -> None:
        self.standing = event.standing
        if self.before_fallback is None and (self.best is None or beats(self._checkpoint(), self.best)):
            self.best = self._checkpoint()

    @on(ScriptEdited)
    def _restore(self, event: ScriptEdited, record: Record) -> None:
        is_settled = self.before_repair is None and self.before_fallback is None
        if self.best and self.script.steps == self.best.steps and is_settled:
            is_tie = ties(self.standing, self.best.standing)
            self.repairs.abandon(slice(self.best.attempts, None), "it led to no better level", is_tie)

    @on(ScriptEdited)
    def _note_users_edit(self, event: ScriptEdited, record: Record) -> None:
        self.has_users_steps |= event.author == "user"

    @on(EnvironmentStored, ScriptEdited, PyramidJudged)
    def _store(self, event: Event, record: Record) -> None:
        """Notes the stored environment, which stands only until the script or a verdict changes."""
        self.environment = event.environment if isinstance(event, EnvironmentStored) else None
