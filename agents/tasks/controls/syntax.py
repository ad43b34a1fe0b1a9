"""A test file as a syntax tree, read in the same terms whatever its language."""

import bisect
import functools
import importlib
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import tree_sitter
from tree_sitter import Node

from .languages import Language, kinds, language_of

MAX_BYTES = 1_000_000
MAX_DEPTH = 150

# These nodes only hold another one, which is their last child.
_WRAPPERS = kinds(
    "expression_statement parenthesized_expression condition_clause argument value_argument expression_list "
    "literal_element annotated_lambda function_body"
)
_VALUE_WRAPPERS = _WRAPPERS | kinds("await await_expression reference_expression")


@dataclass(frozen=True)
class Edit:
    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Link:
    """A link is one name of a chain such as `expect(x).to.equal(3)`. It has arguments if it is called."""

    name: str
    word: Node
    node: Node
    arguments: tuple[Node, ...] = ()
    called: bool = False


def parts(node: Node) -> list[Node]:
    return [child for child in node.named_children if "comment" not in child.type]


def field(node: Node, *names: str) -> Node | None:
    return next((found for name in names if (found := node.child_by_field_name(name))), None)


def bare(node: Node, wrappers: Collection[str] = _WRAPPERS) -> Node:
    while node.type in wrappers and len(inner := parts(node)) == 1:
        node = inner[0]
    return node


def core(node: Node) -> Node:
    """Returns what is left of a node without its wrappers, its `await` and its `&`."""
    return bare(node, _VALUE_WRAPPERS)


def descendants(node: Node, closed: Collection[str] = ()) -> Iterator[Node]:
    """Yields a node and all below it in the order of the text, but for what lies in the `closed` kinds."""
    stack = [node]
    while stack:
        yield (each := stack.pop())
        if each.type not in closed:
            stack += reversed(each.children)


class Source:
    def __init__(self, language: Language, data: bytes, root: Node) -> None:
        self.language = language
        self.data = data
        self.root = root
        self.whole = data.decode(errors="surrogatepass")
        self._newlines = [found.start() for found in re.finditer(b"\n", data)]

    def between(self, start: int, end: int) -> str:
        return self.data[start:end].decode(errors="replace")

    def text(self, node: Node) -> str:
        return self.between(node.start_byte, node.end_byte)

    def lines(self, start: int, end: int) -> range:
        first, last = (bisect.bisect_left(self._newlines, at) + 1 for at in (start, end - 1))
        return range(first, last + 1)

    def overwrite(self, start: int, end: int, text: str) -> Edit:
        """Returns an edit that is padded with the line ends that it would otherwise remove."""
        ends = re.findall(r"\r?\n", self.between(start, end))
        return Edit(start, end, text + "".join(ends[text.count("\n") :]))

    def edited(self, edits: Collection[Edit]) -> str:
        pieces: list[bytes] = []
        at = 0
        for edit in sorted(edits, key=lambda edit: (edit.start, edit.end)):
            pieces += [self.data[at : edit.start], edit.text.encode()]
            at = edit.end
        return b"".join([*pieces, self.data[at:]]).decode(errors="surrogatepass")

    @functools.cached_property
    def bindings(self) -> dict[str, list[Node]]:
        """Maps each name to the nodes that give it a value."""
        found: dict[str, list[Node]] = {}
        for node in descendants(self.root):
            if node.type in self.language.bindings and (inner := parts(node)):
                name = field(node, "left", "name", "pattern", "declarator") or inner[0]
                found.setdefault(self.text(name), []).append(node)
        return found

    def chain(self, node: Node) -> list[Link]:
        """Returns the links of an expression from left to right. Any other node is a single link."""
        inner = parts(node)
        if node.type in self.language.members and len(inner) > 1:
            return [*self.chain(inner[0]), Link(self.text(inner[-1]), inner[-1], node)]
        if node.type not in self.language.calls or not inner:
            return [Link(self.text(node), node, node)]
        arguments = self._arguments(node)
        if word := field(node, "name", "method"):
            receiver = field(node, "object", "receiver", "scope")
            before = self.chain(receiver) if receiver else []
            return [*before, Link(self.text(word), word, node, arguments, called=True)]
        *before, last = self.chain(inner[0])
        return [*before, Link(last.name, last.word, node, (*last.arguments, *arguments), called=True)]

    def _arguments(self, call: Node) -> tuple[Node, ...]:
        found = call.children_by_field_name("argument")
        for child in parts(call)[1:]:
            if child.type in ("arguments", "argument_list", "value_arguments"):
                found += parts(child)
            elif child.type in ("block", "do_block", "annotated_lambda"):
                found.append(child)
        return tuple(map(bare, found))

    def body(self, function: Node) -> Node | None:
        """Returns the body of a function, a loop or a scope."""
        if function.type == "lambda_literal":
            return function
        if found := field(function, "body"):
            return found
        last = [bare(child) for child in parts(function) if child.type in ("function_body", "block")]
        if last and last[0].type in self.language.calls:
            # Kotlin's `fun f() = runTest { ... }` has its statements in the lambda.
            last = [each for each in self.chain(last[0])[-1].arguments if each.type == "lambda_literal"]
        return last[0] if last and last[0].type in self.language.blocks else None

    def statements(self, body: Node) -> list[Node]:
        if body.type not in self.language.blocks:
            return [body]
        inner = [each for each in parts(body) if each.type not in ("lambda_parameters", "hash_bang_line")]
        return parts(inner[0]) if inner and inner[0].type == "statement_list" else inner

    def before(self, statement: Node, text: str) -> tuple[Edit, ...]:
        """Returns the edits that run the statement `text` just before another one, on the same line."""
        start, end = statement.start_byte, statement.end_byte
        if statement.parent and statement.parent.type == "arrow_function":
            return Edit(start, start, f"{{ {text} return "), Edit(end, end, "; }")
        return (Edit(start, start, f"{text} "),)


@functools.cache
def _grammar(name: str) -> tree_sitter.Language:
    module, function = name.split(":")
    capsule: object = getattr(importlib.import_module(module), function)()
    return tree_sitter.Language(capsule)


def _masked(language: Language, data: bytes) -> bytes:
    masked = bytearray(data)
    for pattern, filler in language.masks:
        for found in re.finditer(pattern.encode(), data):
            masked[found.start(1) : found.end(1)] = filler.encode().ljust(len(found[1]))
    return bytes(masked)


def parsed(path: str, text: str) -> Source | None:
    """Returns None for a file that is in no known language, is broken, or is past the limits."""
    language, data = language_of(path), text.encode(errors="surrogatepass")
    if language is None or len(data) > MAX_BYTES:
        return None
    root = tree_sitter.Parser(_grammar(language.grammar)).parse(_masked(language, data)).root_node
    if root.has_error and not language.misreads:
        return None
    level = [root]
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in node.named_children]
    return None if level else Source(language, data, root)
