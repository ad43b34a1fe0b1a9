"""What a run forgets when it is forked: a result under some settings certifies nothing under others."""

from typing import TYPE_CHECKING

from ..events.planning import DraftRequested, MiningRequested
from ..events.run import PhaseClosed, RunForked
from ..events.values import Standing
from .repairs import Repairs

if TYPE_CHECKING:
    from .run import Run

# A setting that is in none of these makes every result stale, which is always safe.
_GOVERN_REPAIRS = {"model", "outside_agent", "reuse", "repair", "max_repairs", "run_seconds"}
_CHOOSE_CHECKS = {"test_command", "run_command"}
_JUDGE_CHECKS = {"pass_ratio", "check_network", "check_as_root", "test_seconds", "check_seconds"}
_WHATEVER_THE_SETTINGS = (DraftRequested, MiningRequested, PhaseClosed)


def start_fork(run: "Run", fork: RunForked) -> None:
    if not fork.changed and fork.steps is None:
        return
    run.environment = None
    if fork.steps is not None:
        run.users_steps, run.has_users_steps = fork.steps, fork.steps == run.script.steps
    # The climb asks again for whatever else it still wants.
    run.abandoned = [event for event in run.abandoned if isinstance(event, _WHATEVER_THE_SETTINGS)]
    changed = set(fork.changed)
    same_question = changed <= _GOVERN_REPAIRS and fork.steps is None
    _reconsider_repairs(run, same_question)
    if same_question:
        return
    # The best version answered another question, and returning to it would undo what the user asked for.
    run.standing, run.best, run.before_repair, run.inventory = Standing(), None, None, None
    run.before_fallback = None
    judgements = run.pyramid.judgements
    if not changed <= _GOVERN_REPAIRS | _CHOOSE_CHECKS | _JUDGE_CHECKS:
        run.image, run.images = None, {}
        judgements.clear()
    elif changed & _JUDGE_CHECKS:
        # Only the names of checks hold a colon.
        run.pyramid.judgements = {key: found for key, found in judgements.items() if ":" not in found.name}


def _reconsider_repairs(run: "Run", same_question: bool) -> None:
    """Ends the open phase, and lets what was given up be tried again."""
    before, run.repairs = run.repairs, Repairs()
    run.repairs.topics = set(before.topics)
    if before.phase:
        run.abandoned.append(PhaseClosed(reason="the run was forked"))
        run.repairs.topics.discard(before.phase.topic)
    for attempt in before.attempts:
        settled_by_rule = attempt.repair.author == "rule" and attempt.fate != "proposed"
        if attempt.fate == "kept" or (same_question and (settled_by_rule or attempt.fate == "applied")):
            run.repairs.attempts.append(attempt)
