"""Makes missing snapshots, one logged step at a time, and then asks again for what needed them."""

from collections.abc import Iterator

from ...events.base import Event
from ...events.commands import CommandFinished, CommandRequested, SnapshotNotFound
from ...events.run import RunResumed, RunSuspended
from ...projections.state import RunState
from ..roster import EVERY_RUN

MAX_LOSSES = 3


@EVERY_RUN.decider(SnapshotNotFound, CommandFinished, RunResumed)
def restore(run: RunState, event: Event) -> Iterator[Event]:
    state = run.restoration
    if state.waiting is None or run.open or run.lost:
        return
    if state.losses >= MAX_LOSSES:
        yield RunSuspended(reason="snapshots are removed as soon as they are made. Is the disk full?")
    elif state.kept == len(state.steps):
        yield state.waiting
    elif isinstance(event, CommandFinished) and event.exit_code:
        name = state.steps[state.kept].name
        yield RunSuspended(
            reason=f"step {name} had passed, but failed as its lost snapshot was remade: {event.headline}"
        )
    else:
        step, before = state.steps[state.kept], state.steps[: state.kept]
        yield CommandRequested(
            purpose="restore", command=step.command, version=0, after=0, extra=before, step=step
        )
