"""What the page says of a task or a grade."""

import re

from ...projections.results import Json
from ...projections.state import RunState
from ...projections.validation import Validation

MAX_TESTS = 200
# Each row gives the start of a verdict's reason, and how the funnel counts it.
_MISSES = (
    (r"the project could not be set up|\d+ neighbouring commits", "it could not be set up"),
    (r"there is no suite", "it has no suite"),
    (r"no test fails before", "no test fails before the fix and passes after it"),
    (r"after the fix the suite", "its tests give no whole report after the fix"),
    (r"with the \w+ applied", "it does not build offline with the fix"),
)


def task_row(run: RunState, result: Json) -> Json | None:
    if not isinstance(run, Validation):
        return None
    found, started = result["reproduction"], run.opening
    miss = next((words for start, words in _MISSES if re.match(start, found["reason"])), found["reason"][:80])
    return {
        "title": started.title,
        "failing": len(found["FAIL_TO_PASS"]),
        "passing": len(found["PASS_TO_PASS"]),
        "marks": found["marks"],
        "miss": None if found["reproduced"] else miss,
        "reason": found["reason"][:300],
        "passed_over": started.passed_over,
    }


def task_details(result: Json) -> Json:
    """Returns lists of tests and names, by their heading."""
    found: Json = result.get("reproduction") or {}
    grade: Json = result.get("grade", {})
    lists: Json = {
        key: found.get(key) for key in ("FAIL_TO_PASS", "PASS_TO_FAIL", "flaky", "PASS_TO_PASS")
    } | {
        "Names that the statement never gives": found.get("unstated_names"),
        "How the statement leaks the fix": found.get("leak") and [found["leak"]],
        "Later copies of the project": found.get("later_copies"),
        "Required tests that did not pass": grade.get("failed_tests"),
    }
    return {
        f"{heading} ({len(ids)})": "\n".join(ids[:MAX_TESTS] + ["…"] * (len(ids) > MAX_TESTS))
        for heading, ids in lists.items()
        if ids
    }
