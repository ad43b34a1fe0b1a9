import pytest
from heragent.agents.judging.reports.formats import read_tests
from heragent.agents.judging.stand_ins import Known, accounted
from heragent.agents.observing.excerpt import signature
from heragent.agents.reading.python.layout import is_packaged
from heragent.agents.setup.proposing.ecosystems.python import interpreter
from heragent.agents.setup.proposing.inlining import source_of
from heragent.events import values
from heragent.events.values import Cause
from support.python_projects import TEST, application, bash, one_line, planned, project, write
from support.trees import repository

NO_SOLUTION = "error: No solution found when resolving dependencies\n  cause: Because "
UNBUILT = "error: Failed to build `oldlib==1.0`\n  cause: The build backend returned an error\n"


def for_tests(repo, output, **more):
    """All that each repair would have the script and the check say."""
    return list(map(one_line, planned(repo).repaired("unit", output, **more)))


def for_install(repo, output):
    return list(map(one_line, planned(repo).repaired("python-install", output)))


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("ModuleNotFoundError: No module named 'yaml'", "uv pip install PyYAML\n"),
        ("No module named 'yaml'\nNo module named 'cv2'", "PyYAML opencv-python-headless"),
        ("No module named 'gi'", "PyGObject"),
        ("No module named 'awscrt'\nNo module named 'stdnum'", "install awscrt python-stdnum\n"),
        ("No module named 'tomllib'\n", None),
        ("No module named 'imp'", "python=3.11"),
        ("ImportError: cannot import name 'Mapping' from 'collections' (/x.py)", "python=3.9"),
        ("E   KeyError: 'WEATHER_API_KEY'", "{'WEATHER_API_KEY': 'placeholder'}"),
        ("fixture 'mocker' not found", "pytest-mock"),
        ("pytest: error: unrecognized arguments: --reruns=2", "pytest-rerunfailures"),
        ("async def functions are not natively supported.", "pytest-asyncio"),
        ("ImportError: libGL.so.1: cannot open shared object file", "libgl1"),
        ('GLib.Error: gst_parse_error: no element "wavparse" (1)', "gstreamer1.0-plugins-good"),
        ("RuntimeError: Forms need a parser.\nRun `pip install python-multipart`", "python-multipart"),
        (
            "ImportError: They can be installed with:\n\n pip install aiohttp fsspec h5py",
            "aiohttp fsspec h5py\n",
        ),
        ("ImportError: Try: pip install h5py to read it", "install h5py\n"),
        ("ValueError: numpy.dtype size changed, may indicate binary incompatibility", "'numpy<2'"),
        ("RuntimeError: GTK init failed", "xvfb"),
        ("Exception: session not created: Chrome instance exited.", "xvfb"),
        ("RuntimeError: Java gateway process exited before sending its port number", "default-jre-headless"),
        ("import file mismatch:", "--import-mode=importlib"),
    ],
)
def test_a_failing_suite_gets_the_repair_for_its_message(output, expected):
    repo = project({".python-version": "3.12"} if expected else {})
    found = for_tests(repo, output)
    assert expected in found[0] if expected else found == []


def test_a_missing_module_comes_in_the_version_that_the_project_declares_and_locks():
    repo = project({"poetry.lock": ""}, '[project.optional-dependencies]\nimages = ["Pillow<10"]')
    assert "-c /opt/locked.txt 'Pillow<10'" in for_tests(repo, "No module named 'PIL'")[0]


def test_undeclared_imports_that_would_fail_next_come_in_the_same_round():
    repo = project({"gadget/a.py": "import yaml\nimport rich\ndef later():\n    import optional"})
    found = for_tests(repo, "No module named 'yaml'", undeclared=("optional", "rich", "yaml"))
    assert "uv pip install PyYAML rich\n" in found[0]
    assert "uv pip install PyYAML\n" in found[1]


