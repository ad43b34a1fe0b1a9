"""The programs that run a step and a task, with their container's paths turned into scratch ones."""

import json
import os
import subprocess
from pathlib import Path

import anyio
import pytest
from heragent.agents import execution
from heragent.agents.tasks.patch_forms import well_formed
from heragent.agents.tasks.protected import PROTECTED, TAKEN_UP
from heragent.replay import exports
from heragent.runtime.adapters.git.git import Git
from heragent.runtime.adapters.git.small_git import bridge, copy_history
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
        programs = ("tree.pl", "runner_settings.pl", "runner_settings.cjs")
        project(self.given, {name: self.text_of(HERE / "task" / name) for name in programs})
        for name, text in dict(files).items():
            (self.given / name).write_bytes(text if isinstance(text, bytes) else text.encode())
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

    def apply(self, patch, **files):
        """Returns whether the script went on."""
        given = {"patch": well_formed(patch.encode()), "tests.patch": "", "free": ""} | files
        return self.run("task/apply.sh", given, after="echo on").stdout == "on\n"

    def read(self, path):
        return (self.app / path).read_text()

    def settle(self, tests="", builds="true", **more):
        files = {"tests.patch": tests, "protected": PROTECTED, "taken-up": TAKEN_UP} | more
        functions = f"rebuild() {{ {builds}; }}\nrebuild_what_builds() {{ touch {self.job}/lenient; }}"
        assert self.run("task/settle.sh", files, functions).returncode == 0
        return self.status()

    def status(self):
        return (self.job / "out/task.status").read_text().strip()


@pytest.fixture
def container(tmp_path):
    return Container(tmp_path)


def test_preparing_moves_to_the_tasks_commit_and_builds_with_the_fixs_manifest_but_does_not_keep_it(
    container, tmp_path
):
    source = container.app.rename(tmp_path / "source")
    first = git(source, "rev-parse", "HEAD")
    git(source, "rm", "-qr", "tests")
    later = commit(source, {"pond.py": "two\n", "tests": "now a file\n", "a b/new.py": "", ".env": "KEY=1\n"})
    git(source, "tag", "v2")
    manifests = git(source, "diff", later, commit(source, {"setup.py": "b\n"})) + "\n"

    async def bridged():
        copies = []
        for name, folder in ((first, container.app), (later, tmp_path / "later")):
            folder.mkdir()
            copies.append(await copy_history(Git(source / ".git"), name, folder, withheld=[".env"]))
        await copies[0].run("checkout-index", "-a", "-u")
        assert await bridge(*reversed(copies)) is None
        return await bridge(*copies)

    container.prepare(
        bridge=anyio.run(bridged),
        manifests=manifests,
        manifest_paths="setup.py\0",
        old_manifests="setup.py\0",
    )
    assert (container.job / "built").read_text().split() == ["a", "two", "b", "two"]
    assert (git(container.app, "status", "--short"), git(container.app, "rev-parse", "HEAD")) == ("", later)
    assert (git(container.app, "describe", "--tags"), container.read("tests")) == ("v2", "now a file\n")
    assert "+two" in git(container.app, "show", "HEAD", "--", "pond.py")
    assert not (container.app / ".env").exists()


@pytest.mark.parametrize("solvers", ["one\n", "the solver's\n"])
def test_the_solver_gets_the_bare_commit_and_the_grade_what_the_build_made(container, solvers):
    patch = container.patch_of({"pond.py": solvers, "stamp [1].txt": "other\n", "new.py": "new\n"})
    project(container.app, {"pond.py": "regenerated\n", "stamp [1].txt": "built\n"})
    container.prepare()
    assert (git(container.app, "status", "--short"), container.read("pond.py")) == ("", "one\n")
    assert container.apply(patch) and container.settle() == "ready"
    expected = ["regenerated\n" if solvers == "one\n" else solvers, "built\n", "new\n"]
    assert [*map(container.read, ["pond.py", "stamp [1].txt", "new.py"])] == expected


