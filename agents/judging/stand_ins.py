"""A suite that a model chose answers for the tests that the project is known to have."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from ...events.values import TestResult
from .reports.results import is_bad

LEFT_OUT = "The suite that this one replaced had this test."


class Known(NamedTuple):
    earlier: Sequence[TestResult] = ()  # The results of the suite that it replaces.
    at_least: int = 0
    elsewhere: Collection[str] = ()  # Ids that the run's other suites count already.


def accounted(tests: Sequence[TestResult], known: Known) -> list[TestResult]:
    """Returns the tests less those counted elsewhere, and with each earlier failure that has merely gone."""
    own = [test for test in tests if test.id not in known.elsewhere]
    ids = "\n".join(test.id for test in own)
    gone = (test for test in known.earlier if _is_owed(test) and not re.search(_name_in(test.id), ids))
    return own + [TestResult(id=test.id, status="excluded", message=LEFT_OUT) for test in gone]


def _is_owed(test: TestResult) -> bool:
    return (is_bad(test) or test.status == "excluded") and not test.id.startswith("unit:")


def _name_in(id: str) -> str:
    """Returns a pattern for the last part of a test's id, on which runners agree."""
    last = re.split("::|#| > |/", re.sub(r"\[.*\]$|\.(py|rb|[cm]?[jt]sx?)$", "", id))[-1]
    return rf"(?<!\w){re.escape(last if ' ' in last else last.rpartition('.')[2])}(?!\w)"
