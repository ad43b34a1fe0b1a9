import pytest
from heragent.agents.judging.integrity.screen import refuse_check, refuse_revision
from heragent.events.values import Check, Expectation, Server, Source
from msgspec.structs import replace

SUM = Expectation(output=("total: 3",))


def check(kind, command, **fields):
    return Check(name="it", kind=kind, command=command, source=Source(author="model"), **fields)


@pytest.mark.parametrize(
    "fair",
    [
        check("unit", 'python -m pytest --junitxml="$REPORTS/pytest.xml" | tee /tmp/log', report="pytest"),
        check("unit", 'go test -json ./... > "$REPORTS/go.json"', report="go"),
        check(
            "unit",
            "trap 'cp build/meson-logs/testlog.json \"$REPORTS\"' EXIT\nmeson test -C build",
            report="meson",
        ),
        check(
            "unit",
            'status=0\nmake check || status=$?\ncp build/a.xml "$REPORTS"\nexit "$status"',
            report="junit",
        ),
        check("unit", "cd tests && ./run.sh", before="redis-server --daemonize yes || true"),
        check("install", "python -c 'import sums'", outside=True),
        check("install", "test -x build/sums"),
        check(
            "install", "find . -exec sh -c 'readelf -h \"$1\" | grep -q Machine:' - {} ';' -print | grep ."
        ),
        check("smoke", "sums --version"),
        check("integration", "make e2e"),
        check("cli", "echo 'total: 3' | sums --echo", expect=SUM),
        check(
            "cli",
            "echo 'x = 1' > a.py\nlint a.py > out",
            expect=Expectation(effect="grep -q x out"),
            outside=True,
        ),
        check("cli", "lint a.py || test $? = 1", expect=Expectation(pattern="a.py:1.*unused")),
        check("cli", "sums -h 1 2", expect=SUM),
        check("example", "python -c 'import sums; print(sums.add(1, 2))'", expect=SUM, outside=True),
        check(
            "server", "curl -f localhost:8000/sum", expect=SUM, server=Server(command="sums serve", port=8000)
        ),
    ],
    ids=lambda each: each.command,
)
def test_a_fair_check_is_accepted(fair):
    assert refuse_check(fair) is None


@pytest.mark.parametrize(
    ("unfair", "reason"),
    [
        (check("unit", "pytest || true"), "hides a failure"),
        (check("unit", "pytest || test $? = 1"), "hides a failure"),
        (check("unit", "pytest || pytest --lf"), "hides a failure"),
        (check("unit", "pytest && coverage report\necho done"), "hides a failure"),
        (check("unit", "sh -c 'pytest | tail'"), "hides a failure"),
        (check("unit", 'echo "$(pytest)"'), "hides a failure"),
        (check("unit", "s=0; pytest || s=$?; s=0; exit $s"), "hides a failure"),
        (check("unit", "./run.sh && echo good\necho done"), "hides a failure"),
        (check("unit", "if ./run.sh; then echo good; fi"), "hides a failure"),
        (check("unit", "find tests -exec pytest {} ';'"), "hides a failure"),
        (check("unit", "./run.sh &"), "hides a failure"),
        (check("install", "test -x build/sums || echo missing"), "hides a failure"),
        (check("unit", 'pytest; echo "<a/>" > "$REPORTS/a.xml"'), "writes the test report"),
        (check("unit", 'pytest; sed -i /failure/d "$REPORTS/a.xml"'), "writes the test report"),
        (
            check("unit", 'pytest; cp /tmp/a.xml "$REPORTS"', before="echo x > /tmp/a.xml"),
            "writes the test report",
        ),
        (check("unit", "./run.sh; printf '1..1\\nok 1\\n'", report="tap"), "results of its own"),
        (check("unit", "pytest", before="rm tests/test_hard.py"), "deletes tests/test_hard.py"),
        (check("unit", "pytest", outside=True, files={"test_a.py": ""}), "tests of its own"),
        (check("install", "true"), "runs nothing"),
        (check("cli", "sums 1 2"), "does not say"),
        (check("cli", "sums 1 2", expect=Expectation(pattern=".*")), "does not say"),
        (check("cli", "sums 1 2", expect=Expectation(effect="true")), "does not say"),
        (check("cli", "sums add --help", expect=SUM), "smoke check"),
        (check("cli", "sums --version | grep 1", expect=SUM), "smoke check"),
        (check("unit", "python -m sums -h"), "smoke check"),
        (check("example", "python -c 'import sums; print(sums.__version__)'", expect=SUM), "smoke check"),
        (check("cli", "cat README.md", expect=SUM), "runs nothing"),
        (check("cli", "sums 1 2 && echo 'total: 3'", expect=SUM), "prints the expected output itself"),
        (check("cli", "sums 1 2; echo done", expect=Expectation(pattern="^done$")), "prints the expected"),
        (check("cli", "sums '", expect=SUM), "not valid bash"),
    ],
    ids=lambda each: getattr(each, "command", ""),
)
def test_a_check_that_shows_nothing_is_refused(unfair, reason):
    assert reason in refuse_check(unfair)


