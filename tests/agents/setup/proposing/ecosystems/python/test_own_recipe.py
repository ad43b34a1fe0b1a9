"""Python's share of a project's own recipe: CI jobs, tox, nox and make."""

import json
import shlex

import pytest
from support.python_projects import TEST, bash, installed, one_line, planned, project, write

RUNNER = "pytest pytest-timeout"
OURS = ["--continue-on-collection-errors", "--color=no", "--timeout=60"]
SETS = """
[project.optional-dependencies]
fast = ["ujson"]
images = ["Pillow"]
[dependency-groups]
storage = ["fakeredis"]
clock = ["freezegun"]
"""


def with_ci(*steps, files=None, pyproject=SETS, **job):
    steps = [{"run": step} if isinstance(step, str) else step for step in steps]
    workflow = json.dumps({"jobs": {"test": {"runs-on": "ubuntu-latest", "steps": steps, **job}}})
    return project({".github/workflows/ci.yml": workflow} | (files or {}), pyproject)


def suite(repo):
    [only] = planned(repo).plan.suites
    return only


def kept_options(repo):
    words = shlex.split(" ".join(suite(repo).runner.words))
    return words[3 : words.index(OURS[0])]


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        ("pip install -e '.[fast,images]'; pytest", "-e '.[fast,images]'"),
        ("pip install --progress-bar off --retries 3 -U mock --no-cache-dir rich; pytest", "-e . mock rich"),
        ("python -m pip install --upgrade pip wheel; pip install .[fast]; pytest", "-e '.[fast]'"),
        ("pip install --group storage .; pytest", "-e . fakeredis"),
        ("pip install -r ci/pins.txt; pytest", "-e . -r ci/pins.txt"),
        ("cd ci; pip install -r pins.txt; cd ..; pytest", "-e . -r ci/pins.txt"),
        ("pip install -c ci/pins.txt --only-binary numpy 'rich<14'; pytest", "-e . 'rich<14'"),
        ("pip install rich ruff mypy codecov $MORE; pytest", "-e . rich"),
        ("pip install .[absent] -r absent.txt --group absent; pytest", "-e ."),
        ("uv pip install --system -e .[images]; pytest", "-e '.[images]'"),
        ("uv sync --extra fast --group clock; uv run pytest", "-e '.[fast]' freezegun"),
        ("uv sync --all-extras; uv run pytest", "-e '.[fast,images]'"),
        ("uv sync --all-groups; uv run pytest", "-e . fakeredis freezegun"),
        ("uv run --group storage --extra fast pytest", "-e '.[fast]' fakeredis"),
        ("uv run --with rich pytest", "-e . rich"),
        ("poetry install --with storage,clock; poetry run pytest", "-e . fakeredis freezegun"),
        ("poetry install -E 'fast images'; poetry run pytest", "-e '.[fast,images]'"),
        ("pdm install -G clock; pdm run pytest", "-e . freezegun"),
        ("pdm install -G fast; pdm run pytest", "-e '.[fast]'"),
        ("pytest; pip install rich", "-e ."),
    ],
)
def test_what_the_job_installs_before_its_tests_is_installed(commands, expected):
    assert installed(with_ci(commands, files={"ci/pins.txt": "mock==5.0"})) == f"{expected} {RUNNER}"


def test_extras_are_read_from_the_matrix():
    repo = with_ci("pip install .[${{ matrix.extra }}]", "pytest", strategy={"matrix": {"extra": ["fast"]}})
    assert installed(repo) == f"-e '.[fast]' {RUNNER}"


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("pytest -x -vv --maxfail=1 -n auto --cov gadget --cov-report=xml --junitxml=out.xml", ["-nauto"]),
        ("coverage run --source gadget -m pytest --import-mode importlib", ["--import-mode=importlib"]),
        ("python -m pytest -m 'not network' -k 'not slow'", ["-m", "not network", "-k", "not slow"]),
        ("pytest -m smoke -k quick", []),
        ("py.test -p no:warnings -p no:cacheprovider", ["-p", "no:warnings", "-p", "no:cacheprovider"]),
        ("pytest --ignore tests/live", ["--ignore=tests/live"]),
        ("pytest --ds=tests.settings -c $SETTINGS", ["--ds=tests.settings"]),
    ],
)
def test_options_that_say_how_to_run_the_tests_are_kept_and_those_that_pick_a_few_are_not(command, expected):
    assert kept_options(with_ci(command)) == expected


def test_a_kept_option_brings_its_plugin():
    repo = with_ci("pytest --asyncio-mode=auto --forked")
    assert installed(repo) == "-e . pytest pytest-asyncio pytest-forked pytest-timeout"


@pytest.mark.parametrize(
    ("command", "targets"),
    [
        ("pytest tests/unit", ("tests/unit",)),
        ("pytest --cov gadget tests", ("tests",)),
        ("pytest tests/test_gadget.py", ()),
        ("pytest tests/absent", ()),
    ],
)
def test_the_jobs_paths_are_kept_if_they_hold_most_of_the_tests(command, targets):
    files = {f"tests/unit/test_{name}.py": TEST for name in "abc"}
    assert suite(with_ci(command, files=files)).targets == targets


