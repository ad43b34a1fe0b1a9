"""The nouns that events carry: targets, steps, checks, repairs and verdicts."""

from typing import Literal

import msgspec

from .base import Blob, Value

Level = Literal["installable", "testable", "runnable"]
LEVELS: tuple[Level, ...] = ("installable", "testable", "runnable")
Reached = Literal["none", "installable", "testable", "runnable"]
RANK: dict[Reached, int] = {"none": 0, "installable": 1, "testable": 2, "runnable": 3}
Verdict = Literal["passed", "failed", "blocked", "absent", "untried"]
Author = Literal["rule", "model", "web", "user"]
Layer = Literal["system", "toolchain", "project"]
LAYERS: tuple[Layer, ...] = ("system", "toolchain", "project")


class Target(Value, frozen=True, kw_only=True):
    """One project to set up. It comes from `path` if that is given, and from `url` otherwise."""

    name: str
    url: str | None = None  # Never holds credentials.
    ref: str | None = None
    path: str | None = None  # An absolute folder on the host.
    subfolder: str | None = None
    image: str | None = None
    mirror: str | None = None  # Where to clone `url` from instead.


class Checkout(Value, frozen=True, kw_only=True):
    """Exactly which files a run works on."""

    tree: str  # A hash of the files, which the source port can turn back into a folder.
    commit: str | None = None
    committed_at: str | None = None  # UTC, as 2024-05-01T12:00:00Z.
    describe: str | None = None  # What `git describe --tags` says.
    dirty: bool = False
    root: str = ""  # The project's folder inside the tree; empty for the top.
    warnings: tuple[str, ...] = ()
    empty_submodules: tuple[str, ...] = ()  # Those that could not be had, from the top of the tree.


class Image(Value, frozen=True, kw_only=True):
    name: str
    id: str


class Limits(Value, frozen=True, kw_only=True):
    """What one command may use."""

    seconds: float = 1800
    memory_mb: int = 8192
    processes: int = 4096
    output_bytes: int = 4 << 20


class Step(Value, frozen=True, kw_only=True):
    """A named part of the script. It runs as root under bash's strict mode, starting in /app.

    The repository is there only for steps of the project layer. Only files outlive a step, and
    `env`, which is set before the command and for all later steps and checks. Its values are
    expanded as if in double quotes: {"PATH": "/opt/venv/bin:$PATH"}.
    """

    name: str
    layer: Layer
    command: str
    why: str  # The file or error that called for it.
    env: dict[str, str] = msgspec.field(default_factory=dict[str, str])
    author: Author = "rule"


class Insert(Value, frozen=True, kw_only=True, tag="insert", tag_field="op"):
    """Add a step before the one named, or else at the end of its layer."""

    step: Step
    before: str | None = None


class Replace(Value, frozen=True, kw_only=True, tag="replace", tag_field="op"):
    """Replace the step of the same name."""

    step: Step


class Remove(Value, frozen=True, kw_only=True, tag="remove", tag_field="op"):
    name: str


class Rewrite(Value, frozen=True, kw_only=True, tag="rewrite", tag_field="op"):
    steps: tuple[Step, ...]


Edit = Insert | Replace | Remove | Rewrite


class Source(Value, frozen=True, kw_only=True):
    """Where a check came from."""

    author: Author = "rule"
    path: str | None = None  # A file of the repository, or a web page.
    line: int | None = None
    note: str = ""  # The rule's name, or the model's.

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}" if self.path and self.line else self.path or ""

    def __str__(self) -> str:
        maker = f"{self.author}: {self.note}" if self.note else self.author
        return f"{self.place} ({maker})" if self.path else maker


class Expectation(Value, frozen=True, kw_only=True):
    """What shows that a check did real work. Every part that is given must hold."""

    output: tuple[str, ...] = ()  # Single-line pieces of text that the output holds.
    pattern: str = ""  # A POSIX extended regular expression that some line of the output matches.
    effect: str = ""  # A shell test, run afterwards in the same folder; the output is in "$OUTPUT".
    status: int | msgspec.UnsetType = (
        msgspec.UNSET
    )  # The exit status, if that is not 0. Alone it shows nothing.

    def __bool__(self) -> bool:
        return bool(self.output or self.pattern or self.effect)


class Server(Value, frozen=True, kw_only=True):
    """A program that a check starts, waits for on a loopback TCP port, and stops afterwards.

    Port 0 stands for whichever one it opens, which the check then finds in "$PORT".
    """

    command: str
    port: int


CheckKind = Literal["criterion", "install", "smoke", "unit", "integration", "cli", "server", "example"]
_LEVEL_OF: dict[CheckKind, Level] = {
    "criterion": "installable",
    "install": "installable",
    "smoke": "testable",
    "unit": "testable",
}


