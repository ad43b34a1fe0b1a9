"""What a library's documented example should print or write, in any language.

The negative control breaks an example at its first import, so it cannot tell whether a result came
from the library. That is settled here: only a value made from the library's own names is evidence.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from .....events.values import Check, Expectation, Source
from ....reading.docs import code_blocks
from ....reading.repository import Repository
from ....reading.statements import STRING, Statement, at_work, outermost, without_comments
from .shown import COMPLAINT, escaped, expectation

MAX_CHECKS = 6
MAX_FROM_ONE_FILE = 3  # If the first few of a page fail, so will the rest.
MAX_FILES = 60
MAX_CHARACTERS = 12_000
SHOWN, ASSERTED, WRITTEN, PRINTED = range(4)  # Ranks, the strongest evidence first.
_EXAMPLE_FILE = re.compile(r"(?i)(?<![a-z])(example|sample|demo)(?!.*(test|spec))")
_ARROW = r"(?:=+>|->|→|(?i:outputs?|prints?|returns?|results?)\b:?)"
_LITERAL = re.compile(r"""(["'\[{].*["'\]}]|-?[\d.]+|[Tt]rue|[Ff]alse);?""")
_ASSERTION = re.compile(r"assert(?:_eq|_ne|_equal|\.\w+)?\b")
_PRINT = re.compile(r"(?:[\w.:]*(?:[Pp]rint(?:f|ln)?!?|console\.log) ?\(|(?:std::)?cout\s*<<)(.*)", re.S)
_SLOT = re.compile(r"%[-+ #\d.*]*[hlzjt]*[a-zA-Z]|[$#]?\{[^{}]*\}")
_WRITE = re.compile(r"""(?i)\b(?:save|write|dump|export|render|to_)\w*\(.*?["'](\w[\w-]*\.\w{2,7})["']""")
# A comment that gives the whole output, after a heading or after the command that runs the example.
_ANNOUNCED = re.compile(
    r"(?im)^([ \t]*(?://|#)?+)[ \t/*]*(?:(?:expected )?output:|\$ ?\./\S+) *\n((?:\1.*[^\s/*].*\n)+)"
)
_CLOSING = re.compile(r"(?im)^(?://|#) *(?:expected )?output: *(\S.*)\s*\Z")
_CANNOT_RUN = re.compile(
    r"https?://(?!localhost|127\.)|(?i:api_?key|password|stdin|path/to)|^\s*\.\.\.\s*$", re.M
)
_NO_VALUE = r"""(undefined|null|nil|None|NaN|<.*>|""|[(][)]|[{][}]|[[][]])"""


class Dialect(NamedTuple):
    languages: tuple[str, ...]  # As code blocks name it.
    comment: str
    printing: str  # Matches a statement that prints one value, and captures it. Empty if none can.
    show: str  # A statement that prints "result: " and the value of EXPRESSION on one line.


class Listing(NamedTuple):
    code: str
    source: Source
    shown: tuple[str, ...] = ()  # The output that the docs give after it.


class Example(NamedTuple):
    rank: int
    code: str
    expect: Expectation


def listings(repo: Repository, dialect: Dialect) -> Iterator[Listing]:
    blocks = (block for block in code_blocks(repo) if block.language.split(",")[0] in dialect.languages)
    return (Listing(block.text, block.source, block.shown) for block in blocks)


def example_files(repo: Repository, *suffixes: str) -> Iterator[Listing]:
    paths = [path for path in repo.paths if path.endswith(suffixes) and _EXAMPLE_FILE.search(path)]
    paths.sort(key=lambda path: (path.count("/"), not re.search("simple|basic|hello|minimal", path)))
    for path in paths[:MAX_FILES]:
        beside = (posixpath.splitext(path)[0] + suffix for suffix in (".output", ".expected", ".out"))
        shown = repo.text(repo.first(*beside) or "").splitlines()
        yield Listing(repo.text(path), Source(path=path, note="example"), tuple(shown))


def checkable(listing: Listing, dialect: Dialect, names: Collection[str]) -> Example | None:
    """Returns the example, made to show one result of the library, whose imported names are `names`."""
    code, lines = listing.code, listing.code.split("\n")
    if not names or len(code) > MAX_CHARACTERS or _CANNOT_RUN.search(without_comments(code, dialect.comment)):
        return None
    work = list(at_work(lines, dialect.comment, names))
    announced = [row.strip(" \t/*#") for _, rows in _ANNOUNCED.findall(code)[:1] for row in rows.splitlines()]
    announced = announced or _CLOSING.findall(code)
    is_told = any(_PRINT.match(one.text.strip()) or _printed(one, dialect) for one in work)
    given = "" if is_told else without_comments(code, dialect.comment)
    if work and (expect := expectation(listing.shown or announced, given)):
        if dialect.printing and not (is_told or _PRINT.search(code)) and len(work[-1].targets) == 1:
            code += "\n" + dialect.show.replace("EXPRESSION", work[-1].targets[0])  # The docs show its value.
        return Example(SHOWN, code, expect)
    found = [example for one in reversed(work) if (example := _showing(listing, lines, one, dialect))]
    # The longer a stated value, the more it shows.
    return min(
        found, key=lambda one: (one.rank, -len(one.expect.pattern) * (one.rank == SHOWN)), default=None
    )


def _printed(statement: Statement, dialect: Dialect) -> str:
    """Returns the expression, if the statement prints one and nothing else."""
    found = re.fullmatch(dialect.printing or "(?!)", statement.text.strip().removesuffix(";").strip(), re.S)
    return found[1] if found and not re.search("[,\"'`]", outermost(found[1])) else ""


def _showing(listing: Listing, lines: list[str], statement: Statement, dialect: Dialect) -> Example | None:
    text, targets = statement.text.strip().removesuffix(";").strip(), statement.targets
    printed, reported = _printed(statement, dialect), _PRINT.search(text)
    arrow = re.fullmatch(rf"{_ARROW}\s*(\S.*)", statement.note)
    value = arrow[1] if arrow else statement.note if _LITERAL.fullmatch(statement.note) else ""

    def showing(expression: str, keeping: bool) -> str:
        first = lines[statement.start]
        show = first.removesuffix(first.lstrip()) + dialect.show.replace("EXPRESSION", expression)
        return "\n".join(
            [*lines[: statement.end if keeping else statement.start], show, *lines[statement.end :]]
        )

    if _ASSERTION.match(text):
        held = "the assertions held"
        return Example(ASSERTED, showing(f'"{held}"', True), Expectation(output=(held,)))
    is_single = dialect.printing and len(targets) <= 1 and (printed or not reported)
    if is_single and re.search(r"\w", value) and "..." not in value:
        # Languages and authors differ in their quotes and spaces.
        loose = "[\"' \\\\]*"
        pieces = loose.join(map(escaped, re.findall(r"""\w+|[^\w\s"'\\]""", value.removesuffix(";"))))
        code = showing(printed or "".join(targets) or text, bool(targets))
        return Example(SHOWN, code, Expectation(pattern=f"^result:{loose}{pieces}{loose}$"))
    if written := _WRITE.search(text):
        return Example(WRITTEN, listing.code, Expectation(effect=f"test -s {written[1]}"))
    if printed and not listing.shown:
        return Example(PRINTED, showing(printed, False), _with_a_value(["^result:", "$"]))
    if reported and not listing.shown and (words := _words_of(reported[1])):
        return Example(PRINTED, listing.code, _with_a_value(words))
    return None


def _words_of(arguments: str) -> list[str]:
    """Returns what a print of words and values has around the values, in its first line that brings good
    news.
    """
    parts = re.split(f"({STRING.pattern})", re.sub(r"(std::)?endl", r'"\\n"', outermost(arguments)))
    has_slots = any(map(_SLOT.search, parts[1::2]))
    template = "".join(
        part[1:-1] if at % 2 else "{}" * bool(not has_slots and re.search(r"\w", part))
        for at, part in enumerate(parts)
    )
    for line in re.split(r"\\.|%n|%%", template):
        words = _SLOT.split(line)
        is_bad = re.search(rf"(?i){COMPLAINT}|\bno\b|wrong|mis(match|sing)", line)
        if words[1:] and len(re.findall(r"[A-Za-z]", "".join(words))) >= 4 and not is_bad:
            return [escaped(word.strip()) for word in words]
    return []


def _with_a_value(words: list[str]) -> Expectation:
    """Returns a pattern with something between each two words, of which the first is no empty value or bare
    address.
    """
    empty = f"{words[0]} *{_NO_VALUE}? *{words[1] or '$'}".replace("'", ".")
    effect = f"""test -s "$OUTPUT" && ! grep -aEq -e '{empty}' "$OUTPUT\""""
    return Expectation(pattern=" *[^ ].*".join(words), effect=effect)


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
        files={file: example.code.rstrip("\n") + "\n"},
        before=before,
        guessed=example.rank > ASSERTED,
    )


def best(ranked: Iterable[tuple[int, Check]]) -> list[Check]:
    chosen: dict[tuple[str, ...], Check] = {}  # A README often repeats an example of the reference.
    pages = Counter[str | None]()
    for _, check in sorted(ranked, key=lambda each: each[0]):
        pages[check.source.path] += 1
        if pages[check.source.path] <= MAX_FROM_ONE_FILE:
            chosen.setdefault(tuple(text.strip() for text in check.files.values()) or (check.name,), check)
    return list(chosen.values())[:MAX_CHECKS]
