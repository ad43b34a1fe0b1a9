"""Other benchmarks' own success rules. Each is a check to repair toward, or a reading of the pyramid."""

from collections.abc import Sequence

from ...events.values import Check, Evidence, LevelVerdict, Source, Standing, Step, Verdict
from ...projections.run import Run

EXECUTIONAGENT_SHARE = 0.8

_PYRIGHT = Step(
    name="pyright",
    layer="toolchain",
    why="EnvBench's criterion",
    command="python3 -m venv /opt/pyright\n/opt/pyright/bin/pip install --quiet 'pyright[nodejs]==1.1.*'",
)
# Missing imports are reported in Python's own words, so that the usual remedies apply.
_MISSING_IMPORTS = r"""python - <<'PYTHON'
import json, re, subprocess, sys
found = subprocess.run(
    ["/opt/pyright/bin/pyright", ".", "--level", "error", "--outputjson", "--pythonpath", sys.executable],
    stdout=subprocess.PIPE, universal_newlines=True,
).stdout
report = json.loads(found[found.index("{"):])
missing = [d["message"] for d in report["generalDiagnostics"] if d.get("rule") == "reportMissingImports"]
for name in sorted({"".join(re.findall(r'"(.*?)"', message)[:1]) for message in missing}):
    print("ModuleNotFoundError: No module named '%s'" % name)
print("%d missing imports in %d files" % (len(missing), report["summary"]["filesAnalyzed"]))
sys.exit(bool(missing))
PYTHON"""
# Exit status 5 is pytest's for "nothing collected", which Repo2Run accepts.
_COLLECTS = """python -c 'import pytest, sys
sys.exit(int(pytest.main(["--collect-only", "-q", "--disable-warnings"])) not in (0, 5))'"""


def criterion_steps(criterion: str | None, ecosystems: Sequence[str]) -> list[Step]:
    return [_PYRIGHT] if criterion == "envbench" and "python" in ecosystems else []


def criterion_checks(criterion: str | None, ecosystems: Sequence[str]) -> list[Check]:
    command = {"envbench": _MISSING_IMPORTS, "repo2run": _COLLECTS}.get(criterion or "")
    if criterion is None or command is None or "python" not in ecosystems:
        return []
    return [Check(name=criterion, kind="criterion", command=command, source=Source(note="--criterion"))]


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
    return LevelVerdict(verdict=verdict, reason=f"{tests.passed} of {total} tests passed")