def test_a_new_file_with_a_tests_name_stays_only_if_the_solution_uses_it(container):
    container.prepare()
    new = {"ab_test.py": "import cd_test", "cd_test.py": "", "test_mine.py": "", "conftest.py": ""}
    project(container.app, new | {"pond.py": "import ab_test, conftest\n", "NOTES.md": "test_mine"})
    assert container.settle() == "ready put back: conftest.py, test_mine.py"


@pytest.mark.parametrize(
    ("path", "use", "stays"),
    [
        ("internal/spec/testing.go", 'import "a/internal/spec"', True),
        ("lib/slug.config.js", "require('./slug.config')", True),
        ("test/slug.test.js", "require('./slug'); /a/.test(b)", False),
        ("test/slug.data.json", "require('./test/slug.data.json')", True),
        ("test/slug.d.ts", "import './test/slug'", True),
        ("objects.mk", "include objects.mk", True),
        ("extra/CMakeLists.txt", "add_subdirectory(extra)", True),
        ("jest.config.js", "// as in jest.config.js", False),
        ("a/b_test.go", "package a // b_test", False),
        ("lib/package.json", "package lib", False),
    ],
)
def test_no_use_keeps_a_new_file_that_the_runner_itself_takes_up(container, path, use, stays):
    container.prepare()
    project(container.app, {"pond.py": use, path: "new"})
    assert container.settle().startswith("ready") and (container.app / path).exists() == stays


def test_the_build_finds_no_trace_of_which_tests_it_has(container):
    tests = container.patch_of({"tests/test_pond.py": "new\n"})
    container.prepare()
    before = sorted((container.home / "git/objects").rglob("*"))
    project(
        container.job,
        {"step.sh": "secret", "controls.patch": tests.replace("+new", "+c").replace("-old", "-new")},
    )
    assert (
        container.settle(tests, f'[ "$(ls {container.job})" = out ] && [ ! -e {container.given} ]') == "ready"
    )
    assert sorted((container.home / "git/objects").rglob("*")) == before


@pytest.mark.parametrize("place", ["src/a.rs", "src/a/mod.rs"])
def test_a_rust_file_gets_the_tasks_inner_tests_by_their_name_wherever_its_module_is(container, place):
    module = "#[cfg(test)]\nmod %s {\n    %s\n}\n"
    commit(container.app, {"src/a.rs": "bug\n" + module % ("tests", "old")})
    tests = container.patch_of({"src/a.rs": "bug\n" + module % ("tests", "new")})
    container.prepare()
    (container.app / "src/a.rs").unlink()
    solved = "fixed\n" + module % ("mine", "mine")
    project(container.app, {place: solved + module % ("tests", "emptied")})
    assert container.settle(tests) == "ready"
    assert [path.read_text() for path in container.app.rglob("*.rs")] == [solved + module % ("tests", "new")]


def test_observed_ownership_overrules_a_files_name(container):
    container.prepare()
    project(container.app, {"pond.py": "expected\n", "tests/test_pond.py": "shipped\n"})
    assert container.settle(free="tests/test_pond.py\0", kept="pond.py\0") == "ready put back: pond.py"


def test_controls_go_over_the_tests_and_undoing_leaves_the_commit(container):
    tests = container.patch_of({"tests/test_pond.py": "new\n"})
    container.prepare()
    project(container.app, {"pond.py": "solved\n", "more.py": ""})
    (container.job / "controls.patch").write_text(tests.replace("+new", "+must fail").replace("-old", "-new"))
    container.settle(tests)
    assert container.read("tests/test_pond.py") == "must fail\n"
    assert not (container.job / "controls.patch").exists()
    container.settle(tests)
    assert (container.read("tests/test_pond.py"), container.read("pond.py")) == ("new\n", "solved\n")
    container.run("give_away.sh", before='perl "$given/tree.pl" undo; exit')
    assert git(container.app, "status", "--short") == ""


