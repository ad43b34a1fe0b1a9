"""Cuts a failing test down to its new cases and the lines that they need."""

import re
import textwrap
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence

from tree_sitter import Node

from ..controls.finding import Test
from ..controls.languages import kinds
from ..controls.syntax import Source, core, descendants, field, parts
from .choosing import likeness, shown_among
from .declarations import bound_by
from .reading import (
    WORD,
    ancestors,
    is_docstring,
    is_import,
    is_literal,
    is_name,
    is_string,
    nodes_where,
    tokens,
)
from .rows import MAX_ROWS_READ, has_title, ids_of

MAX_HELPER_LINES = 40
_FEW_LINES = 8  # Old set-up is shown only if it is this short. The solver has the rest in the repository.
_FEW_VALUES = 4
_ASSERTS = re.compile(
    r"(?i:assert|\bexpect\w*\s*[({.]|\bverify\w*\(|\brefute|\.(?:should|must)\w*\b|\braises\b|\bwarns\b)"
    r"|\b(?:require|is)\.[A-Z]|\b(?:CHECK|REQUIRE|EXPECT)\w*\(|\b(?:[a-z]?t|t\d|tap)\.(?!(?:end|plan|Parallel"
    r"|Helper|Cleanup|TempDir|Setenv|Log\w*|Skip\w*|Name|teardown|comment)\()\w+\(|^\w+\(t,"
)
_TABLES = kinds(
    "list tuple set dictionary array object literal_value array_expression array_initializer hash "
    "element_value_array_initializer initializer_list array_creation_expression"
)
_FEEDS_A_TEST = re.compile(r"(?s)parametrize\(.*,|\.(?:each|for)\(|Source\(|params\s*=|expand\(|^for\b.*\s")
_ROW_END = re.compile(rb"\s*,[ \t]*(?:(?://|#).*)?(?:\r?\n[ \t]*(?=\r?\n))*")
_HOOK = re.compile(r"(?i)(?:@\w+\s+|def |public |void |function |func )*(?:before\w*|set_?up\w*)\b|@Before")
_SUITE = re.compile(r"(?:\w+\.)?(?:describe|context|suite|Describe|Context)\b")


