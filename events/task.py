"""The task: the value in which a validation ends, and the requests that run its scripts."""

import hashlib
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from .base import Blob, Outcome, Request, Value
from .blobs import Load, Store
from .commands import CommandFinished
from .environment import StoredEnvironment
from .run import RunSettings
from .statements import Author, Requirement, Survivor
from .values import Check, Checkout
from .wire import named

# `before` has the tests alone, `after` a fix too, and `control` is `before` with the project disabled.
# `unbuilt` is `after` without the build. In a grade, `after` has the solution and `reference` the real fix.
Side = Literal["before", "after", "control", "unbuilt", "reference"]
CONTROLS_KEPT = 2  # Each costs a grade one more round of the tests.
MARKS = (
    "breaks_tests",
    "flaky_tests",
    "compile_or_import_only",
    "needs_unstated_names",
    "statement_leaks_fix",
    "changes_settings",
    "statement_edited_after_fix",
    "no_controls",
    "later_copy",
    "underspecified",
    "tests_too_narrow",
    "untested_changes",
)


class StoredScripts(Value, frozen=True, kw_only=True):
    value: Blob  # JSON: an `agents.tasks.scripts.TaskScripts`.
    steps: int  # How many of its steps come before a patch.


class Required(NamedTuple):
    """The ids of the tests that a solution must pass."""

    fail_to_pass: list[str]
    pass_to_pass: list[str]


class Control(Value, frozen=True, kw_only=True):
    """A patch that changes a task's tests so that they must fail."""

    patch: Blob
    failing: tuple[str, ...] = ()  # These were seen to fail with the real fix. An untried control has none.


class Sweep(Value, frozen=True, kw_only=True):
    """A patch that makes the tests of PASS_TO_PASS fail as they start."""

    patch: Blob
    failing: Blob  # JSON: the ids of those that were seen to fail so, with the real fix.

    def failing_tests(self, load: Load) -> list[str]:
        return msgspec.json.decode(load(self.failing), type=list[str])


class Task(Value, frozen=True, kw_only=True):
    """A commit, what is wrong with it, and the tests that tell. Its version is that of its event."""

    name: str  # Fit for a file.
    hash: str | None = None  # Its address, which is worked out once, as it is made.
    repository: str  # The same for all tasks of one repository.
    environment: StoredEnvironment
    base: Checkout  # The commit that a solver starts from.
    settings: RunSettings  # The limits under which its tests were seen to hold.
    statement: Blob | None = None
    # This is the commit's message or the report. It is None until the task has been given another statement.
    original_statement: Blob | None = None
    statement_author: Author = "original"
    interface: tuple[Requirement, ...] = ()
    survivors: tuple[Survivor, ...] = ()
    fix: Blob | None = None  # None if the task only asks that the passing tests still pass.
    tests: Blob | None = None
    scripts: StoredScripts
    checks: tuple[Check, ...]
    hooked: tuple[str, ...] = ()  # The names of the checks whose tests a runner hook saw one by one.
    required: Blob  # JSON: a `Required`.
    controls: tuple[Control, ...] = ()
    sweep: Sweep | None = None
    quick_checks: tuple[Check, ...] = ()  # They run all of FAIL_TO_PASS, in far less time than `checks`.
    flaky: tuple[str, ...] = ()
    marks: tuple[str, ...] = ()
    created_at: str | None = None  # Of the fix.
    fix_files: int = 0
    fix_lines: int = 0

    def addressed(self) -> "Task":
        """Returns the task with its hash, which covers its environment and blobs through their own."""
        # Read back, 1800 and 1800.0 are one number, so the hash does not depend on where a setting came from.
        plain = msgspec.json.decode(msgspec.json.encode(replace(self, hash=None)), type=Task)
        return replace(self, hash=hashlib.sha256(msgspec.json.encode(plain)).hexdigest())

    def required_tests(self, load: Load) -> Required:
        return msgspec.json.decode(load(self.required), type=Required)

    def copied(self, load: Load, store: Store) -> "Task":
        """Returns the same task, with all that it names stored in another log."""

        def copy(blob: Blob) -> Blob:
            return store(load(blob))

        return replace(
            self,
            environment=replace(self.environment, value=copy(self.environment.value)),
            statement=self.statement and copy(self.statement),
            original_statement=self.original_statement and copy(self.original_statement),
            fix=self.fix and copy(self.fix),
            tests=self.tests and copy(self.tests),
            scripts=replace(self.scripts, value=copy(self.scripts.value)),
            required=copy(self.required),
            controls=tuple(replace(one, patch=copy(one.patch)) for one in self.controls),
            sweep=self.sweep and Sweep(patch=copy(self.sweep.patch), failing=copy(self.sweep.failing)),
        )


@named("patched.requested")
class PatchedRequested(Request, frozen=True, kw_only=True):
    """Runs `check` or, without one, the step of the task's scripts that follows the first `after`.

    The last of those steps applies `patches`, lays the tests and `controls` over them, and builds offline.
    A check that comes before that step runs it first, in its own container, and leaves no snapshot.
    """

    name: str
    side: Side
    patches: tuple[Blob, ...]
    after: int
    check: Check | None = None
    controls: Blob | None = None
    attempt: int = 0  # How often the grade has ended in an error.
    ahead: tuple[Blob, ...] = ()  # The same check will run with each of these controls, and may start now.


@named("patched.finished")
class PatchedFinished(Outcome, frozen=True, kw_only=True):
    result: CommandFinished
    # This is the result of the last step, if a check ran it first. Where that step left no built tree, the
    # check did not run, and `result` is the step's too.
    built: CommandFinished | None = None
