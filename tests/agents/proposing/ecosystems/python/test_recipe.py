import json

import pytest
from heragent.agents.judging.integrity.screen import refuse_step
from heragent.agents.proposing.ecosystems.python import ECOSYSTEM
from heragent.events.errors import BadInput
from support.python_projects import TEST, application, bash, checks, installed, project, step, write

RUNNER = "pytest pytest-timeout"
POETRY = '[build-system]\nbuild-backend = "poetry.core.masonry.api"\n[tool.poetry]\nname = "gadget"\n'
CI = """
    jobs:
      lint:
        runs-on: ubuntu-latest
        steps: [{run: pip install linter}]
      test:
        runs-on: ubuntu-latest
        steps: [{run: "python -m pip install -U pip flake8 freezegun '.[fast]'"}, {run: pytest}]
"""
SETUP = """
    from setuptools import setup
    import os; os.system("never run")
    base = ["mock"]
    extras = {"docs": ["sphinx"]}
    extras["testing"] = base + ["black"]
    arguments = dict(name="gadget", extras_require=extras)
    setup(**arguments)
"""
TOX = """
    [base]
    deps = mock
    [testenv]
    deps =
        {[base]deps}
        old: numpy==1.0
        git+https://example.org/tool.git
"""


@pytest.mark.parametrize(
    ("files", "pyproject", "expected"),
    [
        ({}, "", f"-e . {RUNNER}"),
        ({"tests/test_gadget.py": None}, "", "-e ."),
        (
            {},
            '[project.optional-dependencies]\ntest = ["pytest"]\ndev = ["x"]',
            "-e '.[test]' pytest-timeout",
        ),
        (
            {},
            '[project.optional-dependencies]\ndev = ["mock", "ruff", "sphinx-rtd-theme"]',
            f"-e . mock {RUNNER}",
        ),
        ({}, '[project.optional-dependencies]\ntest = ["gadget[x]"]\nx = ["rich"]', f"-e '.[x]' {RUNNER}"),
        (
            {},
            '[dependency-groups]\ntest = [{include-group = "a"}]\na = ["mock", {include-group = "test"}]',
            f"-e . mock {RUNNER}",
        ),
        ({}, '[tool.pdm.dev-dependencies]\ntest = ["mock"]', f"-e . mock {RUNNER}"),
        ({}, '[tool.hatch.envs.default]\ndependencies = ["mock"]', f"-e . mock {RUNNER}"),
        (
            {"pyproject.toml": POETRY + '[tool.poetry.group.dev.dependencies]\nmock = "^5"'},
            "",
            f"-e . 'mock>=5,<6' {RUNNER}",
        ),
        ({"pyproject.toml": None, "setup.py": SETUP}, "", f"-e . mock {RUNNER}"),
        (
            {
                "pyproject.toml": None,
                "setup.cfg": "[metadata]\nname = gadget\n[options.extras_require]\ntests = mock",
            },
            "",
            f"-e '.[tests]' {RUNNER}",
        ),
        ({"tox.ini": TOX}, "", f"-e . mock {RUNNER}"),
        (
            {"noxfile.py": "def tests(session):\n    session.install('-e', '.', 'mock')"},
            "",
            f"-e . mock {RUNNER}",
        ),
        ({"requirements-test.txt": "mock\n"}, "", f"-e . -r requirements-test.txt {RUNNER}"),
        ({"requirements/dev.txt": "mock\nmypy\n"}, "", f"-e . mock {RUNNER}"),
        (
            {".github/workflows/ci.yml": CI},
            '[project.optional-dependencies]\nfast = ["ujson"]',
            f"-e '.[fast]' freezegun {RUNNER}",
        ),
        (
            {"tests/test_a.py": "import yaml\n"},
            '[project.optional-dependencies]\nfiles = ["PyYAML>5"]',
            f"-e . 'PyYAML>5' {RUNNER}",
        ),
        (
            {},
            '[tool.pytest.ini_options]\naddopts = "--cov"\nasyncio_mode = "auto"',
            "-e . pytest pytest-cov pytest-timeout pytest-asyncio",
        ),
    ],
)
def test_what_the_tests_need_is_installed_without_docs_or_lint_tools(files, pyproject, expected):
    repo = project(files, pyproject)
    assert installed(repo) == expected
    assert refuse_step(step(repo)) is None


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"requirements.txt": "flask"}, "-r requirements.txt"),
        ({"Pipfile": '[packages]\nflask = "*"\nrich = {version = "==13.0"}'}, "flask rich==13.0"),
        ({"pyproject.toml": '[project]\nname = "site"\ndependencies = ["flask"]'}, "-r pyproject.toml"),
        ({"pyproject.toml": POETRY + '[tool.poetry.dependencies]\nflask = "^3"'}, "'flask>=3,<4'"),
        (
            {"environment.yml": "dependencies: [python=3.9, libgcc, pytorch=2.1, {pip: [rich]}]"},
            "'torch==2.1.*' rich",
        ),
    ],
)
def test_an_application_gets_its_dependencies_and_is_not_built(files, expected):
    assert installed(application({"main.py": "import torch\n"} | files)) == expected


def test_a_manifest_from_which_setuptools_cannot_choose_a_package_describes_an_application():
    manifest = '[build-system]\nbuild-backend = "setuptools.build_meta"\n'
    manifest += '[project]\nname = "a"\ndependencies = ["rich"]'
    assert (
        installed(application({"pyproject.toml": manifest, "a/main.py": "", "data/x.csv": ""}))
        == "-r pyproject.toml"
    )


def test_a_manifest_whose_back_end_would_find_no_package_describes_an_application():
    repo = project({"gadget/__init__.py": None, "main.py": ""}, 'dependencies = ["rich"]')
    assert installed(repo) == f"-r pyproject.toml {RUNNER}"


