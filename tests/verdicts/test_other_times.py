"""Old commits and less usual tools, in real containers."""

import json
from pathlib import Path

import pytest
from support.cli import EXAMPLES, project, set_up

pytestmark = pytest.mark.docker
FIXTURES = Path(__file__).with_name("fixtures")
full = pytest.mark.full


def outcome(tmp_path, folder, *options):
    result = set_up(tmp_path, folder, *options)[folder.name]
    return result, (result["level"], result["tests"]["passed"], result["tests"]["found"])


@pytest.mark.parametrize(
    ("name", "tests"),
    [
        ("git-identity", 4),
        *(
            pytest.param(*case, marks=full)
            for case in (("node-lts-alias", 2), ("bun", 2), ("conda-freeze", 3), ("inline-metadata", 2))
        ),
    ],
)
def test_each_is_runnable_with_all_of_its_tests(name, tests, tmp_path):
    result, found = outcome(tmp_path, FIXTURES / name)
    assert found == ("runnable", tests, tests), result["levels"]


OLD_C = {
    "count.h": "int count;\n",
    "count.c": '#include "count.h"\nbump() { return ++count; }\n',
    "main.c": '#include "count.h"\nmain() { printf("%d\\n", bump()); }\n',
    "tests/test_bump.c": '#include "../count.h"\nmain() { bump(); return count != 1; }\n',
    "CMakeLists.txt": "cmake_minimum_required(VERSION 2.8)\nproject(bump C)\n"
    "add_executable(bump main.c count.c)\n"
    "enable_testing()\nadd_executable(test_bump tests/test_bump.c count.c)\nadd_test(bump test_bump)\n",
}


@full
def test_old_c_builds_with_the_compiler_of_its_time_and_no_repair(tmp_path):
    result, found = outcome(tmp_path, project(tmp_path / "bump", OLD_C), "--as-of", "2015-03-01")
    assert (found[1:], result["repairs"]) == ((1, 1), 0), result["levels"]
    assert result["base_image"].endswith(":bullseye")


@full
def test_a_build_that_the_newest_compiler_refuses_moves_to_the_release_before(tmp_path):
    files = {"main.c": 'main() { puts("hello"); }\n', "Makefile": "hello: main.c\n\t$(CC) -o $@ main.c\n"}
    result, _ = outcome(tmp_path, project(tmp_path / "hello", files))
    assert (result["level"], result["base_image"].partition(":")[2]) == ("installable", "bookworm")
    assert "it does not build on Debian 13" in (tmp_path / "batch/hello/prometheus_setup.sh").read_text()


@full
def test_python_2_gets_the_pytest_and_the_dependencies_of_its_time(tmp_path):
    files = {
        "setup.py": "from setuptools import setup\nsetup(name='shout', py_modules=['shout'], "
        "install_requires=['six'])",
        "shout.py": "import six\ndef shout(text):\n    print text.upper()\n",
        "test_shout.py": "import shout\nclass TestShout:\n    def test_a(self): shout.shout('a')\n",
    }
    result, found = outcome(tmp_path, project(tmp_path / "shout", files), "--as-of", "2014-06-01")
    assert found == ("testable", 1, 1), result["levels"]
    assert {"six==1.6.1", "pytest==2.5.2"} <= set(
        (tmp_path / "batch/shout/installed.txt").read_text().split()
    )
    assert "test_shout.py::TestShout::test_a" in (tmp_path / "batch/shout/tests.json").read_text()


@full
def test_an_old_extension_module_is_compiled_on_the_release_of_its_time(tmp_path):
    files = {
        "setup.py": "from setuptools import Extension, setup\n"
        "setup(name='bare', py_modules=['bare'], ext_modules=[Extension('_bare', ['bare.c'])])",
        "bare.c": '#include <Python.h>\nstatic PyModuleDef it = {PyModuleDef_HEAD_INIT, "_bare"};\n'
        "PyMODINIT_FUNC PyInit__bare(void) { return PyModule_Create(&it); }\n",
        "bare.py": "import _bare\n",
        "test_bare.py": "import bare\ndef test_name(): assert bare._bare.__name__ == '_bare'\n",
    }
    result, found = outcome(tmp_path, project(tmp_path / "bare", files), "--as-of", "2017-06-01")
    assert (found, result["base_image"].partition(":")[2]) == (("testable", 1, 1), "bullseye"), result[
        "levels"
    ]


