"""Which agents there are, and how one event becomes all the events that it causes."""

import functools
import importlib
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, TypeVar

import msgspec

from ..events.base import Event, Outcome, Record, Request
from ..events.wire import import_modules
from ..projections.stream import Stream

# Far more than any honest reaction; past it, deciders are answering each other in a circle.
MAX_REACTION = 1000

Decide = Callable[[Any, Any], Iterable[Event]]
Work = Callable[[Any, Any], Awaitable[Outcome]]
Seal = Callable[[Event, int | None], Record]
D = TypeVar("D", bound=Decide)
W = TypeVar("W", bound=Work)


class Idle(Event, frozen=True, kw_only=True):
    """Offered when a run has nothing left to wait for, to one decider after another until one acts.

    It is never stored: it follows from the events that are.
    """


_IDLE = Idle()


class Worker(msgspec.Struct, frozen=True):
    work: Work
    resumable: bool


class Roster:
    def __init__(self) -> None:
        self._deciders: list[tuple[tuple[int, str, str], tuple[type[Event], ...], Decide]] = []
        self._by_kind: dict[type[Event], list[Decide]] = {}
        self.workers: dict[type[Request], Worker] = {}

    def decider(self, *kinds: type[Event], order: int = 50) -> Callable[[D], D]:
        """Register a pure function from (run, event) to new events. A lower `order` goes first."""

        def register(decide: D) -> D:
            # By name as well, so that the order never depends on which module was imported first.
            self._add((order, decide.__module__, decide.__qualname__), kinds, decide)
            return decide

        return register

    def follow(self, policy: Iterable[tuple[int, Callable[[Any], Iterable[Event]]]]) -> None:
        """Offer `Idle` to these moves, in the order in which they are listed."""
        for place, (order, move) in enumerate(policy):
            self._add((order, __name__, f"{place:03}"), (Idle,), lambda run, _, move=move: move(run))

    def _add(self, rank: tuple[int, str, str], kinds: tuple[type[Event], ...], decide: Decide) -> None:
        self._deciders.append((rank, kinds, decide))
        self._deciders.sort(key=lambda entry: entry[0])
        self._by_kind.clear()

    def worker(self, kind: type[Request], *, resumable: bool = True) -> Callable[[W], W]:
        """Register an async function from (context, request) to an outcome.

        After a crash a resumable worker is simply asked again. For any other, the log first says
        that the request was interrupted.
        """

        def register(work: W) -> W:
            self.workers[kind] = Worker(work, resumable)
            return work

        return register

    def copy(self) -> "Roster":
        other = Roster()
        other._deciders, other.workers = list(self._deciders), dict(self.workers)
        return other

    def react(self, run: Stream, event: Event, cause: int | None, seal: Seal) -> list[Record]:
        """Fold an event into a run, then all that follows from it. The result is one transaction."""
        records = [seal(event, cause)]
        run.apply(records[0])
        for record in records:  # The list grows meanwhile.
            if len(records) > MAX_REACTION:
                raise RuntimeError(f"deciders do not come to rest after {event.wire_name}")
            for decide in self._subscribers(type(record.event)):
                if run.finished is None:
                    _add(run, decide(run, record.event), record.seq, seal, records)
            if record is records[-1] and run.is_idle:
                for decide in self._subscribers(Idle):
                    _add(run, decide(run, _IDLE), run.seq, seal, records)
                    if record is not records[-1]:
                        break
        return records

    def _subscribers(self, kind: type[Event]) -> list[Decide]:
        found = self._by_kind.get(kind)
        if found is None:
            found = self._by_kind[kind] = [
                decide
                for _, kinds, decide in self._deciders
                if (Idle in kinds if kind is Idle else issubclass(kind, kinds))
            ]
        return found


def _add(run: Stream, events: Iterable[Event], cause: int, seal: Seal, records: list[Record]) -> None:
    # Listed first, so that the run does not change under a decider that is still yielding.
    for event in list(events):
        records.append(record := seal(event, cause))
        run.apply(record)


_built_in = Roster()
decider = _built_in.decider
worker = _built_in.worker


@functools.cache
def built_in() -> Roster:
    """Every agent in `agents/deciders` and `agents/workers`, under the policy. Copy it to add your own."""
    agents = __name__.rpartition(".")[0]
    for package in ("deciders", "workers"):
        import_modules(importlib.import_module(f"{agents}.{package}"))
    _built_in.follow(importlib.import_module(f"{agents}.policy").MOVES)
    return _built_in
