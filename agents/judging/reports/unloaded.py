"""A runner reports a file or package that it could not load as one error, however many tests it holds."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from ....events.values import TestResult
from ...ports.source import Tree

MAX_FILE_BYTES = 1 << 20
_JAVASCRIPT = rb"^[ \t]*(?:it|test)(?:\.(?:each|only|concurrent))?[(`]"
_DECLARATIONS = {
    ".py": rb"^[ \t]*(?:async )?def test",
    ".go": rb"^func Test(?!Main\b)",
    ".rb": rb"^[ \t]*(?:def test_|(?:it|specify) )",
    **dict.fromkeys((".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"), _JAVASCRIPT),
}


def hidden_tests(results: Sequence[TestResult], tree: Tree) -> Iterator[tuple[TestResult, int]]:
    """Each error that stands for several tests, and how many its files declare. Parameters are unknown."""
    loaded = {result.id.partition("::")[0] for result in results if "::" in result.id}
    errors = [one for one in results if one.status == "errored" and one.id.partition("::")[0] not in loaded]
    if not errors:
        return
    places = _Places(tree)
    for error in errors:
        declared = sum(_declared_in(tree, path) for path in places.files_of(error.id))
        if declared > 1:
            yield error, declared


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
        for tail in (id.removeprefix("./"), f"{dotted}.py"):
            named = self._by_name.get(posixpath.basename(tail), [])
            if found := [path for path in named if f"/{path}".endswith(f"/{tail}")]:
                return [min(found, key=len)]
        for module in sorted(self._go_modules, key=len, reverse=True):
            if f"{id}/".startswith(f"{module}/"):
                folder = f"{self._go_modules[module]}{id.removeprefix(module)}".strip("/")
                tests = (path for path in self._paths if path.endswith("_test.go"))
                return [path for path in tests if posixpath.dirname(path) == folder]
        return [path for path in self._paths if path.endswith(".py") and f"/{dotted}/" in f"/{path}"]
