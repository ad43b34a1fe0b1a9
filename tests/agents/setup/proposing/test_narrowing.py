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
