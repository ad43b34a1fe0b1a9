import re

import pytest
from heragent.agents.setup.proposing.ecosystems.python import ECOSYSTEM
from heragent.events.errors import BadInput
from support.plans import Plan
from support.python_projects import (
    TEST,
    application,
    bash,
    installed,
    one_line,
    planned,
    project,
    step,
    write,
)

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
NOX = """
    def tests(session):
        session.install("-e", ".", "mock")
        session.run("pytest")
"""
TOX = """
    [base]
    deps = mock
    [testenv]
    deps =
        {[base]deps}
        old: numpy==1.0
        git+https://example.org/tool.git
    commands = pytest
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
            {"noxfile.py": NOX},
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


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"requirements.txt": "flask"}, "-r requirements.txt"),
        ({"Pipfile": '[packages]\nflask = "*"\nrich = {version = "==13.0"}'}, "flask rich==13.0"),
        ({"pyproject.toml": '[project]\nname = "site"\ndependencies = ["flask"]'}, "-r pyproject.toml"),
        ({"pyproject.toml": POETRY + '[tool.poetry.dependencies]\nflask = "^3"'}, "'flask>=3,<4'"),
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


def test_meson_keeps_its_build_tools_for_rebuilding_on_import():
    manifest = (
        '[build-system]\nrequires = ["meson-python"]\nbuild-backend = "mesonpy"\n[project]\nname = "gadget"'
    )
    repo = project({"pyproject.toml": manifest})
    assert step(repo).command.startswith("uv pip install meson-python ninja\n")
    assert installed(repo).endswith("--no-build-isolation-package gadget")


def test_versions_are_those_of_the_commits_day_even_if_files_have_changed_since():
    assert step(project()).env == {"UV_EXCLUDE_NEWER": "2024-06-02T00:00:00Z"}
    assert step(project(dirty=True)).env == step(project()).env


def test_an_old_commit_gets_a_setuptools_that_makes_editable_installs():
    assert "--exclude-newer-package setuptools=2022-12-31" in installed(project(date="2020-01-01"))


@pytest.mark.parametrize(
    ("lock", "export"),
    [
        ("uv.lock", "uv export"),
        ("poetry.lock", "poetry export"),
        ("pdm.lock", "pdm export"),
        ("Pipfile.lock", "pipenv requirements"),
    ],
)
def test_a_lock_file_is_read_by_its_own_tool_and_constrains_the_installation(lock, export):
    plan, tool = planned(project({lock: ""})), export.split()[0]
    first, second = one_line(plan.steps["python-install"].command).split("\n")
    assert first.startswith(export) and first.endswith(" /opt/locked.txt")
    assert second == f"uv pip install -e . {RUNNER} -c /opt/locked.txt"
    assert tool in plan.steps[tool].command and plan.steps[tool].layer != "project"


def test_extras_that_exclude_each_other_are_not_exported_together():
    assert "--all-extras" in step(project({"uv.lock": "version = 1\n"})).command
    assert "--all-extras" not in step(project({"uv.lock": "version = 1\nconflicts = [[]]\n"})).command


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": POETRY, "poetry.lock": '[[package]]\nname = "rich"\nversion = "13.0"\n'},
        {"pdm.lock": '[[package]]\nname = "rich"\nversion = "13.0"\n'},
        {"Pipfile.lock": '{"default": {"rich": {"version": "==13.0"}}}'},
        {"environment.yml": "dependencies: [python=3.9, numpy=1.26, {pip: [rich]}]"},
    ],
    ids=lambda files: list(files)[-1],
)
def test_the_script_holds_commands_and_no_programs_of_ours(files):
    script = planned(project(files)).script
    assert "-c conda-forge" in script and "uv pip install" in script
    assert re.findall(r"\b(?:awk|sed|perl|import)\b|<<|python[\d.]* (?:-\w+ )*-c?\s", script) == []


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("requirements.txt", f"-e . -r requirements.txt {RUNNER}"),
        ("requirements-test.txt", f"-e . -r requirements-test.txt {RUNNER}"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_requirements_file_with_continued_lines_is_installed_whatever_its_line_ends(
    path, expected, newline
):
    text = "rich==13.0 \\\n    --hash=sha256:00 \\\n    --hash=sha256:11\nmock \\\n    >=5\n"
    assert installed(project({path: text.replace("\n", newline).encode()})) == expected


def test_continued_lines_saved_on_windows_are_whole_when_they_are_copied_into_the_script():
    text = b"mock==5.0 \\\r\n    --hash=sha256:00\r\nmypy==1.0 \\\r\n    --hash=sha256:11\r\n"
    assert installed(project({"requirements-dev.txt": text})) == f"-e . mock==5.0 {RUNNER}"


def test_extensions_get_their_compilers():
    c = project({"setup.py": "setup(ext_modules=[])"}, date=None)
    assert {"build-essential", "python3-dev"} <= {one.name for one in planned(c).plan.packages}
    rust = project({"pyproject.toml": '[build-system]\nrequires = ["maturin"]\n[project]\nname = "gadget"'})
    assert "-p /opt/rust-for-python rust\n" in step(rust, "rust-for-python").command
    assert not planned(project()).plan.packages


def test_a_project_that_lies_in_a_subfolder_is_set_up_and_tested_there():
    plan = Plan({"backend/requirements.txt": "flask", "backend/app.py": "", "backend/test_app.py": TEST})
    assert plan.draft.root == "backend"
    assert plan.steps["python-install"].command.startswith("uv pip install -r requirements.txt")
    assert plan.of("unit")[0].source.path == "test_app.py"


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
        planned(project({"pyproject.toml": "[project"}))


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
    disable = planned(project({"examples/demo.py": ""})).plan.disable
    assert (
        bash(disable.replace("/app", f"{tmp_path}/app").replace("/opt/", f"{tmp_path}/"), tmp_path).returncode
        == 0
    )
    assert [bash(f"python {path}", tmp_path).returncode for path in kept + broken] == [0] * len(kept) + [1, 1]
    assert not (tmp_path / "app/gadget/fast.so").exists()


def test_a_project_that_resolves_to_its_lowest_versions_does_not_get_our_tools_in_theirs():
    assert step(project({}, '[tool.uv]\nresolution = "lowest-direct"')).env["UV_RESOLUTION"] == "highest"


def test_a_clone_that_pip_would_make_editable_is_installed_plainly():
    clone = "git+https://example.com/lily.git#egg=lily"
    repo = application({"main.py": "", "requirements.txt": f"rich\n-e {clone}\n"})
    assert installed(repo).startswith(f"rich '{clone}'")
