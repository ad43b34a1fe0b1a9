"""A run's life: its start, its pauses, its phases and its end."""

from typing import Literal

import msgspec

from .base import Event, Input, Outcome, Value
from .models import ModelSettings, Note
from .values import Judgement, Limits, Standing, Step, Target
from .wire import named

RepairMode = Literal["hybrid", "single", "whole", "none"]


class RunSettings(Value, frozen=True, kw_only=True):
    """Every setting that can change what a run does."""

    image: str | None = None
    dockerfile: str | None = None
    limits: Limits = Limits()  # Its `seconds` is for a step.
    test_seconds: float = 1800
    check_seconds: float = 120
    run_seconds: float | None = None
    pass_ratio: float = 0.8
    check_network: bool = False
    check_as_root: bool = False
    repair: RepairMode = "hybrid"
    max_repairs: int = 25
    test_command: str | None = None
    run_command: str | None = None
    only: tuple[str, ...] = ()  # Files and folders of the project, whose tests alone are run.
    as_of: str | None = None  # A day that stands for the commit's, as 2024-05-01.
    env: dict[str, str] = msgspec.field(default_factory=dict[str, str])  # For the set-up and the checks.
    criterion: str | None = None
    naive: bool = False  # Stock commands instead of the rules.
    model: ModelSettings | None = None
    outside_agent: bool = False  # The session's calls come over MCP.
    reuse: bool = False  # It may be offered what a model found for another commit.
    sandbox: str = "docker"
    secrets: tuple[str, ...] = ()  # Names only.


@named("run.started")
class RunStarted(Input, frozen=True, kw_only=True):
    """The first event of every stream. A batch writes all of them before any work."""

    batch: str
    folder: str
    target: Target
    settings: RunSettings
    code: str  # HerAgent's version.
    attempt: int = 1


@named("run.admitted")
class RunAdmitted(Input, frozen=True, kw_only=True):
    """The run's turn has come."""

    fingerprint: str = ""  # Of the code that decides from here on.


@named("run.suspended")
class RunSuspended(Input, frozen=True, kw_only=True):
    """A fault of ours or of the infrastructure. Open requests stay open."""

    reason: str
    traceback: str | None = None  # Where the fault may be a bug of ours.


@named("run.resumed")
class RunResumed(Input, frozen=True, kw_only=True):
    code: str
    fingerprint: str = ""


@named("run.restarted")
class RunRestarted(Input, frozen=True, kw_only=True):
    """Another release began this run. It keeps its files and what it has spent, and does the rest anew."""

    code: str


@named("run.forked")
class RunForked(Input, frozen=True, kw_only=True):
    """The events before this one are a copy of another run's. This run goes its own way from here."""

    parent: str
    parent_head: str  # The hash that the event before this one has in the parent's log.
    batch: str
    target: Target
    settings: RunSettings
    changed: tuple[str, ...] = ()  # The fields of `settings` that differ from the parent's.
    code: str
    fingerprint: str = ""
    steps: tuple[Step, ...] | None = None  # The user's own version of the script.


@named("request.interrupted")
class RequestInterrupted(Outcome, frozen=True, kw_only=True):
    """The work was lost part-way, so its result is unknown."""

    reason: str


@named("request.rejected")
class RequestRejected(Outcome, frozen=True, kw_only=True):
    """The request met bad input."""

    reason: str


@named("budget.spent")
class BudgetSpent(Input, frozen=True, kw_only=True):
    """The run must end with the best it has."""

    reason: str


# A `session` phase is one turn of the model at the set-up.
Topic = Literal["repair", "session", "reproduce"]
Helper = Literal["rule", "model"]


@named("task.opened", 2)
class PhaseOpened(Event, frozen=True, kw_only=True):
    """Hands the run to one group of deciders. The climb waits until they close the phase."""

    topic: Topic
    helper: Helper
    # The step or check that called for it.
    failure: Judgement | None = msgspec.field(default=None, name="trouble")
    # For work that is not the set-up's own: what the model is told, and a line to search the repository for.
    brief: Note | None = None
    subject: str = ""


@named("task.closed")
class PhaseClosed(Event, frozen=True, kw_only=True):
    reason: str


@named("pyramid.judged")
class PyramidJudged(Event, frozen=True, kw_only=True):
    standing: Standing


Ending = Literal["finished", "budget_spent", "bad_input"]


@named("run.finished")
class RunFinished(Event, frozen=True, kw_only=True):
    outcome: Ending
    error: str | None = None
    # The scripts as they were certified, so that later wording cannot change a replay.
    files: dict[str, str] = msgspec.field(default_factory=dict[str, str])


@named("container.kept")
class ContainerKept(Input, frozen=True, kw_only=True):
    container: str
