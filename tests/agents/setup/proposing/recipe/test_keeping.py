"""What the script keeps of a recipe, and what it leaves out."""

import shutil
import subprocess

import pytest
from support import missing
from support.recipes import own_commands, project_commands, python_project, workflow

GENERATE = "python tools/generate.py"


def before_tests(*steps, **more):
    return python_project(workflow(*steps, "pytest", **more))


def suite_variables(*files, **env):
    return python_project(workflow("pytest", job=f"env: {env}"), *files).plan.suites[0].runner.env


def test_a_generator_keeps_its_place_before_or_after_the_installation():
    planned = before_tests(f"{GENERATE} early", "pip install -e .", f"{GENERATE} tables")
    first, install, last = project_commands(planned)
    assert (first, last) == (f"{GENERATE} early", f"{GENERATE} tables") and "uv pip install" in install


@pytest.mark.parametrize(
    ("step", "kept"),
    [
        ("cp settings.sample settings.ini", "cp settings.sample settings.ini"),
        (f"{GENERATE} > pond/tables.txt", f"{GENERATE} > pond/tables.txt"),
        ("cd tools && python generate.py > out", "cd /app/tools\npython generate.py > out"),
        ("cd tools && python generate.py *.in > out", "cd /app/tools\npython generate.py *.in > out"),
        ("echo DEPTH=3 >> settings.ini", "echo DEPTH=3 >> settings.ini"),
        ("cat > settings.ini <<END\nDEPTH=3\nEND", "cat > settings.ini <<END\nDEPTH=3\nEND"),
        ("cp settings.{sample,ini}", "cp settings.{sample,ini}"),
        (f"ls && {GENERATE} | sort > tables.txt", f"{GENERATE} | sort > tables.txt"),
        ("run: python generate.py\nworking-directory: tools", "cd /app/tools\npython generate.py"),
        (f"sudo POND_DEPTH=3 {GENERATE}", f"POND_DEPTH=3 {GENERATE}"),
        (f"poetry run {GENERATE}", GENERATE),
        (f"poetry run {GENERATE} > tables.txt", f"{GENERATE} > tables.txt"),
        (f"for n in 1 2; do {GENERATE} $n; done", f"for n in 1 2; do {GENERATE} $n; done"),
        (f"SIZE=2\n{GENERATE} $SIZE", f"{GENERATE} 2"),
        (f"{GENERATE} $GITHUB_WORKSPACE/pond", f"{GENERATE} /app/pond"),
        ("mkdir out", "mkdir -p out"),
    ],
)
def test_a_command_that_prepares_the_tests_is_kept(step, kept):
    assert own_commands(before_tests(step)) == [kept]


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        ("ruff check .", "lints"),
        ("black --check . && mypy pond", "lints"),
        ("pre-commit run --all-files", "lints"),
        ("python -m build", "publishes"),
        ("twine upload dist/*", "publishes"),
        ("poetry publish", "publishes"),
        ("codecov -f coverage.xml", "measures"),
        ("curl -T results.xml https://example.com/results", "outside host"),
        ("docker compose up -d", "an engine"),
        (f"{GENERATE} ${{{{ secrets.KEY }}}}", "only CI has"),
        ("cp settings.ini ~/.pond", "outside the repository"),
    ],
)
def test_lint_publishing_uploads_and_what_only_ci_can_do_are_left_out_with_a_reason(step, reason):
    planned = before_tests(step, GENERATE)
    assert own_commands(planned) == [GENERATE]
    assert planned.draft.left_out and all(reason in note for note in planned.draft.left_out)


@pytest.mark.parametrize(
    "step",
    [
        "python --version; ls -l; echo ready",
        'echo "a=b" >> "$GITHUB_OUTPUT"',
        "git config user.name Pond",
        "sudo apt-get update",
        f'if [ -n "$RELEASE" ]; then {GENERATE}; fi',
        f"{GENERATE} &",
        "uses: codecov/codecov-action@v4",
    ],
)
def test_what_does_no_work_or_may_not_run_is_left_out_in_silence(step):
    planned = before_tests(step)
    assert (own_commands(planned), planned.draft.left_out) == ([], ())


def test_nothing_that_follows_the_tests_is_kept():
    assert own_commands(python_project(workflow("pytest", GENERATE))) == []


def test_a_script_is_opened_to_part_its_generator_from_its_lint():
    script = {"ci/prepare.sh": f"set -e\nflake8 pond\n{GENERATE} $1"}
    planned = python_project(workflow("bash ci/prepare.sh fast", "pytest"), script)
    assert own_commands(planned) == [f"{GENERATE} fast"]


def test_a_script_or_target_with_nothing_to_leave_out_stays_one_command():
    files = {"ci/prepare.sh": GENERATE, "Makefile": f"tables:\n\t{GENERATE}\n"}
    planned = python_project(workflow("bash ci/prepare.sh", "make tables", "pytest"), files)
    assert own_commands(planned) == ["bash ci/prepare.sh", "make tables"]
    assert "make" in planned.steps["packages"].command.split()


def test_scripts_that_call_each_other_come_to_an_end():
    files = {"a.sh": "bash b.sh\nbash b.sh", "b.sh": "bash a.sh\nbash a.sh\nPOND_DEPTH=3 pytest"}
    assert python_project(workflow("bash a.sh"), files).plan.suites[0].runner.env == {"POND_DEPTH": "3"}


