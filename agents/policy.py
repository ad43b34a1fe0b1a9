"""The whole order of a run's moves.

Whenever a run has nothing to wait for, the first of these that has something to do is heard, and the list is
read from the top again after that. The numbers place a user's own `Idle` deciders among the moves, so a
released number keeps its meaning.
"""

from .deciders import climbing, fallback, remedies, reproducing, reuse, session, starting

MOVES = (
    (0, reproducing.work_on_bench),
    (0, starting.check_out),
    (5, reuse.borrow_script),
    # Settle what the last command showed before anything new starts.
    (10, climbing.record_levels),
    (20, remedies.keep_or_undo),
    # While the session has the helm, it has the run to itself.
    (24, reproducing.try_the_models_test),
    (25, session.converse),
    (28, reuse.return_to_own_draft),
    # The rules: the project's own recipe, stock commands if that falls short, and then Runnable.
    (30, climbing.climb_to_testable),
    (30, fallback.try_stock_plan),
    (30, fallback.keep_better_plan),
    (30, climbing.climb_to_runnable),
    # The model, once the rules have done all they can.
    (40, session.take_the_helm),
    (50, climbing.keep_the_best),
    (70, reproducing.reproduce),
    (90, climbing.take_inventory),
    (100, climbing.finish),
)
