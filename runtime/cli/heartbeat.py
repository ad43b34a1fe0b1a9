"""What runs are doing between their events, so that a long command does not look like a hang."""

import time
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import anyio

from ...agents.observing.text import readable
from ...projections.kinds import setup_of
from ...projections.narration import activity
from ...projections.state import RunState
from ...replay.tables import duration
from ..batch.batch import Batch

_ANSWER_SECONDS = 10
_LINE_CHARACTERS = 160


@runtime_checkable
class Watchable(Protocol):
    """A watchable sandbox can show a job's output before the job ends.

    A user's own sandbox need not be one.
    """

    async def latest_output(self, batch: str, run: str) -> bytes: ...


@dataclass
class Work:
    name: str
    level: str
    doing: str
    since: float
    last_line: str = ""

    @property
    def took(self) -> str:
        return duration(time.monotonic() - self.since)


class Heartbeat:
    def __init__(self, batch: Batch) -> None:
        self.working: dict[tuple[str, str], Work] = {}  # The key is the batch and the run.
        self._batch = batch

    def note(self, run: RunState) -> None:
        if run.is_active:
            doing = ", ".join(map(activity, run.open.values()))
            level = setup.standing.level if (setup := setup_of(run)) else "none"
            self.working[run.batch, run.run_id] = Work(run.name, level, doing, time.monotonic())
        else:
            self.working.pop((run.batch, run.run_id), None)

    async def quiet_for(self, seconds: float) -> list[Work]:
        """Returns the work that has had no event for so long, with its last line brought up to date."""
        found: list[Work] = []
        for key, work in list(self.working.items()):
            if time.monotonic() - work.since >= seconds:
                work.last_line = await self._last_line(*key)
                found += [work] if self.working.get(key) is work else []
        return found

    async def _last_line(self, batch: str, run: str) -> str:
        if isinstance(sandbox := self._batch.sandbox, Watchable):
            with anyio.move_on_after(_ANSWER_SECONDS):
                output = self._batch.masker.mask(await sandbox.latest_output(batch, run))
                return readable(output).strip().rpartition("\n")[2].strip()[:_LINE_CHARACTERS]
        return ""
