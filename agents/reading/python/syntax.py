"""Python source read as a tree. It is never run."""

import ast
import re
import threading
import warnings
from collections.abc import Iterator

from ..repository import Repository, once

MAX_CHARACTERS = 400_000
MAX_DEPTH = 120  # Those who walk a tree may then recurse.
_FILENAME = "<repository>"
_ONE_AT_A_TIME = threading.Lock()  # CPython 3.11 keeps its parser's depth in state that all threads share.
_IMPORT_LINE = re.compile(
    r"^(?:from +(\w+)[\w.]* +import\b|import +(\w+)[\w.]*(?: +as +\w+)? *(?:$|[#,]))", re.M
)

# A stranger's invalid escape sequences are not our user's concern.
warnings.filterwarnings("ignore", module=_FILENAME)


def parse(text: str) -> ast.Module | None:
    try:
        with _ONE_AT_A_TIME:
            tree = ast.parse(text, _FILENAME) if len(text) <= MAX_CHARACTERS else None
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    level: list[ast.AST] = [tree] if tree else []
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    return None if level else tree


@once
def tree_of(repo: Repository, path: str) -> ast.Module | None:
    return parse(repo.text(path))


def top_imports(text: str) -> set[str]:
    """Returns top-level names of what is imported at the margin. Quick, and works on any version's syntax."""
    return {first or second for first, second in _IMPORT_LINE.findall(text)}


def dotted(node: ast.AST) -> str:
    """Returns `a.b.c` for a name or a chain of attributes. What cannot be named is left out."""
    parts: list[str] = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return ".".join(reversed([*parts, node.id] if isinstance(node, ast.Name) else parts))


def last_name(call: ast.Call) -> str:
    return dotted(call.func).rpartition(".")[2]


def calls(node: ast.AST) -> Iterator[ast.Call]:
    return (inner for inner in ast.walk(node) if isinstance(inner, ast.Call))


def text_of(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def texts_in(node: ast.AST) -> list[str]:
    return [text for text in map(text_of, ast.walk(node)) if text is not None]
