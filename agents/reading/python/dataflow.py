"""What a piece of example code needs from before it, and which of its values the project computed."""

import ast
import builtins
import re
from collections.abc import Iterable

from .syntax import calls, dotted, last_name

# Calls that tell about the package rather than use it.
_IDLE_CALL = re.compile(
    r"print|pprint|repr|str|type|dir|help|len|isinstance|hasattr|format|\w*(version|info|help)\w*"
)


def bound(node: ast.AST) -> set[str]:
    names: set[str] = set()
    for inner in ast.walk(node):
        match inner:
            case ast.Name(ctx=ast.Store()):
                names.add(inner.id)
            case ast.alias():
                names.add(inner.asname or inner.name.partition(".")[0])
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() | ast.ExceptHandler():
                names.add(inner.name or "")
            case ast.arg():
                names.add(inner.arg)
            case _:
                pass
    return names


def used(node: ast.AST) -> set[str]:
    return {
        inner.id
        for inner in ast.walk(node)
        if isinstance(inner, ast.Name) and isinstance(inner.ctx, ast.Load)
    }


def unbound(tree: ast.Module) -> set[str]:
    """Names that the code takes from somewhere else. A `*` import may bring any of them."""
    names = bound(tree)
    return set() if "*" in names else used(tree) - names - set(dir(builtins)) - {"__file__"}


def imported(tree: ast.AST) -> set[str]:
    """The top-level modules that it imports; a relative import counts as "."."""
    found: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            found.update(alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            found.add("." if node.level else (node.module or "").partition(".")[0])
    return found


def definitions(statements: list[ast.stmt]) -> dict[str, ast.stmt]:
    return {
        node.name: node for node in statements if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    }


class Work:
    """Follows statements in order, and knows which names hold what the project's code computed."""

    def __init__(self, packages: set[str], statements: Iterable[ast.stmt] = ()) -> None:
        self._packages = packages
        self._own: set[str] = set()  # The project's modules, classes and functions.
        self._results: set[str] = set()
        for statement in statements:
            self.follow(statement)

    def follow(self, statement: ast.stmt) -> None:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            self._own |= bound(statement) if imported(statement) & self._packages else set()
        elif isinstance(statement, ast.Assign | ast.AnnAssign):
            names = bound(statement)
            self._results = self._results | names if self.is_result(statement) else self._results - names
        elif isinstance(statement, ast.For | ast.With | ast.AsyncFor | ast.AsyncWith):
            heads = [statement.iter] if isinstance(statement, ast.For | ast.AsyncFor) else statement.items
            if any(map(self.is_result, heads)):
                self._results |= bound(statement)
        for inner in ast.iter_child_nodes(statement):
            if isinstance(inner, ast.stmt):
                self.follow(inner)
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            self._own |= {statement.name} if used(statement) & self._own else set()

    def is_result(self, node: ast.AST) -> bool:
        if used(node) & self._results:
            return True
        if any(
            isinstance(inner, ast.BinOp) and used(inner) & self._own and "__" not in ast.dump(inner)
            for inner in ast.walk(node)
        ):
            return True
        return any(
            self._is_own(call) for call in calls(node) if not _IDLE_CALL.fullmatch(last_name(call).lower())
        )

    def _is_own(self, call: ast.Call) -> bool:
        root = dotted(call.func).partition(".")[0]
        return root in self._own or (
            "*" in self._own and isinstance(call.func, ast.Name) and not hasattr(builtins, root)
        )
