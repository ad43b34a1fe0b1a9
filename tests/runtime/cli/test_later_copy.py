"""The search for later copies on real Docker, in the images that a harvest makes."""

import json

import pytest
from support.bugs import averages, fix_averages
from support.cli import OFFLINE, heragent
from support.git_repositories import commit

pytestmark = pytest.mark.docker
# The name is that of a package which pip carries a copy of. The code shares no line with that copy.
SETUP = 'from setuptools import setup\n\nsetup(name="distro", version="1.6.0", packages=["distro"])\n'
CODE = 'def value(line):\n    return line.split("=", 1)[1]\n'
TESTS = 'from distro import value\n\n\ndef test_plain():\n    assert value("ID=a") == "a"\n'
QUOTED = """\n\ndef test_quoted():\n    assert value("ID='a'") == "a"\n"""


def harvested(folder):
    done = heragent(folder, "harvest", "project", "--out", "tasks", "--repeats", "2", "--json", *OFFLINE)
    assert done.returncode == 0, done.stderr
    [result] = json.loads((folder / "tasks/project_results.json").read_text()).values()
    assert result["reproduction"]["task_hash"]
    return result["reproduction"]


def test_a_project_that_pip_vendors_is_marked(tmp_path):
    commit(
        tmp_path / "project", {"setup.py": SETUP, "distro/__init__.py": CODE, "tests/test_value.py": TESTS}
    )
    fixed = CODE.replace("[1]", """[1].strip("'")""")
    commit(tmp_path / "project", {"distro/__init__.py": fixed, "tests/test_value.py": TESTS + QUOTED})
    found = harvested(tmp_path)
    assert "later_copy" in found["marks"]
    assert any(path.endswith("/pip/_vendor/distro/__init__.py") for path in found["later_copies"])


@pytest.mark.full
def test_an_ordinary_project_is_not_marked(tmp_path):
    averages(tmp_path / "project")
    fix_averages(tmp_path / "project")
    found = harvested(tmp_path)
    assert (found["later_copies"], "later_copy" in found["marks"]) == ([], False)
