"""Where the recipe is found, and when stock commands take its place."""

import json

import pytest
from support.plans import Plan
from support.recipes import PYTHON_PROJECT, own_commands, python_project, workflow

CI = ".github/workflows/ci.yml"
GENERATE = "python tools/generate.py"
# Each generates a file, and then tests in suite/ with POND_DEPTH=3.
RECIPES = {
    f"{CI}, job unit": {
        CI: f"""
            on: push
            env: {{POND_DEPTH: 3}}
            jobs:
              unit:
                runs-on: ${{{{ matrix.os }}}}
                strategy:
                  matrix:
                    include: [{{os: windows-latest, place: other}}, {{os: ubuntu-latest, place: suite}}]
                steps:
                  - {{run: python tools/generate.py --crlf, if: runner.os == 'Windows'}}
                  - {{run: {GENERATE}, if: "startsWith(matrix.os, 'ubuntu')"}}
                  - run: pytest
                    working-directory: ${{{{ matrix.place }}}}
        """
    },
    f"{CI}, job test": workflow("uses: ./.github/actions/check\nwith: {depth: 3}")
    | {
        ".github/actions/check/action.yml": f"""
            inputs: {{depth: {{default: 1}}, place: {{default: suite}}}}
            runs:
              using: composite
              steps:
                - {{run: {GENERATE}, shell: bash}}
                - run: cd ${{{{ inputs.place }}}} && POND_DEPTH=${{{{ inputs.depth }}}} pytest
                  shell: bash
        """
    },
    ".github/workflows/shared.yml, job all / unit": {
        CI: "on: push\njobs: {all: {uses: ./.github/workflows/shared.yml, with: {depth: 3}}}",
        ".github/workflows/shared.yml": f"""
            on: {{workflow_call: {{inputs: {{depth: {{default: 1}}}}}}}}
            jobs:
              unit:
                runs-on: ubuntu-latest
                steps:
                  - run: {GENERATE}
                  - {{run: pytest, working-directory: suite, env: {{POND_DEPTH: "${{{{ inputs.depth }}}}"}}}}
        """,
    },
    ".gitlab-ci.yml, job unit": {
        ".gitlab-ci.yml": f"""
            .prepared: {{before_script: [{GENERATE}]}}
            unit: {{extends: .prepared, variables: {{POND_DEPTH: 3}}, script: [cd suite, pytest]}}
        """
    },
    ".circleci/config.yml, job build": {
        ".circleci/config.yml": f"""
            jobs:
              build:
                docker: [{{image: cimg/python}}]
                steps:
                  - checkout
                  - run: {GENERATE}
                  - run: {{command: pytest, working_directory: suite, environment: {{POND_DEPTH: 3}}}}
        """
    },
    ".travis.yml, job test": {
        ".travis.yml": f"env: [POND_DEPTH=3]\nbefore_script: [{GENERATE}, cd suite]\nscript: pytest"
    },
    "Dockerfile": {
        "Dockerfile": f"""
            FROM python
            COPY . /src
            WORKDIR /src
            RUN {GENERATE}
            ENV POND_DEPTH=3
            WORKDIR suite
            RUN pytest
        """
    },
    ".devcontainer/devcontainer.json and Makefile": {
        ".devcontainer/devcontainer.json": json.dumps({"postCreateCommand": GENERATE}),
        "Makefile": "test:\n\tcd suite && POND_DEPTH=3 pytest\n",
    },
    "Makefile": {
        "Makefile": f"N = 3\ntest: tables\n\tcd suite && POND_DEPTH=$(N) pytest\ntables:\n\t@{GENERATE}\n"
    },
    "tox.ini": {
        "tox.ini": """
            [testenv]
            setenv = POND_DEPTH = 3
            commands =
                python tools/generate.py
                bash -c 'cd suite && pytest {posargs}'
        """
    },
    "noxfile.py": {
        "noxfile.py": """
            def tests(session):
                session.run("python", "tools/generate.py")
                session.chdir("suite")
                session.run("pytest", env={"POND_DEPTH": "3"})
        """
    },
    "scripts/test": {
        "scripts/test": f"""
            #!/bin/sh
            cd "$(dirname "$0")/.."
            {GENERATE}
            export POND_DEPTH=3
            cd suite
            pytest "$@"
        """
    },
}


def jobs(**commands):
    listed = {name: {"runs-on": "ubuntu-latest", "steps": [{"run": text}]} for name, text in commands.items()}
    return json.dumps({"on": "push", "jobs": listed})


def depth(planned):
    return planned.plan.suites[0].runner.env.get("POND_DEPTH")


def commands(planned):
    return planned.script, [check.command for check in planned.of("unit")]


@pytest.mark.parametrize("origin", RECIPES)
def test_the_generator_the_folder_and_the_variable_are_followed(origin):
    planned = python_project(RECIPES[origin])
    (suite,) = planned.of("unit")
    assert planned.draft.recipe == origin
    assert [text.removeprefix("POND_DEPTH=3 ") for text in own_commands(planned)] == [GENERATE]
    assert suite.command.startswith("cd /app/suite\nexport POND_DEPTH=3\npython -m pytest ")
    assert suite.report == "pytest"


