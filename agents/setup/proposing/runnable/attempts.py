"""A call that is worth starting once, to see whether it works, fails or serves."""

import msgspec

from .....events.values import Check, Source
from .....projections.script import digest
from ....reading.transcripts import Line


class Attempt(msgspec.Struct, frozen=True, kw_only=True):
    title: str
    command: str  # It starts in an empty folder.
    source: Source
    files: dict[str, str] = msgspec.field(default_factory=dict[str, str])
    before: str = ""
    check: Check | None = None  # What would show that it did work, if it ends by itself.
    line: Line | None = None  # Where the docs show it.
    is_slow: bool = False  # It is likely to be a server.

    @property
    def key(self) -> str:
        return digest(self.command, self.files, self.before)[:12]
