"""A task as a SWE-bench instance, a row of a data set, or a Harbor task. All three grade as `grade` does."""

import importlib.metadata
import json
import re
from pathlib import Path

import msgspec

from ... import agents, events
from ...agents.setup.proposing.plan import Toolchain
from ...agents.setup.proposing.rendering import APT_INSTALL, CONDA_STEPS, toolchain_step
from ...agents.tasks.kit import SCRATCH, writing
from ...events.reader import LogReader
from ...events.values import Step
from ...projections.check_script import check_script
from ...projections.reproduction import Reproduction
from ...projections.results import Json
from ...projections.run import Run
from ...projections.script import as_step
from ...projections.setup_script import step_script
from ..tasks import Task
from .environment import OURS, Files, build_context, repository_name

_GRADER = f"{OURS}/grader"
# What the grader imports, by package.
_GRADER_MODULES = {
    events: ("*.py",),
    agents: ("ports/s*.py", "judging/census.py", "judging/reports/*.py", "observing/listings.py",
             "observing/text.py", "observing/runner_hooks/*.*", "tasks/comparison.py", "tasks/grading.py"),
}  # fmt: skip
TESTBED = "RUN ln -s /app /testbed"  # Where SWE-bench's harness applies a patch.
DATASET_CARD = """\
---
configs:
- config_name: default
  data_files:
  - split: train
    path: tasks.jsonl
---

Tasks that HerAgent made from repositories' histories. The columns are SWE-bench's, with marks of quality.
`FAIL_TO_PASS`, `PASS_TO_PASS` and `marks` are JSON lists. Each task's code is under its repository's licence.
"""


def grader_step() -> Step:
    """A Python of its own, whatever the project's is."""
    pins = " ".join(f"{name}=={importlib.metadata.version(name)}" for name in ("msgspec", "defusedxml"))
    newer = [*CONDA_STEPS, toolchain_step(Toolchain(name="grader-python", why="", conda=("python=3.12",)))]
    return as_step(
        "task:grader",
        f"""\
cd /
{APT_INSTALL} python3-venv
python=/usr/bin/python3
if "$python" -c 'import sys; sys.exit(sys.version_info >= (3, 11))'; then
{chr(10).join(f"[ -e /opt/{step.name} ] || {{ {step.command}; }}" for step in newer)}
python=/opt/grader-python/bin/python
fi
"$python" -I -m venv {_GRADER}
{_GRADER}/bin/python -I -m pip install --quiet --no-cache-dir {pins}""",
    )


def grader_files() -> Files:
    """They belong in OURS."""
    files: Files = {"grade.py": Path(__file__).with_name("grade.py.txt").read_bytes()}
    for package, patterns in _GRADER_MODULES.items():
        folder = Path(package.__path__[0])
        for path in (path for pattern in patterns for path in sorted(folder.glob(pattern)) if path.is_file()):
            files[f"heragent/{path.relative_to(folder.parent)}"] = path.read_bytes()
    return files


def graded_context(owner: Run, log: LogReader, task: Task) -> Files:
    """It holds neither the fix nor its tests. Tasks of one set-up differ only in their last layers."""
    *shared, own = (
        step_script(step, task.bench.root).encode() for step in (grader_step(), *task.kit.first_steps)
    )
    ours = grader_files() | {f"shared{number}.sh": script for number, script in enumerate(shared)}
    lines = [
        *(f"RUN bash {OURS}/shared{number}.sh" for number in range(len(shared))),
        TESTBED,
        "COPY prepare.sh /tmp/",
        "RUN bash /tmp/prepare.sh && rm /tmp/prepare.sh",
    ]
    return (
        build_context(owner, log, *lines)
        | {f"heragent/{name}": data for name, data in ours.items()}
        | {"prepare.sh": own}
    )


