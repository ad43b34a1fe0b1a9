"""The bundled examples, and projects written to mislead, in real containers."""

import shutil
import subprocess

import pytest
from heragent.events.observations import Observation
from support import missing
from support.cli import EXAMPLES, project, set_up
from support.plans import Plan
from support.recipes import examples_after
from support.trees import repository_at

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


def test_steps_and_checks_are_not_refused_and_are_shellcheck_clean():
    examples = (repository_at(EXAMPLES / name).tree.files for name in NAMES)
    parts = []
    for one in map(Plan, (*examples, HEADER_ONLY, OLD_C_WITH_AN_IDLE_TEST, NOTHING_BUILT)):
        seen = Observation(libraries=("/app/build/libpond.a",))
        parts += [*one.steps.values(), *one.checks, *examples_after(one, seen)]
    if not shutil.which("shellcheck"):
        missing("shellcheck")
    script = "\n".join(["set -euo pipefail", *(f"(\n{part.command}\n)" for part in parts)])
    result = subprocess.run(["shellcheck", "-s", "bash", "-"], input=script, text=True, capture_output=True)
    assert result.stdout == ""


def run(folder, tmp_path):
    (result,) = set_up(tmp_path, folder, "--model", "none").values()
    return result, (tmp_path / "batch" / result["playground_path"] / "prometheus_setup.sh").read_text()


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
    result, _ = run(project(tmp_path / "project", files), tmp_path)
    assert result["level"] == level
