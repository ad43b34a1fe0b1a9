"""A criterion is another benchmark's rule of success.

Each is a check's result, or is read off the pyramid.
"""

from ...events.values import Evidence, LevelVerdict, Standing, Verdict
from ...projections.run import Run

EXECUTIONAGENT_SHARE = 0.8


def criterion_verdict(run: Run, standing: Standing, script_passed: bool) -> LevelVerdict | None:
    criterion, tests = run.settings.criterion, standing.tests
    if criterion is None:
        return None
    if not script_passed:
        return LevelVerdict(verdict=standing.installable.verdict, reason=standing.installable.reason)
    for check in run.pyramid.of_kind("criterion"):
        judgement = run.judgement_of(check)
        return LevelVerdict(
            verdict=judgement.verdict if judgement else "untried",
            reason=judgement.reason if judgement else "",
            evidence=(Evidence(check=check, judgement=judgement),),
        )
    if criterion == "repo2run":
        return LevelVerdict(
            verdict="failed", reason="it is not a Python project, so pytest cannot collect it"
        )
    if criterion == "envbench":  # Outside Python, its rule is that the project compiles.
        return LevelVerdict(verdict=standing.installable.verdict, reason=standing.installable.reason)
    if standing.testable.verdict == "untried" and standing.installable.verdict == "untried":
        return LevelVerdict()
    total = tests.passed + tests.failed + tests.errored + tests.excluded
    needed = EXECUTIONAGENT_SHARE * total if criterion == "executionagent" else 1
    verdict: Verdict = "passed" if tests.passed >= max(needed, 1) else "failed"
    suites = [item.judgement for item in standing.testable.evidence]
    is_unfinished = standing.installable.verdict != "failed" and any(
        suite is None or suite.verdict == "untried" for suite in suites
    )
    # One pass stays a pass whatever the other tests do, but a share needs them all.
    if is_unfinished and (criterion == "executionagent" or verdict == "failed"):
        return LevelVerdict(reason=f"{tests.passed} tests passed, but not all have run")
    return LevelVerdict(verdict=verdict, reason=f"{tests.passed} of {total} tests passed")
