"""What the model is told of a run, and which tools it gets."""

import json

from ....events.base import Blob
from ....events.models import ModelSettings, Note
from ....events.run import TaskOpened
from ....events.values import LEVELS, Check, Step
from ....projections.repairs import Attempt
from ....projections.run import Run
from ...tasks.model_task import reproduction_opening
from .prompting import clipped

MAX_ATTEMPTS_SHOWN = 12
_REPAIR_TOOLS = {
    "hybrid": ("add_command", "write_script", "correct_check"),
    "single": ("add_command", "correct_check"),
    "whole": ("write_script", "correct_check"),
    "none": (),
}


def tools_for(run: Run, task: TaskOpened, settings: ModelSettings) -> tuple[str, ...]:
    """They depend only on the topic and the settings, so that every run shares the prompt's prefix."""
    acting = {
        "script": ("write_script",),
        "pyramid": ("propose_checks",),
        "repair": _REPAIR_TOOLS[run.settings.repair],
        "reproduce": ("write_test",),
    }[task.topic]
    return ("query_graph", *(["search_web"] if settings.web_search else []), "probe", *acting, "finish")


def opening(run: Run, task: TaskOpened, survey: Blob) -> tuple[Note, Note]:
    if task.topic == "reproduce":
        return reproduction_opening(run, survey, _project(run))
    trouble = task.trouble
    values = {
        "ecosystems": ", ".join(run.draft.ecosystems if run.draft else ()),
        "project": _project(run),
        "script": "\n".join(map(_step, run.script.steps)),
        "pyramid": pyramid_text(run),
        "tried": "\n".join(map(_attempt, run.repairs.attempts[-MAX_ATTEMPTS_SHOWN:])),
        "topic": task.topic,
        "trouble": "",
    }
    blobs = {"facts": survey}
    if trouble:
        check = run.pyramid.checks.get(trouble.name)
        what = f"check {_check(check, 3000)}" if check else f"step {trouble.name}"
        values["trouble"] = f"{what}\n{trouble.verdict}: {trouble.reason}"
        blobs |= {
            name: blob for name, blob in (("printed", trouble.output), ("tests", trouble.tests)) if blob
        }
    rules = Note(template=f"{task.topic}_rules", role="system", values={"mode": run.settings.repair})
    return rules, Note(template="task", values=values, blobs=blobs)


def pyramid_text(run: Run) -> str:
    lines: list[str] = []
    for level in LEVELS:
        lines.append(f"{level}: {run.standing.of(level).verdict}")
        for check in run.pyramid.of_level(level):
            judgement = run.judgement_of(check)
            shown = f"{judgement.verdict}: {judgement.reason}" if judgement else "not run"
            lines.append(f"- {_check(check, 200)}\n  {shown}")
    return "\n".join(lines)


def results_of(run: Run, names: list[str]) -> Note:
    """What the checks that the model has just proposed showed."""
    judgements = [run.judgement_of(run.pyramid.checks[name]) for name in names if name in run.pyramid.checks]
    failures = [f"{each.name}:\n{each.excerpt}" for each in judgements if each and each.verdict != "passed"]
    dropped = ", ".join(name for name in names if name not in run.pyramid.checks)
    values = {"pyramid": pyramid_text(run), "failures": "\n\n".join(failures), "dropped": dropped}
    return Note(template="checked", values=values)


def _project(run: Run) -> str:
    date = run.checkout and run.checkout.committed_at
    facts = {"name": run.name, "folder": f"/app/{run.root}".rstrip("/"), "commit date": date}
    return "\n".join(f"{name}: {value}" for name, value in facts.items() if value)


def _step(step: Step) -> str:
    env = "".join(f"\nenv: {name}={value}" for name, value in step.env.items())
    return f"## {step.name} (layer {step.layer}): {step.why}{env}\n{step.command}"


def _check(check: Check, limit: int) -> str:
    parts = {
        "command": check.command,
        "before": check.before,
        "server": check.server and f"{check.server.command} (port {check.server.port})",
        "expects": check.expect.output and json.dumps(check.expect.output, ensure_ascii=False),
        "expects a match of": check.expect.pattern,
        "expects the effect": check.expect.effect,
        "starts in": check.outside and "an empty folder",
    }
    details = "".join(f"\n  {name}: {clipped(str(value), limit)}" for name, value in parts.items() if value)
    return f"{check.name}, from {check.source}{details}"


def _attempt(attempt: Attempt) -> str:
    remedy = attempt.remedy
    what = remedy.trial or (remedy.check and remedy.check.command) or "an edit of the script"
    fate = f"{attempt.fate}: {attempt.reason}" if attempt.reason else attempt.fate
    return f"- {remedy.reason[:200]}\n  {what[:400]}\n  {fate[:400]}"
