"""The scripts that a run hands over."""

from ..events.values import Level
from .check_script import check_script, uncertified_script
from .run import Run
from .setup_script import SCRIPT_NAME, whole_script


def exported_scripts(run: Run) -> dict[str, str]:
    """Returns the scripts by file name. There are none until the run has a script."""
    if run.finished:
        return run.finished.files
    if not run.script.steps:
        return {}
    return {
        SCRIPT_NAME: whole_script(run.name, run.script.steps, run.root),
        "test.sh": _certified(run, "testable", f"Runs the tests of {run.name}"),
        "run.sh": _certified(run, "runnable", f"Shows {run.name} doing real work"),
    }


def _certified(run: Run, level: Level, title: str) -> str:
    found = run.standing.of(level)
    tried = [
        item.check for item in found.evidence if item.judgement and item.judgement.signature != "control"
    ]
    if found.verdict != "passed" and level == "testable" and tried:
        title = f"NOT CERTIFIED ({found.verdict}): {found.reason}"
        return check_script(title, tried, run.root, run.settings.check_as_root)
    if found.verdict != "passed":
        return uncertified_script(level, found.verdict, found.reason)
    checks = [item.check for item in found.evidence if item.judgement and item.judgement.verdict == "passed"]
    return check_script(f"{title}, after {SCRIPT_NAME}.", checks, run.root, run.settings.check_as_root)
