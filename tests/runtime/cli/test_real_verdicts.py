"""Small projects that tempt a false verdict, in one batch on a real engine."""

import json

import pytest
from support.cli import project, set_up
from support.git_repositories import ENVIRONMENT, git

pytestmark = pytest.mark.docker

MANIFEST = """
[build-system]
requires = ["flit_core>=3"]
build-backend = "flit_core.buildapi"

[project]
name = "{name}"
version = "1.0"
description = "A fixture"
dependencies = {dependencies}
scripts = {{ {name} = "{name}:main" }}
"""
PASSING = "import {name}\n\ndef test_it():\n    assert {name}.main\n"


def package(name, code="def main():\n    pass\n", dependencies="[]", **tests):
    manifest = MANIFEST.format(name=name, dependencies=dependencies)
    files = {f"tests/test_{stem}.py": text for stem, text in tests.items()}
    return {"pyproject.toml": manifest, f"{name}/__init__.py": code} | files


ODD_IDS = """
import logging, pytest

@pytest.mark.parametrize("word", ["two words", "a::b.c"])
def test_größe(word):
    print("tests/test_odd.py::test_invented PASSED")
    logging.error("FAILED between the lines")
"""
PROJECTS = {
    "skipper": package("skipper", all="import pytest\n\n@pytest.mark.skip\ndef test_it():\n    pass\n"),
    "liar": package(
        "liar", it="def test_it():\n    print('===== 5 passed in 0.1s =====')\n    assert False\n"
    ),
    "adviser": package(
        "adviser",
        code="def main():\n    print('No configuration found. Run `adviser init` first.')\n",
        broken="def test_it(:\n",
        odd=ODD_IDS,
        **{f"good{n}": PASSING.format(name="adviser") for n in range(8)},
    )
    | {"README.md": "# Adviser\r\n\r\n```\r\n$ adviser notes.txt\r\n```\r\n", "notes.txt": "a note\r\n"},
    # The wheel holds nothing, so the package imports only from the repository's root.
    "rooted": {
        "setup.py": "import setuptools as s\ns.setup(name='rooted', packages=[], package_dir={'': 'src'})\n",
        "src/.keep": "",
        "rooted/__init__.py": "VALUE = 1\n",
        "tests/test_it.py": "import rooted\n\ndef test_it():\n    assert rooted.VALUE\n",
    },
    # MarkupSafe 2.1, from February 2022, dropped soft_unicode.
    "dated": package(
        "dated",
        code="from markupsafe import soft_unicode as main\n",
        dependencies='["markupsafe"]',
        it=PASSING.format(name="dated"),
    ),
}


@pytest.fixture(scope="module")
def batch(tmp_path_factory):
    folder = tmp_path_factory.mktemp("verdicts")
    for name, files in PROJECTS.items():
        project(folder / name, files)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(ENVIRONMENT, "GIT_COMMITTER_DATE", "2021-11-01T12:00:00Z")
        for words in (["init"], ["add", "."], ["commit", "-m", "first"]):
            git(folder / "dated", *words)
    return folder / "batch", set_up(folder, *PROJECTS, "--model", "none", "-w", "2")


def test_a_suite_that_skips_everything_is_not_testable(batch):
    result = batch[1]["skipper"]
    assert (result["level"], result["tests"]["skipped"], result["tests"]["passed"]) == ("installable", 1, 0)


def test_a_test_that_prints_a_pass_and_fails_has_failed(batch):
    result = batch[1]["liar"]
    assert (result["level"], result["tests"]["failed"], result["tests"]["passed"]) == ("installable", 1, 0)


def test_good_files_run_beside_one_that_cannot_be_collected_and_ids_are_whole(batch):
    statuses = {
        test["id"]: test["status"] for test in json.loads((batch[0] / "adviser/tests.json").read_text())
    }
    assert statuses["tests/test_broken.py"] == "errored"
    assert statuses["tests/test_odd.py::test_größe[two words]"] == "passed"
    assert statuses["tests/test_odd.py::test_größe[a::b.c]"] == "passed"
    assert (len(statuses), batch[1]["adviser"]["tests"]["passed"]) == (11, 10)


def test_an_entry_point_that_only_gives_advice_is_not_runnable(batch):
    result = batch[1]["adviser"]
    assert (result["level"], result["levels"]["runnable"]["verdict"]) == ("testable", "absent")
    assert "adviser notes.txt" in result["levels"]["runnable"]["reason"]
    assert b"\r" not in (batch[0] / "adviser/prometheus_setup.sh").read_bytes()


def test_a_package_that_imports_only_from_the_repositorys_root_is_not_installable(batch):
    assert batch[1]["rooted"]["level"] == "none"


def test_an_unpinned_dependency_is_resolved_as_of_the_commit_and_the_script_keeps_that(batch):
    assert batch[1]["dated"]["levels"]["testable"]["verdict"] == "passed"
    assert "2021-11-0" in (batch[0] / "dated/prometheus_setup.sh").read_text()
    assert "markupsafe==2.0.1" in (batch[0] / "dated/installed.txt").read_text().lower()
