"""The runtime beside its peers, interleaved, each turn in a process of its own. Run it with scripts/bench."""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from . import peers
from .workload import RESULT_BYTES, Workload

CONTESTANTS = ("heragent", "langgraph", "langgraph_async", "dbos", "eventsourcing", "sqlite")
Figures = dict[str, Any]


def turn(name: str, runs: int, steps: int) -> Figures:
    load = Workload(runs, steps, timed=runs * steps < 100_000)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if name == "heragent":
            from . import ours

            seconds = ours.heragent(folder, load)
            figures = {
                "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
                "disk": sum(file.stat().st_size for file in folder.iterdir()) / (load.made * RESULT_BYTES),
                "replay": peers.raw_read_seconds(folder) / ours.replay_seconds(folder),
            }
        else:
            seconds, figures = getattr(peers, name)(folder, load), {}
    if load.made != runs * steps:
        raise SystemExit(f"{name} made {load.made} steps, not {runs * steps}")
    return figures | {"rate": load.made / seconds, "p99_ms": load.p99_latency_ms()}


def in_process(name: str, runs: int, steps: int) -> Figures:
    print(f"{name}: {runs} runs of {steps} steps", file=sys.stderr)
    command = [sys.executable, "-m", "benchmarks.durable", "--turn", name, str(runs), str(steps)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1])


def contest(runs: int, steps: int, rounds: int) -> dict[str, Figures]:
    """Medians. LangGraph's rate is its faster mode's. Only in `sync` does a step end on disk."""
    turns = [{name: in_process(name, runs, steps) for name in CONTESTANTS} for _ in range(rounds)]
    found = {
        name: {key: statistics.median(one[name][key] for one in turns) for key in turns[0][name]}
        for name in CONTESTANTS
    }
    eager = found.pop("langgraph_async")
    found["langgraph"] |= {
        "rate": max(found["langgraph"]["rate"], eager["rate"]),
        "eager_ms": eager["p99_ms"],
    }
    return found


def start_up_seconds() -> Figures:
    commands = {
        "heragent": [str(Path(sys.executable).with_name("heragent")), "--help"],
        "langgraph": [sys.executable, "-c", "import langgraph.graph"],
    }
    times: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(5):
        for name, command in commands.items():
            began = time.perf_counter()
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            times[name].append(time.perf_counter() - began)
    return {name: statistics.median(taken) for name, taken in times.items()}


def measure(rounds: int) -> Figures:
    many, one = contest(64, 20, rounds), contest(1, 200, rounds)
    long = in_process("heragent", 64, 200)
    return {
        "steps_per_second": {name: round(found["rate"]) for name, found in many.items()},
        "single_run_steps_per_second": {name: round(found["rate"]) for name, found in one.items()},
        "p99_step_latency_ms": {name: many[name]["p99_ms"] for name in ("heragent", "langgraph")}
        | {"langgraph_without_waiting_for_disk": many["langgraph"]["eager_ms"]},
        "disk_per_payload_byte": {"20_steps": many["heragent"]["disk"], "200_steps": long["disk"]},
        "replay_speed_to_raw_reading": long["replay"],
        "peak_mb_for_1000_runs_of_200_steps": in_process("heragent", 1000, 200)["peak_mb"],
        "start_up_seconds": start_up_seconds(),
    }


def table(found: Figures) -> str:
    many, one = found["steps_per_second"], found["single_run_steps_per_second"]
    latency, start = found["p99_step_latency_ms"], found["start_up_seconds"]
    targets = {"langgraph": 25, "dbos": 50, "eventsourcing": 5, "sqlite": 0.33}
    rows = [
        *(
            (f"64 runs: steps a second / {n}", many["heragent"] / many[n], f">= {t}")
            for n, t in targets.items()
        ),
        *((f"1 run: steps a second / {n}", one["heragent"] / one[n], ">= 3") for n in ("langgraph", "dbos")),
        ("p99 step latency / langgraph", latency["heragent"] / latency["langgraph"], "<= 0.1"),
        *((f"disk / payload, {n}", value, "<= 1.5") for n, value in found["disk_per_payload_byte"].items()),
        ("verified replay speed / raw reading", found["replay_speed_to_raw_reading"], ">= 0.25"),
        ("MB for 1,000 runs of 200 steps", found["peak_mb_for_1000_runs_of_200_steps"], "< 250"),
        ("--help / importing langgraph", start["heragent"] / start["langgraph"], "<= 0.2"),
    ]
    return "\n".join(f"{name:<44}{value:>8.2f}   target {target}" for name, value, target in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--turn", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.turn:
        name, runs, steps = options.turn
        print(json.dumps(turn(name, int(runs), int(steps))))
        return
    found = measure(options.rounds)
    print(table(found), file=sys.stderr if options.json else sys.stdout)
    if options.json:
        print(json.dumps(found, indent=2))


main()
