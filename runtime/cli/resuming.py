"""What is settled before a batch that exists goes on, whether `resume` or `run` asks for that."""

import shlex

from ...events.errors import BadInput
from ...projections.run import Run
from ..batch import Batch
from .console import tell
from .options import Options
from .sameness import differences, lost_checkouts, settings_without_effect


def refuse_another_course(batch: Batch, options: Options) -> list[Run]:
    """Before any event is written, so that the user can try again. Returns the runs that it compared."""
    log = batch.reader
    runs = [Run.of(log.records(run_id)) for run_id in log.run_ids(unfinished=True) or log.run_ids()[:1]]
    if found := differences(runs, batch.host.settings, options):
        raise BadInput("\n".join([*found, f"To go on under other settings, use `{_fork(batch)}`."]))
    return runs


async def take_up(batch: Batch, runs: list[Run]) -> None:
    """Leave out those of the runs that cannot go on, and tell the user where the batch stands."""
    everyone, unfinished = batch.reader.run_ids(), batch.reader.run_ids(unfinished=True)
    if lost := await lost_checkouts(runs, batch.host.sources(batch.folder)):
        advice = f"Put the files back and resume, or go on from other files with `{_fork(batch)}`."
        if len(lost) == len(unfinished):
            raise BadInput("\n".join([*lost.values(), advice]))
        tell("\n".join([*lost.values(), f"The other projects go on. {advice}"]))
        batch.left_out = set(lost)
    if unfinished and (ignored := settings_without_effect(runs[0], batch.host.settings)):
        tell(f"warning: this batch keeps {', '.join(ignored)}. To change that, use `{_fork(batch)}`.")
    tell(f"Batch {batch.folder}: {len(unfinished)} of {len(everyone)} unfinished")


async def announce(batch: Batch, earlier: list[Run], added: int, noun: str) -> None:
    """After `Batch.start`. `earlier` is what `refuse_another_course` returned before it."""
    count = f"{added} {noun}{'s' * (added != 1)}"
    if earlier:
        tell(f"{batch.folder} already holds a batch, which goes on with {count} added.")
        await take_up(batch, earlier)
    else:
        tell(f"Batch {batch.folder}: {count}")


def _fork(batch: Batch) -> str:
    return f"heragent fork {shlex.quote(str(batch.folder))} PROJECT"
