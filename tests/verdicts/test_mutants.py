import json

import pytest
from support.cli import project, set_up
from support.mutants import KINDS, RUNNERS, mutant

SEED = 11
IN_CI = {("pytest", "exit"), ("unittest", "hang"), ("make", "false-passes")}
# Their results come a file or a class at a time, so a crash costs that much.
LOSE_NEIGHBOURS = ("jest", "maven", "phpunit")


@pytest.mark.docker
@pytest.mark.parametrize(
    ("runner", "kind"),
    [
        pytest.param(runner, kind, marks=[] if (runner, kind) in IN_CI else [pytest.mark.full])
        for runner in RUNNERS
        for kind in KINDS
    ],
)
def test_no_mutant_gets_a_level_or_a_count_above_the_truth(runner, kind, tmp_path):
    files, passing, tests = mutant(runner, kind, SEED)
    for path, text in files.items():
        (tmp_path / "mutant" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "mutant" / path).write_text(text)
    limit = {"HERAGENT_TEST_SECONDS": "30" if runner == "maven" else "10"} if kind == "hang" else {}
    result = set_up(tmp_path, tmp_path / "mutant", "--run-command", "false", **limit)["mutant"]
    counts, reason = result["tests"], result["levels"]["testable"]["reason"]
    assert counts["passed"] <= passing and counts["found"] <= tests + 1, reason  # A failed hook is one more.
    if "not judged, since the build does not include them: part/" in reason:
        assert runner in ("minitest", "phpunit", "unittest")
        return
    assert result["level"] == "installable", result["levels"]
    if runner not in LOSE_NEIGHBOURS or kind not in ("exit", "hang"):
        assert counts["passed"] == passing and counts["found"] >= tests, reason


@pytest.mark.docker
@pytest.mark.full
def test_a_jest_that_the_projects_own_tool_starts_is_counted(tmp_path):
    files, passing, tests = mutant("jest", "false-passes", SEED)
    manifest = json.loads(files["package.json"]) | {"scripts": {"test": "node tools/check.cjs"}}
    start = "process.exitCode = require('child_process').spawnSync('jest', { stdio: 'inherit' }).status;"
    project(tmp_path / "wrapped", files | {"package.json": json.dumps(manifest), "tools/check.cjs": start})
    counts = set_up(tmp_path, tmp_path / "wrapped", "--run-command", "false")["wrapped"]["tests"]
    assert (counts["passed"], counts["found"]) == (passing, tests)
