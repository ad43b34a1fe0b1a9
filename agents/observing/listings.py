"""The tests that a runner says it has, under the ids that its report will use."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from ...events.values import TestResult

NEVER_RUN = "The runner lists this test, and reported no result for it."


def _go(output: str) -> list[str]:
    """Each package's names are followed by a line that names the package."""
    blocks = re.finditer(r"(?m)((?:^(?:Test|Example|Fuzz)\w*\n)+)ok\s+(\S+)", output)
    return [f"{block[2]}::{name}" for block in blocks for name in block[1].split()]


_READERS: dict[str, Callable[[str], list[str]]] = {
    "pytest": lambda output: re.findall(r"(?m)^\S+::\S.*$", output.partition("\n\n")[0]),
    "go": _go,
    "cargo": re.compile(r"(?m)^(\S.*): test$").findall,
    "ctest": re.compile(r"(?m)^ +Test +#\d+: (.*?)(?: \(Disabled\))?$").findall,
    "meson": re.compile(r"(?m)^(?!ninja: |No tests)(\S.*)$").findall,
}


def listed_tests(report: str, output: str) -> list[str]:
    return _READERS[report](output) if report in _READERS else []


def never_run(listed: Sequence[str], results: Sequence[TestResult]) -> list[TestResult]:
    """The listed tests that no result accounts for."""
    known = set(listed)
    # A subtest answers for its parent, and a number tells namesakes apart.
    names = (re.sub(r" #\d+$", "", result.id) for result in results)
    reported = Counter(name if name in known else re.sub(r"(::[^/]*)/.*", r"\1", name) for name in names)
    missing = [
        name for name in (Counter(listed) - reported).elements() if name.partition("::")[0] not in reported
    ]
    # Ids can differ between two runs, as with random parameters, so a result that is not listed stands for one.
    strangers = sum(count for name, count in reported.items() if name not in known)
    return [TestResult(id=name, status="errored", message=NEVER_RUN) for name in missing[strangers:]]