@pytest.mark.parametrize("module", ["gadget", "gadget.fast", "win32api", "settings"])
def test_no_registry_is_asked_for_the_projects_own_name_or_a_common_word(module):
    assert for_tests(project(), f"No module named '{module}'") == []


def test_a_module_of_the_repository_goes_on_the_path_instead():
    repo = application({"code/parser_core.py": "", "tests/test_a.py": TEST})
    [only] = for_tests(repo, "No module named 'parser_core'")
    assert "export PYTHONPATH=/app/code\npython -m pytest" in only


def test_a_folder_outside_the_tree_is_not_made_for_an_error_that_names_it():
    assert for_tests(project(), "No such file or directory: '/elsewhere/a.log'") == []


def test_a_source_package_that_no_longer_builds_gives_way_to_a_newer_release():
    assert any("--exclude-newer-package oldlib=false" in one for one in for_install(project(), UNBUILT))


def test_a_module_inside_the_package_only_shares_the_name_of_what_is_missing():
    found = for_tests(project({"gadget/dask.py": ""}), "No module named 'dask'")
    assert found == ["{}\nuv pip install dask\n"]


def test_what_a_test_skips_itself_for_is_not_missing():
    assert (
        for_tests(project(), "SKIPPED [1] a.py:4: could not import 'a': No module named 'a'", passed=True)
        == []
    )


def test_a_suite_that_passes_does_not_get_gigabytes_for_its_last_tests():
    assert for_tests(project(), "No module named 'torch'", passed=True) == []


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (
            NO_SOLUTION + "only a<=2 is available\n\nhint: `a` was filtered by `exclude-newer` to",
            "--exclude-newer-package a=false",
        ),
        (
            NO_SOLUTION + "the current Python version (3.11.9) does not satisfy Python>=3.12 and",
            "python=3.12",
        ),
        (
            "hint: we only found wheels for `a` (v1) with the following Python ABI tags: `cp38`, `cp39`",
            "python=3.9",
        ),
        (
            "hint: Wheels are available for `pywin32` (v312) on the following platforms",
            "--excludes <(echo pywin32)",
        ),
        (NO_SOLUTION + "there is no version of a==99 and you require a==99", "--overrides <(echo a)"),
        (
            NO_SOLUTION + "a==3 depends on b>=3 and you require a==3.\n And because you require b==2",
            "--overrides <(echo b)",
        ),
        (NO_SOLUTION + "inhouse was not found in the package registry", "--excludes <(echo inhouse)"),
        (UNBUILT + "error: command 'gcc' failed: No such file or directory", "build-essential"),
        (UNBUILT + "error: can't find Rust compiler", "/opt/rust-for-python rust"),
        (UNBUILT + "fatal error: zlib.h: No such file or directory", "zlib1g-dev"),
        (UNBUILT + "AttributeError: cython_sources", "-b <(echo 'cython<3')"),
        (UNBUILT + "longintrepr.h: No such file", "python=3.10"),
        (
            "LookupError: setuptools-scm was unable to detect version",
            "'SETUPTOOLS_SCM_PRETEND_VERSION': '2.4.1'",
        ),
        ("module 'old.api' has no attribute 'build_editable'", "uv pip install . pytest"),
        ("error: Required uv version `==0.4` does not match", "UV_NO_CONFIG"),
    ],
)
def test_a_failing_installation_gets_the_repair_for_its_message(output, expected):
    assert expected in for_install(project(describe="v2.4.1-3-gabc1234"), output)[0]


def test_a_dependency_of_the_package_itself_is_never_left_out():
    assert not any(
        "--excludes" in one for one in for_install(project({}, 'dependencies = ["oldlib"]'), UNBUILT)
    )


def test_a_lock_file_that_cannot_be_met_gives_way_to_the_commits_date():
    first = for_install(project({"poetry.lock": ""}), NO_SOLUTION + "a==1 depends on b>2")[0]
    assert "uv pip install -e ." in first and "UV_EXCLUDE_NEWER" in first and "locked" not in first