def test_a_generator_a_folder_and_a_variable_of_the_job_make_the_suite_pass(tmp_path):
    test = "import os\ndef test_it():\n    assert open('table.txt').read() == os.environ['GADGET_MODE']\n"
    files = {"tools/generate.py": "open('tests/table.txt', 'w').write('quick')", "tests/test_gadget.py": test}
    repo = with_ci(
        "pip install .",
        "python tools/generate.py",
        {"run": "pytest", "working-directory": "tests", "env": {"GADGET_MODE": "quick"}},
        files=files,
        pyproject="[tool.pytest.ini_options]\ntimeout = 9",
    )
    plan = planned(repo)
    write(repo, tmp_path)

    def run(plan):
        names = list(plan.steps)
        commands = [plan.steps[name].command for name in names[names.index("python-install") + 1 :]]
        text = "\n".join([*commands, plan.of("unit")[0].command]).replace("/app", str(tmp_path))
        return bash(text, tmp_path, REPORTS=str(tmp_path)).stdout

    assert "1 failed" in run(plan.following(plan.fallback))
    assert "1 passed" in run(plan)
    assert plan.plan.recipe == ".github/workflows/ci.yml, job test"


def test_a_job_that_comes_to_the_stock_commands_needs_no_fallback():
    assert planned(with_ci("pip install -e . pytest", "pytest", pyproject="")).fallback is None


def test_a_folder_that_the_job_makes_outside_the_tree_belongs_to_the_checks_user():
    assert "\ninstall -d -o tester /data\n" in planned(with_ci("sudo mkdir -p /data", "pytest")).script


def test_lint_and_publishing_are_left_out_and_said_to_be():
    plan = planned(with_ci("flake8 gadget", "poetry build", "pytest"))
    assert "flake8" not in plan.script and "poetry" not in plan.script
    assert [note.partition(":")[0] for note in plan.left_out] == ["flake8 gadget", "poetry build"]


def test_a_module_that_a_generator_lacks_is_installed_before_it_runs():
    plan = planned(with_ci("pip install .", "python generate.py", "pytest", files={"generate.py": ""}))
    after = plan.after("generate-1", "ModuleNotFoundError: No module named 'jinja2'")
    assert list(after.steps)[-3:] == ["python-install", "python-undeclared", "generate-1"]


def test_a_generator_that_fails_for_no_known_cause_is_left_out():
    plan = planned(with_ci("pip install .", "python generate.py", "pytest", files={"generate.py": ""}))
    assert "generate.py" in plan.script
    assert "generate.py" not in plan.after("generate-1", "ValueError: unheard of").script


TOX = """
    [testenv]
    extras = fast
    dependency_groups = clock
    deps =
        -r{toxinidir}/ci/pins.txt
        old: numpy==1.0
    changedir = tests
    commands = {envpython} -m pytest {posargs:--import-mode=importlib}
    [testenv:images]
    extras = images
    [testenv:lint]
    commands = flake8
"""
TOX_IN_TOML = """
[tool.tox.env_run_base]
extras = ["fast"]
deps = ["mock"]
commands = [["pytest", "--import-mode=importlib"]]
"""
NOX = """
    import nox

    @nox.session
    def lint(session):
        session.install("linter")
        session.run("linter")

    @nox.session(python=["3.11"])
    def tests(session):
        session.install("-e", ".[fast]", "-r", "ci/pins.txt")
        session.run("pytest", "--import-mode=importlib", *session.posargs, env={"TZ": "UTC"})
"""
MAKEFILE = """\
PYTEST = python3 -m pytest
deps:
\tpip install -e .[fast] -r ci/pins.txt
lint:
\tflake8 gadget
test: deps lint
\tcd tests && TZ=UTC $(PYTEST) --import-mode=importlib
"""


@pytest.mark.parametrize(
    ("path", "text", "call", "wanted", "folder", "env"),
    [
        ("tox.ini", TOX, "tox -e py", "-r ci/pins.txt freezegun", "/app/tests", {}),
        ("noxfile.py", NOX, "python -m nox -s tests-3.11", "-r ci/pins.txt", "", {"TZ": "UTC"}),
        ("Makefile", MAKEFILE, "make test", "-r ci/pins.txt", "/app/tests", {"TZ": "UTC"}),
    ],
    ids=["tox", "nox", "make"],
)
@pytest.mark.parametrize("has_ci", [True, False])
def test_tox_nox_and_make_are_followed_to_the_commands_that_they_run(
    path, text, call, wanted, folder, env, has_ci
):
    files = {path: text, "ci/pins.txt": "mock==5.0"}
    repo = with_ci("pip install tox nox", call, files=files) if has_ci else project(files, SETS)
    assert installed(repo) == f"-e '.[fast]' {wanted} {RUNNER}"
    assert (suite(repo).runner.folder, suite(repo).runner.env, suite(repo).source.path) == (folder, env, path)
    assert kept_options(repo) == ["--import-mode=importlib"]
    assert "flake8" not in planned(repo).script


def test_the_tox_environment_that_the_job_names_is_the_one_followed():
    repo = with_ci("tox -e images", files={"tox.ini": TOX})
    assert installed(repo) == f"-e '.[images]' freezegun {RUNNER}"


def test_tox_is_followed_from_pyproject_toml():
    repo = project({}, SETS + TOX_IN_TOML)
    assert installed(repo) == f"-e '.[fast]' mock {RUNNER}"
    assert kept_options(repo) == ["--import-mode=importlib"]


@pytest.mark.parametrize(
    ("command", "start"),
    [
        ("python -m unittest discover -s tests", "python -m unittest discover -s tests -v"),
        ("python -m unittest tests.test_gadget", "python -m pytest "),
        ("nosetests", "python -m pytest "),
        ("python setup.py test", "python -m pytest "),
    ],
)
def test_another_runner_is_kept_only_if_it_still_exists_and_runs_every_test(command, start):
    [check] = planned(with_ci(command)).of("unit")
    assert one_line(check.command).startswith(start)
