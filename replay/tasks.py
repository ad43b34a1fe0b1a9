"""A finished run as a task: what `grade` and the exports need of it."""

import re

import msgspec

from ..agents.ports.source import Sources
from ..agents.tasks.course import bench_of
from ..agents.tasks.kit import Kit, kit_for
from ..events.base import Blob
from ..events.reader import LogReader
from ..events.reproduction import Bench
from ..events.values import Check
from ..projections.reproduction import Reproduction
from ..projections.run import Run
from .flaky import KnownFlaky
from .outputs import tests_of


class Task(msgspec.Struct, kw_only=True):
    name: str
    problem: str
    patch: bytes = b""
    test_patch: bytes = b""
    fail_to_pass: list[str]
    pass_to_pass: list[str]
    checks: list[Check]
    witnessed: list[str]  # The names of the checks whose tests were seen one by one.
    bench: Bench
    kit: Kit


def task_name(run: Run) -> str:
    """Fit for a file, and in lower case for an image."""
    started = run.view(Reproduction).started
    given = re.sub(r"[^\w.-]+", "-", started.instance_id if started else "", flags=re.ASCII).strip("-.")
    return given or re.sub(r"[^a-z0-9_.-]+", "-", run.started.folder.lower()).strip("-._") or run.run_id


async def task_of(run: Run, log: LogReader, sources: Sources, known: KnownFlaky) -> Task | None:
    """From a reproduction, a bug to fix. From any other run, tests to keep passing. None without tests."""

    def load(blob: Blob | None) -> bytes:
        return log.load(blob) if blob else b""

    state = run.view(Reproduction)
    found = state.summary()
    # Without a fix, its tests were seen to fail but never to pass, so it may have no solution.
    is_task = found["reproduced"] and found["fix"] if found else run.standing.testable.verdict == "passed"
    if not (is_task and run.finished and run.checkout):
        return None
    patch, tests = load(state.started and state.started.patch), load(state.test_patch)
    if state.kit and state.kit.kit:
        kit = msgspec.json.decode(load(state.kit.kit), type=Kit)
    else:
        kit = kit_for(bench_of(run), (await sources.open(run.target, run.checkout)).paths, patch, tests)
    template = f"{run.name} is set up in /app, and its tests pass. They must still pass when you finish."
    passing = (test["id"] for test in tests_of(run, log) if test["status"] == "passed")
    kept = found["PASS_TO_PASS"] if found else list(passing)
    flaky = known.among(kept, run) if found else set[str]()
    return Task(
        name=task_name(run),
        problem=load(state.started.problem).decode(errors="replace") if state.started else template,
        patch=patch,
        test_patch=tests,
        fail_to_pass=found["FAIL_TO_PASS"] if found else [],
        pass_to_pass=[id for id in kept if id not in flaky],
        checks=list(state.verdict.checks)
        if state.verdict
        else [one.check for one in run.standing.testable.evidence],
        witnessed=sorted(
            {
                ran.request.check.name
                for ran in state.checks_on("after")
                if ran.request.check and ran.result.is_witnessed
            }
        ),
        bench=bench_of(run),
        kit=kit,
    )