@full
def test_a_conda_environment_supplies_modules_and_programs(tmp_path):
    files = {
        "environment.yml": "dependencies:\n- python=3.11\n- conda-forge::pyyaml=6\n- jq\n- pip:\n  - six\n",
        "app.py": "import six, yaml\n",
        "test_app.py": "import app, shutil\ndef test_tools(): assert '/opt/python' in shutil.which('jq')\n",
    }
    result, found = outcome(tmp_path, project(tmp_path / "app", files))
    assert found[1:] == (1, 1), result["levels"]


def test_a_scope_and_a_variable_reach_the_suite_and_the_verdict_states_the_scope(tmp_path):
    files = {
        path: (EXAMPLES / "python-library" / path).read_text()
        for path in ("pyproject.toml", "src/spans/__init__.py", "README.md")
    }
    files["tests/test_mode.py"] = "import os, spans\ndef test_mode(): assert os.environ['MODE'] == 'a b'\n"
    files["tests/test_other.py"] = "def test_other(): assert False\n"
    result, found = outcome(
        tmp_path, project(tmp_path / "spans", files), "--only", "tests/test_mode.py", "-e", "MODE=a b"
    )
    assert found[1:] == (1, 1) and "scoped to tests/test_mode.py" in result["levels"]["testable"]["reason"]


def node(script, *tools):
    manifest = {
        "name": "page",
        "version": "1.0.0",
        "scripts": {"test": script},
        "devDependencies": dict(tool.rsplit("@", 1) for tool in tools),
    }
    return {"package.json": json.dumps(manifest), "index.js": "globalThis.title = 'Hi';\n"}


BROWSERS = {
    "karma": node("karma start", "karma@6", "karma-mocha@2", "mocha@10", "karma-chrome-launcher@3")
    | {
        "karma.conf.js": "module.exports = (c) => c.set({frameworks: ['mocha'], "
        "files: ['index.js', 'test/*.js'], browsers: ['Firefox']});",
        "test/page.js": "it('has a page', () => { document.title = title; });\n"
        "it('fails', () => { throw Error(); });",
    },
    "playwright": node("playwright test", "@playwright/test@1.52")
    | {
        "tests/page.spec.js": "const { test } = require('@playwright/test');\n"
        "test('has a page', ({ page }) => page.addScriptTag({ path: 'index.js' }));\n"
        "test('fails', ({ page }) => page.evaluate('nothing'));",
    },
    "puppeteer": node("mocha --timeout 30000", "mocha@10", "puppeteer@23")
    | {
        "test/page.js": "it('has a page', async () => (await require('puppeteer').launch()).close());\n"
        "it('fails', () => { throw Error(); });",
    },
}


@full
@pytest.mark.parametrize("runner", BROWSERS)
def test_browser_suites_run_on_debians_chromium_and_are_counted(runner, tmp_path):
    result, found = outcome(tmp_path, project(tmp_path / "page", BROWSERS[runner]))
    assert found == ("installable", 1, 2), result["levels"]


@full
def test_kotlin_is_compiled_and_tested(tmp_path):
    pom = """
        <project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>half</artifactId>
        <version>1</version><dependencies>
        <dependency><groupId>org.jetbrains.kotlin</groupId><artifactId>kotlin-test-junit</artifactId>
        <version>2.0.21</version></dependency></dependencies>
        <build><plugins><plugin><groupId>org.jetbrains.kotlin</groupId>
        <artifactId>kotlin-maven-plugin</artifactId>
        <version>2.0.21</version><extensions>true</extensions></plugin></plugins>
        <sourceDirectory>src/main/kotlin</sourceDirectory>
        <testSourceDirectory>src/test/kotlin</testSourceDirectory>
        </build></project>
    """
    files = {
        "pom.xml": pom,
        "src/main/kotlin/Half.kt": "fun half(n: Int) = n / 2\n",
        "src/test/kotlin/HalfTest.kt": "class HalfTest { @kotlin.test.Test fun a() = check(half(4) == 2) }\n",
    }
    result, found = outcome(tmp_path, project(tmp_path / "half", files))
    assert found == ("testable", 1, 1), result["levels"]


@full
def test_a_crate_gets_the_dependency_of_its_time_although_that_has_been_yanked_since(tmp_path):
    files = {
        "Cargo.toml": '[package]\nname = "ready"\nversion = "0.1.0"\n[dependencies]\nfutures-util = "0.3"\n',
        "src/lib.rs": '#[test]\nfn old() { assert!(include_str!("../Cargo.lock").contains("0.3.19")) }\n',
    }
    result, found = outcome(tmp_path, project(tmp_path / "ready", files), "--as-of", "2022-01-15")
    assert (found[1:], result["repairs"]) == ((1, 1), 1), result["levels"]
