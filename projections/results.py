"""A run as its entry in `project_results.json`, and its pyramid in the original's five lists."""

from collections.abc import Iterable
from typing import Any

import msgspec

from ..events.values import LEVELS, Check, CheckKind, Evidence
from .conversation import Conversation
from .exported import exported_scripts
from .reproduction import Reproduction
from .run import Run
from .setup_script import SCRIPT_NAME
from .usage import Usage

Json = dict[str, Any]

_LISTS: dict[str, tuple[CheckKind, ...]] = {
    "testsuite_build_commands": ("install",),
    "testsuite_level1_commands": ("cli", "server", "example"),
    "testsuite_level2_commands": ("integration",),
    "testsuite_level3_commands": ("smoke",),
    "testsuite_level4_commands": ("unit",),
}


def outcome_of(run: Run) -> tuple[str, str | None]:
    if run.finished:
        return run.finished.outcome, run.finished.error
    return ("infrastructure_error", run.suspended) if run.suspended else ("unfinished", None)


def result_of(run: Run) -> Json:
    standing, (outcome, error) = run.standing, outcome_of(run)
    steps = [judgement for _, judgement in run.step_judgements() if judgement]
    return {
        "project_name": run.name,
        "project_repo_url": run.target.url,
        "timestamp": run.finished_at or run.started_at,
        "container_info": run.container and {"container_id": run.container},
        "playground_path": run.started.folder,
        "success": standing.level == "runnable",
        "level": standing.level,
        "paper_level": standing.paper_level,
        "levels": {
            level: {
                "verdict": (found := standing.of(level)).verdict,
                "reason": found.reason,
                "excerpt": found.excerpt,
                "advice": found.advice,
                "checks": [_check(item) for item in found.evidence],
            }
            for level in LEVELS
        },
        "criterion": standing.criterion
        and {
            "name": run.settings.criterion,
            "verdict": standing.criterion.verdict,
            "reason": standing.criterion.reason,
        },
        "tests": _counts(run),
        "outcome": outcome,
        "error": error,
        "run_id": run.run_id,
        "attempt": run.started.attempt,
        "commit": run.checkout and run.checkout.commit,
        "base_image": run.image and run.image.name,
        "base_image_id": run.image and run.image.id,
        "isolated": run.settings.sandbox != "local",
        "log_head": run.finished_head or None,
        "ecosystems": list(run.draft.ecosystems) if run.draft else [],
        "generated": sorted({path for judgement in steps for path in judgement.generated}),
        "warnings": list(run.checkout.warnings) if run.checkout else [],
        "reproduction": _reproduction(run, error),
        **({"grade": grade} if (grade := run.view(Reproduction).grade_summary(error)) else {}),
        "repairs": len(run.repairs.kept),
        "model_note": run.repairs.model_said or None,
        **(
            {}
            if run.started.code == "0.1.0"
            else {
                "closing_note": run.view(Conversation).closing_note or None,
                "scope": list(run.draft.scope if run.draft else ()),
            }
        ),
        "script_lines": exported_scripts(run).get(SCRIPT_NAME, "").count("\n"),
        "infrastructure_retries": run.infrastructure_retries,
        "usage": run.view(Usage).summary(),
        "duration_seconds": round(run.active_seconds, 1),
    }


def _reproduction(run: Run, error: str | None) -> Json | None:
    state = run.view(Reproduction)
    if (found := state.summary(error)) is None or run.started.code == "0.1.0":
        return found
    return found | state.task_summary() | {"environment": run.bench.name if run.bench else run.name}


def _counts(run: Run) -> Json:
    counts = msgspec.to_builtins(run.standing.tests) | {"found": run.standing.tests.found}
    if run.started.code == "0.1.0":  # It took no census, and its results are rebuilt as it wrote them.
        return {name: counts[name] for name in ("passed", "failed", "errored", "skipped", "excluded")}
    return counts


def _check(evidence: Evidence) -> Json:
    check, judgement = evidence.check, evidence.judgement
    return {
        "name": check.name,
        "command": check.command,
        "source": str(check.source),
        "exit_code": judgement and judgement.exit_code,
        "verdict": judgement.verdict if judgement else "untried",
        "reason": judgement.reason if judgement else "",
        "excluded": list(check.excluded),
    }


def pyramid_of(checks: Iterable[Check]) -> Json:
    checks = list(checks)
    lists = {
        name: [check.command for check in checks if check.kind in kinds] for name, kinds in _LISTS.items()
    }
    return lists | {"checks": msgspec.to_builtins(checks)}
