"""What a run forgets when it is forked: a result under some settings certifies nothing under others."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from ..events.planning import DraftRequested, IndexRequested, MiningRequested
from ..events.run import RunForked, TaskClosed
from ..events.values import Standing
from .repairs import Repairs
from .restoration import Restoration

if TYPE_CHECKING:
    from .run import Run

# A setting that is in none of these makes every result stale, which is always safe.
_STEER_REPAIRS = {"model", "outside_agent", "reuse", "repair", "max_repairs", "run_seconds"}
_CHOOSE_CHECKS = {"test_command", "run_command"}
_JUDGE_CHECKS = {"pass_ratio", "check_network", "check_as_root", "test_seconds", "check_seconds"}
_WHATEVER_THE_SETTINGS = (IndexRequested, DraftRequested, MiningRequested, TaskClosed)


def start_fork(run: "Run", fork: RunForked) -> None:
    """The parent's open requests are void here. The run waits for its turn, as a new one does."""
    left = [] if run.admitted else run.abandoned
    asked = [run.restoration.waiting] if run.restoration.waiting else [*run.open.values(), run.lost]
    run.abandoned, run.restoration = [*left, *filter(None, asked)], Restoration()
    run.open, run.lost, run.interruptions = {}, None, 0
    run.admitted, run.suspended, run.out_of_budget = False, None, None
    run.started = replace(run.started, target=fork.target)
    if not fork.changed and fork.steps is None:
        return
    # The climb asks again for whatever else it still wants.
    run.abandoned = [event for event in run.abandoned if isinstance(event, _WHATEVER_THE_SETTINGS)]
    changed = set(fork.changed)
    same_question = changed <= _STEER_REPAIRS and fork.steps is None
    _reconsider_repairs(run, same_question)
    if same_question:
        return
    # The best version was the best at another task, and returning to it would undo what the user asked for.
    run.standing, run.best, run.before_remedy, run.inventory = Standing(), None, None, None
    run.before_fallback = None
    judgements = run.pyramid.judgements
    if not changed <= _STEER_REPAIRS | _CHOOSE_CHECKS | _JUDGE_CHECKS:
        run.image, run.images = None, {}
        judgements.clear()
    elif changed & _JUDGE_CHECKS:
        # Only the names of checks hold a colon.
        run.pyramid.judgements = {key: found for key, found in judgements.items() if ":" not in found.name}


def _reconsider_repairs(run: "Run", same_question: bool) -> None:
    """Ends the open task, and lets what was given up be tried again."""
    before, run.repairs = run.repairs, Repairs()
    run.repairs.topics = set(before.topics)
    if before.task:
        run.abandoned.append(TaskClosed(reason="the run was forked"))
        run.repairs.topics.discard(before.task.topic)
    for attempt in before.attempts:
        settled_by_rule = attempt.remedy.author == "rule" and attempt.fate != "proposed"
        if attempt.fate == "kept" or (same_question and (settled_by_rule or attempt.fate == "applied")):
            run.repairs.attempts.append(attempt)
