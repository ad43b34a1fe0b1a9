"""The arguments of setuptools' `setup()`, from setup.cfg and from setup.py's syntax."""

import ast
import configparser
import posixpath
from typing import Any

from ..repository import Repository, items, once, table
from .requirements import requirements_file
from .syntax import calls, dotted, last_name, text_of, texts_in, tree_of

MAX_VALUES = 2000


@once
def ini(repo: Repository, path: str) -> dict[str, dict[str, str]]:
    """Returns an INI file's sections; those before the first fault, if it is broken."""
    parser = configparser.RawConfigParser(strict=False, allow_no_value=True, delimiters=("=",))
    parser.optionxform = lambda optionstr: optionstr
    try:
        parser.read_string(repo.text(path))
    except (configparser.Error, AttributeError):
        return {}
    return {name: {key: value or "" for key, value in parser.items(name)} for name in parser.sections()}


def lines_of(value: str) -> list[str]:
    return [line for raw in value.split("\n") if (line := raw.partition(" #")[0].strip())]


@once
def setup_arguments(repo: Repository) -> dict[str, Any]:
    """Returns the arguments of `setup`. Those that cannot be known without running the file are None."""
    return _from_cfg(repo) | _from_py(repo)


def _from_cfg(repo: Repository) -> dict[str, Any]:
    sections = ini(repo, "setup.cfg")
    given = {
        key.replace("-", "_"): value
        for name in ("metadata", "options")
        for key, value in sections.get(name, {}).items()
    }
    found: dict[str, Any] = {key: given[key].strip() for key in ("name", "python_requires") if key in given}
    for key in ("install_requires", "tests_require", "classifiers", "packages", "py_modules", "scripts"):
        if key in given:
            found[key] = _listed(repo, given[key])
    pairs = (line.partition("=") for line in lines_of(given.get("package_dir", "")))
    found["package_dir"] = {name.strip(): folder.strip() for name, _, folder in pairs}
    for key in ("extras_require", "entry_points"):
        found[key] = {
            name: _listed(repo, value) for name, value in sections.get(f"options.{key}", {}).items()
        }
    return {key: value for key, value in found.items() if value}


def _listed(repo: Repository, value: str) -> list[str]:
    if value.strip().startswith("file:"):
        return list(requirements_file(repo, value.partition(":")[2].strip()).lines)
    return lines_of(value)


def _from_py(repo: Repository) -> dict[str, Any]:
    tree = tree_of(repo, "setup.py")
    if tree is None:
        return {}
    known: dict[str, Any] = {}
    statements = [
        node for node in ast.walk(tree) if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign)
    ]
    for statement in sorted(statements, key=lambda node: node.lineno):
        value = _value(repo, statement.value, known)
        for target in statement.targets if isinstance(statement, ast.Assign) else [statement.target]:
            if isinstance(target, ast.Subscript):
                table(known.get(dotted(target.value)))[text_of(target.slice) or ""] = value
            elif isinstance(statement, ast.AugAssign):
                known[dotted(target)] = _sum(known.get(dotted(target)), value)
            else:
                known[dotted(target)] = value
    setups = [call for call in calls(tree) if last_name(call) == "setup"]
    return _keywords(repo, max(setups, key=lambda call: len(call.keywords)), known) if setups else {}


def _keywords(repo: Repository, call: ast.Call, known: dict[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for keyword in call.keywords:
        value = _value(repo, keyword.value, known)
        found |= {keyword.arg: value} if keyword.arg else table(value)
    return found


def _value(repo: Repository, node: ast.expr | None, known: dict[str, Any], depth: int = 0) -> Any:
    def inner(part: ast.expr | None) -> Any:
        return _value(repo, part, known, depth + 1) if depth < 40 else None

    match node:
        case ast.Constant():
            return node.value
        case ast.Name():
            return known.get(node.id)
        case ast.List() | ast.Tuple() | ast.Set():
            parts = [
                items(inner(part.value)) if isinstance(part, ast.Starred) else [inner(part)]
                for part in node.elts
            ]
            return [value for part in parts for value in part][:MAX_VALUES]
        case ast.Dict():
            return {str(inner(key)): inner(value) for key, value in zip(node.keys, node.values, strict=True)}
        case ast.BinOp(op=ast.Add()):
            return _sum(inner(node.left), inner(node.right))
        case ast.Subscript():
            return table(inner(node.value)).get(text_of(node.slice) or "")
        case ast.Call() if last_name(node) == "dict":
            return _keywords(repo, node, known)
        case ast.Call() if last_name(node) in ("list", "sorted", "set", "tuple") and node.args:
            return inner(node.args[0])
        case ast.Call():
            # Such as read_requirements("requirements/test.txt").
            named = [posixpath.normpath(text) for text in texts_in(node) if text.endswith((".txt", ".in"))]
            path = repo.first(*named, *(f"requirements/{name}" for name in named))
            return list(requirements_file(repo, path).lines) if path else None
        case _:
            return None


def _sum(left: object, right: object) -> Any:
    if isinstance(left, str) and isinstance(right, str):
        return (left + right)[:MAX_VALUES]
    return [*items(left), *items(right)][:MAX_VALUES] or None
