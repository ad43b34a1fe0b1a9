"""Causes, read from what real tools print when a small project of ours lacks something."""

import shutil
import subprocess
import sys

import pytest
from heragent.agents.observing.causes import MAX_CAUSES, causes_in


def causes(*texts):
    return [str(cause) for cause in causes_in(texts)]


@pytest.mark.parametrize(
    ("files", "command", "expected"),
    [
        ({"a.c": "#include <oak/leaf.h>\n"}, "cc -c a.c", ["header oak/leaf.h"]),
        ({"a.c": "int main(){}"}, "cc a.c -loak -lelm", ["library oak", "library elm"]),
        ({"Makefile": "all:\n\toakgen x\n"}, "make", ["program oakgen"]),
        ({"a.sh": "oakgen\nelmgen\n"}, "bash a.sh", ["program oakgen", "program elmgen"]),
        ({"a.sh": "oakgen\n"}, "sh a.sh", ["program oakgen"]),
        ({}, "env oakgen", ["program oakgen"]),
        ({"a.py": "import oak.leaf"}, f"{sys.executable} a.py", ["Python module oak"]),
        ({"a.py": "import subprocess as s; s.run('oakgen')"}, f"{sys.executable} a.py", ["program oakgen"]),
        (
            {"a.py": "import ctypes; ctypes.CDLL('liboak.so.2')"},
            f"{sys.executable} a.py",
            ["shared object liboak.so.2"],
        ),
        (
            {"a.py": "import os; os.environ['OAK_API_KEY']"},
            f"{sys.executable} a.py",
            ["variable OAK_API_KEY"],
        ),
        ({"a.pl": "use Oak::Leaf;"}, "perl a.pl", ["Perl module Oak/Leaf.pm"]),
        ({"a.js": "require('oak-leaf')"}, "node a.js", ["Node module oak-leaf"]),
        ({}, "pkg-config --cflags oak", ["pkg-config module oak"]),
        ({"a.py": "assert 1 == 2, 'not equal'"}, f"{sys.executable} a.py", []),
        ({"a.py": "open('data/oak.csv')"}, f"{sys.executable} a.py", []),
        ({"a.c": "int main() { return x; }"}, "cc -c a.c", []),
    ],
)
def test_a_tools_failure_is_read_into_what_is_missing(tmp_path, files, command, expected):
    if not shutil.which(program := command.split()[0]):
        pytest.skip(f"{program} is not installed")
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    done = subprocess.run(command.split(), cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode
    assert causes(done.stdout + done.stderr) == expected


def test_the_causes_of_all_failed_tests_are_read_at_once_and_each_is_named_once():
    messages = [f"ModuleNotFoundError: No module named '{name}'" for name in ("oak", "elm", "oak")]
    assert causes(*messages, "sh: 1: dot: not found") == [
        "program dot",
        "Python module oak",
        "Python module elm",
    ]


def test_a_schema_that_protoc_cannot_import_is_a_header():
    assert causes("google/protobuf/any.proto: File not found.") == ["header google/protobuf/any.proto"]


def test_what_the_project_itself_skips_is_no_cause():
    assert causes("SKIPPED [1] tests/a.py:3: could not import 'oak': No module named 'oak'") == []


def test_only_the_probe_at_which_configure_stopped_is_a_cause():
    probes = ["checking for windows.h... no", *(f"checking for part{n}... yes" for n in range(3))]
    stop = ["checking for grow in -loak... no", "configure: error: a tree is required"]
    assert causes("\n".join(probes + stop)) == ["library oak"]
    assert causes("\n".join(probes)) == []


def test_causes_are_bounded():
    assert len(causes(*(f"sh: 1: tool{number}: not found" for number in range(500)))) == MAX_CAUSES


def test_an_exception_may_name_the_program_that_it_lacks():
    assert [(one.kind, one.name) for one in causes_in(["panes.ScreenCommandNotFound"])] == [
        ("program", "Screen")
    ]


def test_configure_may_stop_in_the_middle_of_a_line():
    output = "checking for libpond >= 1.1... no\nchecking the old way... configure: error: it is too old"
    assert [one.name for one in causes_in([output])] == ["libpond"]


def test_a_server_that_answers_on_one_address_is_not_missing():
    output = """connection to server at "::1", port 5432 failed: Connection refused
connection to server at "127.0.0.1", port 5432 failed: FATAL:  role "ann" does not exist"""
    assert causes(output) == ["PostgreSQL role ann"]


@pytest.mark.parametrize("mark", ["(pass)", "    ✓", "  ✔", "ok 12 -", "PASS:"])
def test_the_title_of_a_test_that_passed_names_no_cause(mark):
    title = "it goes on when oak binary not found"
    assert (causes(f"{mark} {title}"), causes(f"not ok 3 - {title}")) == ([], ["program oak"])
