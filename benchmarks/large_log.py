"""`status`, the start of `resume` and `audit` on a log of many runs, beside 0.1.0.

Usage: python -m benchmarks.large_log [RUNS]. The log repeats a run that 0.1.0 recorded.
"""

import json
import os
import resource
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from heragent.events.reader import LogReader
from heragent.replay.integrity import rechained

from .releases import HERAGENT, TOP, first_release

RECORDED = TOP / "tests/replay/recorded/0.1.0/python-cli/events.db"


def make_log(batch: Path, runs: int) -> None:
    """The last run has yet to begin."""
    batch.mkdir()
    with LogReader(RECORDED) as log:
        started, *rest = log.rows()
    db = sqlite3.connect(shutil.copy(RECORDED, batch))
    with db:
        for number in range(1, runs):
            payload = started.payload.replace('"python-cli"', f'"project{number}"')
            rows = [started._replace(payload=payload), *rest * (number < runs - 1)]
            db.executemany("INSERT INTO events VALUES (?,?,?,?,?,?,?,?,?)", rechained(rows, f"{number:012}"))
    db.close()


def timed(variables: dict[str, str], *words: str | Path) -> float:
    began = time.perf_counter()
    subprocess.run([*HERAGENT, *words], env=variables, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - began


def start_of_resume(variables: dict[str, str], batch: Path) -> float:
    """Until its first new event is in the log."""
    copy = shutil.copytree(batch, batch.with_name("copy"))
    with LogReader(copy) as log:
        last = log.last_position()
    began = time.perf_counter()
    with subprocess.Popen([*HERAGENT, "resume", copy], env=variables, stderr=subprocess.DEVNULL) as resuming:
        while not Path(copy, "events.db-wal").exists():
            time.sleep(0.01)
        with LogReader(copy) as log:
            while log.last_position() == last:
                time.sleep(0.01)
        seconds = time.perf_counter() - began
        resuming.kill()
    shutil.rmtree(copy)
    return seconds


def busy_cores(variables: dict[str, str], batch: Path) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    seconds = timed(variables, "audit", batch)
    return (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before) / seconds


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        batch, today = Path(scratch, "batch"), os.environ | {"HERAGENT_HOME": f"{scratch}/home"}
        today["PROMETHEUS_WORKING_DIRECTORY"] = f"{scratch}/work"
        first = today | first_release(Path(scratch))
        make_log(batch, int(sys.argv[1]) if sys.argv[1:] else 10_000)
        found = {
            "status in 0.1.0": timed(first, "status", batch),
            "status that makes the index": timed(today, "status", batch),
            "status": timed(today, "status", batch),
            "resume in 0.1.0": start_of_resume(first, batch),
            "resume": start_of_resume(today, batch),
            "cores busy in audit": busy_cores(today, batch),
        }
    found |= {f"{verb} ratio": found[verb] / found[f"{verb} in 0.1.0"] for verb in ("status", "resume")}
    print(json.dumps({name: round(value, 2) for name, value in found.items()}, indent=2))


main()
