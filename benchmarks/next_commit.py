"""A second commit of a repository beside the first, on an engine that starts empty. Tests are left out.

Usage: python -m benchmarks.next_commit TARGET@COMMIT TARGET@LATER [OPTIONS OF run]
"""

import json
import subprocess
import sys
from datetime import datetime
from pathlib import Path

from heragent.events.base import Outcome
from heragent.events.commands import CommandRequested
from heragent.events.reader import LogReader

from .releases import HERAGENT, empty_home

TESTS = ("check", "retest", "listing", "control")


def seconds_without_tests(batch: Path) -> float:
    with LogReader(batch) as log:
        records = {record.seq: record for record in log.records()}
    moments = {seq: datetime.fromisoformat(record.at).timestamp() for seq, record in records.items()}
    testing = sum(
        moments[seq] - moments[record.cause]
        for seq, record in records.items()
        if isinstance(record.event, Outcome)
        and record.cause
        and isinstance(asked := records[record.cause].event, CommandRequested)
        and asked.purpose in TESTS
    )
    return moments[max(moments)] - moments[1] - testing


def main() -> None:
    seconds, levels = list[float](), list[str]()
    with empty_home() as variables:
        for number, target in enumerate(sys.argv[1:3]):
            batch = Path(variables["HERAGENT_HOME"], f"batch{number}")
            command = [*HERAGENT, "run", target, *sys.argv[3:], "--model", "none", "--out", batch, "--json"]
            [result] = json.loads(
                subprocess.run(command, env=variables, stdout=subprocess.PIPE).stdout
            ).values()
            seconds.append(round(seconds_without_tests(batch), 1))
            levels.append(result["level"])
    print(json.dumps({"seconds": seconds, "levels": levels, "ratio": round(seconds[1] / seconds[0], 2)}))


main()
