"""The environment of a commit's time, and what the user asks of a plan."""

import pytest
from heragent.agents.setup.proposing import drafting
from heragent.agents.setup.proposing.overrides import repository_for
from heragent.agents.setup.proposing.rendering import checks_of, steps_of
from heragent.events.errors import BadInput
from heragent.events.run import RunSettings
from heragent.events.values import Checkout
from heragent.projections.script import release_of
from support.plans import Plan
from support.trees import MemoryTree

C = {"main.c": "", "CMakeLists.txt": "project(tool C)\nadd_executable(tool main.c)"}
GO = {"go.mod": "module example.com/a\ngo 1.18\n", "a.go": "package a\n"}
PYTHON = {
    "setup.py": "setup(name='a')",
    "a/__init__.py": "",
    "tests/test_a.py": "def test_a(): pass",
    "tests/more/test_b.py": "def test_b(): pass",
}
CRATES = {
    "Cargo.toml": '[workspace]\nmembers = ["a", "b"]',
    **{f"{name}/Cargo.toml": f'[package]\nname = "{name}"\n[dependencies]\nitoa = "1"' for name in "ab"},
    **{f"{name}/src/lib.rs": f"#[test]\nfn of_{name}() {{}}" for name in "ab"},
}
NODE = {"index.js": "", "test/a.js": ""}


def planned(files, touched=(), **overrides):
    settings = RunSettings(**overrides)
    checkout = Checkout(tree="0" * 64, committed_at="2025-06-01T12:00:00Z")
    return drafting.plans(repository_for(MemoryTree(files), checkout, settings, touched), settings).first


def release(plan):
    return release_of(steps_of(plan))


@pytest.mark.parametrize(
    ("day", "name", "gcc"),
    [
        ("2015-01-01", "bullseye", True),
        ("2021-01-01", "bullseye", False),
        ("2023-01-01", "bookworm", False),
        ("2025-01-01", "", False),
    ],
)
def test_c_gets_the_release_and_compiler_of_its_time_and_the_script_says_why(day, name, gcc):
    plan = Plan(C, day)
    assert (release(plan.plan), "gcc-9" in plan.script) == (name, gcc)
    assert (day in plan.script, "cmake==3.25" in plan.script) == (bool(name), name == "bullseye")


def test_a_users_image_wins_and_a_date_stands_for_the_commits():
    assert release(planned(C, as_of="2021-01-01")) == "bullseye"
    assert planned(C, as_of="2021-01-01", image="ubuntu:24.04").debian is None


@pytest.mark.parametrize(
    ("day", "output", "name"),
    [
        ("2025-01-01", "a.c:1:1: error: implicit declaration", "bookworm"),
        ("2021-01-01", "gcc: error: unrecognized command-line option '-std=c2y'", "bookworm"),
        ("2015-01-01", "a.c:1:1: error: too old", "buster"),
    ],
)
def test_the_neighbouring_era_is_the_first_repair_and_is_tried_once(day, output, name):
    moved = Plan(C, day).after("compile", output)
    assert release(moved.plan) == name
    assert all(repair.plan.debian == moved.plan.debian for repair in moved.repairs("compile", output))


@pytest.mark.parametrize(
    ("day", "go"),
    [("2014-01-01", "=1.18"), ("2023-02-26", "=1.19"), ("2023-10-08", "=1.21"), ("2025-01-01", "golang-go")],
)
def test_go_is_of_the_commits_time_unless_the_module_needs_a_newer(day, go):
    assert Plan(GO, day).steps["go"].command.removesuffix("\nrm -rf /opt/conda/pkgs").endswith(go)


def test_crates_without_a_lock_file_are_resolved_as_of_the_commit():
    plan = Plan(CRATES, "2022-01-01")
    assert "--publish-time 2022-01-01" in plan.steps["cargo-lock"].command
    assert "source.dated" in plan.after("cargo-lock", "version 0.3.0 is yanked").script
    assert "rust=1.78" in plan.after("cargo-build", "error[E0282]: type annotations needed").script


def test_a_change_to_python_2_changes_the_installer_too_and_back():
    old = Plan(PYTHON, "2021-01-01").after("install", "SyntaxError: Missing parentheses in call to 'print'")
    assert old.steps["python-install"].command.startswith("bash /opt/dated-pip install -e .")
    assert "--exclude-newer" not in old.script
    assert "python=3.6" in old.after("install", "SyntaxError: invalid syntax").script


def test_a_pytest_that_refuses_our_options_runs_without_them():
    [suite] = (
        Plan(PYTHON)
        .after("unit", "pytest.py: error: no such option: --continue-on-collection-errors")
        .of("unit")
    )
    assert suite.command == 'python -m pytest --junitxml="$REPORTS/pytest.xml"'


