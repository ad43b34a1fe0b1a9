"""What a documented example should print, for languages whose statements can be told apart by line.

The negative control breaks an example at its first import, so it cannot tell whether a result came
from the library. That is settled here: only a value made from the library's own names is evidence.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from ....events.values import Check, Expectation, Source
from ...reading.docs import code_blocks
from ...reading.repository import Repository
from .shown import escaped, expectation

MAX_CHECKS = 4
MAX_CHARACTERS = 8000
SHOWN, ASSERTED, PRINTED = range(3)
_STRING = re.compile(r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`[^`]*`""")
_ARROW = r"(?:=+>|->|→|(?i:outputs?|prints?|returns?|results?)\b:?)"
_LITERAL = re.compile(r"""(["'\[{].*["'\]}]|-?[\d.]+|true|false);?""")
_ASSIGNMENT = re.compile(r"\s*([\w$\s,{}\[\]<>?.:&()]{1,200}?)\s*:?=(?![=>~])(.*)", re.S)
_KEYWORDS = {"const", "let", "var", "val", "mut", "final", "err", "_"}
_ASSERTION = re.compile(r"\s*assert(?:_eq|_ne|_equal|\.\w+)?\b")
_CANNOT_RUN = re.compile(
    r"https?://(?!localhost|127\.)|(?i:api_?key|password|stdin|path/to)|^\s*\.\.\.\s*$", re.M
)
_HAS_A_VALUE = """! grep -aEq '^result: *(undefined|null|nil|<nil>|NaN|""|[{][}]|[[][]])?$' "$OUTPUT\""""


class Dialect(NamedTuple):
    languages: tuple[str, ...]  # As code blocks name it.
    comment: str
    printing: str  # Matches a statement that prints one value, and captures that value.
    show: str  # A statement that prints "result: " and the value of EXPRESSION on one line.


class Listing(NamedTuple):
    code: str
    source: Source
    shown: tuple[str, ...] = ()  # The output that the docs give after it.


class Example(NamedTuple):
    rank: int
    code: str
    expect: Expectation


class _Statement(NamedTuple):
    end: int  # The index of the line after it.
    start: int
    text: str  # Without comments.
    note: str  # The comment on its last line, or else the one below it.


def listings(repo: Repository, dialect: Dialect) -> Iterator[Listing]:
    blocks = (block for block in code_blocks(repo) if block.language.split(",")[0] in dialect.languages)
    return (Listing(block.text, block.source, block.shown) for block in blocks)


def example_files(repo: Repository, suffix: str) -> Iterator[Listing]:
    paths = [path for path in repo.glob(f"example*{suffix}", f"_example*{suffix}") if path.count("/") <= 2]
    return (Listing(repo.text(path), Source(path=path, note="example")) for path in paths[:40])


def checkable(listing: Listing, dialect: Dialect, names: Collection[str]) -> Example | None:
    """The example, made to show one result of the library, whose imported names are `names`."""
    if (
        not names
        or len(listing.code) > MAX_CHARACTERS
        or _CANNOT_RUN.search(_without_comments(listing.code, dialect))
    ):
        return None
    lines = listing.code.split("\n")
    derived: set[str] = set()
    found: list[tuple[int, int, Example]] = []
    for statement in _statements(lines, dialect):
        assigned = _ASSIGNMENT.fullmatch(statement.text)
        targets = (
            _targets(assigned[1]) if assigned and assigned[1].count("(") == assigned[1].count(")") else []
        )
        if not _is_work(assigned[2] if assigned and targets else statement.text, names, derived):
            derived -= set(targets)
            continue
        derived |= set(targets)
        if example := _showing(listing, lines, statement, dialect, targets):
            found.append((example.rank, -len(example.expect.pattern), example))
    return min(reversed(found), key=lambda each: each[:2])[2] if found else None


