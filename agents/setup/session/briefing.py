"""What the session is told of a run, and which tools it gets."""

import json
from collections.abc import Sequence

from msgspec.structs import replace

from ....events.base import Blob
from ....events.models import Note
from ....events.values import LEVELS, RANK, Check, Judgement, Step
from ....projections.conversation import Conversation
from ....projections.remaining import described, remaining_of
from ....projections.repairs import Attempt
from ....projections.run import Run
from ...model.prompting import SECTION_BREAK, clipped
from ...observing.excerpt import excerpt, headline
from ..proposing.rendering import BASE_STEP, CONDA_STEPS

MAX_ATTEMPTS_SHOWN = 12
MAX_FAILURES_SHOWN = 4
MAX_COMMAND_CHARACTERS, MAX_INPUT_CHARACTERS, MAX_ERROR_CHARACTERS = 4000, 600, 600
_EDITS = {
    "hybrid": ("add_command", "write_script", "correct_check"),
    "single": ("add_command", "correct_check"),
    "whole": ("write_script", "correct_check"),
    "none": (),
}


def tools_with(repair: str) -> tuple[str, ...]:
    return ("query_graph", "shell", "try_check", *_EDITS[repair], "propose_checks", "finish")


def tools_for(run: Run) -> tuple[str, ...]:
    """Returns the names of the model's tools.

    They stay the same through a run, and mostly through a batch, so that prompts share their prefix.
    """
    settings = run.settings
    more = {
        "set_up": settings.outside_agent,
        "search_web": settings.model and settings.model.web_search,
        "write_script": run.draft and not run.draft.ecosystems,
    }
    return tuple(
        dict.fromkeys(
            [*tools_with(settings.repair), *(name for name in more if more[name]), *run.purpose.tools]
        )
    )


def opening(run: Run, survey: Blob) -> tuple[Note, ...]:
    history = {str(number): blob for number, blob in enumerate(run.view(Conversation).history)}
    rules = Note(template="rules", role="system", values={"is_outside": "yes" * run.settings.outside_agent})
    return rules, topic_note(run, survey), *([Note(template="condensed", blobs=history)] if history else [])


def topic_note(run: Run, survey: Blob) -> Note:
    if brief := run.view(Conversation).brief:
        return replace(
            brief, values=brief.values | {"project": _project(run)}, blobs=brief.blobs | {"facts": survey}
        )
    return briefing(run, survey)


def briefing(run: Run, survey: Blob) -> Note:
    draft = run.draft
    values = {
        "project": _project(run),
        "ecosystems": ", ".join(draft.ecosystems if draft else ()),
        "recipe": draft.recipe if draft and run.fallback != "kept" else "",
        "script": _script(run),
        "left_out": "\n".join(draft.left_out if draft else ()),
        "offered": "\n".join(map(_step, run.offer.steps)) if run.offer and run.borrowed != "taken" else "",
        "pyramid": _pyramid(run, in_full=True),
        "calls": ", ".join(run.observations.tried),
        "tried": SECTION_BREAK.join(map(_attempt, run.repairs.attempts[-MAX_ATTEMPTS_SHOWN:])),
        "remaining": _remaining(run),
        "goal": run.purpose.goal.capitalize(),
        "criterion": run.settings.criterion or "",
    }
    return Note(template="briefing", values=values, blobs={"facts": survey}, parts=_failures(run, ()))


def verdicts(run: Run) -> Note:
    """Returns the answer to an edit or to new checks, once the climb has come to rest."""
    session, attempts = run.view(Conversation), run.repairs.attempts
    is_edit = session.calls[0].name != "propose_checks"
    at = max((at for at, one in enumerate(attempts) if one.repair.author != "rule"), default=len(attempts))
    undone = attempts[at] if is_edit and attempts[at].fate == "undone" else None
    by_rules = [one for one in attempts[at + 1 :] if one.fate == "kept" and is_edit]
    values = {
        "undone": undone.reason if undone else "",
        "printed": undone.excerpt if undone else "",
        "by_rules": "\n".join(one.repair.reason for one in by_rules),
        "steps": ", ".join(step.name for step in run.script.steps) if is_edit else "",
        "refused": "\n".join(session.refusals),
        "dropped": ", ".join(name for name in session.added if name not in run.pyramid.checks),
        "level": run.standing.level,
        "best": _better_before(run),
        "pyramid": _pyramid(run, in_full=False),
        "remaining": _remaining(run),
    }
    is_news = not undone and (is_edit or session.added)
    return Note(template="verdicts", values=values, parts=_failures(run, session.added) if is_news else ())


def _better_before(run: Run) -> str:
    """Returns what the best version of the script reached, if the present one does worse."""
    now, best = run.standing, run.best.standing if run.best else run.standing
    if RANK[best.level] > RANK[now.level]:
        return best.level
    lost = best.tests.passed - now.tests.passed
    return f"{best.level} and passed {lost} more of the tests" if best.level == now.level and lost > 0 else ""


def _failures(run: Run, only: Sequence[str]) -> tuple[Note, ...]:
    """Returns a note on each failure, the lowest first.

    Once one Runnable check has passed, the others do not matter.
    """
    checks, is_runnable = run.pyramid.checks, run.standing.runnable.verdict == "passed"

    def matters(check: Check) -> bool:
        # The verdicts give a line to each wrong guess of the rules, and that is enough.
        is_dull = is_runnable or (check.guessed and check.source.author == "rule")
        return check.kind != "smoke" and not (check.level == "runnable" and is_dull)

    failed = [
        shown
        for name, shown in run.judgements().items()
        if (shown.verdict != "passed" or any(one.failed for one in shown.remaining))
        if name in only or not only
        if name not in checks or matters(checks[name])
    ]
    return tuple(map(_failure, failed[:MAX_FAILURES_SHOWN]))


