"""Reproducing a bug: the project's tests, run on patched copies of its environment."""

from typing import Literal

import msgspec

from .base import Blob, Event, Input, Outcome, Request, Value
from .commands import CommandFinished
from .values import Check, Checkout, Image, Reached, Step, Target
from .wire import named

# `before` has the tests alone, `after` the fix too, and `control` is `before` with the project disabled.
Side = Literal["before", "after", "control"]


@named("reproduction.started")
class ReproductionStarted(Input, frozen=True, kw_only=True):
    """Follows `run.started` in a run that is to reproduce a bug."""

    instance_id: str = ""
    fix: str | None = None  # The commit or file that `patch` came from.
    patch: Blob | None = None  # The fix, without its tests.
    test_patch: Blob | None = None
    problem: Blob | None = None  # The bug report, or else the fix's commit message.
    title: str = ""  # How `problem` starts.
    needs_test: bool = False  # The model is to write the test.
    repeats: int = 3
    only_touched: bool = False  # No tests are run but those that `test_patch` touches.
    created_at: str | None = None  # Of the fix.
    is_edited_after_fix: bool = False  # `problem` was written or changed after the fix, so it may tell of it.
    is_harvested: bool = False
    # Why each commit since the harvest's last candidate was none, by the start of its id.
    passed_over: dict[str, str] = msgspec.field(default_factory=dict[str, str])


class Bench(Value, frozen=True, kw_only=True):
    """A set-up in which tasks run: that of their own commit, or of an earlier one."""

    name: str  # The project whose run made it.
    target: Target
    checkout: Checkout
    image: Image
    day: str  # On which that run began.
    root: str
    steps: tuple[Step, ...]
    suites: tuple[Check, ...]
    plan: Blob | None = None
    suite_seconds: float = 0  # The longest that one of the suites took there.


@named("bench.offered")
class BenchOffered(Input, frozen=True, kw_only=True):
    """The run may work in an earlier commit's set-up, and need not make its own."""

    bench: Bench


@named("bench.dropped")
class BenchDropped(Event, frozen=True, kw_only=True):
    reason: str


@named("kit.requested")
class KitRequested(Request, frozen=True, kw_only=True):
    """Asks for the commands that make the set-up a task's, and lay its tests over any patch."""


class Quality(Value, frozen=True, kw_only=True):
    """What the patches and the statement show by themselves."""

    fix_files: int = 0
    fix_lines: int = 0
    unnamed: tuple[str, ...] = ()  # Names that the tests need from the fix, and the statement never gives.
    leak: str = ""  # How the statement gives the fix away.
    changes_settings: bool = False


@named("kit.made")
class KitMade(Outcome, frozen=True, kw_only=True):
    kit: Blob | None = None  # JSON: an `agents.tasks.kit.Kit`.
    reason: str = ""  # Why there is none: the offered bench does not fit.
    steps: int = 0  # How many of them come before a patch.
    focus: tuple[Check, ...] = ()  # Suites, narrowed to the tests that the fix touches.
    quality: Quality = Quality()


@named("script.offered")
class ScriptOffered(Input, frozen=True, kw_only=True):
    """The script that another run certified for a nearby commit. It proves nothing about this one."""

    name: str  # That run's project.
    level: Reached
    steps: tuple[Step, ...]
    checks: tuple[Check, ...] = ()  # Those that were found or changed for it.
    # What the rules first wrote for that commit, so that only the later changes are carried over.
    draft: tuple[Step, ...] = ()
    dropped: tuple[str, ...] = ()  # The names of first checks that it did without.
    commit: str | None = None
    committed_at: str | None = None


@named("offer.taken")
class OfferTaken(Event, frozen=True, kw_only=True):
    """The edits that carry the offered script and checks over follow."""


@named("offer.dropped")
class OfferDropped(Event, frozen=True, kw_only=True):
    """The edits that bring the run's own draft back follow."""

    reason: str


@named("candidate.proposed")
class CandidateProposed(Request, frozen=True, kw_only=True):
    """A test that the model wrote. Asks for it as a patch."""

    files: dict[str, str]
    symptom: str  # Text that its failure is to show.
    check: Check | None = None  # Runs it, if the project's suite would not.


@named("candidate.screened")
class CandidateScreened(Outcome, frozen=True, kw_only=True):
    patch: Blob | None = None
    reason: str = ""  # Why there is no patch.


@named("candidate.refused")
class CandidateRefused(Event, frozen=True, kw_only=True):
    reason: str
    output: Blob | None = None


@named("patched.requested")
class PatchedRequested(Request, frozen=True, kw_only=True):
    """Like `command.requested`, for a task. It runs `check`, or else the kit's step after the first `after`.

    The last of those steps applies `patches`, lays the tests over them and builds again, offline.
    """

    name: str
    side: Side
    version: int
    patches: tuple[Blob, ...]
    after: int
    keep_going_from: int | None = None  # Only in logs of 0.1.0, which had no kit.
    check: Check | None = None


@named("patched.finished")
class PatchedFinished(Outcome, frozen=True, kw_only=True):
    result: CommandFinished


@named("comparison.requested")
class ComparisonRequested(Request, frozen=True, kw_only=True):
    """Asks what the patched checks have shown so far."""

    is_last: bool


@named("comparison.finished")
class ComparisonFinished(Outcome, frozen=True, kw_only=True):
    reason: str
    fail_to_pass: tuple[str, ...] = ()
    pass_to_pass: tuple[str, ...] = ()  # Left out while more runs are to come.
    pass_to_fail: tuple[str, ...] = ()
    flaky: tuple[str, ...] = ()
    shared_build: tuple[str, ...] = ()  # Among `pass_to_pass`: only the new tests kept them from compiling.
    is_unloaded: bool = False  # Every one of `fail_to_pass` failed only to compile or import.
    is_beyond_focus: bool = False  # The fix changes the result of a test that it does not touch.


@named("reproduction.judged")
class ReproductionJudged(Event, frozen=True, kw_only=True):
    reproduced: bool
    reason: str
    checks: tuple[Check, ...] = ()  # What was run.
    script: str = ""  # The same as bash, so that later wording cannot change a replay.


@named("grade.started")
class GradeStarted(Input, frozen=True, kw_only=True):
    """Follows `run.started` in a run that grades one patch. It holds all that the task's batch said."""

    instance_id: str
    model: str
    patch: Blob | None
    bench: Bench
    kit: KitMade
    checks: tuple[Check, ...]
    witnessed: tuple[str, ...]  # The names of the checks whose tests were seen one by one.
    required: Blob  # JSON: the ids of FAIL_TO_PASS and of PASS_TO_PASS, as two lists.


@named("grade.requested")
class GradeRequested(Request, frozen=True, kw_only=True):
    """Asks what the commands so far come to."""


@named("grade.finished")
class GradeFinished(Outcome, frozen=True, kw_only=True):
    resolved: bool
    reason: str
    failed: tuple[str, ...] = ()  # The required tests that did not pass.
