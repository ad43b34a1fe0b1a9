"""What a worker is given beside its request."""

from collections.abc import Callable, Coroutine, Mapping
from typing import Any, Generic, TypeVar

from ..events.base import Blob
from ..events.blobs import Packed, pack
from ..events.masking import Masker
from ..events.reader import LogReader
from ..projections.stream import Stream

S = TypeVar("S", bound=Stream, covariant=True)
P = TypeVar("P", bound=Stream)
T = TypeVar("T")
Ports = Mapping[Any, object]


class Context(Generic[S]):
    __slots__ = ("_log", "_ports", "after_commit", "blobs", "masker", "resumed", "run", "seq")

    def __init__(self, run: S, seq: int, resumed: bool, ports: Ports, log: LogReader, masker: Masker) -> None:
        self.run = run  # A worker may read the run, and must never change it.
        self.seq = seq  # This is the sequence number of the request.
        self.resumed = resumed  # The request was already open when this process took the run over.
        self.masker = masker
        self.blobs: list[Packed] = []
        self.after_commit: list[Callable[[], Coroutine[Any, Any, None]]] = []
        self._ports = ports
        self._log = log

    def about(self, part: P) -> "Context[P]":
        """Returns the context of the same request, for a worker that knows only one part of the run."""
        other = Context(part, self.seq, self.resumed, self._ports, self._log, self.masker)
        other.blobs, other.after_commit = self.blobs, self.after_commit
        return other

    def port(self, kind: Callable[..., T]) -> T:
        """Returns the adapter behind a port's Protocol."""
        adapter: Any = self._ports[kind]
        return adapter

    def store(self, data: bytes) -> Blob:
        """Stores content with its secrets masked. The blob is committed together with the outcome."""
        blob, packed = pack(self.masker.mask(data))
        self.blobs.append(packed)
        return blob

    def load(self, blob: Blob) -> bytes:
        return self._log.load(blob)
