"""Where two runs part, and how their scripts and verdicts differ."""

from collections.abc import Sequence
from itertools import groupby, zip_longest

import msgspec

from ..events.base import Outcome, Record
from ..events.commands import CommandRequested, SnapshotNotFound
from ..events.environment import EnvironmentRequested, EnvironmentStored
from ..events.planning import (
    CheckRefused,
    ChecksAdded,
    ChecksProposed,
    DraftFinished,
    MiningFinished,
    ScriptEdited,
)
from ..events.run import RunAdmitted, RunResumed, RunStarted, RunSuspended
from ..events.values import LEVELS
from ..events.wire import name_of
from ..projections.exported import exported_scripts
from ..projections.narration import narrate
from ..projections.results import Json, result_of
from ..projections.run import Run
from .difference import Difference, changed_lines, difference

# These differ between any two runs of the same thing. A failure's signature still shows what a command said.
_INCIDENTAL = ("seconds", "cached", "output", "output_bytes", "excerpt", "headline", "not_before")
_BOOKKEEPING = (RunStarted, RunAdmitted, RunSuspended, RunResumed, EnvironmentRequested, EnvironmentStored)
_SCRIPT = (DraftFinished, ScriptEdited)
_PYRAMID = (MiningFinished, ChecksProposed, CheckRefused, ChecksAdded)


class Place(msgspec.Struct, frozen=True):
    seq: int
    type: str
    story: str


class Parting(msgspec.Struct, frozen=True, kw_only=True):
    shared: int  # This many events are alike before the runs part.
    left: Place | None  # This is None if the run has ended.
    right: Place | None
    difference: Difference | None


class Comparison(msgspec.Struct, frozen=True, kw_only=True):
    same: bool
    parting: Parting | None
    settings: list[Difference]
    verdicts: list[Difference]
    scripts: dict[str, list[str]]  # There is a unified diff for each file that differs.


def compare(left: Sequence[Record], right: Sequence[Record]) -> Comparison:
    runs = Run.of(left), Run.of(right)
    old, new = map(exported_scripts, runs)
    scripts = {name: changed_lines(old.get(name, ""), new.get(name, "")) for name in old | new}
    scripts = {name: lines for name, lines in scripts.items() if lines}
    parting = _parting(left, right)
    settings, verdicts = _unlike(*map(_circumstances, runs)), _unlike(*map(_verdicts, runs))
    return Comparison(
        same=not (parting or settings or verdicts or scripts),
        parting=parting,
        settings=settings,
        verdicts=verdicts,
        scripts=scripts,
    )


def _parting(left: Sequence[Record], right: Sequence[Record]) -> Parting | None:
    for shared, (one, other) in enumerate(zip_longest(_comparable(left), _comparable(right))):
        found = difference(one.event, other.event, _INCIDENTAL) if one and other else None
        if found or not (one and other):
            return Parting(shared=shared, left=_place(one), right=_place(other), difference=found)
    return None


def _comparable(records: Sequence[Record]) -> list[Record]:
    """Returns a run's records in a form that can be compared.

    The script and the pyramid are drafted at once, and which comes first says nothing of the run.
    """
    comparable = [
        record for record in _without_restoring(records) if not isinstance(record.event, _BOOKKEEPING)
    ]
    stretches = groupby(comparable, lambda record: isinstance(record.event, _SCRIPT + _PYRAMID))
    return [
        record
        for _, stretch in stretches
        for record in sorted(stretch, key=lambda record: isinstance(record.event, _PYRAMID))
    ]


def _without_restoring(records: Sequence[Record]) -> list[Record]:
    """Drops the records that restore snapshots, since what a machine had kept says nothing of the run."""
    requests = {record.cause for record in records if isinstance(record.event, SnapshotNotFound)}
    requests |= {
        record.seq
        for record in records
        if isinstance(record.event, CommandRequested) and record.event.purpose == "restore"
    }
    return [
        record
        for record in records
        if (record.cause if isinstance(record.event, Outcome) else record.seq) not in requests
    ]


def _place(record: Record | None) -> Place | None:
    return record and Place(record.seq, name_of(record.event), " ".join(narrate(record.event).split())[:200])


def _circumstances(run: Run) -> Json:
    return {
        "project": run.name,
        "commit": run.checkout and run.checkout.commit,
        "base_image_id": run.image and run.image.id,
        **msgspec.to_builtins(run.settings),
    }


def _verdicts(run: Run) -> Json:
    result = result_of(run)
    levels = {level: result["levels"][level] for level in LEVELS}
    return {
        "level": result["level"],
        **{level: f"{found['verdict']}: {found['reason']}" for level, found in levels.items()},
        **{key: result[key] for key in ("tests", "outcome", "repairs")},
    }


def _unlike(left: Json, right: Json) -> list[Difference]:
    return [Difference(key, left[key], right[key]) for key in left if left[key] != right[key]]
