"""A run's life: its start, its pauses, its phases and its end."""

from typing import Literal

import msgspec

from .base import Event, Input, Outcome, Value
from .models import ModelSettings, Note
from .values import Judgement, Limits, Standing, Step, Target
from .wire import named

RepairMode = Literal["hybrid", "single", "whole", "none"]


class RunSettings(Value, frozen=True, kw_only=True):
    """These are all the settings that can change what a run does."""

    image: str | None = None
    dockerfile: str | None = None
    limits: Limits = Limits()  # Here `seconds` is the limit for a step.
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
    only: tuple[str, ...] = ()  # Only the tests in these files and folders of the project are run.
    as_of: str | None = None  # This day, written as 2024-05-01, stands for the commit's.
    # These variables are set for the set-up and the checks.
    env: dict[str, str] = msgspec.field(default_factory=dict[str, str])
    criterion: str | None = None
    naive: bool = False  # Stock commands are used instead of the rules.
    model: ModelSettings | None = None
    outside_agent: bool = False  # The session's calls come over MCP.
    reuse: bool = False  # The run may be offered what a model found for another commit.
    sandbox: str = "docker"
    secrets: tuple[str, ...] = ()  # Only the secrets' names are recorded.


@named("run.started")
class RunStarted(Input, frozen=True, kw_only=True):
    """This is the first event of every stream. A batch writes all of them before any work."""

    batch: str
    folder: str
    target: Target
    settings: RunSettings
    code: str  # This is HerAgent's version.
    attempt: int = 1


@named("run.admitted")
class RunAdmitted(Input, frozen=True, kw_only=True):
    """The run's turn has come."""

    fingerprint: str = ""  # This identifies the code that decides from here on.


@named("run.suspended")
class RunSuspended(Input, frozen=True, kw_only=True):
    """The run has paused for a fault of ours or of the infrastructure. Open requests stay open."""

    reason: str
    traceback: str | None = None  # A traceback is kept where the fault may be a bug of ours.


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
    parent_head: str  # The event before this one has this hash in the parent's log.
    batch: str
    target: Target
    settings: RunSettings
    changed: tuple[str, ...] = ()  # These fields of `settings` differ from the parent's.
    code: str
    fingerprint: str = ""
    steps: tuple[Step, ...] | None = None  # This is the user's own version of the script.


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
    """The run is handed to one group of deciders. The climb waits until they close the phase."""

    topic: Topic
    helper: Helper
    # This step or check called for the phase.
    failure: Judgement | None = msgspec.field(default=None, name="trouble")
    # Work that is not the set-up's own has a brief for the model, and a line to search the repository for.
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
    # The scripts are kept as they were certified, so that later wording cannot change a replay.
    files: dict[str, str] = msgspec.field(default_factory=dict[str, str])


@named("container.kept")
class ContainerKept(Input, frozen=True, kw_only=True):
    container: str