@pytest.mark.parametrize("origin", RECIPES)
def test_stock_commands_stand_behind_the_recipe(origin):
    planned = python_project(RECIPES[origin])
    assert commands(planned.following(planned.fallback)) == commands(python_project())
    assert planned.draft.fallback.steps == python_project().draft.steps


def test_a_project_without_a_recipe_gets_stock_commands_and_no_fallback():
    planned = python_project()
    assert (planned.draft.recipe, planned.draft.fallback) == ("", None)
    assert planned.of("unit")[0].command.startswith("python -m pytest ")


def test_a_recipe_that_comes_down_to_the_stock_commands_is_not_tried_twice():
    planned = python_project(workflow("pip install -e .", "pytest"))
    assert (planned.draft.recipe, planned.draft.fallback) == (f"{CI}, job test", None)


@pytest.mark.parametrize("path", [CI, ".gitlab-ci.yml", ".travis.yml", ".circleci/config.yml"])
@pytest.mark.parametrize(
    "text",
    [
        "jobs: [\nscript: pytest",
        "script: *nowhere",
        "script:\n\t- pytest",
        "[" * 5000,
        b"\xff\x00\x01",
        "words",
    ],
    ids=["unclosed", "unknown alias", "tab", "deep", "binary", "no mapping"],
)
def test_malformed_yaml_gives_stock_commands(path, text):
    planned = python_project({path: text})
    assert (planned.draft.recipe, commands(planned)) == ("", commands(python_project()))


def test_a_malformed_workflow_does_not_hide_a_sound_one():
    assert (
        depth(python_project({".github/workflows/a.yml": "jobs: ["}, workflow("POND_DEPTH=3 pytest"))) == "3"
    )


@pytest.mark.parametrize("other", ["release", "docs", "lint", "e2e", "test-nightly", "test-pypy"])
def test_the_everyday_test_job_is_chosen(other):
    listed = jobs(**{other: "POND_DEPTH=9 pytest", "build": "POND_DEPTH=3 pytest"})
    assert depth(python_project({CI: listed})) == "3"


@pytest.mark.parametrize(
    "files",
    [
        {CI: jobs(test=GENERATE)},
        {CI: jobs(publish=f"{GENERATE}\npytest")},
        {".github/workflows/release.yml": jobs(build=f"{GENERATE}\npytest")},
        {CI: jobs(test=f"{GENERATE}\npytest").replace("ubuntu", "windows")},
    ],
    ids=["no tests", "publishes", "releases", "windows"],
)
def test_a_job_that_is_not_for_testing_on_linux_is_no_recipe(files):
    planned = python_project(files)
    assert (planned.draft.recipe, own_commands(planned)) == ("", [])


def test_a_job_that_is_switched_off_is_no_recipe():
    planned = python_project(workflow(GENERATE, "pytest", job="if: false"))
    assert (planned.draft.recipe, own_commands(planned)) == ("", [])


def test_ci_comes_before_the_dockerfile_and_the_dockerfile_before_make():
    files = [
        workflow("POND_DEPTH=1 pytest"),
        RECIPES["Dockerfile"],
        {"Makefile": "test:\n\tPOND_DEPTH=5 pytest"},
    ]
    assert [depth(python_project(*files[start:])) for start in range(3)] == ["1", "3", "5"]


def test_of_an_image_only_what_it_does_with_the_project_s_files_is_taken():
    text = f"FROM python\nCOPY . /src\nWORKDIR /src\nRUN mkdir /data && adduser web && {GENERATE}"
    assert own_commands(python_project({"Dockerfile": text})) == [GENERATE]


def test_a_subfolder_that_the_user_named_follows_the_job_that_tests_it():
    files = {f"{folder}/{path}": text for folder in ("a", "b") for path, text in PYTHON_PROJECT.items()}
    listed = jobs(first="cd a && POND_DEPTH=1 pytest", second="cd b && POND_DEPTH=2 pytest")
    assert depth(Plan(files | {CI: listed}, root="b")) == "2"


def test_of_jobs_that_do_not_say_test_the_one_for_linux_is_the_everyday_one():
    listed = jobs(wolfssl="POND_DEPTH=1 pytest", ubuntu="POND_DEPTH=2 pytest")
    assert depth(python_project({CI: listed})) == "2"


def test_the_workflow_for_all_tests_comes_before_that_for_some():
    files = {
        ".github/workflows/frog-tests.yml": jobs(test="POND_DEPTH=1 pytest"),
        ".github/workflows/test.yml": jobs(test="POND_DEPTH=2 pytest"),
    }
    assert depth(python_project(files)) == "2"


def test_the_usual_name_of_a_python_workflow_does_not_make_it_one_for_packaging():
    files = {
        ".github/workflows/integration.yml": jobs(test="POND_DEPTH=1 pytest"),
        ".github/workflows/python-package.yml": jobs(unit="POND_DEPTH=2 pytest"),
    }
    assert depth(python_project(files)) == "2"