def test_modules_names_and_other_systems_packages_in_a_requirements_file_are_left_out():
    lines = "sklearn\nsqlite3\npywin32==306\nwmi; os_name == 'nt'\nrich"
    repo = application({"main.py": "", "requirements.txt": lines})
    assert installed(repo).endswith("scikit-learn --excludes <(printf '%s\\n' pywin32 sklearn sqlite3)")
    assert refuse_step(step(repo)) is None


def test_meson_keeps_its_build_tools_for_rebuilding_on_import():
    manifest = (
        '[build-system]\nrequires = ["meson-python"]\nbuild-backend = "mesonpy"\n[project]\nname = "gadget"'
    )
    repo = project({"pyproject.toml": manifest})
    assert step(repo).command.startswith("uv pip install meson-python ninja\n")
    assert installed(repo).endswith("--no-build-isolation-package gadget")


def test_versions_are_those_of_the_commits_day_unless_the_files_have_changed_since():
    assert step(project()).env == {"UV_EXCLUDE_NEWER": "2024-06-02T00:00:00Z"}
    assert step(project(dirty=True)).env == {}


def test_an_old_commit_gets_a_setuptools_that_makes_editable_installs():
    assert "--exclude-newer-package setuptools=2022-12-31" in installed(project(date="2020-01-01"))


def package(name, version):
    return f'[[package]]\nname = "{name}"\nversion = "{version}"\n[package.dependencies]\nversion = "9"\n'


@pytest.mark.parametrize(
    ("lock", "text"),
    [
        (
            "poetry.lock",
            package("a", "1.0") + package("b", "1") + package("b", "2") + package("c", "2.1+cpu"),
        ),
        ("pdm.lock", (package("a", "1.0") * 2 + package("c", "2.1")).replace("\n", "\r\n")),
        (
            "Pipfile.lock",
            json.dumps({"default": {"a": {"version": "==1.0"}}, "develop": {"c": {"version": "==2.1"}}}),
        ),
    ],
)
def test_a_lock_file_pins_each_name_that_it_holds_at_one_version(lock, text, tmp_path):
    repo = project({lock: text.encode()})
    write(repo, tmp_path)
    pins = step(repo).command.partition("> /opt/locked.txt")[0]
    assert sorted(bash(pins, tmp_path).stdout.split()) == ["a==1.0", "c==2.1"]
    assert installed(repo).startswith("-c /opt/locked.txt")
    assert refuse_step(step(repo)) is None


def test_extensions_get_their_compilers():
    c = project({"setup.py": "setup(ext_modules=[])"}, date=None)
    assert {"build-essential", "python3-dev"} <= {one.name for one in ECOSYSTEM.recipe(c).packages}
    rust = project({"pyproject.toml": '[build-system]\nrequires = ["maturin"]\n[project]\nname = "gadget"'})
    assert '["rust"]' in step(rust, "rust-for-python").command
    assert not ECOSYSTEM.recipe(project()).packages


def test_a_binding_gets_the_library_that_it_loads():
    repo = project({}, 'dependencies = ["python-magic"]')
    assert [one.name for one in ECOSYSTEM.recipe(repo).packages] == ["libmagic1t64"]


def test_a_project_that_lies_in_a_subfolder_is_set_up_and_tested_there():
    repo = application(
        {"backend/requirements.txt": "flask", "backend/app.py": "", "backend/test_app.py": TEST}
    )
    assert step(repo).command.startswith("cd /app/backend\nuv pip install -r requirements.txt")
    [unit] = checks(repo, "unit")
    assert unit.command.startswith("cd /app/backend\n")
    assert unit.source.path == "backend/test_app.py"


@pytest.mark.parametrize(
    ("files", "is_claimed"),
    [
        ({"train.py": ""}, True),
        ({"requirements.txt": "", "app.py": "", "static/a.js": "", "static/b.js": ""}, True),
        ({"CMakeLists.txt": "", "a.c": "", "scripts/generate.py": "", "docs/requirements.txt": ""}, False),
        ({"package.json": "{}", "index.js": "", "pyproject.toml": "[tool.ruff]"}, False),
        ({"README.md": ""}, False),
    ],
)
def test_another_languages_scripts_are_not_a_python_project(files, is_claimed):
    assert bool(ECOSYSTEM.claims(application(files))) == is_claimed


def test_a_broken_manifest_is_named():
    with pytest.raises(BadInput, match=r"pyproject\.toml is not valid TOML"):
        ECOSYSTEM.recipe(project({"pyproject.toml": "[project"}))


def test_disabling_reaches_every_copy_of_the_code_and_nothing_else(tmp_path):
    kept = [
        "app/tests/test_gadget.py",
        "app/gadget/tests/data.py",
        "app/gadget/words.txt",
        "app/examples/demo.py",
    ]
    kept += ["venv/lib/python3/site-packages/gadget_plugin/core.py"]
    broken = ["app/gadget/__init__.py", "venv/lib/python3/site-packages/gadget/__init__.py"]
    write(application(dict.fromkeys([*kept, *broken, "app/gadget/fast.so"], "pass\n")), tmp_path)
    disable = ECOSYSTEM.recipe(project({"examples/demo.py": ""})).disable
    assert (
        bash(disable.replace("/app", f"{tmp_path}/app").replace("/opt/", f"{tmp_path}/"), tmp_path).returncode
        == 0
    )
    assert [bash(f"python {path}", tmp_path).returncode for path in kept + broken] == [0] * len(kept) + [1, 1]
    assert not (tmp_path / "app/gadget/fast.so").exists()
