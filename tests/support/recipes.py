"""Projects with a recipe of their own, and views of what is planned for them."""

import textwrap

from heragent.agents.judging.integrity.screen import refuse_check
from heragent.agents.setup.proposing.claims import ecosystems_of

from .plans import Plan

# Its tests lie in a subfolder, read POND_DEPTH, and need what tools/generate.py makes.
PYTHON_PROJECT = {
    "pyproject.toml": '[project]\nname = "pond"\nversion = "1"',
    "pond/__init__.py": "",
    "tools/generate.py": "",
    "suite/test_pond.py": 'import os\ndef test_depth():\n    assert os.environ["POND_DEPTH"]',
}


def python_project(*more, **checkout):
    return Plan(PYTHON_PROJECT | {path: text for files in more for path, text in files.items()}, **checkout)


def workflow(*steps, job=""):
    """A GitHub workflow with one job. A step is a command or YAML, and `job` is more YAML for the job."""
    entries = (
        textwrap.dedent(step).strip()
        if step.lstrip().startswith(("run:", "uses:"))
        else f"run: |\n{textwrap.indent(step, '  ')}"
        for step in steps
    )
    listed = "".join(f"\n  - {textwrap.indent(entry, '    ').lstrip()}" for entry in entries)
    body = f"runs-on: ubuntu-latest\n{textwrap.dedent(job).strip()}\nsteps:{listed}"
    return {".github/workflows/ci.yml": f"on: push\njobs:\n  test:\n{textwrap.indent(body, '    ')}\n"}


def unwrapped(text):
    return text.replace(" \\\n  ", " ")


def project_commands(planned):
    return [unwrapped(step.command) for step in planned.steps.values() if step.layer == "project"]


def examples_after(planned, seen):
    """The ecosystems' Runnable checks, once the container has said what the build made."""
    ecosystems = ecosystems_of(planned.repo)
    found = [check for one in ecosystems for check in one.examples(planned.repo, planned.plan, seen)]
    assert not list(filter(None, map(refuse_check, found)))
    return found


def own_commands(planned):
    """What the script keeps of the recipe besides what an ecosystem knows."""
    return [planned.steps[stage.name].command for stage in planned.plan.stages if stage.is_optional]