class Slice:
    """A slice is one test, less the parts that a statement leaves out."""

    def __init__(
        self,
        source: Source,
        test: Test,
        ids: Sequence[str],
        is_new: Callable[[Node], bool],
        told: set[Hashable],
        secrets: Collection[str],
    ) -> None:
        """`told` holds the rows and helpers of earlier examples, which are not repeated.

        A comment that has one of the `secrets`, which are names from within the fix, is left out.
        """
        self.titles: list[str] = []  # These name the new cases that are left out.
        self._told = told
        self._parameters = set(WORD.findall(test.heading))
        self.unseen = set[str]()  # These are the literals of the cases that are left out.
        self.ids = list(ids)  # These tests are still shown.
        self._source, self._test, self._is_new = source, test, is_new
        self._cuts: list[tuple[int, int]] = []
        self._unit = self._whole_test()
        self._spelt = re.sub(r"(?m)(?:^|\s)(?://|# ).*", "", source.text(self._unit))  # It has no comments.
        self._prune(test.body)
        self._context = self._needed_around()
        for node in (*self._context, self._unit):
            self._hush(node, set(secrets) - self._names(self._unit))
            for table in list(self._tables_in(node)):
                self._thin_out(table)

    def code(self) -> str:
        source, test, unit = self._source, self._test, self._unit
        inner = source.statements(test.body)
        around = source.between(min(test.start, unit.start_byte), test.body.start_byte)
        # A heading matters only if it gives the test its cases or its surroundings.
        is_plain = not re.search(
            r"@(?!Test\b|pytest\.mark\.skip)\w|#\[(?!test\])|\.(?:each|for|forEach|map)\b|^for\b", around
        )
        span = (inner[0].start_byte, inner[-1].end_byte) if is_plain and inner else None
        spans = [(node.start_byte, node.end_byte) for node in self._context]
        context = [text for one in spans if (text := self._text(*one)) not in self._told]
        self._told.update(text for text in context if text.count("\n") > 2)
        body = self._text(*(span or (min(test.start, unit.start_byte), unit.end_byte)))
        joined = "".join(f"{one}\n\n" if "\n" in one else f"{one}\n" for one in context).rstrip()
        return f"{joined}\n\n{body}".strip("\n")

    def _text(self, start: int, end: int) -> str:
        source, pieces, at = self._source, list[str](), start
        for first, last in sorted(self._cuts):
            if start <= first < end and last > at:
                pieces += [source.between(at, max(first, at)), "\0"]
                at = last
        indent = source.between(source.data.rfind(b"\n", 0, start) + 1, start)
        text = indent[: len(indent) - len(indent.lstrip())] + "".join(
            [*pieces, source.between(at, end)]
        ).replace("\r\n", "\n")
        text = re.sub(r"(?m)^[ \t]*(?:\0[ \t]*)+(?:(?:#|//).*)?(?:\n|\Z)", "", text).replace("\0", "")
        return re.sub(r"\n\s*\n", "\n\n", textwrap.dedent(text)).strip("\n")

    def _is_cut(self, node: Node) -> bool:
        return any(start <= node.start_byte and node.end_byte <= end for start, end in self._cuts)

    def _leave_out(self, node: Node, end: int | None = None) -> None:
        start, before = node.start_byte, node.prev_named_sibling
        # A comment on a line of its own speaks of what follows it.
        while before and "comment" in before.type and not self._line_before(before).strip():
            start, before = before.start_byte, before.prev_named_sibling
        self._cuts.append((start, end or node.end_byte))
        literals = filter(is_literal, tokens(node) if self._is_new(node) else ())
        self.unseen |= {self._source.text(one).strip("'\"`") for one in literals}

    def _hush(self, root: Node, secrets: set[str]) -> None:
        """Leaves out each paragraph of comments that tells of the fix, or points to a page."""
        runs: list[list[Node]] = []
        for node in nodes_where(root, lambda _: True):
            if "comment" in node.type or is_docstring(node):
                follows = runs and runs[-1][-1].end_point[0] + 1 >= node.start_point[0]
                runs += [] if follows and not self._line_before(node).strip() else [[]]
                runs[-1].append(node)
        for run in runs:
            text = " ".join(map(self._source.text, run))
            if secrets.intersection(WORD.findall(text)) or re.search(r"https?://|\bthe fix\b", text):
                self._cuts += [(node.start_byte, node.end_byte) for node in run]

    def _name_the_unseen(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            first = next((self._source.text(one)[1:-1] for one in tokens(node) if is_string(one)), "")
            self.titles += [first] * any(has_title(id, first) for id in self.ids[:MAX_ROWS_READ])

    def _line_before(self, node: Node) -> str:
        return self._source.between(node.start_byte - node.start_point[1], node.start_byte)

    def _is_statement(self, node: Node) -> bool:
        holder = node.parent.type if node.parent else ""
        lists = ("class_body", "declaration_list", "source_file", "translation_unit", "compilation_unit")
        return holder in self._source.language.blocks or holder in lists

    def _whole_test(self) -> Node:
        """Returns the test's statement, or that of the loop which makes one test of each case."""
        source = self._source
        statements = [one for one in ancestors(self._test.body) if self._is_statement(one)]
        unit = statements[0] if statements else self._test.body
        for outer in statements[1:]:
            heading = source.between(outer.start_byte, unit.start_byte)
            if not _SUITE.match(heading) and re.search(r"^for\b|\.(?:forEach|map|each)\b", heading):
                unit = outer
        return unit

    def _names(self, node: Node) -> set[str]:
        kept = (one for one in tokens(node) if not self._is_cut(one))
        # A string may name a fixture, or hold an expression.
        return {
            word for one in kept if is_name(one) or "{" in self._source.text(one) for word in self._words(one)
        }

    def _words(self, node: Node) -> list[str]:
        return WORD.findall(self._source.text(node))

    def _subtest(self, statement: Node) -> tuple[Node, Node] | None:
        """Returns the title and the body of a test within the test."""
        source, call = self._source, core(statement)
        if not source.language.subtests or call.type not in source.language.calls:
            return None
        link = source.chain(call)[-1]
        callbacks = [one for one in link.arguments if one.type in source.language.callbacks]
        body = source.body(callbacks[-1]) if callbacks and link.name in ("Run", "test", "it") else None
        return (link.arguments[0], body) if body else None

    def _prune(self, body: Node) -> None:
        source = self._source
        statements = source.statements(body)
        subtests = {one: found for one in statements if (found := self._subtest(one))}
        checks = {one for one in statements if one in subtests or self._is_check(one)}
        cases = self._cases(statements, checks, set(subtests))
        named = [
            case
            for case in cases
            if (found := subtests.get(case[-1])) and ids_of(source, found[0], self.ids, ())
        ]
        new = [case for case in cases if any(map(self._is_new, case))]
        wanted = [case for case in new if case in named or not named or case[-1] not in subtests]
        wanted = wanted or named or cases
        places = shown_among([likeness(source, case) for case in wanted])
        shown = {one for at in places for one in wanted[at]}
        self._name_the_unseen(case[-1] for case in wanted if case[-1] in subtests and case[-1] not in shown)
        for one in shown & subtests.keys():
            self._prune(subtests[one][1])
        if cases:
            self._keep_what_serves(statements, shown, checks)

    def _is_check(self, statement: Node) -> bool:
        text = re.sub(r"""(["'])(?:\\.|(?!\1).)*\1""", "''", self._source.text(statement))
        return bool(_ASSERTS.search(text)) and not bound_by(self._source, statement) - self._guarded(
            statement
        )

    def _guarded(self, statement: Node) -> set[str]:
        """Returns the names that only the statement itself can see, as in Go's `if got := f(); got != 1`."""
        return (
            bound_by(self._source, statement)
            if re.match("if_|for_|with_|try_|while_", statement.type)
            else set()
        )

    def _cases(self, statements: Sequence[Node], checks: set[Node], subtests: set[Node]) -> list[list[Node]]:
        """Returns the statements in runs: some set-up, a check, and the further checks of the same result."""
        cases: list[list[Node]] = []
        pending: list[Node] = []
        local = {name for one in statements if one not in checks for name in bound_by(self._source, one)}
        shapes = Counter(likeness(self._source, [one]).kind for one in checks)
        for statement in statements:
            pending.append(statement)
            if statement in checks:
                is_unique = shapes[likeness(self._source, [statement]).kind] == 1
                goes_on = len(pending) == 1 and is_unique and self._names(statement) & local
                has_input = not goes_on and any(self._has_input(one, checks) for one in pending)
                stands_alone = statement in subtests or has_input
                if stands_alone or not cases or cases[-1][-1] in subtests:
                    cases.append([])
                cases[-1] += pending
                pending = []
        return cases

    def _has_input(self, statement: Node, checks: set[Node]) -> bool:
        """Tells whether a statement gives a literal to something other than an assertion."""
        source = self._source
        for node in descendants(statement):
            if node.type in source.language.calls:
                chain = source.chain(node)
                called = f"{'.'.join(link.name[:40] for link in chain)}("
                is_given = any(is_literal(one) for given in chain[-1].arguments for one in tokens(given))
                is_own = statement in checks and (node == core(statement) or _ASSERTS.search(called))
                if (
                    is_given
                    and not is_own
                    and not re.search(r"(?i)contains|prefix|suffix|sprintf|join", called)
                ):
                    return True
        return False

    def _keep_what_serves(self, statements: Sequence[Node], shown: set[Node], checks: set[Node]) -> None:
        """Goes backwards, and leaves out each statement that no shown one depends on."""
        local = {name for one in statements if one not in checks for name in bound_by(self._source, one)}
        needed = set[str]()
        # What follows the last check may be what sets it off, as when the check is in a listener.
        ending = {*statements[max(map(statements.index, checks)) + 1 :]}
        is_reached = False
        for statement in reversed(statements):
            used, bound = (
                self._names(statement),
                set[str]() if statement in checks else bound_by(self._source, statement),
            )
            is_reached |= statement in shown
            if statement in shown or statement in ending:
                is_kept = True
            elif not is_reached:
                is_kept = False
            elif statement in checks:
                # A check that calls a method of an object may change what a later one finds.
                receivers = set(re.findall(r"(\w+)\.\w+\(", self._source.text(statement)))
                is_kept = bool(receivers & needed & local) and not self._subtest(statement)
            else:
                is_kept = bool(bound & needed if bound else used & needed & local or not used & local)
            if is_kept:
                is_reset = bound and not re.match("if|for|with|try", statement.type)
                value = field(core(statement), "right", "value") if is_reset else None
                needed = (needed - bound) | self._names(value) if value else needed | used
            else:
                self._leave_out(statement)

    def _needed_around(self) -> list[Node]:
        """Returns the imports, values, helpers and hooks around the test that it uses."""
        source, unit = self._source, self._unit
        outer = [unit, *(one for one in ancestors(unit) if self._is_statement(one))]
        others = [one for inner in outer if inner.parent for one in parts(inner.parent) if one != inner]
        # A heading may name the function that provides the test's cases.
        needed, found = self._names(unit) | self._parameters - {self._test.name}, list[Node]()
        for _ in range(3):
            for one in others:
                lines, text = one.end_point[0] - one.start_point[0], source.text(one)[:200]
                is_wanted = one not in found and (_HOOK.match(text) or bound_by(self._source, one) & needed)
                if not is_wanted or self._is_plumbing(one):
                    continue
                is_short = lines < (MAX_HELPER_LINES if self._is_new(one) else _FEW_LINES)
                if is_short or any(self._is_new(table) for table in self._tables_in(one)):
                    found.append(one)
                    needed |= set() if is_import(source, one) else self._names(one)
        return sorted(found, key=lambda one: one.start_byte)

    def _is_plumbing(self, statement: Node) -> bool:
        """Tells whether a statement is another test, or a helper or list of imports that the solver has."""
        text = self._source.text(statement)
        is_listing = statement.type == "import_declaration" and "\n" in text and not self._is_new(statement)
        is_test = re.match(
            r"(?:async )?(?:def|func) [Tt]est|package |import (?:pytest|unittest|\"testing\")$", text
        )
        is_function = re.match(r"(?:async )?(?:def|class|func|function|fn|type|static)\b", text)
        is_old_helper = is_function and not _HOOK.match(text) and not self._is_new(statement)
        return bool(is_listing or is_test or is_old_helper)

    def _tables_in(self, root: Node) -> Iterator[Node]:
        """Yields the lists whose items are each a case: what a loop or the runner goes through."""
        source = self._source
        for node in descendants(root, _TABLES):
            if node.type not in _TABLES or not node.is_named or len(parts(node)) < 2 or self._is_cut(node):
                continue
            holder = next(
                (up for up in ancestors(node) if self._is_statement(up) or up.type == "decorator"), root
            )
            before, after = source.between(holder.start_byte, node.start_byte), node.end_byte
            names = "|".join(map(re.escape, bound_by(self._source, holder))) or "(?!)"
            loops = rf"(?:\b(?:in|of|range) &?|each\(|parametrize\([^)]*)(?:{names})\b"
            loops += rf"|\b(?:{names})\.(?:forEach|each)"
            is_looped = re.search(loops, self._spelt) and "(" not in before.partition("{")[0]
            is_fed = _FEEDS_A_TEST.search(before) or re.match(
                r"\.(?:forEach|map)", source.between(after, after + 8)
            )
            is_provided = (
                before == "return " and root != self._unit and bound_by(self._source, root) & self._parameters
            )
            is_fed = is_fed or is_provided
            # A few plain values are modes to try, and no cases to keep back.
            is_long = len(parts(node)) > _FEW_VALUES or any(len(list(tokens(row))) > 2 for row in parts(node))
            if (is_looped or is_fed) and is_long and not re.search(r"\bids\s*=\s*$", before):
                statements = [one for one in descendants(self._test.body) if self._is_statement(one)]
                users = [holder] if is_fed else [one for one in statements if self._loops_by(one, loops)]
                if not any(map(self._sets_up, users)):
                    yield node

    def _loops_by(self, statement: Node, pattern: str) -> bool:
        return bool(re.search(pattern, self._source.text(statement).partition("\n")[0]))

    def _sets_up(self, loop: Node) -> bool:
        """Tells whether a later check may see what a loop did, and so be false after fewer turns."""
        source, body = self._source, self._test.body
        if not body.start_byte <= loop.start_byte < body.end_byte:
            return False
        shown = [one for one in descendants(body) if self._is_statement(one) and not self._is_cut(one)]
        later = [one for one in shown if one.start_byte >= loop.end_byte]
        if not any(map(self._is_check, later)):
            return False
        inner = [one for one in shown if loop.start_byte < one.start_byte < loop.end_byte]
        acts = [one for one in inner if not _ASSERTS.search(source.text(one))]
        earlier = {name for one in shown if one.end_byte <= loop.start_byte for name in bound_by(source, one)}
        touched = earlier & {name for one in acts for name in self._names(one)}
        return not _ASSERTS.search(source.text(loop)) or any(touched & self._names(one) for one in later)

    def _thin_out(self, table: Node) -> None:
        source, rows = self._source, parts(table)
        ids = {
            row: ids_of(source, row, self.ids, self._parameters, place)
            for place, row in enumerate(rows[:MAX_ROWS_READ])
        }
        named = [row for row in ids if ids[row]]
        # An id need not spell its row, so new rows go only if every failing test is accounted for.
        is_whole = len({id for row in named for id in ids[row]}) >= len(self.ids)
        new = [] if is_whole else [row for row in rows if row not in named and self._is_new(row)]
        wanted = [*named, *new] or rows
        cases = {row: likeness(source, [row]) for row in wanted}
        wanted = [row for row in wanted if cases[row].literals not in self._told] or wanted[:1]
        shown = [wanted[at] for at in shown_among([cases[row] for row in wanted])]
        self._name_the_unseen(row for row in named if row not in shown and len(parts(core(row))) > 2)
        self._told.update(cases[row].literals for row in wanted if cases[row].literals)
        for row in rows:
            if row not in shown:
                comma = re.match(_ROW_END, source.data[row.end_byte : row.end_byte + 400])
                self._leave_out(row, row.end_byte + (comma.end() if comma else 0))
        self.ids = [id for row in shown for id in ids.get(row, [])] or self.ids
