"""Reproducing a bug: the project's tests, run on patched copies of its environment."""

from typing import Literal

from .base import Blob, Event, Input, Outcome, Request
from .commands import CommandFinished
from .values import Check, Reached, Step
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
    """Like `command.requested`, for script `version` with `patches` applied before its project layer.

    It runs `check`, or else the step that follows the first `after`. Applying the patches is a step too.
    """

    name: str
    side: Side
    version: int
    patches: tuple[Blob, ...]
    after: int
    keep_going_from: int | None = None  # This step has failed, so from it on they build what they can.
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


@named("reproduction.judged")
class ReproductionJudged(Event, frozen=True, kw_only=True):
    reproduced: bool
    reason: str
    checks: tuple[Check, ...] = ()  # What was run.
    script: str = ""  # The same as bash, so that later wording cannot change a replay.
