import shlex

import pytest
from heragent.agents.setup.proposing.narrowing import narrowed
from heragent.agents.setup.proposing.plan import Suite, command
from heragent.events.values import Source


@pytest.mark.parametrize(
    ("report", "runner", "paths", "line"),
    [
        ("pytest", "pytest", "tests/test_a.py tests/conftest.py tests/a.txt", "pytest tests/test_a.py"),
        ("pytest", "pytest", "tests/data.json", None),
        (
            "unittest",
            "python tests/runtests.py",
            "tests/forms/tests.py",
            "python tests/runtests.py forms.tests",
        ),
        ("go", "go test", "a_test.go b/c/testdata/x b/", "go test . ./b/c ./b/..."),
        ("cargo", "cargo test", "tests/cli.rs", "cargo test -- runs"),
        ("junit", "mvn test", "core/src/test/java/a/BTest.java", "-Dtest=a/BTest"),
        ("mocha", "mocha -r test/setup.js test/**/*.js", "test/a.js", "mocha -r test/setup.js test/a.js"),
        ("tap", "node --test test/*.test.js", "test/a.test.js", "node --test test/a.test.js"),
        ("auto", "make test", "tests/test_a.c", None),
    ],
)
def test_each_runner_is_given_the_paths_in_its_own_way(report, runner, paths, line):
    suite = Suite(name="all", source=Source(), report=report, runner=command(*runner.split()))
    found = narrowed(
        suite, "/app", [f"/app/{path}" for path in paths.split()], lambda _: "#[test]\nfn runs() {}"
    )
    assert found is None if line is None else " ".join([*found.runner.words, *found.targets]).endswith(line)


@pytest.mark.parametrize(
    ("runner", "settings", "path"),
    [
        ("pytest", {"pytest.ini": "[pytest]\npython_files=*test_*.py\n"}, "tests/unittest_reporting.py"),
        (
            "pytest",
            {"setup.cfg": "[tool:pytest]\npython_files =\n  a.py\n  check_*.py\n"},
            "tests/check_a.py",
        ),
        (
            "pytest",
            {"pyproject.toml": 'python_files = [\n"a.py",\n"testing/*/*.py"]'},
            "testing/python/raises.py",
        ),
        ("pytest", {"pyproject.toml": 'python_files = ["*_spec.py"]'}, "tests/a_spec.py"),
        ("pytest -c ci/fast.ini", {"ci/fast.ini": "[pytest]\npython_files = it_*"}, "tests/it_a.py"),
        ("pytest -o 'python_files=it_*.py'", {}, "tests/it_a.py"),
        ("python manage.py test --pattern '*_check.py'", {}, "shop/price_check.py"),
        ("rspec", {".rspec": "--pattern 'spec/**/*_check.rb'\n"}, "spec/a_check.rb"),
        (
            "phpunit",
            {"phpunit.xml": '<testsuite><directory suffix="Check.php">tests</directory></testsuite>'},
            "tests/PriceCheck.php",
        ),
        ("jest", {}, "src/helpers.test.js"),
    ],
)
def test_a_file_of_an_unusual_name_runs_alone_if_the_runner_looks_for_it(runner, settings, path):
    report = "pytest" if runner.startswith("pytest") else "auto"
    words = map(shlex.quote, shlex.split(runner))
    suite = Suite(name="all", source=Source(), report=report, runner=command(*words))
    touched = [path, "tests/conftest.py", "tests/helpers" + path[path.rindex(".") :]]
    found = narrowed(suite, "/app", [f"/app/{one}" for one in touched], lambda at: settings.get(at[5:], ""))
    assert found.targets == (("shop.price_check",) if "manage" in runner else (path,))
