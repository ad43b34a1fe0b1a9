"""Builds that work on their authors' machines, and the repairs that make them work here."""

import json

import pytest
from support.plans import Plan
from support.python_projects import planned, project
from support.recipes import workflow


def node(scripts, files=None):
    manifest = json.dumps({"name": "sundial", "main": "dist/index.js", "scripts": {"build": "tsc"} | scripts})
    return Plan({"package.json": manifest, "src/index.js": ""} | (files or {}))


@pytest.mark.parametrize(
    ("path", "said", "link"),
    [
        (
            "Readme.md",
            "FileNotFoundError: [Errno 2] No such file or directory: '/app/README.md'",
            "Readme.md /app/README.md",
        ),
        ("readme.rst", "OSError: Readme file does not exist: README.rst", "readme.rst /app/README.rst"),
        ("License", "error: License file `LICENSE` not found", "License /app/LICENSE"),
        ("Data/words.csv", "error: couldn't read `src/../data/words.csv`: No such file", "Data /app/data"),
        ("README.md", "No such file or directory: '/app/README.md'", None),
        ("docs/Readme.md", "No such file or directory: '/app/README.md'", None),
        ("Conftest.py", "No such file or directory: '/app/conftest.py'", None),
        ("Notes.txt", "ModuleNotFoundError: 'notes' was not found", None),
    ],
)
def test_a_file_that_is_named_in_another_case_gets_a_link_before_all_else(path, said, link):
    repairs = planned(project({path: ""})).repairs("python-install", said)
    found = [one.plan.stages[0].commands[0].words[0] for one in repairs if "another case" in one.reason]
    assert found == [f"ln -sfn {link}"] * bool(link)


@pytest.mark.parametrize(
    ("scripts", "build"),
    [
        ({"build": "next build", "postbuild": "next-sitemap"}, "next build --no-lint\nnext-sitemap"),
        ({"build": "react-scripts build"}, "DISABLE_ESLINT_PLUGIN=true CI=false react-scripts build"),
        ({"prebuild": "npm run lint", "lint": "eslint src", "build": "prettier --check . && tsc"}, "tsc"),
    ],
)
def test_a_build_that_stops_on_lint_runs_without_it(scripts, build):
    said = "Failed to compile.\n./src/index.js\n3:1  Error: Unexpected console statement.  no-console"
    assert node(scripts).after("node-build", said).steps["node-build"].command == build
    assert not node(scripts).repairs("node-build", "SyntaxError: Unexpected token (3:1)")


def test_a_build_that_fails_gives_way_to_the_script_with_which_ci_makes_the_same():
    scripts = {
        "build": "run-s migrate compile",
        "build-local": "run-p database compile",
        "build-site": "hugo",
        "migrate": "knex migrate:latest",
        "database": "pglite-server",
        "compile": "tsc",
    }
    steps = "[{run: npm run build-site}, {run: npm run build-local}]"
    plan = node(
        scripts, {".github/workflows/a.yml": f"jobs: {{a: {{runs-on: ubuntu-latest, steps: {steps}}}}}"}
    )
    repairs = plan.repairs("node-build", "Failed query: CREATE SCHEMA")
    built = [plan.following(one.plan).steps["node-build"].command for one in repairs]
    assert (plan.steps["node-build"].command, built) == ("npm run build", ["npm run build-local"])


@pytest.mark.parametrize(
    ("lock", "said"),
    [
        ("package-lock.json", "npm error path /app/node_modules/canvas\nnpm error command failed"),
        (
            "pnpm-lock.yaml",
            ".../canvas@3.1.0/node_modules/canvas install: Failed\n ELIFECYCLE  Command failed",
        ),
        ("yarn.lock", "error /app/node_modules/canvas: Command failed."),
        (
            "yarn.lock",
            "➤ YN0009: │ canvas@npm:3.2.3 couldn't be built successfully (exit code 1, logs can be",
        ),
    ],
)
def test_a_dependencys_add_on_is_built_from_source_before_any_script_is_switched_off(lock, said):
    repaired = node({}, {lock: "{}"}).after("node-modules", said)
    assert {"build-essential", "libcairo2-dev", "libjpeg-dev"} <= {one.name for one in repaired.plan.packages}
    install = repaired.steps["node-modules"].command
    assert "ignore-scripts" not in install and ("--inline-builds" in install) == ("YN0009" in said)


def test_one_failing_install_script_does_not_cost_the_others():
    locked = {f"node_modules/{name}": {"hasInstallScript": True} for name in ("nagger", "@sun/engine")}
    before = node({}, {"package-lock.json": json.dumps({"packages": locked})})
    after = before.after("node-modules", "npm error path /app/node_modules/nagger\nnpm error command failed")
    assert after.steps["install-scripts"].command == "npm rebuild @sun/engine"


@pytest.mark.parametrize(("matrix", "tried"), [("[8, 11, 15, 18]", ["17", "11", "8"]), (None, ["17"])])
def test_sources_that_one_jdk_rejects_are_compiled_by_another_that_ci_tests(matrix, tried):
    files = {"pom.xml": "<project><artifactId>a</artifactId></project>", "src/main/java/A.java": ""}
    java = "uses: actions/setup-java@v4\nwith:\n  java-version: ${{ matrix.jdk }}"
    before = Plan(
        files | (workflow(java, "mvn test", job=f"strategy: {{matrix: {{jdk: {matrix}}}}}") if matrix else {})
    )
    said = (
        "[ERROR] COMPILATION ERROR :\n[ERROR] A.java:[9,5] getFirst() in A cannot "
        "implement getFirst() in List"
    )
    assert before.plan.toolchain("jdk").version == "21"
    assert [one.plan.toolchain("jdk").version for one in before.repairs("jvm-build", said)] == tried


def test_no_path_follows_pytests_option_that_old_releases_let_take_every_word():
    before = planned(project({"tests/test_gadget.py": None, "tests/gadget.py": "def test_it(): pass"}))
    (suite,) = before.plan.suites
    assert "junit_family=xunit1 --" in suite.runner.words[-1] and "-o" not in suite.targets
    oldest = planned(project()).after("unit", "pytest.py: error: unrecognized arguments: -o")
    assert oldest.of("unit")[0].command == 'python -m pytest --junitxml="$REPORTS/pytest.xml"'


def test_a_go_project_from_before_modules_needs_no_source_at_its_top():
    files = {
        "cmd/dial/main.go": 'import "example.org/sun/dial/shade"',
        "shade/a.go": "",
        "shade/a_test.go": "",
    }
    assert "go mod init example.org/sun/dial" in Plan(files | {"Makefile": "test:\n\tgo test ./...\n"}).script
