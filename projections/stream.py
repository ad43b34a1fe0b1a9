"""What the engine needs to know of any run: which requests are open, and whether it goes on."""

from collections.abc import Callable
from typing import Any, ClassVar, Protocol, TypeVar

from ..events.base import Event, Outcome, Record, Request
from ..events.run import RunAdmitted, RunFinished, RunResumed, RunSuspended


class Projection(Protocol):
    """A projection is state that follows from events alone. It is made with no arguments."""

    def apply(self, record: Record) -> None: ...


P = TypeVar("P", bound=Projection)
Handler = TypeVar("Handler", bound=Callable[..., None])


def on(*kinds: type[Event]) -> Callable[[Handler], Handler]:
    """Marks a method of a `Fold` as the one that takes these events, as `(event, record)`."""

    def mark(handler: Handler) -> Handler:
        vars(handler)["kinds"] = kinds
        return handler

    return mark


class Fold:
    """A fold is a projection that sends each event to the methods marked for its type."""

    _handlers: ClassVar[dict[type[Event], list[Callable[..., None]]]] = {}

    def __init_subclass__(cls) -> None:
        cls._handlers = {}

    def apply(self, record: Record) -> None:
        kind = type(record.event)
        handlers = self._handlers.get(kind)
        if handlers is None:
            members: list[Any] = [
                member for cls in reversed(type(self).mro()) for member in vars(cls).values()
            ]
            handlers = self._handlers[kind] = [
                member for member in members if issubclass(kind, getattr(member, "kinds", ()))
            ]
        for handler in handlers:
            handler(self, record.event, record)


class Stream(Fold):
    def __init__(self) -> None:
        self.run_id = ""
        self.seq = 0
        self.head = ""
        self.open: dict[int, Request] = {}
        self.answered: Request | None = None  # The newest outcome answers this request.
        self.admitted = False
        self.suspended: str | None = None
        self.finished: RunFinished | None = None

    def apply(self, record: Record) -> None:
        self.run_id, self.seq, self.head = record.run_id, record.seq, record.hash
        event = record.event
        if isinstance(event, Request):
            self.open[record.seq] = event
        elif isinstance(event, Outcome):
            self.answered = self.open.pop(record.cause or 0, None)
        super().apply(record)

    @property
    def is_active(self) -> bool:
        return self.admitted and self.suspended is None and self.finished is None

    @property
    def is_idle(self) -> bool:
        return not self.open and self.is_active

    @on(RunAdmitted, RunResumed)
    def _go(self, event: Event, record: Record) -> None:
        self.admitted, self.suspended = True, None

    @on(RunSuspended)
    def _pause(self, event: RunSuspended, record: Record) -> None:
        self.suspended = event.reason

    @on(RunFinished)
    def _end(self, event: RunFinished, record: Record) -> None:
        self.finished = event
