"""What a piece of example code needs from before it."""

import ast
import builtins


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
    """Returns names that the code takes from somewhere else. A `*` import may bring any of them."""
    names = bound(tree)
    return set() if "*" in names else used(tree) - names - set(dir(builtins)) - {"__file__"}


def imported(tree: ast.AST) -> set[str]:
    """Returns the top-level modules that the code imports. A relative import counts as "."."""
    found: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            found.update(alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            found.add("." if node.level else (node.module or "").partition(".")[0])
    return found