def _showing(
    listing: Listing, lines: list[str], statement: _Statement, dialect: Dialect, targets: list[str]
) -> Example | None:
    text = statement.text.strip().removesuffix(";").strip()
    printed = re.fullmatch(dialect.printing, text, re.S)
    arrow = re.fullmatch(rf"{_ARROW}\s*(\S.*)", statement.note)
    value = arrow[1] if arrow else statement.note if _LITERAL.fullmatch(statement.note) else ""

    def showing(expression: str, keeping: bool) -> str:
        before = lines[: statement.end if keeping else statement.start]
        return "\n".join([*before, dialect.show.replace("EXPRESSION", expression), *lines[statement.end :]])

    if _ASSERTION.match(text):
        return Example(
            ASSERTED, showing('"the assertions held"', True), Expectation(output=("the assertions held",))
        )
    if printed and (expect := expectation(listing.shown, listing.code)):
        return Example(SHOWN, listing.code, expect)
    if len(targets) > 1 or (printed and "," in _outermost(printed[1])):
        return None
    code = showing(printed[1] if printed else targets[0] if targets else text, bool(targets))
    if re.search(r"\w", value) and "..." not in value:
        # Languages and authors differ in their quotes and spaces.
        pieces = re.findall(r"""\w+|[^\w\s"'\\]""", value.removesuffix(";"))
        loose = "[\"' \\]*"
        return Example(
            SHOWN, code, Expectation(pattern=f"^result:{loose}{loose.join(map(escaped, pieces))}{loose}$")
        )
    if printed and not listing.shown:
        return Example(
            PRINTED, code, Expectation(pattern="^result: ", effect=_HAS_A_VALUE + ' && test -s "$OUTPUT"')
        )
    return None


def _statements(lines: Sequence[str], dialect: Dialect) -> Iterator[_Statement]:
    """A call that spans lines is one statement. A block is not: its lines are looked at one by one."""
    start = 0
    for at, line in enumerate(lines):
        text = _without_comments("\n".join(lines[start : at + 1]), dialect)
        below = lines[at + 1].strip() if at + 1 < len(lines) else ""
        bare = _STRING.sub('""', text)
        is_open = len(re.findall(r"[(\[{]", bare)) > len(re.findall(r"[)\]}]", bare))
        opens_block = re.search(r"(\)|=>|->[^=]*|else|try|class [^=]*)\s*\{\s*$", bare)
        if (is_open and not opens_block) or below.startswith("."):
            continue
        note = line[len(_without_comments(line, dialect)) :] or below * below.startswith(dialect.comment)
        if text.strip() and not is_open:
            yield _Statement(at + 1, start, text, note.removeprefix(dialect.comment).strip())
        start = at + 1


def _without_comments(code: str, dialect: Dialect) -> str:
    return re.sub(rf"({_STRING.pattern})|{dialect.comment}.*", lambda found: found[1] or "", code)


def _outermost(expression: str) -> str:
    text, inner = _STRING.sub("", expression), 1
    while inner:
        text, inner = re.subn(r"[(\[{][^()\[\]{}]*[)\]}]", "", text)
    return text


def _targets(left: str) -> list[str]:
    left = re.sub(r"<.*>|\[\]|:[^,}]*$", "", left)
    words = [word for word in re.findall(r"[\w$]+", left) if word not in _KEYWORDS]
    return [] if "." in left else words if re.search(r"[,{\[]", left) else words[-1:]


def _is_work(expression: str, names: Collection[str], derived: set[str]) -> bool:
    """A call of the library, or what one returned. Its version and its bare names are not."""
    bare = _STRING.sub('""', expression)
    if re.search(r"\b(require|import|use)\b|(?i:(\.|::)(get_?)?version(\(\))?\W*$)", bare):
        return False
    uses = re.finditer(
        r"(?<![\w$.])([\w$]+)(?=(!?\(|(?:(?:\.|::|\\|->)\w+)+(?:[(!]|\[\w+\]\(| [\"\w\[:])|<[\w, ]*>\()?)",
        bare,
    )
    return any(use[1] in derived or (use[1] in names and use[2]) for use in uses)


def example_check(
    source: Source, example: Example, file: str, command: str, before: str = ""
) -> tuple[int, Check]:
    return example.rank, Check(
        name=source.place,
        kind="example",
        command=command,
        source=source,
        expect=example.expect,
        outside=True,
        files={file: example.code + "\n"},
        before=before,
        guessed=example.rank == PRINTED,
    )


def best(ranked: Iterable[tuple[int, Check]]) -> list[Check]:
    """Output that the docs show, then assertions, then a printed result."""
    chosen: dict[tuple[str, ...], Check] = {}  # A README often repeats an example of the reference.
    for _, check in sorted(ranked, key=lambda each: each[0]):
        chosen.setdefault(tuple(text.strip() for text in check.files.values()), check)
    return list(chosen.values())[:MAX_CHECKS]
