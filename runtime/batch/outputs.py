"""Keeps a batch's output files in step with its log. None of them is ever read back."""

import time
from collections.abc import Container
from pathlib import Path

from ...events.reader import LogReader
from ...projections.kinds import state_of
from ...projections.results import Json, result_of
from ...projections.state import RunState
from ...replay.index import LEAST_RUNS, add_to_index, is_indexed
from ...replay.integrity import refuse_if_altered
from ...replay.outputs import write_project, write_results


class Outputs:
    def __init__(self, log: LogReader, folder: Path, checked: Container[str] | None = None) -> None:
        """Opens a batch's outputs. With `checked`, the chain of any other run is checked as it is read."""
        self._log = log
        self._folder = folder
        # Results are by run id, in the order of the list. A run that is still unread has None.
        self._results: dict[str, Json | None] = {}
        self._checked = checked
        self._unindexed: dict[str, Json] = {}
        self._due = 0.0

    def expect(self, run_ids: list[str]) -> None:
        self._results = {run_id: self._results.get(run_id) for run_id in run_ids}

    def unread(self) -> list[str]:
        return [run_id for run_id, result in self._results.items() if result is None]

    def read(self, run_id: str) -> RunState:
        """Reads a run, and writes its files if it has finished.

        A kill can come between a run's last commit and its files.
        """
        run = self._fold(run_id)
        if run.finished:
            write_project(run, self._log, self._folder, keep_edits=True)
        self._keep(run)
        return run

    def note(self, run: RunState) -> None:
        # The files come first, since a published entry says that they are there.
        write_project(run, self._log, self._folder)
        self._keep(run)
        if time.monotonic() >= self._due:
            self.publish()

    def results(self) -> dict[str, Json]:
        """Returns every run's result, by project name."""
        for run_id in self.unread():
            self._keep(self._fold(run_id))
        return {result["project_name"]: result for result in self._results.values() if result}

    def publish(self) -> None:
        """Writes the batch's results.

        Until every run has been read, the older file stays, since it is better than one with runs missing.
        """
        add_to_index(self._log, self._unindexed)
        self._unindexed = {}
        if self.unread():
            return
        began = time.monotonic()
        write_results(self.results().values(), self._folder)
        # With thousands of runs the file is large, so rewriting it gets a twentieth of the time at most.
        took = time.monotonic() - began
        self._due = began + took * 20 if took > 0.05 else 0

    def _fold(self, run_id: str) -> RunState:
        if self._checked is not None and run_id not in self._checked:
            refuse_if_altered(self._log, [run_id])
        return state_of(self._log.records(run_id))

    def _keep(self, run: RunState) -> None:
        result = self._results[run.run_id] = result_of(run)
        if is_indexed(run) and len(self._results) >= LEAST_RUNS:
            self._unindexed[run.head] = result
