"""This module reads JUnit XML, in the dialects of pytest, CTest, Meson and Surefire."""

import re
from collections.abc import Callable, Iterator, Mapping
from xml.etree.ElementTree import Element, ParseError

from defusedxml import ElementTree

from ....events.values import TestResult, TestStatus
from .results import result, worst_of_each

Dialect = Callable[[Element], list[TestResult]]

# Runners copy their tests' output into the report, with characters that XML forbids.
_FORBIDDEN = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|&#(?:x0{0,4}1?[0-8bcef]|0{0,4}(?:[0-8]|27));", re.I
)
_LOOKS_LIKE_REPORT = re.compile(rb"<testsuites?[\s>/]")
_OUTCOMES: tuple[tuple[str, TestStatus], ...] = (
    ("failure", "failed"),
    ("error", "errored"),
    ("skipped", "skipped"),
)
_STATUS_WORDS: dict[str, TestStatus] = {
    "fail": "failed",
    "failed": "failed",
    "error": "errored",
    "disabled": "skipped",
    "skipped": "skipped",
    "notrun": "skipped",
}


def read_junit(files: Mapping[str, bytes], dialect: Dialect | None = None) -> list[TestResult] | None:
    reports: list[list[TestResult]] = []
    for name in sorted(name for name in files if name.lower().endswith(".xml")):
        root = _parse(files[name])
        if root is not None and root.tag in ("testsuites", "testsuite"):
            reports.append((dialect or _dialect_of(root))(root))
        elif root is None and _LOOKS_LIKE_REPORT.search(files[name]):
            reports.append([result(name, "errored", "This report is not well-formed XML.")])
    return [each for report in reports for each in report] if reports else None


def _parse(data: bytes) -> Element | None:
    for attempt in (lambda: data, lambda: _FORBIDDEN.sub("", data.decode(errors="replace")).lstrip()):
        try:
            return ElementTree.fromstring(attempt())
        except (ParseError, ValueError, LookupError):  # Entities and unknown encodings too.
            continue
    return None


def _dialect_of(root: Element) -> Dialect:
    if any(suite.get("name") == "pytest" for suite in root.iter("testsuite")):
        return pytest_cases
    if root.tag == "testsuite" and "disabled" in root.attrib and "hostname" in root.attrib:
        return ctest_cases
    return plain_cases


def _outcome(case: Element) -> tuple[TestStatus, str]:
    """Returns a case's outcome.

    Surefire's flakyFailure and rerunFailure are earlier tries, and do not decide.
    """
    for tag, status in _OUTCOMES:
        if (child := case.find(tag)) is not None:
            message, detail = child.get("message", ""), child.text or ""
            return status, detail if message in ("", "collection failure", "collection skipped") else message
    return _STATUS_WORDS.get(case.get("status", "").lower(), "passed"), ""


def plain_cases(root: Element) -> list[TestResult]:
    results: list[TestResult] = []
    for suite in root.iter():
        cases = suite.findall("testcase")
        for case in cases:
            name, owner = case.get("name", ""), case.get("classname", "")
            whole = name if not owner or name.startswith(owner) else f"{owner}#{name}".removesuffix("#")
            results.append(result(whole or "(unnamed test)", *_outcome(case)))
        if suite.tag == "testsuite" and not cases and suite.find("testsuite") is None:
            broken = any(suite.get(count, "0") not in ("0", "") for count in ("errors", "failures"))
            if broken or suite.find("error") is not None:
                results.append(result(suite.get("name", "(suite)"), "errored", _outcome(suite)[1]))
    return results


def ctest_cases(root: Element) -> list[TestResult]:
    return [result(case.get("name", ""), *_ctest_outcome(case)) for case in root.iter("testcase")]


def _ctest_outcome(case: Element) -> tuple[TestStatus, str]:
    status, message = _outcome(case)
    # ctest writes <skipped> for a test whose program was never built, and for one that asked to skip.
    if case.get("status") == "notrun" and not message.startswith(("SKIP_", "Disabled")):
        status = "errored"
    return status, "" if status == "passed" else f"{message}\n{case.findtext('system-out', '')}"


def pytest_cases(root: Element) -> list[TestResult]:
    cases = list(root.iter("testcase"))
    modules = {_dotted(path): path for case in cases if (path := case.get("file"))}
    # A rerun, or a failure followed by an error in teardown, lists one test twice.
    return worst_of_each(_pytest_results(cases, modules))


def _pytest_results(cases: list[Element], modules: dict[str, str]) -> Iterator[TestResult]:
    for case in cases:
        name, owner = case.get("name"), case.get("classname", "")
        if name is None:
            yield result("(interrupted test)", "errored", "pytest stopped in the middle of this test.")
        elif (owner, name) == ("pytest", "internal"):  # No later run could be asked to pass this as a test.
            yield result("(pytest crashed)", "errored", case.findtext("error", ""))
        elif not owner:  # A whole file or folder, which was skipped or could not be collected.
            yield result(modules.get(name) or name or "(collection)", *_outcome(case))
        else:
            yield result("::".join([*_file_and_classes(owner, modules), name]), *_outcome(case))


def _dotted(path: str) -> str:
    return path.removesuffix(".py").replace("/", ".")


def _file_and_classes(owner: str, modules: dict[str, str]) -> list[str]:
    """Splits pytest's `a.test_b.TestC` into its file and classes.

    A case's own `file` is no help, since it is where an inherited test was defined.
    """
    parts = re.split(r"(?<!\d)\.|\.(?!\d)", owner, maxsplit=40)  # A folder may be called v1.0.
    for end in range(len(parts), 0, -1):
        if path := modules.get(".".join(parts[:end])):
            if end == len(parts) or not parts[end].startswith("test_"):
                return [path, *parts[end:]]
            break
    end = len(parts)
    while end > 1 and parts[end - 1].lstrip("_")[:1].isupper():
        end -= 1
    return ["/".join(parts[:end]) + ".py", *parts[end:]]
