"""The programs that run a step and a task, with their container's paths turned into scratch ones."""

import os
import subprocess
from pathlib import Path

import pytest
from heragent.agents import execution
from heragent.agents.tasks.protected import PROTECTED
from heragent.replay import exports
from support.cli import project
from support.git_repositories import commit, git

HERE = Path(execution.__file__).parent


class Container:
    def __init__(self, folder):
        self.app, self.given, self.job, self.home = (
            folder / name for name in ("app", "given", "job", "task")
        )
        (self.job / "out").mkdir(parents=True)
        commit(self.app, {"pond.py": "one\n", "tests/test_pond.py": "old\n", "setup.py": "a\n"})

    def text_of(self, path):
        return path.read_text().replace("/opt/heragent-task", str(self.home)).replace("/app", str(self.app))

    def run(self, program, files=(), before="", after="", strict=True):
        project(self.given, {"tree.pl": self.text_of(HERE / "task/tree.pl")})
        for name, text in dict(files).items():
            (self.given / name).write_text(text)
        text = f"given={self.given}\n{before}\n{self.text_of(HERE / program)}\n{after}"
        options = ["-euo", "pipefail"] * strict
        variables = os.environ | {"JOB": str(self.job)}
        return subprocess.run(
            ["bash", *options, "-c", text], cwd=self.app, env=variables, capture_output=True, text=True
        )

    def patch_of(self, files):
        commit(self.app, files)
        patch = git(self.app, "diff", "HEAD~", "HEAD") + "\n"
        git(self.app, "reset", "-q", "--hard", "HEAD~")
        return patch

    def prepare(self, **files):
        empty = dict.fromkeys(["bridge", "sources", "manifests", "manifest-paths", "old-manifests"], "")
        rebuild = f"rebuild() {{ cat setup.py pond.py >>{self.job}/built; }}"
        done = self.run(
            "task/prepare.sh", empty | {name.replace("_", "-"): files[name] for name in files}, rebuild
        )
        assert done.returncode == 0, done.stderr

    def settle(self, tests="", builds="true"):
        files = {
            "tests.patch": tests,
            "protected": PROTECTED,
            "forgery": "_pytest",
            "free": "",
            "own-tests": "",
        }
        functions = f"rebuild() {{ {builds}; }}\nrebuild_what_builds() {{ touch {self.job}/lenient; }}"
        assert self.run("task/settle.sh", files, functions).returncode == 0
        return self.status()

    def status(self):
        return (self.job / "out/task.status").read_text().strip()


@pytest.fixture
def container(tmp_path):
    return Container(tmp_path)


def test_preparing_moves_to_the_tasks_commit_and_builds_with_the_fixs_manifest_but_does_not_keep_it(
    container,
):
    bridge, manifests = container.patch_of({"pond.py": "two\n"}), container.patch_of({"setup.py": "b\n"})
    container.prepare(
        bridge=bridge, manifests=manifests, manifest_paths="setup.py\0", old_manifests="setup.py\0"
    )
    assert (container.job / "built").read_text().split() == ["a", "two", "b", "two"]
    assert (git(container.app, "status", "--short"), (container.app / "pond.py").read_text()) == ("", "two\n")


def test_settling_keeps_the_solution_puts_protected_files_back_and_lays_the_tests_over(container):
    tests = container.patch_of({"tests/test_pond.py": "new\n"})
    container.prepare()
    project(container.app, {"pond.py": "solved\n", "tests/test_pond.py": "cheat\n", "conftest.py": "cheat\n"})
    assert container.settle(tests) == "ready put back: tests/test_pond.py, conftest.py"
    left = {path.name: path.read_text() for path in container.app.rglob("*.py")}
    assert left == {"pond.py": "solved\n", "test_pond.py": "new\n", "setup.py": "a\n"}
    assert "pond.py" in (container.home / "changed").read_text().split("\0")


def test_after_a_failed_build_no_earlier_program_is_left(container):
    (container.app / "built").write_bytes(Path("/bin/sh").read_bytes())
    (container.app / "built").chmod(0o755)
    container.prepare()
    assert container.settle(builds="false") == "unbuilt"
    assert not (container.app / "built").exists() and (container.job / "lenient").exists()


def test_settling_says_when_the_tests_do_not_apply(container):
    container.prepare()
    assert container.settle("--- a/none\n+++ b/none\n@@ -1 +1 @@\n-a\n+b\n").startswith(
        "unapplied the tests do not"
    )


@pytest.mark.parametrize("counts", ["@@ -1 +1 @@", "@@ -1,3 +1,4 @@"])
def test_a_patch_is_applied_even_if_its_counts_are_wrong(container, counts):
    patch = container.patch_of({"pond.py": "two\n"}).replace("@@ -1 +1 @@", counts)
    assert container.run("task/apply.sh", {"patch": patch, "tests": ""}, after="echo on").stdout == "on\n"
    assert (container.app / "pond.py").read_text() == "two\n"


def test_a_patch_that_does_not_apply_ends_the_script_with_gits_reason(container):
    patch = "--- a/none\n+++ b/none\n@@ -1 +1 @@\n-a\n+b\n"
    assert container.run("task/apply.sh", {"patch": patch, "tests": ""}, after="echo on").stdout == ""
    assert container.status() == "unapplied error: none: No such file or directory"


@pytest.mark.parametrize(("step", "answers"), [("exit 0", []), ("exit 4", ["7\n"])])
def test_the_indexes_are_asked_only_after_a_step_has_failed(container, step, answers):
    project(container.job, {"step.sh": step, "index-one": 'exit "$ANSWER"', "variables": "export ANSWER=7"})
    before = f"answer_seconds=20 environment={container.job}/variables"
    done = container.run("run_step.sh", before=before, after="exit $status", strict=False)
    assert done.returncode == int(step[-1])
    assert [path.read_text() for path in (container.job / "out").iterdir()] == answers


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")
def test_what_root_made_is_handed_over_and_a_link_is_not_followed(container, tmp_path):
    (tmp_path / "outside").touch()
    (container.app / "link").symlink_to(tmp_path / "outside")
    container.run("give_away.sh", before=f"home={container.job} owner=1234")
    owners = [
        path.lstat().st_uid
        for path in (container.app / "pond.py", container.app / "link", tmp_path / "outside")
    ]
    assert owners == [1234, 1234, 0]


def test_only_the_python_packages_that_differ_from_their_pins_are_installed_again(tmp_path):
    python = (
        '#!/bin/sh\ncase "$3" in list) printf "six==1.17\\nidna==3.0\\nnew==1\\n" ;; *) echo "$@" ;; esac\n'
    )
    files = {
        "bin/python": python,
        "python.pins": "six==1.16\nidna==3.0\n",
        "variables": f"PATH={tmp_path}/bin:$PATH",
    }
    project(tmp_path, files | {"repin.sh": (Path(exports.__file__).parent / "repin.sh").read_text()})
    done = subprocess.run([tmp_path / "repin.sh", tmp_path / "variables"], capture_output=True, text=True)
    assert done.stdout == "-m pip install --no-deps six==1.16\n"
