"""A runner reports a file or package that it could not load as one error, however many tests it holds."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ....events.values import NEVER_RUN, TestResult
from ...ports.source import Tree

MAX_FILE_BYTES = 1 << 20
_JAVASCRIPT = rb"^[ \t]*(?:it|test)(?:\.(?:each|only|concurrent))?[(`]"
_IN_SCRIPT = re.compile(r"[^:]+\.[cm]?[jt]sx?::")
_TEST_FILE = re.compile(r"(?i)(test|spec)[^/]*$|(^|/)(__)?tests?(__)?/")
_NOT_OWN = re.compile(
    r"(?i)(^|/)_*(vendor\w*|third.?party|node_modules|examples?|fixtures?|testdata|e2e|docs?)_*/"
)
_TEST_CLASS = re.compile(r"(?:.*/)?src/test/java/((?:.*/)?(Test\w*|\w*Test(?:s|Case)?))\.java")
_DIED = re.compile(
    r"forked VM terminated|Crashed tests:|^\[INFO\] .*\.\.\. SKIPPED$|COMPILATION ERROR"
    r"|Test Executor \d+' finished with non-zero",
    re.MULTILINE,
)
_DECLARATIONS = {
    ".py": rb"^[ \t]*(?:async )?def test",
    ".go": rb"^func Test(?!Main\b)",
    ".java": rb"^[ \t]*(?:@(?:Parameterized|Repeated)?Test\b)",
    ".rb": rb"^[ \t]*(?:def test_|(?:it|specify) )",
    **dict.fromkeys((".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"), _JAVASCRIPT),
}


def hidden_tests(results: Sequence[TestResult], tree: Tree) -> Iterator[tuple[TestResult, int]]:
    """Each error that stands for several tests, and how many its files declare. Parameters are unknown."""
    loaded = {_owner(one.id) for one in results if _owner(one.id) != one.id and not _is_set_up(one)}
    errors = [one for one in results if one.status == "errored" and _owner(one.id) not in loaded]
    # A JavaScript group whose hook fails may never announce its tests.
    groups = {_owner(one.id): one for one in results if one.status == "errored" and _IN_SCRIPT.match(one.id)}
    if not errors and not groups:
        return
    places, reported = _Places(tree), Counter(_owner(one.id) for one in results)
    for file, error in groups.items():
        unreported = sum(_declared_in(tree, path) for path in places.files_of(file)) - reported[file]
        if unreported > 0:
            yield error, unreported + 1
    for error in errors:
        declared = sum(_declared_in(tree, path) for path in places.files_of(error.id))
        if declared > 1:
            yield error, declared


def _owner(id: str) -> str:
    return re.split("::|#", id)[0]


def _is_set_up(test: TestResult) -> bool:
    return test.id.endswith(("#initializationError", "#classMethod"))


def unreported_classes(output: str, results: Sequence[TestResult], tree: Tree) -> list[TestResult]:
    """Maven and Gradle list no tests. Once a process or a module has died, the files say what is missing."""
    if not _DIED.search(output):
        return []
    reported = {re.split("[#$]", one.id)[0].rpartition(".")[2] for one in results}
    classes = (found for path in tree.paths if (found := _TEST_CLASS.fullmatch(path)))
    return [
        TestResult(id=found[1].replace("/", "."), status="errored", message=NEVER_RUN)
        for found in classes
        if found[2] not in reported and not found[2].startswith("Abstract") and _declared_in(tree, found[0])
    ]


def _declared_in(tree: Tree, path: str) -> int:
    pattern = _DECLARATIONS[posixpath.splitext(path)[1]]
    return len(re.findall(pattern, tree.read(path, MAX_FILE_BYTES), re.MULTILINE))


class _Places:
    def __init__(self, tree: Tree) -> None:
        self._paths = [path for path in tree.paths if posixpath.splitext(path)[1] in _DECLARATIONS]
        self._by_name = defaultdict[str, list[str]](list)
        for path in self._paths:
            self._by_name[posixpath.basename(path)].append(path)
        self._go_modules = {
            found[1].decode(errors="replace"): posixpath.dirname(path)
            for path in tree.paths
            if posixpath.basename(path) == "go.mod"
            if (found := re.search(rb"^module\s+\"?([^\s\"]+)", tree.read(path, 4096), re.MULTILINE))
        }

    def files_of(self, id: str) -> list[str]:
        """An id is a path from wherever the runner started, a dotted module or package, or a Go package."""
        dotted = id.replace(".", "/")
        for tail in (id.removeprefix("./"), f"{dotted}.py", f"{dotted.partition('#')[0]}.java"):
            named = self._by_name.get(posixpath.basename(tail), [])
            if found := [path for path in named if f"/{path}".endswith(f"/{tail}")]:
                return [min(found, key=len)]
        for module in sorted(self._go_modules, key=len, reverse=True):
            if f"{id}/".startswith(f"{module}/"):
                folder = f"{self._go_modules[module]}{id.removeprefix(module)}".strip("/")
                tests = (path for path in self._paths if path.endswith("_test.go"))
                return [path for path in tests if posixpath.dirname(path) == folder]
        return [path for path in self._paths if path.endswith(".py") and f"/{dotted}/" in f"/{path}"]


def declared_tests(tree: Tree, root: str) -> int:
    """How many tests the project's test files declare, in the language that has the most."""
    counts = Counter[bytes]()
    for path in tree.paths:
        pattern = _DECLARATIONS.get(posixpath.splitext(path)[1])
        if pattern and path.startswith(root) and _TEST_FILE.search(path) and not _NOT_OWN.search(path):
            counts[pattern] += _declared_in(tree, path)
    return max(counts.values(), default=0)