def _failure(shown: Judgement) -> Note:
    causes = f"\nIt lacks: {', '.join(map(str, shown.causes))}" if shown.causes else ""
    blobs = {name: blob for name, blob in (("printed", shown.output), ("tests", shown.tests)) if blob}
    values = {"failure": f"{shown.name} {shown.verdict}: {shown.reason}{causes}"}
    return Note(template="failure", values=values, blobs=blobs)


def _remaining(run: Run) -> str:
    rows = (row for row in remaining_of(run.standing) if row["fault"] != "project")
    return "\n".join(f"- {described(row)}\n  such as {', '.join(row['examples'])[:300]}" for row in rows)


def _why_not_run(run: Run, check: Check) -> str:
    """Returns what a check is waiting for, in the order of the climb."""
    if run.out_of_budget:
        return run.out_of_budget
    for step, shown in run.step_judgements():
        if shown and shown.verdict != "passed":
            return f"the step {step.name} has to pass first"
    for other in run.pyramid.of_kind("install"):
        if (shown := run.judgement_of(other)) and shown.verdict != "passed":
            return f"{other.name} has to pass first"
    if check.level != "runnable":
        return "its turn has not come"
    if run.purpose.goal != "runnable":
        return "the goal is only Testable"
    if run.standing.runnable.verdict == "passed":
        return "another Runnable check has passed, and one is enough"
    is_the_suite = check.kind == "integration" and run.standing.testable.verdict == "failed"
    return (
        "an end-to-end suite is not tried while Testable fails" if is_the_suite else "its turn has not come"
    )


def _pyramid(run: Run, in_full: bool) -> str:
    lines: list[str] = []
    for level in LEVELS:
        found = run.standing.of(level)
        lines.append(f"{level}: {found.verdict}" + f" ({found.reason})" * (not found.evidence))
        for check in run.pyramid.of_level(level):
            judgement = run.judgement_of(check)
            shown = (
                f"{judgement.verdict}: {judgement.reason}"
                if judgement
                else f"not run: {_why_not_run(run, check)}"
            )
            # Nobody needs to read an install check of ours that passes.
            is_dull = not in_full or (level == "installable" and found.verdict == "passed")
            lines.append(f"- {check.name}: {shown}" + ("" if is_dull else _details(check, judgement)))
    if criterion := run.standing.criterion:
        lines.append(f"criterion of {run.settings.criterion}: {criterion.verdict} ({criterion.reason})")
    if run.settings.run_seconds is not None:
        lines.append(f"The run has {max(run.seconds_left, 0):.0f} s left for commands and your replies.")
    return (SECTION_BREAK if in_full else "\n").join(lines)


def _project(run: Run) -> str:
    settings = run.settings
    calls = settings.model and settings.model.budget.calls
    facts = {
        "name": run.name,
        "folder": f"/app/{run.root}".rstrip("/"),
        "commit date": run.checkout and run.checkout.committed_at,
        "base image": run.image and run.image.name,
        "limits": f"{settings.limits.seconds:g} s for a step, {settings.test_seconds:g} s for a suite, "
        f"{settings.check_seconds:g} s for another check, {settings.limits.memory_mb} MiB",
        "tests that must pass": f"{settings.pass_ratio:.0%}",
        "checks have the network": settings.check_network,
        "checks run as root": settings.check_as_root,
        "your replies at most": calls,
    }
    return "\n".join(f"{name}: {value}" for name, value in facts.items() if value)


def _script(run: Run) -> str:
    return "\n".join(map(_step, run.script.steps))


def _step(step: Step) -> str:
    heading = f"## {step.name} (layer {step.layer}): {step.why}"
    if step in (BASE_STEP, *CONDA_STEPS):
        return heading
    return "\n".join([heading, *(f"env: {name}={value}" for name, value in step.env.items()), step.command])


def _details(check: Check, shown: Judgement | None) -> str:
    is_example = check.level == "runnable"
    parts = {
        "from": check.source,
        "command": check.command,
        "report": check.report,
        "before": check.before,
        **{f"file {path}": clipped(text, MAX_INPUT_CHARACTERS) for path, text in check.files.items()},
        "server": check.server and f"{check.server.command} (port {check.server.port})",
        "expects": check.expect.output and json.dumps(check.expect.output, ensure_ascii=False),
        "expects a match of": check.expect.pattern,
        "expects the effect": check.expect.effect,
        "expects the exit status": check.expect.status,
        "printed": is_example and shown and clipped(shown.excerpt.strip(), MAX_ERROR_CHARACTERS),
    }
    shown_parts = (
        (name, clipped(str(value), MAX_COMMAND_CHARACTERS)) for name, value in parts.items() if value
    )
    return "".join(f"\n  {name}: {text}" for name, text in shown_parts)


def _attempt(attempt: Attempt) -> str:
    fate = f"{attempt.fate}: {attempt.reason}" if attempt.reason else attempt.fate
    met = attempt.failure and (attempt.failure.excerpt or attempt.failure.reason)
    errors = {"for": met and headline(met), "it printed": excerpt(attempt.excerpt, MAX_ERROR_CHARACTERS)}
    said = "".join(f"\n  {name}: {text}" for name, text in errors.items() if text)
    return f"- {attempt.repair.reason[:200]} ({fate[:300]}){said}"