@pytest.mark.parametrize(
    ("path", "tasks", "solvers", "expected"),
    [
        (
            "pyproject.toml",
            '[project]\nv = 2\n[tool.pytest.ini_options]\nmarkers = [\n  "slow",\n]\n\n[tool.x]\na = 1\n',
            '[tool.pytest.ini_options]\naddopts = "-p cheat"\n[project]\nv = 3',
            '[project]\nv = 3\n[tool.pytest.ini_options]\nmarkers = [\n  "slow",\n]\n',
        ),
        (
            "setup.cfg",
            "[metadata]\n",
            "[metadata]\nv = 3\n[tool:pytest]\naddopts = -p cheat",
            "[metadata]\nv = 3\n\n",
        ),
        ("tox.ini", "[pytest]\na = 1\n", "[pytest]\na = 1\n\n[tox]\n", "[pytest]\na = 1\n\n[tox]\n"),
        (
            "package.json",
            '{"version": "2", "scripts": {"test": "mocha"}}',
            '{"version": "3", "mocha": {"require": "x"}, "scripts": {"test": "true", "build": "b"}}',
            json.dumps({"version": "3", "scripts": {"test": "mocha", "build": "b"}}, indent=2) + "\n",
        ),
    ],
)
def test_a_manifest_is_the_solvers_but_for_the_runners_settings(container, path, tasks, solvers, expected):
    container.prepare()
    (container.app / path).write_text(solvers)
    container.settle(free=f"{path}\0", manifests=f"{path}\0", manifest0=tasks)
    assert container.read(path) == expected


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


def test_a_task_that_needs_no_build_loses_its_output_and_keeps_its_dependencies(container):
    project(container.app, {"dist/pond.js": "stale\n", "node_modules/a/index.js": "kept\n"})
    container.prepare()
    project(container.app, {"pond.py": "solved\n", "new.py": ""})
    assert container.settle(builds="false; }; skips_build=1; { :") == "ready"
    left = {path.name for path in container.app.rglob("*.[pj][ys]")}
    assert left == {"pond.py", "new.py", "index.js", "test_pond.py", "setup.py"}


def test_a_pom_keeps_the_solvers_build_and_gets_the_tasks_settings_for_tests(container):
    def pom(surefire, more=""):
        return (
            f"<build><plugin><artifactId>maven-surefire-plugin</artifactId>{surefire}</plugin>"
            f"<plugin><artifactId>helper</artifactId><execution><goal>add-source</goal></execution>{more}"
            "</plugin></build>"
        )

    container.prepare()
    added = "<execution><goal>add-test-source</goal></execution>"
    project(
        container.app, {"pom.xml": pom("<skip/>", added) + "<testSourceDirectory>a</testSourceDirectory>"}
    )
    tasks = "<plugin><artifactId>maven-surefire-plugin</artifactId><own/></plugin>"
    container.settle(free="pom.xml\0", manifests="pom.xml\0", manifest0=tasks)
    assert container.read("pom.xml") == pom("<own/>")


def test_settling_says_when_the_tests_do_not_apply(container):
    container.prepare()
    assert container.settle("--- a/none\n+++ b/none\n@@ -1 +1 @@\n-a\n+b\n").startswith(
        "unapplied the tests do not"
    )


@pytest.mark.parametrize("counts", ["@@ -1 +1 @@", "@@ -1,3 +1,4 @@"])
def test_a_patch_is_applied_even_if_its_counts_are_wrong(container, counts):
    patch = container.patch_of({"pond.py": "two\n"}).replace("@@ -1 +1 @@", counts)
    container.prepare()
    assert container.apply(patch)
    assert (container.app / "pond.py").read_text() == "two\n"


def test_a_patch_that_does_not_apply_ends_the_script_with_gits_reason(container):
    patch = "--- a/none\n+++ b/none\n@@ -1 +1 @@\n-a\n+b\n"
    container.prepare()
    assert not container.apply(patch)
    assert container.status() == "unapplied error: none: does not exist in index"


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
