"""In every ecosystem, what the project's own recipe tests is judged."""

import json
import re

import pytest
from support.plans import Plan
from support.recipes import unwrapped, workflow


def under(folder, files):
    return {f"{folder}/{path}": text for path, text in files.items()}


def package(kind, name):
    manifest = {
        "name": name,
        "main": "index.js",
        "scripts": {"test": "mocha"},
        "devDependencies": {"mocha": "10"},
    }
    return {
        "go": {"go.mod": f"module {name}\ngo 1.24", "a.go": "package a", "a_test.go": "package a"},
        "rust": {"Cargo.toml": f'[package]\nname = "{name}"', "src/lib.rs": "#[test]\nfn a() {}"},
        "maven": {
            "pom.xml": f"<project><artifactId>{name}</artifactId></project>",
            "src/main/java/A.java": "",
            "src/test/java/ATest.java": "",
        },
        "gradle": {"build.gradle": "", "src/main/java/A.java": "", "src/test/java/ATest.java": ""},
        "node": {"package.json": json.dumps(manifest), "index.js": "", "test/a.js": ""},
        "python": {
            "pyproject.toml": f'[project]\nname = "{name}"\nversion = "1"',
            f"{name}/__init__.py": "",
            "tests/test_a.py": "def test_a(): ...",
        },
        "ruby": {"Gemfile": "gem 'rspec'", f"lib/{name}.rb": "", "spec/a_spec.rb": ""},
        "php": {
            "composer.json": json.dumps({"require-dev": {"phpunit/phpunit": "^10"}}),
            "phpunit.xml": "<phpunit/>",
            "src/A.php": "",
            "tests/ATest.php": "",
        },
        "cmake": {
            "CMakeLists.txt": f"project({name})\nenable_testing()\nadd_library(a a.c)\nadd_test(a a)",
            "a.c": "",
        },
    }[kind]


TEST = {
    "go": "go test ./...",
    "rust": "cargo test",
    "maven": "mvn test",
    "gradle": "gradle test",
    "node": "npm test",
    "python": "pytest tests",
    "ruby": "bundle exec rspec",
    "php": "vendor/bin/phpunit",
    "cmake": "cmake -B build && ctest --test-dir build",
}


def pair(kind, other=None):
    return package(kind, "span") | under("store", package(other or kind, "store"))


def folders(plan):
    return [suite.runner.folder or "/app" for suite in plan.suites]


def makefile(*lines):
    return {"Makefile": "test:\n" + "".join(f"\t{line}\n" for line in lines)}


@pytest.mark.parametrize("kind", TEST)
def test_a_second_package_that_ci_tests_is_built_and_judged_under_both_plans(kind):
    planned = Plan(pair(kind) | workflow(TEST[kind], f"cd store && {TEST[kind]}"))
    for plan in filter(None, (planned.plan, planned.fallback)):
        assert folders(plan) == ["/app", "/app/store"]
        assert any(stage.folder == "/app/store" for stage in plan.stages)
    assert not planned.draft.unreached and len(planned.draft.ecosystems) == 1


@pytest.mark.parametrize("kind", sorted(set(TEST) - {"go"}))
def test_so_is_one_in_another_language(kind):
    main = {f"more{number}.go": "package a" for number in range(20)}
    planned = Plan(pair("go", kind) | main | makefile(TEST["go"], f"cd store && {TEST[kind]}"))
    assert folders(planned.plan) == ["/app", "/app/store"]


@pytest.mark.parametrize(
    ("kind", "line"),
    [
        ("go", "go -C store test ./..."),
        ("go", "for one in . store; do (cd $$one && go test ./...); done"),
        ("go", "for one in $(shell ./modules); do (cd $$one && go test ./...); done"),
        ("go", "find . -name go.mod -execdir go test ./... \\;"),
        ("go", "ls -d */ | while read one; do (cd $$one; go test ./...); done"),
        ("rust", "cargo test --manifest-path store/Cargo.toml"),
        ("maven", "mvn -f store/pom.xml test"),
        ("gradle", "gradle -p store test"),
        ("node", "npm --prefix store test"),
        ("python", "pytest store/tests"),
    ],
)
def test_however_the_makefile_gets_there(kind, line):
    assert folders(Plan(pair(kind) | makefile(TEST[kind], line)).plan) == ["/app", "/app/store"]


def test_another_row_or_job_of_ci_counts_unless_it_is_unusual():
    step = "run: go test ./...\nworking-directory: ${{ matrix.module }}"
    rows = workflow(step, job="strategy: {matrix: {module: [., store]}}")
    assert folders(Plan(pair("go") | rows).plan) == ["/app", "/app/store"]
    nightly = {".github/workflows/nightly.yml": workflow("cd store && go test").popitem()[1]}
    planned = Plan(pair("go") | workflow("go test ./...") | nightly)
    assert folders(planned.plan) == ["/app"] and planned.draft.unreached == ("store/go.mod",)


def test_a_member_of_the_workspace_is_not_judged_twice():
    files = pair("go") | {"go.work": "use .\nuse ./store"} | makefile("go test", "cd store && go test")
    assert folders(Plan(files).plan) == ["/app"]


