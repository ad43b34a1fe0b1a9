"""One cold batch under this release and under 0.1.0, each on an engine of its own: time, disk and levels.

Each takes two turns, in mirrored order, since a shared host's speed drifts. The ratios are of the sums.

Usage: python -m benchmarks.batch -d LIST [OPTIONS OF run]
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from .releases import HERAGENT, empty_home, first_release


def megabytes(folder: str) -> int:
    return int(subprocess.run(["du", "-smx", folder], capture_output=True, text=True).stdout.split()[0])


def turn(release: dict[str, str]) -> dict[str, Any]:
    with empty_home() as variables:
        engine = f"{variables['HERAGENT_HOME']}/engine"
        empty, began = megabytes(engine), time.perf_counter()
        command = [*HERAGENT, "run", *sys.argv[1:], "--model", "none", "--json"]
        done = subprocess.run(command, env=variables | release, stdout=subprocess.PIPE)
        seconds = time.perf_counter() - began
        results = json.loads(done.stdout)
        return {
            "seconds": round(seconds),
            "megabytes": megabytes(engine) - empty,
            "levels": {name: result["level"] for name, result in results.items()},
        }


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        old = first_release(Path(scratch))
        turns = [turn(release) for release in ({}, old, old, {})]
    today, first = turns[::3], turns[1:3]
    ratios = {
        name: round(sum(one[name] for one in today) / sum(one[name] for one in first), 2)
        for name in ("seconds", "megabytes")
    }
    print(json.dumps({"today": today, "0.1.0": first, "ratios": ratios}, indent=2))


main()
