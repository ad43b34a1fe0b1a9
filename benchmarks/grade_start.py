"""The time to start a grade, in a small batch of tasks and in a large one.

Usage: python -m benchmarks.grade_start [OPTION...]. The options go to `heragent harvest`, which finds the
bundled history's tasks. The batches repeat the last of them under other names.
"""

import json
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from heragent.events.reader import LOG_NAME, LogReader
from heragent.replay.integrity import rechained

from .releases import HERAGENT, TOP

SIZES, TURNS = (100, 10_000), 5


def repeated(tasks: Path, name: str, size: int) -> Path:
    batch = shutil.copytree(tasks, tasks.with_name(f"tasks-{size}"))
    with LogReader(tasks) as log:
        rows = list(log.rows(log.run_ids()[-1]))
    db = sqlite3.connect(batch / LOG_NAME)
    with db:
        for number in range(size):
            renamed = [row._replace(payload=row.payload.replace(name, f"task-{number}")) for row in rows]
            db.executemany(
                "INSERT INTO events VALUES (?,?,?,?,?,?,?,?,?)", rechained(renamed, f"{number:012}")
            )
    db.close()
    return batch


def start_of_grade(batch: Path, name: str, patch: Path, options: list[str]) -> float:
    """Returns the seconds until the grade reports its first command. It must then resolve its task."""
    words = ["grade", batch, name, "--patch", patch, "--out", tempfile.mkdtemp(dir=batch.parent), *options]
    began = time.perf_counter()
    command = [*HERAGENT, *words, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as grading:
        assert grading.stderr
        next(line for line in grading.stderr if "running after" in line)
        seconds = time.perf_counter() - began
        assert json.loads(grading.communicate()[0])[0]["resolved"]
    return seconds


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        slugs, tasks, options = Path(scratch, "slugs"), Path(scratch, "tasks"), sys.argv[1:]
        subprocess.run([TOP / "examples/make-history", slugs], check=True, stdout=subprocess.DEVNULL)
        harvest = [*HERAGENT, "harvest", slugs, "--out", tasks, "--json", *options]
        *_, name = json.loads(subprocess.run(harvest, check=True, capture_output=True).stdout)
        batches = {size: repeated(tasks, name, size) for size in SIZES}
        times: dict[int, list[float]] = {size: [] for size in SIZES}
        for _ in range(TURNS):
            for size, batch in batches.items():
                times[size].append(
                    start_of_grade(batch, f"task-{size - 1}", tasks / name / "fix.patch", options)
                )
    small, large = (statistics.median(times[size]) for size in SIZES)
    found = {
        f"seconds with {SIZES[0]} tasks": small,
        f"seconds with {SIZES[1]} tasks": large,
        "ratio": large / small,
    }
    print(json.dumps({name: round(value, 2) for name, value in found.items()}, indent=2))


main()
