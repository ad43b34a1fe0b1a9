"""Whatever a repository's files hold, reading them ends in a plan or in a named fault."""

import contextlib
import json
import random

import pytest
from heragent.events.errors import BadInput
from support.python_projects import bash, planned, project, step

KEYS = """
    project.name project.requires-python project.dependencies project.optional-dependencies.test
    project.scripts.a dependency-groups.test build-system.requires build-system.build-backend
    tool.poetry.dependencies.a tool.poetry.dependencies.python tool.poetry.packages tool.poetry.extras.test
    tool.poetry.group.dev.dependencies.a tool.setuptools.packages tool.setuptools.package-dir
    tool.hatch.envs.test tool.pytest.ini_options.addopts tool.pytest.ini_options.python_files
    tool.tox.env_run_base.commands tool.tox.env_run_base.deps
"""
VALUES = [
    '""',
    "7",
    "true",
    '"^"',
    '"*"',
    '"a b"',
    "[]",
    "[[]]",
    '[""]',
    "[1, {a = 2}]",
    "{}",
    "{version = 3, python = []}",
    '{"" = ".."}',
]


def read_everything(repo):
    """Planning and repairing assert that the screen refuses none of what they make."""
    plan = planned(repo)
    assert all(plan.programs.values())
    for kind in {check.kind for check in plan.checks}:
        plan.repairs(kind, "No module named 'a'")
    return plan


def test_values_of_the_wrong_type_in_a_manifest_do_not_stop_the_plan():
    chance = random.Random(1)
    for _ in range(150):
        text = "".join(f"{key} = {chance.choice(VALUES)}\n" for key in chance.sample(KEYS.split(), 6))
        with contextlib.suppress(BadInput):
            assert "python" in read_everything(project({"pyproject.toml": text})).steps, text


@pytest.mark.parametrize(
    "path", ["setup.py", "setup.cfg", "tox.ini", "noxfile.py", "requirements.txt", "README.md", "main.py"]
)
@pytest.mark.parametrize(
    "content",
    [b"\0\xff\xfe[", b"[a]\n b\n=\n", b"```\nimport gadget\nprint(gadget.a()" + b"+1" * 900 + b")\n```"],
    ids=range(3),
)
def test_a_file_of_nonsense_does_not_stop_the_plan(path, content):
    assert "python-install" in read_everything(project({path: content})).steps


def test_a_requirement_stays_one_word_of_the_script(tmp_path):
    line = "rich; os_name != '$(touch made)'"
    command = step(project({}, f"[dependency-groups]\ntest = [{json.dumps(line)}]")).command
    assert line in bash(f'uv() {{ printf "%s\\n" "$@"; }}\n{command}', tmp_path).stdout.split("\n")
    assert not (tmp_path / "made").exists()
