import shlex

import pytest
from heragent.agents.reading.python.imports import entry_modules, outside_imports
from heragent.agents.reading.python.layout import packages
from heragent.agents.setup.proposing.ecosystems.python import ECOSYSTEM, install_checks
from heragent.agents.setup.proposing.inlining import source_of
from support.python_projects import application, bash, checks, project, step, write


@pytest.mark.parametrize(
    ("files", "pyproject", "name"),
    [
        ({"src/Gadget/__init__.py": "", "tools/__init__.py": ""}, "", "Gadget"),
        ({"gadget.py": ""}, "", "gadget"),
        ({"gdt/__init__.py": "", "other/__init__.py": ""}, '[project.scripts]\ng = "gdt.cli:main"', "gdt"),
        ({"code/gdt/__init__.py": ""}, '[tool.setuptools.packages.find]\nwhere = ["code"]', "gdt"),
        ({"src/acme/gadget/__init__.py": ""}, "", "acme.gadget"),
    ],
)
def test_the_package_is_found_in_each_layout(files, pyproject, name):
    assert packages(project({"gadget/__init__.py": None} | files, pyproject))[0].name == name


def test_a_package_that_imports_only_from_the_tree_is_not_installed(tmp_path):
    write(project(), tmp_path)
    [check] = checks(project(), "install")
    assert "No module named 'gadget'" in bash(check.command, tmp_path, PYTHONPATH=str(tmp_path)).stderr


def test_a_registrys_copy_of_the_same_name_is_not_this_checkout(tmp_path):
    repo = project(
        {"pyproject.toml": '[project]\nname = "click"', "click/__init__.py": "", "gadget/__init__.py": None}
    )
    [check] = checks(repo, "install")
    result = bash(check.command, tmp_path)
    assert (result.returncode, result.stderr) == (1, "click was not installed from this checkout\n")


def test_a_package_that_reads_the_command_line_on_import_finds_it_empty(tmp_path):
    (tmp_path / "gadget.py").write_text("import sys\nprint('given', sys.argv[1:])")
    program = source_of(install_checks.__file__, "import_package_program.py")
    command = f"python -c {shlex.quote(program)} gadget"
    assert "given []" in bash(command, tmp_path, PYTHONPATH=str(tmp_path)).stdout


def test_an_applications_imports_are_followed_through_its_own_modules():
    files = {
        "main.py": "import os, first\nfrom core import engine\ntry:\n    import optional\nexcept: pass",
        "core/__init__.py": "",
        "core/engine.py": "from . import parts\nfrom second.inner import x\ndef later():\n    import lazy",
        "core/parts.py": "type Newer[T] = list[T]\nimport third\n",
        "core/unused.py": "import never",
    }
    assert outside_imports(application(files), ["main.py"]) == ["first", "second.inner", "third"]


def test_what_the_readme_runs_comes_before_the_usual_names():
    repo = application(
        {"README.md": "Run `python tools/train.py`.", "tools/train.py": "", "app.py": "", "x.py": ""}
    )
    assert entry_modules(repo) == ["tools/train.py", "app.py"]


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("import yaml\nopen('started', 'w')", ""),
        ("import absent_one, absent_two", "cannot import absent_one, absent_two"),
        ("print 'old'", "SyntaxError"),
        ("import absent_display", "cannot import absent_display"),
    ],
)
def test_an_application_is_checked_without_being_started(source, complaint, tmp_path):
    repo = application({"main.py": source})
    write(repo, tmp_path)
    result = bash(checks(repo, "install")[0].command, tmp_path)
    assert (result.returncode, complaint in result.stderr) == (int(bool(complaint)), True)
    assert not (tmp_path / "started").exists()


def test_the_script_named_after_the_project_is_its_first_program():
    repo = project(
        {"gadget/__main__.py": ""}, '[project.scripts]\ngadgetd = "gadget:serve"\ngadget = "gadget:main"'
    )
    assert [program.command for program in ECOSYSTEM.programs(repo)] == [
        "gadget",
        "gadgetd",
        "python -m gadget",
    ]


def test_an_applications_program_starts_from_any_folder():
    [program] = ECOSYSTEM.programs(application({"src/main.py": ""}))
    assert (program.name, program.command) == (
        "python src/main.py",
        "env PYTHONPATH=/app python /app/src/main.py",
    )


def test_a_setup_py_that_the_build_back_end_ignores_gives_no_program():
    repo = project({"setup.py": "setup(entry_points={'console_scripts': ['old=gadget:main']})"})
    assert list(ECOSYSTEM.programs(repo)) == []


def test_an_unpackaged_project_that_imports_itself_from_src_has_src_on_its_path():
    files = {
        "src/tool/__init__.py": "",
        "src/tool/__main__.py": "from tool import parts",
        "requirements.txt": "rich",
    }
    repo = application(files)
    assert step(repo).env["PYTHONPATH"] == "/app/src"
    assert [one.command for one in ECOSYSTEM.programs(repo)] == [
        "env PYTHONPATH=/app:/app/src python -m tool"
    ]
    assert "PYTHONPATH" not in step(application({"src/main.py": "", "requirements.txt": "rich"})).env
