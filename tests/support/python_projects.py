"""Small Python projects, and short ways to ask what is planned for them."""

import subprocess
import sys
from pathlib import Path

from .plans import Plan
from .trees import repository

TEST = "def test_it():\n    assert 1\n"
planned = Plan.for_repository


def project(files=None, pyproject="", date="2024-06-01", **checkout):
    """A packaged project called `gadget`, with one test. A file given as None is left out."""
    manifest = f'[build-system]\nbuild-backend = "hatchling.build"\n[project]\nname = "gadget"\n{pyproject}'
    usual = {"pyproject.toml": manifest, "gadget/__init__.py": "", "tests/test_gadget.py": TEST}
    return application(
        {path: text for path, text in (usual | (files or {})).items() if text is not None}, date, **checkout
    )


def application(files, date="2024-06-01", **checkout):
    return repository(files, committed_at=date and f"{date}T12:00:00Z", **checkout)


def step(repo, name="python-install"):
    return planned(repo).steps[name]


def one_line(text):
    return text.replace("\\\n  ", "")


def installed(repo):
    """The arguments of the script's `uv pip install`, on one line."""
    return one_line(step(repo).command).rpartition("uv pip install ")[2]


def checks(repo, kind):
    return planned(repo).of(kind)


def write(repo, folder):
    for path, content in repo.tree.files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)


def bash(command, folder, **env):
    """Runs a command of ours on a fixture of ours, with this interpreter as `python`."""
    env |= {"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"}
    return subprocess.run(
        ["bash", "-euo", "pipefail", "-c", command], cwd=folder, env=env, capture_output=True, text=True
    )