def test_the_last_resort_is_the_project_and_its_test_runner_alone():
    repo = project({}, '[dependency-groups]\ndev = ["fussy"]')
    assert "uv pip install -e . pytest pytest-timeout\n" in for_install(repo, "error: unheard of")[-1]


def test_conda_forges_python_stands_in_where_the_image_has_another():
    repo = project(date=None)
    assert "python=3.13" in planned(repo).after("python", "python3.13: command not found").script


def test_a_package_whose_old_releases_were_deleted_comes_in_a_release_that_exists():
    output = NO_SOLUTION + "there are no versions of oldlib and you require oldlib>=0.6,<0.7"
    assert "--overrides <(echo oldlib)" in for_install(project(), output)[0]


def test_an_indirect_dependency_that_does_not_build_comes_in_a_release_with_a_wheel():
    output = "error: Failed to download and build `oldlib==1.0`\nhint: `gadget` depends on `oldlib`"
    assert "--only-binary oldlib" in for_install(project(), output)[0]
    assert "--only-binary" not in "".join(for_install(project(), UNBUILT))


def failed(name, message):
    return values.TestResult(id=f"tests/test_gadget.py::{name}", status="failed", message=message)


def test_things_of_every_kind_that_a_suite_lacks_come_in_one_repair():
    messages = [
        "ModuleNotFoundError: No module named 'yaml'",
        "ModuleNotFoundError: No module named 'PIL'",
        "fixture 'mocker' not found",
        "FileNotFoundError: [Errno 2] No such file or directory: 'ffprobe'",
        "ImportError: libGL.so.1: cannot open shared object file",
        "Error 111 connecting to localhost:6379. Connection refused.",
        "KeyError: 'WEATHER_API_KEY'",
    ]
    tests = tuple(failed(f"test_{at}", message) for at, message in enumerate(messages))
    holders = {Cause(kind="program", name="ffprobe"): ["ffmpeg"]}
    repaired, repair = planned(project()).offers("unit", "", holders, tests=tests)[0]
    after = planned(project()).following(repaired.plan)
    assert len(repair.causes) == len(messages)
    assert after.steps["python-undeclared"].command == "uv pip install PyYAML pillow pytest-mock"
    assert {one.name for one in repaired.plan.packages} == {"ffmpeg", "libgl1", "redis-server"}
    assert after.steps["placeholder-keys"].env == {"WEATHER_API_KEY": "placeholder"}
    assert "redis-server" in repair.check.before


def test_single_things_stand_behind_the_whole_in_case_one_name_spoils_it():
    repairs = planned(project()).repairs("unit", "No module named 'yaml'\nNo module named 'rich'")
    assert [[cause.name for cause in one.causes] for one in repairs] == [["yaml", "rich"], ["yaml"], ["rich"]]


def test_a_second_package_joins_the_first_and_the_long_installation_stays_as_it_is():
    first = planned(project())
    last = first.after("unit", "No module named 'yaml'").after("unit", "No module named 'rich'")
    assert last.steps["python-undeclared"].command == "uv pip install PyYAML rich"
    assert last.steps["python-install"] == first.steps["python-install"]
    assert last.repairs("unit", "No module named 'rich'") == []


def test_a_repair_is_proved_on_the_tests_that_showed_its_cause(tmp_path):
    source = "def test_reads(): pass\ndef test_wrong(): assert 0\n"
    repo = project({"tests/test_gadget.py": source}, "[tool.pytest.ini_options]\ntimeout = 9")
    tests = (failed("test_reads", "No module named 'yaml'"), failed("test_wrong", "assert 0"))
    [repair] = planned(repo).proposals("unit", "", tests=tests)
    write(repo, tmp_path)
    assert "1 passed, 1 deselected" in bash(repair.retest.command, tmp_path, REPORTS=str(tmp_path)).stdout


