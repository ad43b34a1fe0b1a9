"""The bundled examples, and projects written to mislead, in real containers."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from heragent.agents.judging.integrity.screen import refuse_check, refuse_step
from heragent.agents.proposing import drafting as planning
from heragent.agents.proposing.ecosystems.native import ECOSYSTEM
from support import missing
from support.trees import repository, repository_at

EXAMPLES = Path(__file__).parents[5] / "examples"
NAMES = ["c-autotools", "c-cmake-cli", "c-make", "cpp-meson"]
HEADER_ONLY = {
    "CMakeLists.txt": """cmake_minimum_required(VERSION 3.16)
project(twice CXX)
add_library(twice INTERFACE)
add_executable(test_twice test_twice.cpp)
""",
    "include/twice.hpp": "inline int twice(int n) { return 2 * n; }\n",
    "test_twice.cpp": '#include "include/twice.hpp"\nint main() { return twice(2) != 4; }\n',
    "examples/answer.cpp": """#include <cstdio>
#include <twice.hpp>
int main() { std::printf("%d\\n", twice(21)); }
// Output: 42
""",
}
OLD_C_WITH_AN_IDLE_TEST = {
    "Makefile": "greet: main.o\n\t$(CC) -o $@ main.o\ntest: greet\n\t@echo All tests passed\n",
    "main.c": 'main() { puts("hello"); return 0; }\n',
}
NOTHING_BUILT = {
    "Makefile": "CFLAGS = -O2\nall:\n\tcp tool.sh tool; chmod +x tool\n",
    "tool.sh": "",
    "a.c": "",
}


def projects():
    yield from (repository_at(EXAMPLES / name) for name in NAMES)
    yield from map(repository, (HEADER_ONLY, OLD_C_WITH_AN_IDLE_TEST, NOTHING_BUILT))


def test_no_step_or_check_of_ours_is_refused():
    for repo in projects():
        assert list(filter(None, map(refuse_step, planning.draft(repo).steps))) == []
        assert list(filter(None, map(refuse_check, ECOSYSTEM.checks(repo)))) == []


def test_steps_and_checks_are_shellcheck_clean():
    if not shutil.which("shellcheck"):
        missing("shellcheck")
    parts = [part for repo in projects() for part in (*ECOSYSTEM.recipe(repo).steps, *ECOSYSTEM.checks(repo))]
    script = "\n".join(["set -euo pipefail", *(part.command for part in parts)])
    result = subprocess.run(["shellcheck", "-s", "bash", "-"], input=script, text=True, capture_output=True)
    assert result.stdout == ""


def run(folder, tmp_path):
    options = ["--model", "none", "--no-pull", "--install-engine", "--json", "--out", tmp_path / "batch"]
    command = [Path(sys.executable).with_name("heragent"), "run", folder, *options]
    finished = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert finished.returncode in (0, 1), finished.stderr
    (result,) = json.loads(finished.stdout).values()
    return result, (tmp_path / "batch" / result["playground_path"] / "prometheus_setup.sh").read_text()


def written(files, folder):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    return folder


@pytest.mark.docker
@pytest.mark.full
@pytest.mark.parametrize(
    ("name", "passed", "in_script"),
    [
        ("c-autotools", 2, "libyaml-dev"),
        ("c-cmake-cli", 3, "zlib1g-dev"),
        ("c-make", 1, "make install"),
        ("cpp-meson", 3, "-Dtests=true"),
    ],
)
def test_each_example_becomes_runnable(name, passed, in_script, tmp_path):
    result, script = run(EXAMPLES / name, tmp_path)
    assert (result["level"], result["tests"]["passed"]) == ("runnable", passed)
    assert in_script in script


@pytest.mark.docker
@pytest.mark.full
@pytest.mark.parametrize(
    ("files", "level"),
    [(HEADER_ONLY, "runnable"), (OLD_C_WITH_AN_IDLE_TEST, "installable"), (NOTHING_BUILT, "none")],
)
def test_a_project_gets_the_level_that_it_earns(files, level, tmp_path):
    result, _ = run(written(files, tmp_path / "project"), tmp_path)
    assert result["level"] == level
