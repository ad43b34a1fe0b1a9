"""Tests that one task proved flaky, and that no other task of its repository should therefore require."""

from collections import defaultdict
from collections.abc import Iterable

from ..agents.tasks.comparison import flaky_among
from ..projections.reproduction import Reproduction
from ..projections.run import Run


class KnownFlaky:
    """A task runs most tests once a side, so only its neighbours may have seen such a test's other result."""

    def __init__(self, runs: Iterable[Run]) -> None:
        self._unread = iter(runs)  # A batch without bugs never needs them.
        self._ids = defaultdict[tuple[str | None, ...], set[str]](set)

    def among(self, ids: Iterable[str], run: Run) -> set[str]:
        for other in self._unread:
            # A run that is no task may have had a round that crashed, which would condemn every test.
            if (found := other.view(Reproduction).summary()) and found["reproduced"]:
                self._ids[_repository_of(other)].update(found["flaky"])
        return flaky_among(ids, self._ids[_repository_of(run)])


def _repository_of(run: Run) -> tuple[str | None, ...]:
    return run.target.path, run.target.url, run.target.subfolder