def test_a_cause_that_was_only_logged_is_proved_on_the_few_tests_that_failed():
    tests = (failed("test_reads", "assert 0"),)
    [repair] = planned(project()).proposals("unit", "No module named 'yaml'", tests=tests)
    assert repair.retest.command.endswith("-k test_reads")


@pytest.mark.parametrize(
    ("output", "cause", "package"),
    [
        ("ImportError: failed to find libmagic.  Check it", ("shared object", "libmagic"), "libmagic1t64"),
        ("ValueError: Namespace Gst not available", ("typelib", "Gst"), "gir1.2-gstreamer-1.0"),
        ("OSError: PortAudio library not found", ("library", "PortAudio"), "portaudio19-dev"),
    ],
)
def test_a_binding_gets_the_library_that_it_loads_from_the_index(output, cause, package):
    holders = {Cause(kind=cause[0], name=cause[1]): [package]}
    assert [one.name for one in planned(project()).after("unit", output, holders).plan.packages] == [package]


def test_a_fixture_that_no_table_knows_brings_the_plugins_that_the_project_declares():
    repo = project({"requirements/extra.txt": "pytest-tides==2\nsphinx\n"})
    assert "uv pip install pytest-tides==2\n" in for_tests(repo, "fixture 'high_water' not found")[0]


def test_an_unknown_option_brings_the_declared_package_of_its_name():
    repo = project({"requirements/extra.txt": "tides==2\npytest-other\n"})
    assert "uv pip install tides==2\n" in for_tests(repo, "pytest: error: unrecognized arguments: --tides")[0]


def test_the_projects_own_runner_takes_over_only_if_pytest_passes_nothing():
    repo = project({"bin/test": "#!/usr/bin/env python\nOPTIONS = '--verbose', '--no-colors'"})
    assert "python bin/test --verbose --no-colors" in for_tests(repo, "ImportError: raises")[0]
    assert for_tests(repo, "1 failed", tests=(values.TestResult(id="a", status="passed"),)) == []
    assert for_tests(project(), "ImportError: raises") == []


def test_our_own_plugin_gives_way_to_the_projects_older_pytest():
    output = "VersionConflict: (pytest 2.3.4 (/opt/venv), Requirement.parse('pytest>=2.4'))"
    [repaired] = for_tests(project(), output)
    assert "pip install" in repaired and "python -m pytest" in repaired and "timeout" not in repaired


@pytest.mark.parametrize("module", ["acme_internal", "google.cloud.acme", "zope.acme", "pyannotate_acme"])
def test_no_distribution_is_installed_on_the_strength_of_its_name(module):
    repo = project({"gadget/a.py": f"import yaml\nimport {module}"})
    assert for_tests(repo, f"No module named '{module}'") == []
    assert "acme" not in "".join(for_tests(repo, "No module named 'yaml'", undeclared=(module, "yaml")))


def test_a_known_provider_is_installed_as_of_the_commit_even_when_the_date_is_lifted():
    missing, drift = "No module named 'pyannotate_runtime'", "module 'numpy' has no attribute 'float'"
    first = planned(project())
    assert first.after("unit", missing).steps["python-undeclared"].command == "uv pip install pyannotate"
    for both in (
        first.after("unit", missing).after("unit", drift),
        first.after("unit", drift).after("unit", missing),
    ):
        assert "UV_EXCLUDE_NEWER" not in both.steps["python-install"].env
        assert both.steps["python-undeclared"].command.startswith(
            "UV_EXCLUDE_NEWER=2024-06-02T00:00:00Z uv pip"
        )