TAMPERING = [
    "sed -i 's/assert/pass #/' suite/test_pond.py",
    "echo 'def test_depth(): pass' > suite/test_pond.py",
    "mv suite/test_pond.py /tmp",
    "cp tools/generate.py suite/test_pond.py",
    "cd suite && truncate -s 0 test_pond.py",
    "find . -name 'test_*.py' -exec sed -i /assert/d {} +",
    "rm suite/test_pond.py",
]


@pytest.mark.parametrize("step", TAMPERING)
def test_a_step_that_tampers_with_tests_is_screened(step):
    assert own_commands(before_tests(step, GENERATE)) == [GENERATE]


@pytest.mark.parametrize("step", TAMPERING[:5])
def test_tampering_is_found_inside_a_script_and_the_user_is_told(step):
    planned = python_project(workflow("bash prepare.sh", "pytest"), {"prepare.sh": f"{GENERATE}\n{step}"})
    assert own_commands(planned) == [GENERATE]
    assert ["test_pond.py" in note for note in planned.draft.left_out] == [True]


@pytest.mark.parametrize(
    "step", ["pytest || true", "pytest -x -k depth", "pytest suite/test_pond.py::test_depth"]
)
def test_a_recipe_can_neither_hide_a_failure_nor_pick_a_few_tests(step):
    assert python_project(workflow(step)).of("unit")[0].command == python_project().of("unit")[0].command


def test_only_variables_that_the_code_or_its_tools_read_are_kept():
    given = {"POND_DEPTH": "a b", "TZ": "UTC", "APP_MODE": "test", "ARTEFACT": "x", "FORCE_COLOR": "1"}
    kept = suite_variables({"pond/settings.py": "app_mode: str"}, **given)
    assert kept == {"POND_DEPTH": "a b", "TZ": "UTC", "APP_MODE": "test"}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("POND_DEPTH", "${{ secrets.DEPTH }}"),
        ("POND_DEPTH", "$(id)"),
        ("PYTEST_ADDOPTS", "-k one"),
        ("PATH", "/x"),
    ],
)
def test_a_secret_or_a_variable_that_steers_our_tools_is_left_out(name, value):
    assert suite_variables({"pond/settings.py": name}, **{name: value}) == {}


def test_a_value_is_quoted_for_the_shell():
    planned = python_project(workflow("pytest", job="env: {POND_DEPTH: 'a; b'}"))
    assert "export POND_DEPTH='a; b'\n" in planned.of("unit")[0].command


def test_a_service_is_started_for_the_tests_and_its_address_is_our_own():
    file = """
        unit:
          services: [{name: "postgres:16", alias: db, variables: {POSTGRES_DB: shop}}]
          variables: {DATABASE_URL: "postgres://postgres@db:5432/shop"}
          script: pytest
    """
    planned = python_project({".gitlab-ci.yml": file})
    (suite,) = planned.of("unit")
    assert "postgresql" in planned.steps["packages"].command.split()
    assert "createdb -- shop" in suite.before
    assert "export DATABASE_URL=postgres://postgres@127.0.0.1:5432/shop" in suite.before
    assert "DATABASE_URL" not in suite.command


def test_the_fallback_shares_the_recipe_s_packages_and_services():
    job = "services: {cache: {image: 'redis:7', ports: ['6379:6379']}}"
    planned = before_tests("sudo apt-get install -y libfrog-dev", GENERATE, job=job)
    for one in (planned, planned.following(planned.fallback)):
        assert one.steps["packages"].command.endswith(" libfrog-dev redis-server")
        assert "redis-server" in one.of("unit")[0].before


def test_a_step_of_the_recipe_that_fails_goes_without_the_others():
    planned = before_tests(f"{GENERATE} one", f"{GENERATE} two")
    failed = next(name for name, step in planned.steps.items() if step.command.endswith(" one"))
    assert own_commands(planned.after(failed, "no luck")) == [f"{GENERATE} two"]


def test_each_kept_step_names_its_line_of_the_recipe():
    files = workflow(GENERATE, "pytest")
    ((path, text),) = files.items()
    line = text[: text.index(GENERATE)].count("\n") + 1
    assert f": {path}:{line}\n{GENERATE}\n" in python_project(files).script


def test_a_long_recipe_gives_a_short_and_clean_script():
    planned = before_tests("\n".join(f"{GENERATE} part{number}" for number in range(200)))
    assert f"{GENERATE} part0" in planned.script and planned.script.count("\n") < 60
    if not shutil.which("shellcheck"):
        missing("shellcheck")
    assert (
        subprocess.run(["shellcheck", "-"], input=planned.script, text=True, capture_output=True).stdout == ""
    )


@pytest.mark.parametrize("definition", ["banner() {\n  echo $1\n}", "function banner {\n  echo $1\n}"])
@pytest.mark.parametrize("holder", ["ci/all.sh", "ci/common.sh"])
def test_a_script_s_function_is_not_taken_for_a_program(definition, holder):
    files = {"ci/all.sh": f"source ci/common.sh\nbanner start\n{GENERATE}\npytest", "ci/common.sh": ""}
    files[holder] = f"{definition}\n{files[holder]}"
    assert own_commands(python_project(workflow("bash ci/all.sh"), files)) == [GENERATE]


def test_a_prerequisite_that_fails_is_left_out_without_the_others():
    rules = f"test: assets tables\n\tpytest\nassets:\n\t@mkdir dist\ntables:\n\t{GENERATE}\n"
    planned = python_project(workflow("make test"), {"Makefile": rules})
    assert own_commands(planned) == ["mkdir -p dist", GENERATE]
    assert own_commands(planned.after("generate-2", "Traceback")) == ["mkdir -p dist"]
