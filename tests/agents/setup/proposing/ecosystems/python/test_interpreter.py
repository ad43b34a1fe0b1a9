import pytest
from heragent.agents.setup.proposing.ecosystems.python.interpreter import chosen
from support.python_projects import planned, project, step

MATRIX = """
    jobs:
      test:
        runs-on: ubuntu-latest
        strategy: {matrix: {python: [3.9, 3.10, 3.13, pypy-3.11]}}
        steps: [{uses: actions/setup-python@v5, with: {python-version: "${{ matrix.python }}"}}]
"""


@pytest.mark.parametrize(
    ("files", "pyproject", "date", "version"),
    [
        ({}, "", None, "3.13"),
        ({}, "", "2024-06-01", "3.11"),
        ({}, "", "2021-03-01", "3.8"),
        ({}, "", "2016-01-01", "2.7"),
        ({}, "", "2017-06-01", "3.6"),
        ({"tox.ini": "envlist = py27, py34"}, "", "2016-06-01", "3.6"),
        ({"tox.ini": "envlist = py27, py34"}, "", "2014-06-01", "2.7"),
        ({}, 'requires-python = ">=3.12"', "2024-01-01", "3.12"),
        ({}, 'requires-python = ">=3.8.1,<3.10"', "2026-01-01", "3.9"),
        ({}, 'requires-python = "three"', "2024-06-01", "3.11"),
        ({}, 'classifiers = ["Programming Language :: Python :: 3.9"]', "2024-06-01", "3.9"),
        ({".python-version": "3.12.4\n"}, "", "2024-06-01", "3.12"),
        ({".python-version": "3.8\n"}, 'requires-python = ">=3.10"', "2024-06-01", "3.11"),
        ({".github/workflows/ci.yml": MATRIX}, "", "2024-10-20", "3.10"),
        ({".github/workflows/ci.yml": MATRIX}, "", "2025-10-20", "3.13"),
        ({"Dockerfile": "FROM python:3.10-slim\n"}, "", "2024-06-01", "3.10"),
        ({"environment.yml": "dependencies:\n  - python=3.8.5\n"}, "", "2024-06-01", "3.8"),
    ],
)
def test_the_interpreter_is_one_that_the_project_names_and_its_date_allows(files, pyproject, date, version):
    assert chosen(project(files, pyproject, date))[0] == version


def test_only_a_version_that_debian_lacks_comes_from_conda_forge():
    assert "conda" not in planned(project(date=None)).script
    assert "-p /opt/python python=3.11\n" in step(project(), "python").command