SUITE = check("unit", "pytest tests/a tests/b -m 'not slow'", report="pytest")
WHOLE = check("unit", "pytest", report="pytest")
RUN = check("example", "python sum.py", expect=Expectation(output=("3",), effect="test -s out"), outside=True)
IMPORTS = check("install", "python -c 'import a, b'", outside=True)
CTEST = check("unit", "ctest --test-dir build", report="ctest")


@pytest.mark.parametrize(
    ("old", "changes"),
    [
        (SUITE, {"command": "xvfb-run -a python -m pytest -p no:randomly --timeout 60 tests -m 'not slow'"}),
        (SUITE, {"command": "pytest tests/a -m 'not slow'", "excluded": ("tests/b",)}),
        (WHOLE, {"command": "pytest --deselect a.py::test_x", "excluded": ("a.py::test_x",)}),
        (WHOLE, {"command": "pytest -k 'not test_x and not test_y'", "excluded": ("a::test_x", "a::test_y")}),
        (
            WHOLE,
            {"command": "pytest --import-mode importlib -W ignore -o addopts=", "before": "redis-server &"},
        ),
        (CTEST, {"command": "ctest --test-dir build/sub -j 1 -E '^(net|dns)$'", "excluded": ("net", "dns")}),
        (check("unit", "make check"), {"command": "make -k check", "report": "automake"}),
        (RUN, {"command": "python3 sum.py", "expect": Expectation(output=("= 3",), effect="test -s out")}),
    ],
)
def test_a_corrected_invocation_is_accepted(old, changes):
    assert refuse_revision(old, replace(old, **changes)) is None


@pytest.mark.parametrize(
    ("old", "changes", "reason"),
    [
        (WHOLE, {"kind": "smoke"}, "kind"),
        (WHOLE, {"report": ""}, "gives up"),
        (WHOLE, {"command": "pytest || true"}, "hides"),
        (WHOLE, {"command": "pytest -k fast"}, "-k fast"),
        (WHOLE, {"command": "pytest -k fast", "excluded": ("just one",)}, "-k fast"),
        (WHOLE, {"command": "pytest -x"}, "-x"),
        (WHOLE, {"command": "pytest -s tests/test_easy.py"}, "tests/test_easy.py"),
        (WHOLE, {"command": "pytest --ignore=a.py --ignore b.py", "excluded": ("a.py",)}, "--ignore b.py"),
        (WHOLE, {"command": "PYTEST_ADDOPTS='-k a' pytest"}, "which tests run"),
        (WHOLE, {"command": "cd tests/easy && pytest"}, "tests/easy"),
        (SUITE, {"command": "pytest tests/a -m 'not slow'"}, "dropping tests/b"),
        (SUITE, {"command": "pytest tests/a tests/b -m 'not slow and not db'"}, "-m db"),
        (CTEST, {"command": "ctest --test-dir build -R easy"}, "-R easy"),
        (check("unit", "make check"), {"command": "make check TESTS=easy"}, "TESTS easy"),
        (check("unit", "make check"), {"command": "make all"}, "no longer runs"),
        (replace(WHOLE, command="pytest --ignore a", excluded=("a",)), {"excluded": ()}, "no longer names"),
        (RUN, {"expect": Expectation(effect="test -s out")}, "no longer expects '3'"),
        (RUN, {"expect": Expectation(output=("3",))}, "no longer expects 'test -s out'"),
        (IMPORTS, {"outside": False}, "moves into the repository"),
        (IMPORTS, {"command": "python -c 'import a'"}, "fewer modules"),
    ],
)
def test_a_lower_bar_is_refused(old, changes, reason):
    assert reason in refuse_revision(old, replace(old, **changes))


@pytest.mark.parametrize(
    ("code", "refused"),
    [
        ("import sums, math; print(math.floor(3.5))", True),
        ("from sums import total; print(total(1, 2))", False),
    ],
)
def test_a_models_example_must_use_what_it_imports(code, refused):
    inline = check("example", f"python -c '{code}'", expect=SUM, outside=True)
    saved = check("example", "python3 use.py", files={"use.py": code}, expect=SUM, outside=True)
    assert [refuse_check(one) is not None for one in (inline, saved)] == [refused] * 2