def _grading(run: Run, task: Task) -> str:
    """Bash that leaves what the grader needs in "$given"."""
    root = task.bench.root
    plan = {
        "checks": task.checks,
        "witnessed": task.witnessed,
        "seconds": run.settings.test_seconds,
        "fail_to_pass": task.fail_to_pass,
        "pass_to_pass": task.pass_to_pass,
    }
    files = {
        "plan.json": msgspec.json.encode(plan),
        "settle.sh": step_script(as_step("settle", task.kit.settle), root).encode(),
    }
    for number, check in enumerate(task.checks):
        files[f"check{number}.sh"] = check_script(
            check.name, [check], root, run.settings.check_as_root
        ).encode()
    return f"{SCRATCH}\n{writing(files)}"


_GRADE = f'{_GRADER}/bin/python -E -s {OURS}/grade.py "$given"'


def image_name(task: Task, registry: str | None) -> str:
    """In an image's name, only two underscores may stand together."""
    name = re.sub(r"[._-]{2,}", lambda marks: marks[0] if marks[0] == "__" else "-", task.name.lower())
    return f"{(registry or 'heragent').rstrip('/')}/{name.strip('._-')}:latest"


def swebench_row(run: Run, task: Task, image: str) -> Json:
    graded = [": '>>>>> Start Test Output'", _GRADE, ": '>>>>> End Test Output'"]
    facts = run.view(Reproduction).task_summary()
    return {
        "instance_id": task.name,
        "repo": repository_name(run),
        "base_commit": (run.checkout and run.checkout.commit) or "",
        "version": (run.checkout and run.checkout.describe) or "0",
        "created_at": facts["created_at"] or (run.checkout and run.checkout.committed_at) or "",
        "problem_statement": task.problem,
        "patch": task.patch.decode(errors="replace"),
        "test_patch": task.test_patch.decode(errors="replace"),
        "FAIL_TO_PASS": json.dumps(task.fail_to_pass),
        "PASS_TO_PASS": json.dumps(task.pass_to_pass),
        "image": image,
        "eval_script": "\n".join(["#!/bin/bash", _grading(run, task), "set -x", *graded, ""]),
        "log_parser": "parse_log_tap",
        "eval_type": "pass_and_fail",
        "marks": json.dumps(facts["marks"]),
        "fix_files": facts["fix_files"],
        "fix_lines": facts["fix_lines"],
    }


def harbor_task(run: Run, task: Task, image: str | None) -> Files:
    """All but the build context. With `image`, Harbor need not build."""
    settings, facts = run.settings, run.view(Reproduction).task_summary()
    toml = f"""\
schema_version = "1.4"

[task]
name = "heragent/{re.sub(r"[.]+", ".", task.name).lstrip("._-")}"
description = {json.dumps(task.problem.strip().partition(chr(10))[0][:200], ensure_ascii=False)}

[metadata]
repository = {json.dumps(repository_name(run), ensure_ascii=False)}
commit = "{re.sub(r"[^0-9a-f]", "", (run.checkout and run.checkout.commit) or "")}"
level = "{run.standing.level}"
created_at = {json.dumps(facts["created_at"] or "")}
marks = {json.dumps(facts["marks"])}

[verifier]
timeout_sec = {float(settings.limits.seconds + 2 * settings.test_seconds * len(task.checks))}

[environment]
build_timeout_sec = {float(settings.limits.seconds * 2)}
{f"docker_image = {json.dumps(image)}" if image else ""}
"""
    test = [
        "#!/bin/bash",
        "mkdir -p /logs/verifier",
        "echo 0 >/logs/verifier/reward.txt",
        _grading(run, task),
        f"if {_GRADE}; then reward=1; else reward=0; fi",
        'echo "$reward" >/logs/verifier/reward.txt',
    ]
    solve = ["#!/bin/bash", "JOB=$(mktemp -d)", 'mkdir "$JOB/out"', task.kit.applying(task.patch)]
    return {
        "instruction.md": f"{task.problem.strip()}\n".encode(),
        "task.toml": toml.encode(),
        "tests/test.sh": "\n".join([*test, ""]).encode(),
        "tests/required.json": json.dumps(task.fail_to_pass + task.pass_to_pass, indent=0).encode(),
        "solution/solve.sh": "\n".join([*solve, ""]).encode(),
    }
