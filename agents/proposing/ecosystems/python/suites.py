"""The project's test suite, invoked so that it runs to its end and reports every test."""

import ast
import fnmatch
import posixpath
import re
import shlex
from collections.abc import Iterator

from .....events.values import Check, Source
from ....reading.python.distributions import plugin_for
from ....reading.python.imports import MAX_FILES, imported_by_tests
from ....reading.python.layout import ASIDE, TESTS, own_names, python_files
from ....reading.python.manifest import manifest
from ....reading.python.setup_files import ini
from ....reading.python.syntax import calls, dotted, text_of, tree_of
from ....reading.repository import Repository, once, strings, table
from .routines import Invocation, invocations

NAME = "python-tests"
PYTEST = "python -m pytest"
TEST_SECONDS = 60
_REPORT = '--junitxml="$REPORTS/pytest.xml" -o junit_family=xunit1'
_HAS_TESTS = re.compile(r"^\s*(async )?def test|TestCase\)", re.MULTILINE)
# Options of the project's own command that say how to run its tests, rather than which.
_KEPT_OPTION = re.compile(r"--(ds|dc|import-mode|asyncio-mode)=[\w.-]+|--forked")
_USEFUL_VARIABLE = re.compile(
    r"DJANGO_\w+|PYTHONPATH|MPLBACKEND|QT_QPA_PLATFORM|TZ|SDL_\w+DRIVER|KERAS_BACKEND"
)
_NOISE = re.compile(
    r"CI|HOME|PATH|OS|PYTHON|VERSION|PREFIX|.*COLOR.*|(GITHUB|COVERAGE|PYTEST|TOX|PIP|UV)\w*|.*SKIP.*"
)


@once
def pytest_settings(repo: Repository) -> tuple[str, dict[str, str]]:
    """The file that configures pytest, and its settings with lists joined by spaces."""
    tool = table(repo.toml("pyproject.toml"), "tool", "pytest")
    places = {
        "pytest.ini": table(ini(repo, "pytest.ini"), "pytest"),
        "pytest.toml": table(repo.toml("pytest.toml"), "pytest"),
        "pyproject.toml": table(tool, "ini_options") or tool,
        "tox.ini": table(ini(repo, "tox.ini"), "pytest"),
        "setup.cfg": table(ini(repo, "setup.cfg"), "tool:pytest"),
    }
    path = next((path for path, settings in places.items() if settings), "")
    return path, {name: " ".join(strings(value)) for name, value in places.get(path, {}).items()}


@once
def suite_files(repo: Repository) -> list[str]:
    patterns = pytest_settings(repo)[1].get("python_files", "test_*.py *_test.py").split()
    named = [
        path
        for path in python_files(repo)
        if any(fnmatch.fnmatch(posixpath.basename(path), one) for one in patterns)
    ]
    if any(_HAS_TESTS.search(repo.text(path)) for path in named[:MAX_FILES] if not _is_foreign(path)):
        return named
    others = [path for path in python_files(repo) if TESTS.search(path) and not _is_foreign(path)]
    return [path for path in others[:MAX_FILES] if _HAS_TESTS.search(repo.text(path))]


@once
def unit_check(repo: Repository) -> Check | None:
    if not suite_files(repo):
        return None
    stated = invocations(repo)
    pytests = [one for one in stated if one.words[0] == "pytest"]
    uses_pytest = pytests or pytest_settings(repo)[0] or "pytest" in imported_by_tests(repo)
    other = None if uses_pytest and not _needs_djangos_runner(repo) else _other_runner(repo, stated)
    if other:
        words, report = _verbose(repo, other.words)
        command = _variables(repo, other.env) + shlex.join(words)
        return Check(name=NAME, kind="unit", command=command, source=other.source, report=report)
    path = pytest_settings(repo)[0] or min(suite_files(repo), key=_is_foreign)
    source = pytests[0].source if pytests else Source(path=path, note="pytest")
    command = _pytest_command(repo, _targets(repo))
    return Check(name=NAME, kind="unit", command=command, source=source, report="pytest")


