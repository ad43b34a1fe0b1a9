"""This module reads the JSON reports of Go, Jest, Vitest, Mocha, RSpec and Meson."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar

import msgspec

from ....events.values import NEVER_RUN, TestResult, TestStatus
from ...ports.sandbox import TREE
from .results import UNFINISHED, result

T = TypeVar("T")
Files = Mapping[str, bytes]


def _decoded(texts: Iterable[str], shape: type[T]) -> Iterator[T]:
    decoder = msgspec.json.Decoder(shape)
    for text in texts:
        try:
            yield decoder.decode(text)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            continue


def _texts(files: Files) -> list[str]:
    """Decodes the report files.

    JavaScript writes half a surrogate pair as an escape, which strict decoders refuse.
    """
    texts = (files[name].decode("utf-8-sig", "replace") for name in sorted(files) if ".json" in name)
    return [_SURROGATES.sub(lambda found: found[1] or "?", text) for text in texts]


_SURROGATES = re.compile(r"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w", re.I)


def _documents(files: Files, shape: type[T]) -> list[T]:
    """Parses the reports that are files. On standard output, a test could print a report of its own."""
    return list(_decoded(_texts(files), shape))


def _records(texts: Iterable[str], shape: type[T]) -> list[T]:
    return list(_decoded((line for text in texts for line in text.split("\n") if line[:2] == '{"'), shape))


class _GoEvent(msgspec.Struct, rename="pascal"):
    action: str
    package: str = ""
    test: str = ""
    output: str = ""
    import_path: str = ""
    failed_build: str = ""


_GO: dict[str, TestStatus] = {"pass": "passed", "fail": "failed", "skip": "skipped", "run": "errored"}
_GO_UNBUILT = re.compile(r"^FAIL\t(\S+) \[(?:build|setup) failed\]", re.M)  # Not JSON before Go 1.24.


def read_go(output: str, files: Files) -> list[TestResult] | None:
    events = _records(_texts(files), _GoEvent) or _records([output], _GoEvent)
    statuses: dict[tuple[str, str], TestStatus] = {
        (name, ""): "failed" for name in _GO_UNBUILT.findall(output)
    }
    said = defaultdict[tuple[str, str], list[str]](list)
    started: set[tuple[str, str]] = set()
    for event in events:
        key = (event.package or event.import_path, event.test)
        if event.output and not event.output.startswith(("=== ", "--- ")):
            said[key].append(event.output)
        if event.failed_build:
            said[key] = said[event.failed_build, ""][:20]
        if event.action == "run":
            started.add(key)
        # test2json also turns a printed "--- PASS" into an event, but that test never started.
        if (
            event.action in _GO
            and statuses.get(key) != "failed"
            and (key in started or event.action != "pass")
        ):
            statuses[key] = _GO[event.action]
    results: list[TestResult] = []
    explained = {package for (package, test), status in statuses.items() if test and status == "failed"}
    parents = {(package, test.rpartition("/")[0]) for package, test in statuses}
    for (package, test), status in statuses.items():
        # A test that ends its process with status 0 is handed the package's own "ok".
        if (
            test
            and status == "passed"
            and any(line.startswith(f"ok  \t{package}") for line in said[package, test])
        ):
            status = "errored"
        message = "" if status == "passed" else "".join(said[package, test])
        message = f"{UNFINISHED}\n{message}" if status == "errored" else message
        # A parent passes when all its subtests skip, which shows nothing.
        if test and not (status == "passed" and (package, test) in parents):
            results.append(result(f"{package}::{test}", status, message))
        elif not test and status == "failed" and package not in explained:
            results.append(result(package, "errored", message))
    return results if events or results else None


class _JestTest(msgspec.Struct, rename="camel"):
    status: str
    title: str = ""
    full_name: str = ""
    failure_messages: list[str] | None = None


class _JestFile(msgspec.Struct, rename="camel"):
    name: str
    assertion_results: list[_JestTest]
    status: str = ""
    message: str = ""


class _Jest(msgspec.Struct, rename="camel"):
    test_results: list[_JestFile]


_WORDS: dict[str, TestStatus] = {
    "passed": "passed",
    "failed": "failed",
    "pending": "skipped",
    "skipped": "skipped",
    "todo": "skipped",
    "disabled": "skipped",
}


def read_jest(files: Files) -> list[TestResult] | None:
    reports = _documents(files, _Jest)
    results: list[TestResult] = []
    for file in (file for report in reports for file in report.test_results):
        path = file.name.removeprefix(f"{TREE}/")
        is_broken = file.status == "failed" and all(
            test.status != "failed" for test in file.assertion_results
        )
        for test in file.assertion_results:
            name, message = (test.full_name or test.title).strip(), "\n".join(test.failure_messages or ())
            status = _WORDS.get(test.status, "errored")
            # Vitest reports the tests behind a failed hook as skipped, and Karma's are made up to its total.
            if (is_broken and status == "skipped") or test.status == "unknown":
                status, message = "errored", NEVER_RUN
            results.append(result(f"{path}::{name}", status, message))
        if is_broken:
            results.append(result(path, "errored", file.message))
    return results if reports else None


class _Error(msgspec.Struct):
    message: object = ""


class _MochaTest(msgspec.Struct, rename="camel"):
    full_title: str
    err: _Error | None = None


class _Mocha(msgspec.Struct):
    passes: list[_MochaTest]
    failures: list[_MochaTest]  # Failed hooks too.
    pending: list[_MochaTest]


def read_mocha(files: Files) -> list[TestResult] | None:
    reports = _documents(files, _Mocha)
    results: list[TestResult] = []
    for report in reports:
        results += [result(test.full_title, "passed") for test in report.passes]
        results += [
            result(t.full_title, "failed", str(t.err.message) if t.err else "") for t in report.failures
        ]
        results += [result(test.full_title, "skipped") for test in report.pending]
    return results if reports else None


class _Example(msgspec.Struct):
    full_description: str
    status: str
    id: str = ""
    pending_message: str | None = None
    exception: _Error | None = None


class _RspecSummary(msgspec.Struct):
    errors_outside_of_examples_count: int = 0


class _Rspec(msgspec.Struct):
    examples: list[_Example]
    summary: _RspecSummary
    messages: list[str] = msgspec.field(default_factory=list[str])


def read_rspec(files: Files) -> list[TestResult] | None:
    reports = _documents(files, _Rspec)
    results: list[TestResult] = []
    for report in reports:
        for each in report.examples:
            message = str(each.exception.message) if each.exception else each.pending_message or ""
            results.append(
                result(each.id or each.full_description, _WORDS.get(each.status, "errored"), message)
            )
        if report.summary.errors_outside_of_examples_count:
            for message in [said for said in report.messages if "error occurred" in said] or [""]:
                file = re.search(r"while loading (\S+)\.\n", message)
                results.append(result(file[1] if file else "(outside of examples)", "errored", message))
    return results if reports else None


class _MesonTest(msgspec.Struct):
    name: str
    result: str
    returncode: int | None
    stdout: str | None = None
    stderr: str | None = None


_MESON: dict[str, TestStatus] = {
    "OK": "passed",
    "SKIP": "skipped",
    "IGNORED": "skipped",
    "EXPECTEDFAIL": "skipped",
    "FAIL": "failed",
    "UNEXPECTEDPASS": "failed",
    "TIMEOUT": "failed",
}


def read_meson_log(files: Files) -> list[TestResult] | None:
    return [
        result(
            test.name,
            _MESON.get(test.result, "errored"),
            "" if test.result == "OK" else f"{test.result}\n{test.stdout or ''}{test.stderr or ''}",
        )
        for test in _records(_texts(files), _MesonTest)
    ] or None
