"""Which statements of a test run whenever it passes, whatever the product does."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from .languages import kinds
from .syntax import Source, bare, core, descendants, field, parts

_HANDLERS = kinds("except_clause except_group_clause catch_clause rescue")
_SWALLOWS = re.compile(r"(?i)raises|suppress|ignore|catch(?!_warnings)|throws|fail|except|expect|error")
# After one of these calls a test may pass without reaching its next statement.
_ENDS = re.compile(
    r"done|_?exit|Exit|exec|return|break|continue|recover|Goexit|longjmp|TEST_PASS\w*|PASS|pending"
    r"|(?:setE|e)xpect(?:ed)?(?:Exception|Error|Warning|Notice|Deprecation)\w*"
)
_EXPECTS_EXCEPTION = re.compile(r"\w+\.expect\(\s*[\w.]+(?:\.class|::class\.java)\s*\)")
_FAILS = re.compile(
    r"(?:(?:t|tt|tb|b|self|\$this|pytest|assert|require|Assert|Assertions)\.)?"
    r"(?:Errorf?|Fatalf?|Fail|FailNow|fail|flunk)|panic|abort|FAIL|ADD_FAILURE|TEST_FAIL\w*"
)
_BAD_STATUS = re.compile(r"\(?\s*(?:-?[1-9]|EXIT_FAILURE)\s*\)?")
_EACH = kinds("each forEach each_pair each_with_index")
_KEEPS_ITEMS = kinds(
    "items keys values entries iter into_iter enumerate sorted reversed asList of listOf arrayOf"
)


def reports_by_status(source: Source, body: Node) -> bool:
    """Says whether a body is a C function's that fails by returning something other than 0."""
    function = body.parent
    if function is None or not (declarator := field(function, "declarator")):
        return False
    last = "".join(source.text(each) for each in source.statements(body)[-1:])
    is_main = re.match(r"main\b", source.text(declarator))
    return bool(is_main or re.fullmatch(r"return\s*\(?(?:0|EXIT_SUCCESS)\)?;", last))


def guard_of(source: Source, statement: Node, test: Node) -> Node | None:
    """Returns the condition of an `if` whose first branch fails the test for certain."""
    node = bare(statement)
    condition, branch = field(node, "condition"), field(node, "consequence")
    if node.type not in ("if_statement", "if_expression") or not condition or not branch:
        return None
    if condition.type.startswith("let_") or (
        len(parts(condition)) > 1 and condition.type == "condition_clause"
    ):
        return None
    for each in source.statements(branch):
        if _fails(source, bare(each), test):
            return bare(condition)
        if _may_leave(source, each):
            break
    return None


def _fails(source: Source, node: Node, test: Node) -> bool:
    if node.type in ("throw_statement", "raise_statement"):
        return not re.search(r"(?i)skip|exit|assum|abort", source.text(node))
    if node.type == "return_statement":
        status = "".join(map(source.text, parts(node)))
        return bool(_BAD_STATUS.fullmatch(status)) and reports_by_status(source, test)
    if node.type not in source.language.calls:
        return False
    chain = source.chain(node)
    if chain[-1].name in ("exit", "Exit"):
        return bool(_BAD_STATUS.fullmatch("".join(map(source.text, chain[-1].arguments))))
    name = ".".join(link.name for link in chain)
    # A Go test may give its `t` any name.
    is_context = len(chain) == 2 and f"({chain[0].name} *testing.T)" in source.whole
    return bool(_FAILS.fullmatch(f"t.{chain[1].name}" if is_context else name))


def _may_leave(source: Source, statement: Node) -> bool:
    language = source.language
    closed = language.functions | (frozenset[str]() if language.callbacks_return else language.callbacks)
    if any(each.type in language.exits for each in descendants(statement, closed)):
        return True
    return bool(_EXPECTS_EXCEPTION.match(source.text(statement))) or any(
        _ENDS.fullmatch(source.chain(each)[-1].name)
        for each in descendants(statement)
        if each.type in language.calls
    )


