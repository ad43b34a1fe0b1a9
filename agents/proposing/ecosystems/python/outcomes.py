"""What shows that an example script did its work: shown output, a written file, an assertion, a result."""

import ast
import re

import msgspec

from .....events.values import Expectation
from ....reading.python.dataflow import Work, definitions
from ....reading.python.syntax import calls, last_name, text_of
from ...runnable.shown import expectation

SHOWN, STATED, PRINTED = range(3)  # Ranks, the strongest evidence first.
_WRITES = re.compile(r"save\w*|write\w*|dump\w*|export\w*|to_\w+|render\w*")
_SHOWN_IN_COMMENT = re.compile(
    r"#\s*(?:=>|->|>+|→|[Oo]utputs?:|[Pp]rints:?|[Rr]eturns:?|[Rr]esult:)\s*(.+)|#\s*([\[{(\d'\"].*)"
)
# Something other than None, an empty collection or an object's address.
_HOLDS_A_RESULT = Expectation(
    effect=r"grep -qvE '^\s*(None|<.*>|\[\]|\{\}|\(\))?\s*$' printed"
    " && ! grep -qiE 'error|traceback|failed' printed"
)


class Outcome(msgspec.Struct, frozen=True):
    rank: int
    expect: Expectation  # Of a run whose output is kept in `printed`, and which ends by making `finished`.
    code: str  # The example, with `print` around a value that it only names.


def outcome(code: str, tree: ast.Module, packages: set[str], shown: tuple[str, ...]) -> Outcome | None:
    """The strongest that the example allows. `tree` is that of `code`."""
    work, running, lines = Work(packages, tree.body), _running(tree), code.split("\n")
    prints = [call for call in calls(running) if _is_print(call)]
    telling = [call for call in prints if any(map(work.is_result, call.args))]
    if shown and any(map(work.is_result, calls(running))):
        expect = expectation(shown, "" if telling else code)
        return Outcome(SHOWN, expect, code) if expect else None
    if expect := expectation([text for call in telling for text in _commented(lines, call)], ""):
        return Outcome(SHOWN, expect, code)
    values = [node for node in tree.body if isinstance(node, ast.Expr) and not _is_print(node.value)]
    for value in filter(work.is_result, values):
        if expect := expectation(_commented(lines, value), ""):
            return Outcome(SHOWN, expect, _printing(lines, value))
    if any(isinstance(node, ast.Try) for node in ast.walk(tree)):
        return None  # It may print, or pass over, its own failure.
    for name in written_files(running, work)[:1]:
        return Outcome(STATED, Expectation(effect=f"test -s {name}"), code)
    if any(isinstance(node, ast.Assert) and work.is_result(node.test) for node in tree.body):
        return Outcome(STATED, Expectation(effect="test -e finished"), code)
    only_results = all(call in telling or not call.args for call in prints)
    return Outcome(PRINTED, _HOLDS_A_RESULT, code) if telling and only_results else None


def written_files(tree: ast.AST, work: Work) -> list[str]:
    return [
        name
        for call in calls(tree)
        if _WRITES.fullmatch(last_name(call)) and work.is_result(call)
        for name in map(text_of, [*call.args, *(keyword.value for keyword in call.keywords)])
        if name and re.fullmatch(r"\w[\w-]*\.\w{2,7}", name)
    ]


def _is_print(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and last_name(node) in ("print", "pprint")


def _printing(lines: list[str], statement: ast.Expr) -> str:
    """The code up to a statement, and then its value printed."""
    return "\n".join([*lines[: statement.lineno - 1], f"print({ast.unparse(statement.value)})\n"])


def _running(tree: ast.Module) -> ast.Module:
    """The statements at the top, and the functions that those name."""
    functions = definitions(tree.body)
    top = [
        node for node in tree.body if node not in functions.values() and not isinstance(node, ast.ClassDef)
    ]
    named = dict.fromkeys(node.id for one in top for node in ast.walk(one) if isinstance(node, ast.Name))
    return ast.Module([*top, *(functions[name] for name in named if name in functions)], [])


def _commented(lines: list[str], node: ast.expr | ast.stmt) -> list[str]:
    """What a comment on its last line, or alone on the next, says that it gives."""
    end = node.end_lineno or node.lineno
    rest = lines[end - 1].encode()[node.end_col_offset :].decode(errors="replace")
    after = [line for line in lines[end : end + 1] if line.lstrip().startswith("#")]
    found = _SHOWN_IN_COMMENT.search("\n".join([rest, *after]))
    return [(found[1] or found[2]).strip().strip("'\"")] if found else []
