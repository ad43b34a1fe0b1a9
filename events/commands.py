"""Commands in containers, and what they showed."""

from typing import Literal

import msgspec

from .base import Blob, Event, Outcome, Request
from .values import Cause, Check, Counts, Judgement, Remainder, Step
from .wire import named

Purpose = Literal[
    "step",
    "check",
    "control",
    "authorship",
    "retest",
    "listing",
    "observation",
    "trial",
    "proof",
    "shell",
    "rehearsal",
    "lookup",
    "inventory",
    "restore",
]


@named("command.requested", 2)
class CommandRequested(Request, frozen=True, kw_only=True):
    """Asks for a command in a fresh container, after the first `after` steps of script `version`.

    The purpose says what runs:

    step         `step`, which is the next one. Only this purpose adds to the certified environment.
    check        `check`.
    control      `command`, which disables the project's code, and then `check`.
    authorship   `check`, traced to see whose code answers it. `command` lists the ports of its control.
    retest       `check`, narrowed to the tests that a repair is meant for.
    listing      `command`, which makes the runner of `check` list its tests.
    observation  `check`, which asks what the build made, or how a program behaves.
    trial        `command`, the first half of trying a repair.
    proof        The second half: the first given of `proof`, `step` and `check`.
    shell        `step`, which runs `command` in the session's shell. `extra` holds its earlier commands.
    rehearsal    `check`, whose result is told to the session and certifies nothing.
    lookup       `command`, which searches the distribution's index.
    inventory    `command`, which lists what is installed.
    restore      `step`, whose snapshot another request needs.
    """

    purpose: Purpose
    command: str
    version: int
    after: int
    step: Step | None = None
    check: Check | None = None
    proof: str = ""
    extra: tuple[Step, ...] = ()  # The container has been through these steps after those of the script.
    listed: Blob | None = None  # This holds, as JSON, the ids that the runner of `check` has listed.
    # These are likely to be asked for later. They may start now, but only a request of their own gets their
    # result.
    ahead: tuple["CommandRequested", ...] = ()


@named("command.finished")
class CommandFinished(Outcome, frozen=True, kw_only=True):
    exit_code: int
    ended_by: Literal["exit", "time", "memory", "processes"] = "exit"
    seconds: float = 0
    cut_by_budget: bool = False  # The run's time ended it, so it shows nothing of the project.
    cached: bool = False  # An identical script prefix had run before; this is that result.
    # This is false if a control's or trial's own `command` failed, or the shell kept nothing.
    prepared: bool = True
    output: Blob | None = None
    output_bytes: int = 0  # This is the size before any cut.
    excerpt: str = ""
    headline: str = ""
    signature: str = ""
    counts: Counts | None = None  # There are no counts without a per-test report.
    tests: Blob | None = None
    # This many failed tests show that they need an outside host, credentials or a device.
    blocked_tests: int = 0
    lacking: tuple[str, ...] = ()  # Blocked tests name these things, which the checkout could not get.
    unknown_tests: int = 0  # Files that did not load may hold so many more tests than `counts` has for them.
    blocked: str | None = None
    advice: str | None = None  # The output is only usage or advice.
    printed_failure: str = ""  # In this line, a suite without a report tells of a failed test.
    # The runner hooks saw its tests one by one, so its exit status cannot hide a failure.
    is_hooked: bool = msgspec.field(default=False, name="is_witnessed")
    lingered: bool = False  # The runner stayed after its summary, and its hook ended it.
    is_too_long: bool = False  # The suite was stopped, since it could not end within the run's time.
    counts_programs: bool = False  # Whole test programs stand among the suite's tests.
    has_subtests: bool = False  # The runner's own total also counts the tests that group subtests.
    ports: tuple[int, ...] = ()  # A proposed Runnable check opened these. Zero is one that the kernel chose.
    stock_routes: tuple[str, ...] = ()  # The check asked for these, and the project answered none itself.
    warnings: tuple[str, ...] = ()
    generated: tuple[str, ...] = ()
    violation: str | None = None
    causes: tuple[Cause, ...] = ()
    remaining: tuple[Remainder, ...] = ()  # Only a set-up's suites have these.
    observed: Blob | None = None  # This holds, as JSON, an Observation, or for a listing the tests' ids.


@named("snapshot.missing")
class SnapshotNotFound(Outcome, frozen=True, kw_only=True):
    """Nothing ran. The request starts after `steps`, and only the first `kept` of them have a snapshot."""

    steps: tuple[Step, ...]
    kept: int


@named("step.judged")
class StepJudged(Event, frozen=True, kw_only=True):
    key: str  # The key covers the script up to and including the step.
    judgement: Judgement


@named("check.judged")
class CheckJudged(Event, frozen=True, kw_only=True):
    key: str  # The key covers the whole script and the check.
    judgement: Judgement
