"""The bundled examples of JavaScript, Java, Go, Rust, Ruby and PHP."""

import shutil
import subprocess

import pytest
from heragent.projections.check_script import check_script
from heragent.projections.setup_script import whole_script
from support import missing
from support.cli import EXAMPLES, project, set_up
from support.plans import Plan
from support.trees import repository_at

ECOSYSTEMS = {
    "node-library": "node",
    "java-maven": "jvm",
    "go-library": "go",
    "rust-cli": "rust",
    "ruby-gem": "ruby",
    "php-library": "php",
}


def files_of(name):
    return repository_at(EXAMPLES / name).tree.files


@pytest.mark.parametrize(("name", "ecosystem"), ECOSYSTEMS.items())
def test_the_plan_is_short_and_clean_and_has_a_check_for_every_level(name, ecosystem):
    plan = Plan(files_of(name))
    assert plan.draft.ecosystems == (ecosystem,)
    assert plan.of("install") and plan.of("unit")[0].report and plan.of("example")[0].expect
    script = whole_script(name, plan.draft.steps, "")
    assert script.count("\n") < 60
    if not shutil.which("shellcheck"):
        missing("shellcheck")
    for text in (script, check_script(name, [*plan.of("install"), *plan.of("unit")], "", False)):
        assert subprocess.run(["shellcheck", "-"], input=text, text=True, capture_output=True).stdout == ""


@pytest.mark.full
@pytest.mark.docker
@pytest.mark.parametrize("name", ECOSYSTEMS)
def test_the_example_is_runnable(name, tmp_path):
    result = set_up(tmp_path, EXAMPLES / name)[name]
    assert result["level"] == "runnable", result["levels"]
    assert result["tests"]["passed"] and not result["repairs"]


@pytest.mark.full
@pytest.mark.docker
def test_a_library_that_does_not_do_what_its_readme_says_is_not_runnable(tmp_path):
    files = {path: data.decode().replace("R.A.M", "R.O.M") for path, data in files_of("node-library").items()}
    result = set_up(tmp_path, project(tmp_path / "wrong", files))["wrong"]
    assert (result["level"], result["levels"]["runnable"]["verdict"]) == ("testable", "failed")
