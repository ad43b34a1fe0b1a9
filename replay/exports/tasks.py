"""A task as a SWE-bench instance, a row of a data set, or a Harbor task. All three grade as `grade` does."""

import json
import re
from pathlib import Path

import tomli_w
from msgspec.structs import replace

from ...agents.tasks.scripts import TaskScripts
from ...events.base import Blob
from ...events.blobs import Load
from ...events.environment import Environment
from ...events.task import Task
from ...projections.results import Json
from ...projections.setup_script import step_script
from .environment import OURS, Files, build_context, repository_name
from .grader import GRADE, grader_files, grader_step, grading_files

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


def image_name(task: Task, registry: str | None) -> str:
    """In an image's name, only two underscores may stand together."""
    name = re.sub(r"[._-]{2,}", lambda marks: marks[0] if marks[0] == "__" else "-", task.name.lower())
    return f"{(registry or 'heragent').rstrip('/')}/{name.strip('._-')}:latest"


def swebench_row(task: Task, environment: Environment, load: Load, image: str) -> Json:
    graded = [": '>>>>> Start Test Output'", GRADE, ": '>>>>> End Test Output'"]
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
        "eval_script": "\n".join(["#!/bin/bash", grading_files(task, load), "set -x", *graded, ""]),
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
        grading_files(task, load),
        f"if {GRADE}; then reward=1; else reward=0; fi",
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
