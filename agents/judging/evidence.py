"""This module reduces a job's result to the facts that deciders need. The rest goes to blobs."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

import msgspec
from msgspec.structs import replace

from ...events.base import Blob
from ...events.commands import CommandFinished
from ...events.values import CUT_SHORT, NEVER_RUN, Check, Counts, Step, TestResult
from ...projections.check_script import UNMET
from ..observing.advice import is_advice
from ..observing.causes import causes_in, sought_before
from ..observing.excerpt import excerpt, headline, signature
from ..observing.indexes import unreachable_repository, was_asked
from ..observing.listings import listed_tests
from ..observing.questions import observation_in, summary
from ..observing.runner_hooks import LINGERED, STOPPED, TOO_LONG
from ..observing.signs import blocked_by, build_warnings, dead_address
from ..observing.text import readable
from ..ports.sandbox import JobResult
from ..ports.source import Tree
from .census import census, counts_programs, has_subtests, is_hooked, last_run
from .integrity.changes import review
from .lacking import LACKS, Lacking
from .reports.hosts import TRIED
from .reports.opaque import printed_failure
from .reports.results import is_bad
from .reports.unloaded import hidden_tests, unknown_tests
from .stand_ins import Known, accounted

PORTS = "ports"  # The file that lists those which a check opened.
FIRST_EPHEMERAL_PORT = 32768  # From here on the kernel chose it, and will choose another next time.
_EXCERPT_OF_SUCCESS = 800
_MAX_LISTED = 50
_ERROR = re.compile(r"(?i)error|exception|fatal|fail|no such|cannot|not found|\*\*\*")
_LINES_OF_AN_ERROR = 8
_WHOLE_FILE = 1 << 30


def _ports_in(listed: bytes) -> tuple[int, ...]:
    ports = map(int, re.findall(rb"\d{1,5}", listed))
    return tuple(sorted({port if port < FIRST_EPHEMERAL_PORT else 0 for port in ports}))[:_MAX_LISTED]


def need_of(message: str) -> str | None:
    """Returns what a failed test needs that no script can supply.

    An attempt to reach a host does not explain a failure that names something else as missing.
    """
    error, tried, host = message.rpartition(TRIED)
    was_seen = tried and not causes_in([error])
    return blocked_by(message) or (f"It needs an outside host:{host.rstrip('.')}" if was_seen else None)


class Facts:
    def __init__(self, result: JobResult, store: Callable[[bytes], Blob | None] = lambda _: None) -> None:
        self._result = result
        self._store = store
        self._lacking: Lacking | None = None
        self.counted: list[TestResult] = []  # A file that did not load is here once for each of its tests.
        self.text = readable(result.output)
        self.outcome = CommandFinished(
            exit_code=result.exit_code,
            ended_by=result.ended_by,
            seconds=0 if result.cached else round(result.seconds, 3),
            cached=result.cached,
            output=store(result.output),
            output_bytes=result.output_bytes,
            is_too_long=TOO_LONG in result.files,
            ports=_ports_in(result.files.get(PORTS, b"")),
            excerpt=excerpt(self.text) if result.exit_code else excerpt(self.text, _EXCERPT_OF_SUCCESS),
        )
        if result.exit_code:
            unmet = [line.removeprefix(UNMET) for line in self.text.splitlines() if line.startswith(UNMET)]
            self.outcome = replace(
                self.outcome,
                headline=unmet[0][:300] if unmet else headline(self.text),
                signature=signature(self.text) if result.ended_by == "exit" else result.ended_by,
                blocked=blocked_by(self.text)
                or unreachable_repository(result.files, self.text)
                or (dead_address(self.text) if was_asked(result.files) else None),
                causes=causes_in([self.text]),
            )

    def heed(self, lacking: Lacking) -> None:
        """Makes a failure blocked if it names what the checkout lacks."""
        self._lacking = lacking
        # A command may list any file on its way, so only the lines around its errors are evidence.
        if self._result.exit_code and (named := lacking.named_in(self._errors())):
            self.outcome = replace(self.outcome, blocked=f"{LACKS} {named}: {self.outcome.headline}")

    def _errors(self) -> str:
        lines = self.outcome.excerpt.splitlines()
        errors = [at for at, line in enumerate(lines) if _ERROR.search(line)]
        near = sorted({at + step for at in errors for step in range(_LINES_OF_AN_ERROR)})
        return "\n".join([*(lines[at] for at in near if at < len(lines)), self.outcome.headline])

    def of_step(self, step: Step, tree: Tree) -> CommandFinished:
        """Returns the facts of a step that exited 0."""
        changes = review(step, self._result.files, tree.paths, lambda path: tree.read(path, _WHOLE_FILE))
        warnings = build_warnings(self.text)[:_MAX_LISTED] if step.layer == "project" else []
        return replace(
            self.outcome,
            generated=changes.generated[:_MAX_LISTED],
            violation=changes.violation,
            warnings=tuple(warnings),
            causes=tuple(
                cause for warning in warnings for cause in sought_before(self.text.splitlines(), warning)
            ),
            signature=signature("\n".join(warnings)) if warnings else "",
        )

    def of_observation(self) -> CommandFinished:
        seen = observation_in(self.text)
        return replace(self.outcome, headline=summary(seen), observed=self._store(msgspec.json.encode(seen)))

    def of_listing(self, check: Check) -> CommandFinished:
        listed = listed_tests(check.report, self.text)
        observed = self._store(msgspec.json.encode(listed))
        return replace(self.outcome, headline=f"the runner lists {len(listed)} tests", observed=observed)

    def of_check(
        self, check: Check, tree: Tree, listed: Sequence[str] = (), known: Known | None = None
    ) -> CommandFinished:
        result = self._result
        is_readable = check.report and not result.files_cut  # Part of a report would flatter.
        tests = (
            census(check, result.exit_code, self.text, result.files, listed, tree) if is_readable else None
        )
        if tests is None:
            return self._without_report(check)
        tests += [TestResult(id=name, status="excluded") for name in check.excluded]
        tests, at_least = accounted(tests, known, tree) if known else (tests, 0)
        counted = tests + [
            error for error, declared in hidden_tests(tests, tree) for _ in range(declared - 1)
        ]
        self.counted = counted
        bad = Counter(test.message for test in counted if is_bad(test))
        unfinished = sum(
            count for message, count in bad.items() if message.startswith((NEVER_RUN, CUT_SHORT))
        )
        lacks = {text: named for text in bad if self._lacking and (named := self._lacking.named_in(text))}
        blocked = sum(count for message, count in bad.items() if message in lacks or need_of(message))
        statuses = Counter(test.status for test in counted)
        statuses["excluded"] += max(at_least - len(counted), 0)
        return replace(
            self.outcome,
            counts=Counts(**statuses, blocked=blocked, never_run=unfinished),
            tests=self._store(msgspec.json.encode(tests)),
            blocked_tests=blocked,
            lacking=tuple(dict.fromkeys(lacks.values()))[:_MAX_LISTED],
            unknown_tests=unknown_tests(tests, tree),
            causes=causes_in([*bad, self.text]) if result.exit_code or bad else (),
            is_hooked=is_hooked(result.files),
            lingered=LINGERED in result.files,
            counts_programs=counts_programs(check, tests, result.files),
            has_subtests=has_subtests(check, tests),
        )

    def _without_report(self, check: Check) -> CommandFinished:
        if self._result.exit_code:
            was_stopped = STOPPED in self._result.files
            return replace(self.outcome, ended_by="time", signature="time") if was_stopped else self.outcome
        if check.level == "runnable" and (advice := is_advice(self.text)):
            return replace(self.outcome, advice=advice, signature=signature(advice))
        if check.kind == "unit" and (line := printed_failure(last_run(self.text, self._result.files))):
            return replace(self.outcome, printed_failure=line, signature=signature(line))
        return self.outcome