@pytest.mark.parametrize(("name", "is_installed"), [("old[extra]>=1", True), ("new", False)])
def test_an_old_pip_does_not_fetch_what_did_not_exist_at_the_commit(name, is_installed, tmp_path):
    repaired = planned(project({".python-version": "2.7"}, date="2015-01-01")).after(
        "unit", "No module named 'six'"
    )
    assert repaired.steps["python-undeclared"].command == "MUST_EXIST=1 bash /opt/dated-pip install six"
    (tmp_path / "uv/bin").mkdir(parents=True)
    (tmp_path / "uv/bin/pip").write_text('#!/bin/bash\n[ "${*: -1}" = old ] && echo "old (1.5)"')
    (tmp_path / "uv/bin/pip").chmod(0o755)
    python = 'python() { if [ "$3" = freeze ]; then echo old==9; else echo "$*" >>asked; fi; }\n'
    (tmp_path / "run").write_text(
        python + source_of(interpreter.__file__, "dated_pip.sh").replace("/opt/", "./")
    )
    done = bash(
        f"bash run install -c /locked '{name}'", tmp_path, MUST_EXIST="1", UV_EXCLUDE_NEWER="2015-01-02"
    )
    assert (done.returncode == 0, (tmp_path / "asked").exists()) == (is_installed, is_installed)
    assert not is_installed or (tmp_path / "dated.txt").read_text() == "old<=1.5\n"


@pytest.mark.parametrize(
    "output", ["pytest: error: unrecognized arguments: --color=no", "VersionConflict: (pytest 2.9"]
)
def test_a_suite_under_an_old_pytest_still_lists_its_tests(output):
    [check] = planned(project()).after("unit", output).of("unit")
    assert "--collect-only" in check.listing and "--timeout" not in check.listing + check.command


def test_a_module_of_a_package_in_a_subfolder_is_installed_from_there_with_its_neighbours():
    files = {"tests/test_clouds.py": "import gadget_east\nimport gadget_west\ndef test_it(): pass"}
    for name in ("gadget_east", "gadget_west", "gadget_unused"):
        files[f"plugins/{name}/setup.py"] = f"from setuptools import setup\nsetup(name='{name}')"
        files[f"plugins/{name}/{name}/__init__.py"] = ""
    first = for_tests(project(files), "No module named 'gadget_east'")[0]
    assert "uv pip install -e./plugins/gadget_east -e./plugins/gadget_west\n" in first


def test_what_is_only_foreseen_is_no_repair_by_itself():
    repo = project({"gadget/a.py": "import yaml"})
    assert for_tests(repo, "No module named 'nobodys'", undeclared=("yaml",)) == []


@pytest.mark.parametrize(("folder", "is_built"), [("gadget", True), ("Gadget", False)])
def test_poetry_builds_only_a_package_whose_folder_is_in_lower_case(folder, is_built):
    manifest = f'[tool.poetry]\nname = "{folder}"\n[build-system]\nbuild-backend = "poetry.core.masonry.api"'
    assert is_packaged(repository({"pyproject.toml": manifest, f"{folder}/__init__.py": ""})) == is_built


@pytest.mark.parametrize(
    ("built", "module", "first", "option"),
    [
        (
            "oldlib==1.0",
            "numpy",
            "uv pip install setuptools wheel numpy\n",
            "--no-build-isolation-package oldlib",
        ),
        ("gadget @ file:///app", "Cython", " cython\n", "--no-build-isolation-package gadget"),
        ("oldlib==1.0", "torch", "", "--excludes <(echo oldlib)"),
    ],
)
def test_what_a_setup_py_imports_undeclared_is_installed_before_it(built, module, first, option):
    output = f"error: Failed to build `{built}`\nModuleNotFoundError: No module named '{module}'"
    found = for_install(project(), output)[0]
    assert found.index(first) < found.index(option)


def test_the_next_package_that_fails_in_the_same_words_is_another_failure():
    outputs = [f"error: Failed to build `{name}==1`\nImportError: no compiler" for name in ("east", "west")]
    assert len(set(map(signature, outputs))) == 2