def runner_needs(repo: Repository) -> list[str]:
    """pytest, and the plugins that our command and the project's settings take for granted."""
    check = unit_check(repo)
    if check is None or check.report != "pytest":
        return []
    settings = pytest_settings(repo)[1]
    options = [
        word for word in f"{settings.get('addopts', '')} {check.command}".split() if word.startswith("-")
    ]
    plugins = [*map(plugin_for, [*options, *settings]), *settings.get("required_plugins", "").split()]
    return ["pytest", *dict.fromkeys(plugin for plugin in plugins if plugin)]


def integration_checks(repo: Repository) -> Iterator[Check]:
    """The project's tests that start the installed program as a process and give it work."""
    unit = unit_check(repo)
    if unit is None or unit.report != "pytest":
        return
    files = [path for path in suite_files(repo)[:MAX_FILES] if not _is_foreign(path)]
    files = [
        path
        for path in files
        if "subprocess" in (text := repo.text(path)) and not re.search(r"patch|[mM]ock", text)
    ]
    tests = [
        f"{path}::{name}"
        for path in files
        for name, test in _tests_in(repo, path)
        if _drives_program(repo, test)
    ]
    if tests:
        source = Source(path=tests[0].partition("::")[0], note="tests that start the program")
        command = _pytest_command(repo, tests[:12])
        yield Check(
            name="python-end-to-end", kind="integration", command=command, source=source, report="pytest"
        )


def _is_foreign(path: str) -> bool:
    """Tests of an example or of vendored code. A `tests/examples` folder is the project's own."""
    aside, tests = ASIDE.search(path), TESTS.search(path)
    return bool(aside and not (tests and tests.start() < aside.start()))


def _pytest_command(repo: Repository, targets: list[str]) -> str:
    settings = pytest_settings(repo)[1]
    stated = next((one for one in invocations(repo) if one.words[0] == "pytest"), None)
    options = [word for word in stated.words if _KEPT_OPTION.fullmatch(word)] if stated else []
    options += ["--continue-on-collection-errors", "--color=no"]
    if re.search(r"(^|\s)(-[vqsl]*x[vqsl]*\b|--exitfirst|--maxfail)", settings.get("addopts", "")):
        options.append("--maxfail=0")
    if "--cov" in settings.get("addopts", ""):
        options.append("--no-cov")
    if "timeout" not in settings and "--timeout" not in settings.get("addopts", ""):
        options.append(f"--timeout={TEST_SECONDS}")
    return (
        f"{_variables(repo, stated.env if stated else {})}{PYTEST} {shlex.join(targets + options)} {_REPORT}"
    )


def _targets(repo: Repository) -> list[str]:
    """Nothing, where pytest finds the suite by itself. Otherwise all of the project's own tests."""
    settings, files = pytest_settings(repo)[1], suite_files(repo)
    own = [path for path in files if not _is_foreign(path)]
    names = {posixpath.basename(path) for path in own}
    if "python_files" not in settings and not all(
        re.fullmatch(r"test_.*|.*_test\.py", name) for name in names
    ):
        roots = sorted({_test_root(path) for path in own})
        return ["-o", "python_files=*.py", *roots, *(f"--ignore={path}" for path in _gatherers(repo, roots))]
    if "testpaths" in settings or len(own) == len(files):
        return []
    return sorted({path.partition("/")[0] for path in own})


def _gatherers(repo: Repository, roots: list[str]) -> list[str]:
    """Files that only import the other files' test classes, which would then run twice."""
    folders = tuple(f"{root}/" for root in roots)
    return [
        path
        for path in python_files(repo)
        if path.startswith(folders) and not path.endswith(("__init__.py", "conftest.py"))
        if re.search(r"(?m)^from \S+ import (\*|.*Test)", text := repo.text(path))
        and re.search(r"\bmain\(", text)
        and not re.search(r"(?m)^\s*class |def test|^\w*[tT]est\w* *=", text)
    ]


def _test_root(path: str) -> str:
    found = TESTS.search(path)
    return path[: found.end()].rstrip("/") if found else path


