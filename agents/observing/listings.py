"""This module reads the tests that a runner says it has, under the ids that its report will use."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from ...events.values import NEVER_RUN, TestResult


def _go(output: str) -> list[str]:
    """Reads Go's list, in which each package's names are followed by a line that names the package."""
    parts = re.split(r"(?m)^(?:ok|FAIL)\s+(\S+).*", output)
    return [
        f"{package}::{name}"
        for block, package in zip(parts[::2], parts[1::2], strict=False)
        for name in re.findall(r"(?m)^(?:Test|Example|Fuzz)\w*$", block)
    ]


def _phpunit(output: str) -> list[str]:
    listed = re.findall(r"(?m)^ - ([\w\\]+)::(\w+) ?(?:with data set )?(.*)$", output)
    return [
        f"{owner}#{name}".replace("\\", ".") + f" with data set {data}" * bool(data)
        for owner, name, data in listed
    ]


_READERS: dict[str, Callable[[str], list[str]]] = {
    "pytest": lambda output: re.findall(r"(?m)^\S+::\S.*$", output.partition("\n\n")[0].replace("::()", "")),
    "go": _go,
    "junit": _phpunit,  # No other writer of plain JUnit XML lists its tests.
    "cargo": re.compile(r"(?m)^(\S.*): test$").findall,
    "ctest": re.compile(r"(?m)^ +Test +#\d+: (.*?)(?: \(Disabled\))?$").findall,
    "meson": re.compile(r"(?m)^(?!ninja: |No tests)(\S.*)$").findall,
}


def listed_tests(report: str, output: str) -> list[str]:
    return _READERS[report](output) if report in _READERS else []


def never_run(listed: Sequence[str], results: Sequence[TestResult]) -> list[TestResult]:
    """Returns the listed tests that no result accounts for."""
    known = set(listed)
    # A subtest answers for its parent, and a number tells namesakes apart.
    names = (result.id if result.id in known else _bare(result.id) for result in results)
    reported = Counter(name if name in known else _parent(name) for name in names)
    files = {name.partition("::")[0] for name in listed if "::" in name} & reported.keys()
    absent = (Counter(listed) - reported).elements()
    missing = [name for name in absent if name.partition("::")[0] not in files]
    # Ids can differ between runs, as with random parameters, so a result that is not listed stands for one.
    unlisted = sum(reported[name] for name in reported.keys() - known - files)
    return [TestResult(id=name, status="errored", message=NEVER_RUN) for name in missing[unlisted:]]


def strangers(report: str, listed: Sequence[str], results: Sequence[TestResult]) -> set[TestResult]:
    """Returns the passes of tests that do not exist, which a test can print under Go and Cargo."""
    known = set(listed)
    if not known or report not in ("go", "cargo"):
        return set()
    return {
        one
        for one in results
        if one.status == "passed" and known.isdisjoint((_bare(one.id), _parent(_bare(one.id))))
    }


def _bare(id: str) -> str:
    return re.sub(r" #\d+$", "", id)


def _parent(id: str) -> str:
    return re.sub(r"(::[^/]*)/.*", r"\1", id)
