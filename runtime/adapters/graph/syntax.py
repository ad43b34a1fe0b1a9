"""Turns one source file into its outline: what it defines and what it imports."""

import functools
import importlib
import re

import tree_sitter

from .grammars import GRAMMARS
from .outline import Definition, Import, Outline

MAX_LINE = 200  # Characters kept of a name, and of the line that shows it.
_QUOTED = re.compile(r"""["']([^"']+)["']\W*$""")
_MAYBE_RUN = {"try_statement", "begin"}


@functools.cache
def grammar(language: str) -> tree_sitter.Language:
    module, _, function = GRAMMARS[language].loader.partition(":")
    capsule: object = getattr(importlib.import_module(module), function)()
    return tree_sitter.Language(capsule)


@functools.cache
def _query(language: str) -> tree_sitter.Query:
    return tree_sitter.Query(grammar(language), GRAMMARS[language].query)


def outline_of(language: str, source: bytes, max_depth: int) -> Outline:
    root = tree_sitter.Parser(grammar(language)).parse(source).root_node
    outline = Outline()
    found: list[tuple[int, int, tree_sitter.Node]] = []
    for _, captures in tree_sitter.QueryCursor(_query(language)).matches(root):
        if "definition" in captures:
            whole = captures["definition"][0]
            found.append((whole.start_byte, -whole.end_byte, captures["name"][0]))
        elif "package" in captures:
            outline.package = outline.package or _text(source, captures["package"][0])
        elif imported := _import(language, source, captures):
            outline.imports.append(imported)
    found.sort(key=lambda definition: definition[:2])
    ends: list[int] = []  # Of the definitions around this one.
    for start, minus_end, name in found:
        while ends and ends[-1] <= start:
            ends.pop()
        if len(ends) < max_depth:
            name = _declared(name) if GRAMMARS[language].family == "c" else name
            line = name.start_point[0] + 1
            outline.definitions.append(Definition(_text(source, name), line, _line(source, name), len(ends)))
        ends.append(-minus_end)
    return outline


def _import(language: str, source: bytes, captures: dict[str, list[tree_sitter.Node]]) -> Import | None:
    """Reads an import. In `module`, a path that is relative to the importing file starts with a dot."""
    node = captures["import"][0]
    module = _text(source, node)
    names: tuple[str, ...] = ()
    if language == "python" and node.parent and node.parent.type == "import_from_statement":
        names = tuple(_text(source, name).split()[0] for name in node.parent.children_by_field_name("name"))
    elif node.type == "mod_item":
        module = f"./{_text(source, node.child_by_field_name('name') or node)}"
    elif language == "rust":
        module, *rest = re.findall(r"\w+", module.removeprefix("r#")) or [""]
        names = tuple(rest)
    elif language == "php" and node.type.endswith("_expression"):
        module = f"./{quoted[1].lstrip('/')}" if (quoted := _QUOTED.search(module)) else ""
    elif language == "bash":  # What a variable stands for is unknown, so only the path after it counts.
        module = re.sub(r".*(\$\w+|[)}`])/*", "", re.sub("[\"']", "", module))
    elif language == "ruby" and _text(source, captures["call"][0]) == "require_relative":
        module = f"./{module[1:-1]}"
    module = module.strip("\"'`<>\\")
    if not module or "#{" in module:
        return None
    optional = language in ("python", "ruby", "javascript") and _is_optional(source, node)
    return Import(module, node.start_point[0] + 1, _line(source, node), names, optional)


def _is_optional(source: bytes, node: tree_sitter.Node) -> bool:
    """Tells whether the code copes without an import: it is only tried, or is there for a type checker."""
    while parent := node.parent:
        if parent.type in _MAYBE_RUN:
            return True
        condition = parent.child_by_field_name("condition") if parent.type == "if_statement" else None
        if condition and node.type == "block" and _text(source, condition).endswith("TYPE_CHECKING"):
            return True
        node = parent
    return False


def _declared(node: tree_sitter.Node) -> tree_sitter.Node:
    """Returns the name inside a C or C++ declarator, such as `f` in `*A::f(int)`."""
    while inner := (
        node.child_by_field_name("declarator")
        or node.child_by_field_name("name")
        or (node.type.endswith("_declarator") and node.named_child_count and node.named_children[-1])
    ):
        node = inner
    return node


def _text(source: bytes, node: tree_sitter.Node) -> str:
    start = node.start_byte
    return source[start : min(node.end_byte, start + MAX_LINE)].decode(errors="replace")


def _line(source: bytes, node: tree_sitter.Node) -> str:
    start = node.start_byte - min(node.start_point[1], MAX_LINE // 2)
    return source[start : start + MAX_LINE].partition(b"\n")[0].strip().decode(errors="replace")