def _needs_djangos_runner(repo: Repository) -> bool:
    """Without pytest-django or a conftest.py that sets Django up, pytest cannot run Django's tests."""
    if "django" not in imported_by_tests(repo) or repo.glob("conftest.py", "*/conftest.py"):
        return False
    return not any(one.words[0] == "pytest" for one in invocations(repo)) and not pytest_settings(repo)[0]


def _other_runner(repo: Repository, stated: list[Invocation]) -> Invocation | None:
    is_django = "django" in imported_by_tests(repo) or repo.has("manage.py")
    for one in stated:
        runner = one.words[0]
        if runner == "unittest" and (len(one.words) == 1 or one.words[1] in ("discover", "-v")):
            return one
        if is_django and (runner.startswith("django") or repo.has(runner)):
            return one
    scripts = repo.glob("runtests.py", "run_tests.py", "manage.py", "tests/runtests.py", "*/manage.py")
    for path in sorted(scripts, key=lambda path: (path.count("/"), "manage" in path)):
        if is_django and "django" in repo.text(path) and not _is_foreign(path):
            words = (path, "test") if path.endswith("manage.py") else (path,)
            return Invocation(words, {}, Source(path=path, note="Django's test runner"))
    return None


def _verbose(repo: Repository, words: tuple[str, ...]) -> tuple[list[str], str]:
    """The command that names each test and does not stop early, and its report's format."""
    runner, *rest = [
        word for word in words if not re.search(r"[${}]|^(-f|--failfast|--parallel.*|auto)$", word)
    ]
    if runner == "unittest":
        return ["python", "-m", "unittest", *(rest or ["discover"]), "-v"], "unittest"
    if runner.startswith("django"):
        return ["python", "-m", "django", *rest, "-v", "2"], "unittest"
    text = repo.text(runner)
    if "execute_from_command_line" in text and re.search(r"sys\.argv(?!\[0\])|parse_known_args", text):
        return ["python", runner, *rest, "-v", "2"], "unittest"
    return ["python", runner, *rest], "auto"


def _variables(repo: Repository, env: dict[str, str]) -> str:
    """`NAME=value ` for each variable of the project's own command that its code or a known tool reads."""
    plain = {
        name: value
        for name, value in env.items()
        if name.isidentifier() and value and not re.search(r"[${}`]", value)
    }
    kept = {
        name: value
        for name, value in plain.items()
        if _USEFUL_VARIABLE.fullmatch(name) or (not _NOISE.fullmatch(name) and name in _quoted_names(repo))
    }
    return "".join(f"{name}={shlex.quote(value)} " for name, value in kept.items())


@once
def _quoted_names(repo: Repository) -> set[str]:
    texts = map(repo.text, python_files(repo)[:MAX_FILES])
    return {name for text in texts for name in re.findall(r"""["']([A-Z][A-Z0-9_]+)["']""", text)}


def _tests_in(repo: Repository, path: str) -> Iterator[tuple[str, ast.FunctionDef]]:
    for node in (tree_of(repo, path) or ast.Module([], [])).body:
        prefix, members = (f"{node.name}::", node.body) if isinstance(node, ast.ClassDef) else ("", [node])
        for member in members:
            if isinstance(member, ast.FunctionDef) and member.name.startswith("test"):
                yield prefix + member.name, member


def _drives_program(repo: Repository, test: ast.FunctionDef) -> bool:
    source = ast.dump(test)
    if not re.search(r"Assert\(|attr='assert", source) or re.search(
        r"raises|NotEq|[uU]sage|[eE]rror|invalid", source + test.name
    ):
        return False
    for call in calls(test):
        if dotted(call.func).startswith("subprocess.") and call.args and isinstance(call.args[0], ast.List):
            words = [text_of(word) or "?" for word in call.args[0].elts]
            is_module = len(words) > 3 and words[1] == "-m" and words[2].partition(".")[0] in own_names(repo)
            is_script = len(words) > 1 and words[0] in manifest(repo).scripts
            if (is_module or is_script) and not {"--help", "-h", "help", "--version", "-V", "version"} & set(
                words
            ):
                return True
    return False
