"""What every event is made of."""

from typing import ClassVar

import msgspec


class Value(msgspec.Struct, frozen=True, kw_only=True):
    """A value is an immutable part of an event. A field added after a release needs a default."""


class Event(Value, frozen=True, kw_only=True):
    """An event is something that happened in a run. Each kind is named with `events.wire.named`."""

    wire_name: ClassVar[str]
    wire_version: ClassVar[int]


class Input(Event, frozen=True, kw_only=True):
    """An input is an event that may enter a stream from outside. All others come from deciders."""


class Request(Event, frozen=True, kw_only=True):
    """A request asks a worker for something.

    It stays open until exactly one outcome names it as its cause.
    """


class Outcome(Input, frozen=True, kw_only=True):
    """An outcome is a worker's answer to a request."""


class Blob(Value, frozen=True, kw_only=True):
    """A blob refers to content that the log stores once, by its SHA-256."""

    blob: str
    size: int
    # A value that is worked out while a log is read has no place in that log, so it carries its own text.
    content: str | msgspec.UnsetType = msgspec.UNSET


class Record(msgspec.Struct, frozen=True, gc=False):
    """A record is an event in its place in a stream. `cause` is the `seq` of the event that led to it."""

    run_id: str
    seq: int
    cause: int | None
    at: str
    event: Event
    hash: str = ""
    position: int = 0