def test_a_module_outside_the_workspace_is_built_without_it():
    planned = Plan(pair("go") | {"go.work": "use ."} | makefile("go test", "cd store && go test"))
    assert [suite.runner.env.get("GOWORK") for suite in planned.plan.suites] == [None, "off"]
    assert not any("GOWORK" in step.env for step in planned.steps.values())


def test_a_parts_variables_do_not_replace_the_main_ones():
    planned = Plan(pair("ruby") | makefile("rspec", "cd store && rspec"))
    assert {step.env.get("BUNDLE_GEMFILE") for step in planned.steps.values()} == {None, "/app/Gemfile"}
    assert planned.plan.suites[1].runner.env["BUNDLE_GEMFILE"] == "/app/store/Gemfile"


def test_a_parts_failure_is_repaired_in_that_part():
    locks = {"Cargo.lock": "x", "store/Cargo.lock": "x"}
    planned = Plan(pair("rust") | locks | makefile("cargo test", "cd store && cargo test"))
    after = planned.after("store--cargo-build", "error: --locked was passed")
    assert ["--locked" in after.steps[name].command for name in ("cargo-build", "store--cargo-build")] == [
        True,
        False,
    ]


@pytest.mark.parametrize("line", ["cargo test --workspace", "cargo test -p store", "cd store && cargo test"])
def test_a_crate_that_is_no_default_member_is_judged_if_it_is_tested(line):
    top = '[package]\nname = "span"\n[workspace]\nmembers = ["store"]\ndefault-members = ["."]'
    plan = Plan(pair("rust") | {"Cargo.toml": top} | makefile("cargo test", line)).plan
    assert [suite.runner.words[1:] for suite in plan.suites] == [(), ("-p store",)]


def test_pytest_runs_each_folder_that_the_recipe_names_and_none_twice():
    more = dict.fromkeys(("tests/test_b.py", "slow/test_c.py"), "def test_a(): ...")
    files = (
        package("python", "span") | more | workflow("pytest tests", "pytest slow", "pytest tests -W error")
    )
    assert [suite.targets for suite in Plan(files).plan.suites] == [("tests",), ("slow",)]
    both = Plan(pair("python") | makefile("pytest", "cd store && pytest"))
    assert "--ignore=store" in unwrapped(both.of("unit")[0].command)


def test_unittest_runs_each_folder_too():
    files = package("python", "span") | {"slow/test_c.py": "def test_a(): ..."}
    plan = Plan(
        files | makefile(*(f"python -m unittest discover -s {one}" for one in ("tests", "slow")))
    ).plan
    assert [re.search(r"-s (\w+)", " ".join(one.runner.words))[1] for one in plan.suites] == ["tests", "slow"]


def test_a_workspaces_member_that_another_job_tests_has_its_suite():
    top = {"package.json": json.dumps({"workspaces": ["store", "span"]})}
    files = top | under("span", package("node", "span")) | under("store", package("node", "store"))
    rows = workflow("cd ${{ matrix.one }} && npm test", job="strategy: {matrix: {one: [span, store]}}")
    assert folders(Plan(files | rows).plan) == ["/app/span", "/app/store"]


def test_make_runs_each_goal_that_ci_tests():
    rules = (
        "a: a.c\n\tcc -o a a.c\ntest: unit\nunit:\n\t./t\ntest-cli:\n\t./c\ntest-valgrind:\n\tvalgrind ./t\n"
    )
    files = {"Makefile": rules, "a.c": "", "store/Makefile": "check:\n\tcc t.c && ./a.out\n"}
    plan = Plan(files | workflow("make test", "make test-cli test-valgrind", "make -C store check")).plan
    assert [suite.name for suite in plan.suites] == ["make test", "make test-cli", "make -C store check"]


def test_a_test_program_beside_a_known_runner_is_a_suite_too():
    files = package("go", "span") | {"run_tests.py": ""}
    assert len(Plan(files | workflow("go test ./...", "python3 run_tests.py")).plan.suites) == 2


def test_packages_past_the_limit_cannot_pass_unjudged():
    many = {path: text for n in range(14) for path, text in under(f"p{n}", package("rust", f"p{n}")).items()}
    recipe = makefile("cargo test", "for one in p*; do (cd $$one && cargo test); done")
    last = Plan(package("rust", "span") | many | recipe).of("unit")[-1]
    assert "more than 12 other packages" in last.command and last.command.endswith("false")


def test_go_tests_behind_a_later_commands_tag_run_once():
    tagged = {
        "db/a_test.go": "//go:build db\nfunc TestRows(t *T) {}",
        "b_test.go": "//go:build !db\nfunc TestB() {}",
    }
    plan = Plan(package("go", "span") | tagged | makefile("go test ./...", "go test -tags db ./...")).plan
    assert (plan.suites[1].runner.words[1:], plan.suites[1].targets) == (
        ("-tags=db", "-run", "'^(TestRows)$'"),
        ("./db",),
    )