def _is_own_table(source: Source, node: Node, test: Node, *, follow: bool = True) -> bool:
    """Says whether a loop's items are written out in the test, so that the product cannot leave none."""
    node = core(node)
    if node.type == "range_expression":
        return bool(re.fullmatch(r"\d+\.\.[=<]?\d+", source.text(node)))
    if node.type in source.language.containers:
        if inner := field(node, "body", "value"):
            return _is_own_table(source, inner, test, follow=False)
        items = [each for each in parts(node) if not re.search("splat|spread|dimensions|_type", each.type)]
        return bool(items) and not field(node, "length", "dimensions")
    if node.type in source.language.calls:
        *before, last = source.chain(node)
        if last.name == "range":
            return all(source.text(each).isdigit() for each in last.arguments)
        if last.name not in _KEEPS_ITEMS or len(before) > 1:
            return False
        if last.name in ("asList", "of", "listOf", "arrayOf") and len(last.arguments) > 1:
            return not before or before[0].name in ("Arrays", "List", "Set")
        inner = last.arguments or [link.node for link in before]
        return len(inner) == 1 and _is_own_table(source, inner[0], test, follow=follow)
    name = source.text(node)
    everywhere = source.bindings.get(name, []) if follow else []
    local = [each for each in everywhere if test.start_byte <= each.start_byte < test.end_byte]
    # Any other mention of the table might hand it to the product, which could empty it.
    mentions = sum(source.text(each) == name for each in descendants(test) if each.type == node.type)
    if len(found := local or everywhere) != 1 or mentions != 1 + len(local):
        return False
    if not local and _in_function(source, found[0]):
        return False
    return _is_own_table(source, parts(found[0])[-1], test, follow=False)


def _in_function(source: Source, node: Node) -> bool:
    parent = node.parent
    return parent is not None and (parent.type in source.language.functions or _in_function(source, parent))


def _certain_body(source: Source, node: Node, test: Node) -> Node | None:
    language = source.language
    if node.type in language.blocks and node.type not in language.callbacks:
        return node
    if node.type in language.scopes and (body := source.body(node)):
        heading = source.between(node.start_byte, body.start_byte)
        handled = any(each.type in _HANDLERS for each in node.children) or _SWALLOWS.search(heading)
        # A `finally` that returns discards the failure.
        discards = any(_may_leave(source, each) for each in parts(node) if each != body)
        return None if handled or discards else body
    if node.type in language.loops and (body := source.body(node)) and body.type in language.blocks:
        inner = parts(node)
        items = field(node, "right", "value") or field(inner[0], "right")
        items = items or inner[1 if inner[0].type == "variable_declaration" else 0]
        return body if _is_own_table(source, items, test) else None
    if node.type in language.calls:
        *before, last = source.chain(node)
        callbacks = [each for each in last.arguments if each.type in language.callbacks]
        if last.name in _EACH and before and callbacks and _is_own_table(source, before[-1].node, test):
            return None if source.text(callbacks[0]).startswith("async") else source.body(callbacks[0])
    return None


def _walk(source: Source, body: Node, test: Node) -> Iterator[Node]:
    statements = source.statements(body)
    if any(each.type in _HANDLERS for each in statements):
        return
    for statement in statements:
        node = bare(statement)
        if inner := _certain_body(source, node, test):
            yield from _walk(source, inner, test)
        else:
            yield statement
        if guard_of(source, statement, test):
            # A test that passes does not take the failing branch, so only the other one can leave.
            rest = node.children_by_field_name("alternative")
        else:
            rest = [statement]
        if any(_may_leave(source, each) for each in rest):
            return


def certain_statements(source: Source, test: Node) -> Iterator[Node]:
    """Yields the statements that begin to run whenever the test with this body passes."""
    return _walk(source, test, test)
