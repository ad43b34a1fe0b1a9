"""The set-ups of a harvest. A candidate works in an earlier one's, and waits if that is still being made."""

import contextlib
from collections import defaultdict
from collections.abc import AsyncGenerator
from datetime import datetime, timedelta

import anyio

from ..agents.tasks.course import bench_of, suites_of
from ..events.base import Input
from ..events.reproduction import Bench, BenchOffered
from ..events.run import BudgetSpent
from ..projections.reproduction import Reproduction
from ..projections.run import Run
from .offers import project_of

MAX_AGE = timedelta(days=180)
MAX_FAILURES = 3
FAILURES_HOLD = timedelta(days=30)


class Benches:
    def __init__(self) -> None:
        self.all_noted = anyio.Event()  # Set once the runs that had finished before have been read.
        self._made = defaultdict[str, list[tuple[datetime, Bench]]](list)
        self._failed = defaultdict[str, list[tuple[datetime, str]]](list)
        self._making: dict[str, anyio.Event] = {}

    def note(self, run: Run) -> None:
        if not (date := _date_of(run)) or not run.finished or run.bench or not run.checkout:
            return
        if run.image and run.standing.tests.passed and suites_of(run):
            self._made[project_of(run)].append((date, bench_of(run)))
        else:
            self._failed[project_of(run)].append((date, run.name))

    @contextlib.asynccontextmanager
    async def turn(self, run: Run) -> AsyncGenerator[Input | None]:
        """What the run is to be told before it begins. Note it before leaving."""
        date, project = _date_of(run), project_of(run)
        if date is None or run.bench or run.out_of_budget:
            yield None
            return
        await self.all_noted.wait()
        while not run.admitted and not self._news(project, date) and project in self._making:
            await self._making[project].wait()
        news = None if run.admitted else self._news(project, date)
        if news or project in self._making:
            yield news
            return
        self._making[project] = anyio.Event()
        try:
            yield None
        finally:
            self._making.pop(project).set()

    def _news(self, project: str, date: datetime) -> Input | None:
        earlier = [made for made in self._made[project] if timedelta() <= date - made[0] <= MAX_AGE]
        if earlier:
            return BenchOffered(bench=max(reversed(earlier), key=lambda made: made[0])[1])
        failed = [name for at, name in self._failed[project] if abs(date - at) <= FAILURES_HOLD]
        if len(failed) >= MAX_FAILURES:
            return BudgetSpent(
                reason=f"{len(failed)} neighbouring commits could not be set up, such as {failed[0]}"
            )
        return None


def _date_of(run: Run) -> datetime | None:
    started = run.view(Reproduction).started
    return (
        datetime.fromisoformat(started.created_at)
        if started and started.is_harvested and started.created_at
        else None
    )
