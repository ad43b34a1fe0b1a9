"""The bundled examples, and projects that need repairs or mislead, in real containers."""

import shutil
import subprocess

import pytest
from heragent.agents.setup.proposing.runnable.mining import mine
from heragent.events.observations import FoundProgram, Observation
from support import cli, missing
from support.python_projects import TEST, planned, project
from support.trees import repository_at

NAMES = ("python-cli", "python-library", "python-server")
MESSY_APPLICATION = {
    "requirements.txt": "pywin32==306\nargparse\nclick==8.1.999\n",
    "main.py": "import click\nimport yaml\nimport settings\n",
    "settings.py": "DEBUG = False\n",
    "tests/test_main.py": "def test_it(mocker):\n    import main\n    assert not main.settings.DEBUG\n",
}
LEFT_OUT_OF_ITS_PACKAGE = {
    "setup.py": "from setuptools import setup\nsetup(name='gadget', version='1', packages=[])\n",
    "gadget/__init__.py": "",
    "tests/test_gadget.py": TEST,
}
EXTENSION_FOR_AN_OLDER_PYTHON = {
    ".python-version": "3.11\n",
    "setup.py": """
        from setuptools import Extension, setup
        setup(name="twice", version="1", ext_modules=[Extension("twice", ["twice.c"])])
    """,
    "twice.c": """
        #include <Python.h>
        static PyObject *of(PyObject *self, PyObject *value) { return PyNumber_Add(value, value); }
        static PyMethodDef methods[] = {{"of", of, METH_O}, {NULL}};
        static PyModuleDef module = {PyModuleDef_HEAD_INIT, "twice", NULL, -1, methods};
        PyMODINIT_FUNC PyInit_twice(void) { return PyModule_Create(&module); }
    """,
    "README.md": "```\n>>> import twice\n>>> twice.of(21)\n42\n```\n",
}


@pytest.mark.parametrize(("name", "kind"), [("python-cli", "cli"), ("python-library", "example")])
def test_an_examples_plan_rests_on_its_readme(name, kind):
    checks = planned(repository_at(cli.EXAMPLES / name)).checks
    first = next(check for check in checks if check.level == "runnable")
    assert (first.kind, first.source.path) == (kind, "README.md")
    assert {"install", "unit"} <= {check.kind for check in checks}


def test_the_example_server_is_started_and_asked_what_its_readme_asks():
    plan = planned(repository_at(cli.EXAMPLES / "python-server"))
    built = Observation(programs=(FoundProgram(name="python app.py", command="python /app/app.py"),))
    question = mine(plan.repo, plan.plan, [built]).question.command
    assert "cd /app && python /app/app.py" in question and "/roman/1987" in question
    assert {"install", "unit"} <= {check.kind for check in plan.checks}


def test_steps_and_checks_are_shellcheck_clean():
    if not shutil.which("shellcheck"):
        missing("shellcheck")
    repos = [repository_at(cli.EXAMPLES / name) for name in NAMES]
    repos += [
        project({lock: ""}, 'dependencies = ["sklearn"]')
        for lock in ("uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock")
    ]
    parts = [part for plan in map(planned, repos) for part in (*plan.steps.values(), *plan.checks)]
    script = "\n".join(["set -euo pipefail", *(part.command for part in parts)])
    result = subprocess.run(["shellcheck", "-s", "bash", "-"], input=script, text=True, capture_output=True)
    assert result.stdout == ""


@pytest.mark.docker
@pytest.mark.full
@pytest.mark.parametrize(
    ("name", "passed", "repairs"), [("python-cli", 5, 1), ("python-library", 6, 0), ("python-server", 4, 0)]
)
def test_each_example_becomes_runnable(name, passed, repairs, tmp_path):
    result = cli.set_up(tmp_path, cli.EXAMPLES / name)[name]
    assert (result["level"], result["tests"]["passed"], result["repairs"]) == ("runnable", passed, repairs)


@pytest.mark.docker
@pytest.mark.full
@pytest.mark.parametrize(
    ("files", "level"),
    [
        (MESSY_APPLICATION, "testable"),
        (LEFT_OUT_OF_ITS_PACKAGE, "none"),
        (EXTENSION_FOR_AN_OLDER_PYTHON, "runnable"),
    ],
    ids=["messy", "misleading", "extension"],
)
def test_a_project_gets_the_level_that_it_earns(files, level, tmp_path):
    assert cli.set_up(tmp_path, cli.project(tmp_path / "it", files))["it"]["level"] == level