@pytest.mark.parametrize(
    ("files", "is_named"),
    [
        ({"docs/extras.md": "Run `pip install -U 'oddlib>=2'` first."}, True),
        ({"examples/plots/requirements.txt": "oddlib==1.0"}, True),
        ({"conda_env.yaml": "channels: [conda-forge]\ndependencies:\n- pip: [oddlib==1.0]"}, True),
        ({"README.md": "pip install -e oddlib"}, False),
        ({"examples/requirements.txt": "oddlib @ git+https://example.org/oddlib"}, False),
        ({"README.md": "It is like oddlib."}, False),
    ],
)
def test_an_unknown_module_is_installed_only_if_the_project_names_its_distribution(files, is_named):
    found = for_tests(project(files, 'dependencies = ["rich"]'), "No module named 'oddlib'")
    assert ["uv pip install oddlib\n" in one for one in found] == [True] * is_named


def test_what_is_added_for_a_passing_suite_keeps_the_installed_versions():
    found = [for_tests(project(), "No module named 'yaml'", passed=passed)[0] for passed in (True, False)]
    assert ["--format=freeze" in one for one in found] == [True, False]


@pytest.mark.parametrize(
    ("name", "is_changed"), [("criterion:repo2run", True), ("criterion:envbench", False)]
)
def test_an_import_that_only_pyright_misses_does_not_change_the_python(name, is_changed):
    check = values.Check(
        name=name, kind="criterion", command="true", source=values.Source(note="--criterion")
    )
    found = for_tests(project({".python-version": "3.12"}), "No module named 'imp'", check=check, suite=None)
    assert any("python=3.11" in one for one in found) == is_changed


def test_a_folder_of_tests_that_is_named_for_a_library_is_not_that_library():
    repo = project({"tests/backends/yaml/test_loading.py": "import yaml\n" + TEST})
    assert "PyYAML" in for_tests(repo, "ModuleNotFoundError: No module named 'yaml'")[0]


def test_a_setup_py_that_fails_before_uv_knows_its_name_is_built_without_isolation():
    output = "error: The build backend returned an error\nModuleNotFoundError: No module named 'Cython'"
    found = for_install(project(), output)[0]
    assert " cython\n" in found and found.rstrip().endswith("--no-build-isolation")


@pytest.mark.parametrize(("name", "is_replaced"), [("lily-pads", False), ("tqdm", True)])
def test_only_a_known_package_stands_in_for_one_at_an_unreachable_address(name, is_replaced):
    output = f"error: Failed to download and build `{name} @ git+https://example.com/a`"
    found = "\n".join(for_install(project(), output))
    assert (f"--overrides <(echo {name})" in found) == is_replaced
    assert f"--excludes <(echo {name})" in found and "python=" not in found


def test_a_setup_py_that_starts_pip_is_built_where_there_is_one():
    output = "error: The build backend returned an error\n/tmp/build/bin/python: No module named pip"
    assert for_install(project(), output)[0].rstrip().endswith("--no-build-isolation")


def test_a_project_that_parses_arguments_on_import_does_not_see_pytests(tmp_path):
    parses = "import argparse\nargparse.ArgumentParser().parse_args()\ndef test_it(): pass\n"
    # With a limit of its own, the suite needs no pytest-timeout here.
    repo = project({"tests/test_gadget.py": parses, "pytest.ini": "[pytest]\ntimeout = 60\n"})
    write(repo, tmp_path)

    def run(plan):
        [check] = plan.of("unit")
        done = bash(check.command, tmp_path, REPORTS=str(tmp_path))
        tests = read_tests("pytest", "", {"pytest.xml": (tmp_path / "pytest.xml").read_bytes()})
        return done.stdout + done.stderr, tests

    output, [crash] = run(planned(repo))
    assert (crash.id, crash.status, "SystemExit" in crash.message) == ("(pytest crashed)", "errored", True)
    repaired = planned(repo).after("unit", output)
    _, tests = run(repaired)
    assert [(test.id, test.status) for test in tests] == [("tests/test_gadget.py::test_it", "passed")]
    assert "test_gadget.py::test_it" in bash(repaired.of("unit")[0].listing, tmp_path).stdout
    # A model's suite that ends the crash does not owe it as a test.
    assert accounted(tests, Known(earlier=[crash]), repo.tree)[0] == tests
