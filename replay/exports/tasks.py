"""A task as a SWE-bench instance, a row of a data set, or a Harbor task. All three grade as `grade` does."""

import importlib.metadata
import json
import re
from pathlib import Path

import msgspec
import tomli_w
from msgspec.structs import replace

from ... import agents, events
from ...agents.setup.proposing.plan import Toolchain
from ...agents.setup.proposing.rendering import APT_INSTALL, CONDA_STEPS, toolchain_step
from ...agents.tasks.scripts import TaskScripts, giving
from ...events.base import Blob
from ...events.blobs import Load
from ...events.environment import Environment
from ...events.task import Task
from ...events.values import Step
from ...projections.check_script import check_script
from ...projections.results import Json
from ...projections.script import as_step
from ...projections.setup_script import step_script
from .environment import OURS, Files, build_context, repository_name

_GRADER = f"{OURS}/grader"
# What the grader imports, by package.
_GRADER_MODULES = {
    events: ("*.py",),
    agents: ("ports/s*.py", "judging/census.py", "judging/reports/*.py", "observing/listings.py",
             "observing/text.py", "observing/runner_hooks/*.*", "tasks/comparison.py",
             "grading/verdict.py", "grading/standalone.py"),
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
    """Returns the step that gives the grader a Python of its own, whatever the project's is."""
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
    """Returns the grader's files, which belong in OURS."""
    files: Files = {}
    for package, patterns in _GRADER_MODULES.items():
        folder = Path(package.__path__[0])
        for path in (path for pattern in patterns for path in sorted(folder.glob(pattern)) if path.is_file()):
            files[f"heragent/{path.relative_to(folder.parent)}"] = path.read_bytes()
    return files


def graded_context(task: Task, environment: Environment, load: Load) -> Files:
    """Returns a build context with neither the fix nor its tests. Tasks of one set-up share most layers."""
    steps = (grader_step(), *TaskScripts.load(task.scripts, load).first_steps)
    *shared, own = (step_script(step, environment.root).encode() for step in steps)
    ours = grader_files() | {f"shared{number}.sh": script for number, script in enumerate(shared)}
    lines = [
        *(f"RUN bash {OURS}/shared{number}.sh" for number in range(len(shared))),
        TESTBED,
        "COPY prepare.sh /tmp/",
        "RUN bash /tmp/prepare.sh && rm /tmp/prepare.sh",
    ]
    return (
        build_context(environment, *lines)
        | {f"heragent/{name}": data for name, data in ours.items()}
        | {"prepare.sh": own}
    )


def _grading(task: Task, load: Load) -> str:
    """Returns bash that leaves what the grader needs in "$given"."""
    root, settings = task.environment.root, task.settings
    plan = {"checks": task.checks, "hooked": task.hooked, "seconds": settings.test_seconds}
    settle = as_step("settle", TaskScripts.load(task.scripts, load).settle)
    files = {
        "plan.json": msgspec.json.encode(plan | task.required_tests(load)._asdict()),
        "settle.sh": step_script(settle, root).encode(),
    }
    for number, check in enumerate(task.checks):
        files[f"check{number}.sh"] = check_script(check.name, [check], root, settings.check_as_root).encode()
    return giving(files)


_MAIN = "from heragent.agents.grading.standalone import main; sys.exit(main(sys.argv[2]))"
_GRADE = f'{_GRADER}/bin/python -I -c "import sys; sys.path.insert(0, sys.argv[1]); {_MAIN}" {OURS} "$given"'


def image_name(task: Task, registry: str | None) -> str:
    """In an image's name, only two underscores may stand together."""
    name = re.sub(r"[._-]{2,}", lambda marks: marks[0] if marks[0] == "__" else "-", task.name.lower())
    return f"{(registry or 'heragent').rstrip('/')}/{name.strip('._-')}:latest"


def swebench_row(task: Task, environment: Environment, load: Load, image: str) -> Json:
    graded = [": '>>>>> Start Test Output'", _GRADE, ": '>>>>> End Test Output'"]
    required = task.required_tests(load)
    return {
        "instance_id": task.name,
        "repo": _repository(task, environment),
        "base_commit": task.base.commit or "",
        "version": task.base.describe or "0",
        "created_at": task.created_at or task.base.committed_at or "",
        "problem_statement": _text(task.statement, load),
        "patch": _text(task.fix, load),
        "test_patch": _text(task.tests, load),
        "FAIL_TO_PASS": json.dumps(required.fail_to_pass),
        "PASS_TO_PASS": json.dumps(required.pass_to_pass),
        "image": image,
        "eval_script": "\n".join(["#!/bin/bash", _grading(task, load), "set -x", *graded, ""]),
        "log_parser": "parse_log_tap",
        "eval_type": "pass_and_fail",
        "marks": json.dumps(task.marks),
        "fix_files": task.fix_files,
        "fix_lines": task.fix_lines,
    }


def harbor_task(task: Task, environment: Environment, load: Load, image: str | None) -> Files:
    """Returns every file but those of the build context. With `image`, Harbor need not build."""
    settings, statement = task.settings, _text(task.statement, load).strip()
    toml = {
        "schema_version": "1.4",
        "task": {
            "name": f"heragent/{re.sub(r'[.]+', '.', task.name).lstrip('._-')}",
            "description": statement.partition("\n")[0][:200],
        },
        "metadata": {
            "repository": _repository(task, environment),
            "commit": task.base.commit or "",
            "level": environment.level,
            "created_at": task.created_at or "",
            "marks": task.marks,
        },
        "verifier": {
            "timeout_sec": float(settings.limits.seconds + 2 * settings.test_seconds * len(task.checks))
        },
        "environment": {"build_timeout_sec": float(settings.limits.seconds * 2)}
        | ({"docker_image": image} if image else {}),
    }
    test = [
        "#!/bin/bash",
        "mkdir -p /logs/verifier",
        "echo 0 >/logs/verifier/reward.txt",
        _grading(task, load),
        f"if {_GRADE}; then reward=1; else reward=0; fi",
        'echo "$reward" >/logs/verifier/reward.txt',
    ]
    applying = TaskScripts.load(task.scripts, load).applying(load(task.fix) if task.fix else b"")
    solve = ["#!/bin/bash", "JOB=$(mktemp -d)", 'mkdir "$JOB/out"', applying]
    fail_to_pass, pass_to_pass = task.required_tests(load)
    return {
        "instruction.md": f"{statement}\n".encode(),
        "task.toml": tomli_w.dumps(toml).encode(),
        "tests/test.sh": "\n".join([*test, ""]).encode(),
        "tests/required.json": json.dumps(fail_to_pass + pass_to_pass, indent=0).encode(),
        "solution/solve.sh": "\n".join([*solve, ""]).encode(),
    }


def _repository(task: Task, environment: Environment) -> str:
    """An environment bears the name of the run that made it, which is no name for another task's folder."""
    folder = Path(environment.target.path or "").name
    return repository_name(replace(environment.target, name=folder or task.name))


def _text(blob: Blob | None, load: Load) -> str:
    return load(blob).decode(errors="replace") if blob else ""
