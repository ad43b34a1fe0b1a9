"""The grader that an exported image carries. It prints each test's result as a TAP line.

It grades what is in /app, offline and by the same verdict function as `heragent grade`.
"""

import os
import subprocess
import tempfile
from pathlib import Path

import msgspec

from ...events.commands import CommandFinished
from ...events.values import Check
from ..judging.census import census, is_hooked
from ..observing.runner_hooks import hook_files, with_hooks
from ..observing.text import readable
from ..tasks.comparison import Suite, suite_of
from .verdict import failed_requirements, passed_tests


class Plan(msgspec.Struct):
    checks: list[Check]
    hooked: list[str]
    seconds: float
    fail_to_pass: list[str]
    pass_to_pass: list[str]


class NoFiles:
    """The tree of a grade: its required tests are named, so none need be looked for in files."""

    folder = Path("/app")
    paths: tuple[str, ...] = ()

    def read(self, path: str, limit: int) -> bytes:
        return b""


def run(command: str, files: dict[str, bytes]) -> tuple[int, str, dict[str, bytes]]:
    with tempfile.TemporaryDirectory() as name, tempfile.TemporaryFile() as output:
        job = Path(name)
        (job / "out").mkdir()
        for path, content in files.items():
            (job / path).write_bytes(content)
        subprocess.call(["chmod", "-R", "a+rX", job])
        (job / "out").chmod(0o777)
        code = subprocess.call(
            ["bash", "-c", command],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=os.environ | {"JOB": name},
        )
        output.seek(0)
        text = readable(output.read())
        left = {
            str(path.relative_to(job / "out")): path.read_bytes()
            for path in (job / "out").rglob("*")
            if path.is_file()
        }
    for line in text.split("\n"):
        # Nothing that a test prints may be taken for a result or a marker.
        print("#", line.replace(">>>>>", ">"))
    return code, text, left


def suite_for(plan: Plan, check: Check, script: bytes) -> Suite:
    command = (
        with_hooks(check.report, plan.seconds)[0]
        if check.report
        else 'REPORTS="$JOB/out" bash "$JOB/check.sh"'
    )
    code, text, files = run(command, hook_files() | {"check.sh": script})
    if check.name in plan.hooked and not is_hooked(files):
        return Suite({}, is_whole=False)
    tests = census(check, code, text, files, (), NoFiles()) if check.report else None
    return suite_of(check, CommandFinished(exit_code=code, is_hooked=is_hooked(files)), tests, "")


def main(folder: str) -> int:
    """Returns 0 only if every required test passed. The folder holds plan.json and the scripts."""
    given = Path(folder)
    plan = msgspec.json.decode((given / "plan.json").read_bytes(), type=Plan)
    _, _, left = run('bash "$JOB/settle.sh"', {"settle.sh": (given / "settle.sh").read_bytes()})
    status = readable(left.get("task.status", b"")).strip()
    scripts = [(given / f"check{number}.sh").read_bytes() for number in range(len(plan.checks))]
    # After a failed build, the tests would be those of an older one.
    suites = (
        [suite_for(plan, *pair) for pair in zip(plan.checks, scripts, strict=True)]
        if status.startswith("ready")
        else []
    )
    passed = passed_tests(suites)
    for number, name in enumerate([*plan.fail_to_pass, *plan.pass_to_pass], 1):
        print("ok" if name in passed else "not ok", number, " ".join(name.splitlines()))
    reason, failed = failed_requirements(suites, plan.fail_to_pass, plan.pass_to_pass)
    print("#", status, "-", reason)
    return int(bool(failed))
