"""Runs today's deciders on a run's recorded inputs, and compares all that they say with the log."""

import itertools
from collections.abc import Iterator

from ..agents.kinds import Rosters
from ..events.base import Event, Input, Outcome, Record
from ..events.chain import Row
from ..events.run import ContainerKept, RunRestarted, RunStarted, RunSuspended
from ..events.wire import Foreign, name_of
from ..projections.kinds import kind_of
from .difference import Difference, difference
from .findings import Finding

# From outside, these are appended without being offered to any decider.
_UNHEARD = (RunStarted, RunRestarted, RunSuspended, ContainerKept)


def opens_transaction(record: Record) -> bool:
    """Tells whether an event came from outside. A decider's event has a cause, and is never an outcome."""
    return isinstance(record.event, Outcome) or (isinstance(record.event, Input) and record.cause is None)


def redecide(rows: Iterator[Row], rosters: Rosters) -> Finding | None:
    """Returns the first difference. Its `seq` is set, and the caller names the run."""
    first = list(itertools.islice(rows, 2))
    tape = _Tape(itertools.chain(first, rows))
    try:
        kind = kind_of(row.record() for row in first)
        run, roster = kind(), rosters[kind]
        while record := tape.peek():
            if not opens_transaction(record):
                raise tape.parted(f"today's deciders would not add this {name_of(record.event)}")
            if isinstance(record.event, Outcome) and record.cause not in run.open:
                raise tape.parted(f"this {name_of(record.event)} answers no open request")
            if isinstance(record.event, _UNHEARD):
                run.apply(tape.seal(record.event, record.cause))
            else:
                roster.react(run, record.event, record.cause, tape.seal)
    except _Parted as parted:
        return parted.finding
    except Exception as error:
        return tape.parted(f"today's code fails here: {type(error).__name__}: {error}").finding
    return None


class _Parted(Exception):
    def __init__(self, finding: Finding) -> None:
        self.finding = finding


class _Tape:
    """A tape stands in for a live run's chain, and hands back recorded events instead of storing any."""

    def __init__(self, rows: Iterator[Row]) -> None:
        self._rows = rows
        self._next: Record | None = None
        self._seq = 1

    def peek(self) -> Record | None:
        if self._next is None and (row := next(self._rows, None)):
            self._next = row.record()
            if type(self._next.event) is Foreign:
                # Only the event's own agent knows whether it is a request, which the run would wait for.
                message = f"{row.type} comes from an agent that is not registered here"
                raise _Parted(Finding(kind="unchecked", message=message, seq=row.seq))
        return self._next

    def seal(self, event: Event, cause: int | None) -> Record:
        record, name = self.peek(), name_of(event)
        if record is None:
            raise self.parted(f"the stream ends, where today's deciders would add {name}")
        if found := difference(record.event, event):
            other = "another event" if found.field == "type" else f"another {name}"
            raise self.parted(f"today's deciders would add {other}", found)
        if record.cause != cause:
            found = Difference("cause", record.cause, cause)
            raise self.parted(f"today's deciders would add this {name} for another cause", found)
        self._next, self._seq = None, self._seq + 1
        return record

    def parted(self, message: str, found: Difference | None = None) -> _Parted:
        return _Parted(Finding(kind="diverged", message=message, seq=self._seq, difference=found))
