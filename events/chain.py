"""Each stream is a SHA-256 chain: an event's hash covers the event and the hash before it."""

import functools
import hashlib
import time
from typing import NamedTuple

from . import wire
from .base import Event, Record
from .masking import Masker


class Row(NamedTuple):
    """A row is an event in the form in which it is stored. `position` is None until it has been stored."""

    position: int | None
    run_id: str
    seq: int
    type: str
    version: int
    cause: int | None
    at: str
    payload: str
    hash: str

    def record(self) -> Record:
        event = wire.decode(self.type, self.version, self.payload)
        return Record(self.run_id, self.seq, self.cause, self.at, event, self.hash, self.position or 0)

    def follows(self, head: str) -> bool:
        """Tells whether this row, unaltered, comes after the one whose hash is `head`."""
        _, run_id, seq, name, version, cause, at, payload, digest = self
        return digest == link(head, run_id, seq, name, version, cause, at, payload.encode())


def link(
    head: str, run_id: str, seq: int, name: str, version: int, cause: int | None, at: str, payload: bytes
) -> str:
    fields = f"{head}\n{run_id}\n{seq}\n{name}\n{version}\n{cause or ''}\n{at}\n"
    return hashlib.sha256(fields.encode() + payload).hexdigest()


def now() -> str:
    return _stamp(time.time_ns() // 1_000_000)


@functools.lru_cache(maxsize=1)
def _stamp(milliseconds: int) -> str:
    seconds, rest = divmod(milliseconds, 1000)
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(seconds))}.{rest:03}Z"


class Chain:
    """A chain is the growing end of one stream. Sequence numbers start at 1."""

    def __init__(self, run_id: str, masker: Masker, seq: int = 0, head: str = "") -> None:
        self.run_id = run_id
        self.seq = seq
        self.head = head
        self._masker = masker
        self._rows: list[Row] = []

    def seal(self, event: Event, cause: int | None, at: str | None = None) -> Record:
        """Gives an event its place. The record holds what the log will hold, so secrets are masked."""
        name, version, at = event.wire_name, event.wire_version, at or now()
        payload, altered = wire.encode(event)
        masked = self._masker.mask(payload)
        if altered or masked is not payload:
            event = wire.decode(name, version, masked)
        run_id, seq = self.run_id, self.seq + 1
        head = link(self.head, run_id, seq, name, version, cause, at, masked)
        self.seq, self.head = seq, head
        self._rows.append(Row(None, run_id, seq, name, version, cause, at, masked.decode(), head))
        return Record(run_id, seq, cause, at, event, head)

    def take(self) -> list[Row]:
        """Returns the rows that were sealed since the last call."""
        rows, self._rows = self._rows, []
        return rows
