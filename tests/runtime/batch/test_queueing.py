import os

import pytest
from heragent.events.reader import LogReader
from heragent.events.run import RunAdmitted
from heragent.projections.run import Run
from heragent.runtime.batch.queueing import note_duration
from heragent.runtime.inputs.settings import usual_workers
from support.scripted import Scenario, play

NAMES = ("quick", "slow", "middling")


def starts_in(folder):
    with LogReader(folder) as log:
        names = {run_id: Run.of(log.records(run_id)).name for run_id in log.run_ids()}
        return [names[record.run_id] for record in log.records() if isinstance(record.event, RunAdmitted)]


@pytest.mark.parametrize(("workers", "order"), [("2", ["slow", "middling", "quick"]), ("1", list(NAMES))])
def test_the_runs_that_took_longest_start_first_and_results_keep_the_lists_order(tmp_path, workers, order):
    play(tmp_path / "earlier", Scenario(), names=NAMES)
    with LogReader(tmp_path / "earlier") as log:
        for run_id, seconds in zip(log.run_ids(), (5, 900, 60), strict=True):
            run = Run.of(log.records(run_id))
            run.active_seconds = seconds
            note_duration(tmp_path / "home", run)
    first = play(tmp_path / "later", Scenario(), names=NAMES, environ={"HERAGENT_MAX_WORKERS": workers})
    assert (starts_in(tmp_path / "later"), first.name) == (order, "quick")


@pytest.mark.parametrize(
    ("cores", "gigabytes", "workers"), [(2, 16, 4), (64, 256, 64), (16, 8, 2), (1, 2, 1)]
)
def test_the_usual_number_of_workers_follows_cores_and_memory(monkeypatch, cores, gigabytes, workers):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(cores))
    monkeypatch.setattr(os, "sysconf", {"SC_PAGE_SIZE": 1000, "SC_PHYS_PAGES": gigabytes * 10**6}.get)
    assert usual_workers() == workers