class Check(Value, frozen=True, kw_only=True):
    """A command that is evidence for a level. It runs offline, as the tree's non-root owner.

    Every `install` check must pass, and every `unit` suite. Runnable checks (`integration`, `cli`,
    `server`, `example`) are alternatives, tried in order. `smoke` checks count only for `paper_level`,
    and a `criterion` check only for another benchmark's success rule.
    """

    name: str  # Unique in a run.
    kind: CheckKind
    command: str  # Strict-mode bash. A runner writes its structured report into "$REPORTS".
    source: Source
    report: str = ""  # How to read per-test results: a format of `agents.reports`, or "auto".
    expect: Expectation = Expectation()
    outside: bool = False  # Start in an empty scratch folder rather than in /app.
    files: dict[str, str] = msgspec.field(default_factory=dict[str, str])  # Inputs; needs `outside`.
    before: str = ""  # Starts services or makes inputs. Its output is not evidence.
    server: Server | None = None
    excluded: tuple[str, ...] = ()  # Tests that `command` leaves out by our choice.
    # A check's JSON is part of its key in older logs, so later fields are left out of it until they are set.
    listing: str | msgspec.UnsetType = msgspec.UNSET  # Makes the runner list its tests and run none.
    guessed: bool | msgspec.UnsetType = msgspec.UNSET  # The project does not say that it should pass.
    # A suite that takes another's place answers for that one's tests: their number, and their results.
    at_least: int | msgspec.UnsetType = msgspec.UNSET
    stands_for: Blob | msgspec.UnsetType = msgspec.UNSET

    @property
    def level(self) -> Level:
        return _LEVEL_OF.get(self.kind, "runnable")

    @property
    def certifies(self) -> bool:
        return self.kind not in ("smoke", "criterion")


TestStatus = Literal["passed", "failed", "errored", "skipped", "excluded"]


class TestResult(Value, frozen=True, kw_only=True):
    id: str  # The runner's own whole id.
    status: TestStatus
    message: str = ""  # Why it failed or was skipped, shortened.


NEVER_RUN = "This test exists, and its runner reported no result for it."
CUT_SHORT = "The test process ended"  # Starts the message of a test that it crashed or hung in.


class Counts(Value, frozen=True, kw_only=True):
    passed: int = 0
    failed: int = 0
    errored: int = 0
    skipped: int = 0
    excluded: int = 0
    # These two are among the failed and the errored.
    blocked: int = 0
    never_run: int = 0

    @property
    def found(self) -> int:
        return self.passed + self.failed + self.errored + self.skipped + self.excluded


class Cause(Value, frozen=True, kw_only=True):
    """One thing that a failed command lacks, such as the header zlib.h."""

    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


class Repair(Value, frozen=True, kw_only=True):
    """One possible repair.

    With a `trial`, that command is first tried in a throwaway container, followed by `proof` (or,
    without one, by whatever failed). Only if it helps are the edits made. Without a trial they are
    made at once. Either way they are undone if the script then gets no further.
    """

    key: str  # Its identity: a run never tries one key twice.
    reason: str
    trial: str = ""
    proof: str = ""
    edits: tuple[Edit, ...] = ()
    check: Check | None = None  # A corrected invocation of the check of the same name.
    author: Author = "rule"
    plan: Blob | None = None  # The changed plan, from which `edits` and `check` were rendered.
    causes: tuple[Cause, ...] = ()  # Those that it is to remove.
    retest: Check | None = None  # The few tests that showed them. These run before the whole suite does.
    withheld: tuple[str, ...] = ()  # Packages that it does without, since an outside host has them.
    left_out: tuple[str, ...] = ()  # Parts of the build that it does without, for the same reason.
    is_groundwork: bool = False  # It only makes later repairs possible, so it need not get further itself.


class Judgement(Value, frozen=True, kw_only=True):
    """What one step or check showed under one script."""

    name: str
    verdict: Verdict
    reason: str
    exit_code: int
    signature: str = ""  # Equal for equal failures.
    excerpt: str = ""
    output: Blob | None = None
    counts: Counts | None = None
    tests: Blob | None = None  # JSON: a list of TestResult.
    improvable: bool = False  # It passed, but with failed tests or warnings that may have a repair.
    generated: tuple[str, ...] = ()  # Files of the checkout that a step's build made anew.
    causes: tuple[Cause, ...] = ()


class Evidence(Value, frozen=True, kw_only=True):
    check: Check
    judgement: Judgement | None = None


class LevelVerdict(Value, frozen=True, kw_only=True):
    verdict: Verdict = "untried"
    reason: str = ""
    excerpt: str = ""  # The lines of output that show why it was missed.
    advice: str = ""  # What the user could supply.
    evidence: tuple[Evidence, ...] = ()


class Standing(Value, frozen=True, kw_only=True):
    """The pyramid's status under one version of the script."""

    version: int = 0
    level: Reached = "none"
    paper_level: Reached = "none"
    installable: LevelVerdict = LevelVerdict()
    testable: LevelVerdict = LevelVerdict()
    runnable: LevelVerdict = LevelVerdict()
    tests: Counts = Counts()
    criterion: LevelVerdict | None = None

    def of(self, level: Level) -> LevelVerdict:
        return getattr(self, level)