@pytest.mark.parametrize(
    ("day", "lock", "pnpm"),
    [("2024-09-01", "'9.0'", 9), ("2025-03-01", "'9.0'", 10), ("2025-03-01", "5.3", 6)],
)
def test_pnpm_is_the_one_that_wrote_the_lock_file(day, lock, pnpm):
    plan = Plan(NODE | {"package.json": "{}", "pnpm-lock.yaml": f"lockfileVersion: {lock}"}, day)
    assert plan.steps["pnpm"].command.endswith(f"pnpm@{pnpm}")


def test_only_the_part_of_a_build_that_wants_an_outside_host_is_left_out():
    scripts = '{"build": "run-s build:*", "build:dist": "a", "build:size": "b", "build:types": "c"}'
    plan = Plan({"src/a.js": "", "package.json": f'{{"main": "dist/a.js", "scripts": {scripts}}}'})
    repair = plan.repairs("node-build", "> a@1.0.0 build:size\nError: getaddrinfo ENOTFOUND example.com")[0]
    assert (
        plan.following(repair.plan).steps["node-build"].command == "npm run build:dist\nnpm run build:types"
    )
    assert repair.left_out == ("build:size",)


def test_a_submodule_that_cannot_be_had_is_sought_among_debians_libraries():
    files = C | {"CMakeLists.txt": C["CMakeLists.txt"] + "\noption(USE_SYSTEM_ZLIB a OFF)"}
    plan = Plan(files, empty_submodules=("deps/zlib",))
    assert "-DUSE_SYSTEM_ZLIB=ON" in plan.script
    assert "zlib1g-dev" in plan.after("configure", "CMake Error: deps/zlib has no CMakeLists.txt").script


def test_a_scope_narrows_the_suite_and_the_build_of_a_workspace():
    assert checks_of(planned(PYTHON, only=("tests/more",)))[-1].command.endswith(" tests/more/")
    assert checks_of(planned(PYTHON, ["tests/more/test_new.py"]))[-1].command.endswith(" tests/more/")
    crate = planned(CRATES, only=("b",))
    assert "cargo build -p b" in steps_of(crate)[-1].command and checks_of(crate)[-1].command.endswith("-p b")


@pytest.mark.parametrize(
    ("path", "message"), [("tests/none", "no such file"), ("setup.py", "no suite has tests there")]
)
def test_a_scope_without_tests_is_refused(path, message):
    with pytest.raises(BadInput, match=message):
        planned(PYTHON, only=(path,))


def test_the_users_variables_are_not_set_again_by_later_steps():
    steps = steps_of(planned(PYTHON, env={"UV_EXCLUDE_NEWER": "2020-01-01"}))
    assert [step.env["UV_EXCLUDE_NEWER"] for step in steps if "UV_EXCLUDE_NEWER" in step.env] == [
        "2020-01-01"
    ]


def test_karma_beside_another_suite_must_pass_too():
    manifest = '{"scripts": {"test": "mocha test/a.js && karma start"}}'
    mocha, karma = Plan(NODE | {"package.json": manifest, "karma.conf.js": ""}).of("unit")
    assert (karma.report, bool(karma.guessed), mocha.excluded) == ("karma", False, ())


@pytest.mark.parametrize(("node", "python"), [("10", "python=2.7"), ("14", "python=3.10"), ("22", None)])
def test_an_add_on_is_compiled_under_a_python_that_its_node_gyp_knows(node, python):
    plan = Plan({"package.json": '{"name": "a"}', "index.js": "", ".nvmrc": node})
    repaired = plan.after("node-modules", "gyp ERR! configure error").steps.get("gyp-python")
    assert (repaired and repaired.command.splitlines()[-2].split()[-1]) == python


def test_a_new_test_file_keeps_its_suite_in_scope_beside_an_old_one_of_another():
    scripts = '{"scripts": {"test": "mocha unit/test && mocha spec/api"}, "devDependencies": {"mocha": "10"}}'
    files = {"package.json": scripts, "index.js": "", "unit/test/a.js": "", "spec/api/b.js": ""}
    suites = planned(files, touched=("unit/test/a.js", "spec/api/new.js")).suites
    assert [suite.targets for suite in suites] == [("unit/test/a.js",), ("spec/api/",)]


@pytest.mark.parametrize(("node", "is_pinned"), [("16", True), ("18", False)])
def test_an_old_node_gets_the_openssl_that_it_was_released_with(node, is_pinned):
    plan = Plan({"package.json": '{"name": "a"}', "index.js": "", ".nvmrc": node})
    assert ("openssl<3" in plan.script) == is_pinned
