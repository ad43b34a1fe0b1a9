"""What a library's documented example should print or write, in any language.

The negative control breaks an example at its first import, so it cannot tell whether a result came
from the library. That is settled here: only a value made from the library's own names is evidence.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from .....events.values import Expectation
from ....reading.listings import Listing
from ....reading.statements import STRING, Statement, at_work, outermost, without_comments
from ..runnable.shown import COMPLAINT, escaped, expectation

MAX_CHARACTERS = 16_000
MAX_COMPUTED = 2
SHOWN, ASSERTED, WRITTEN, PRINTED, COMPUTED, SAID = range(6)  # Ranks, the strongest evidence first.
RESULT = "result:"
CALL_BEGINS, CALL_ENDED = "the call begins", "the call has ended"
_ARROW = r"(?:=+>|->|→|(?i:outputs?|prints?|returns?|results?)\b:?)"
_LITERAL = re.compile(r"""(["'\[{].*["'\]}]|-?[\d.]+|[Tt]rue|[Ff]alse);?""")
_PROSE = re.compile(r"[A-Za-z]+( [a-z]+){2}[\w ,.]*")  # Such as "returns the total price".
_ASSERTION = re.compile(r"assert(?:_eq|_ne|_equal|\.\w+)?\b")
_PRINT = re.compile(r"(?:[\w.:]*(?:[Pp]rint(?:f|ln)?!?|console\.log) ?\(|(?:std::)?cout\s*<<)(.*)", re.S)
_SLOT = re.compile(r"%[-+ #\d.*]*[hlzjt]*[a-zA-Z]|[$#]?\{[^{}]*\}")
WRITE = re.compile(
    r"""(?i)(?:save|write|dump|export|render|output|\bto_|tofile)\w*\(.*?["'](?:\./)?(\w[\w-]*\.\w{2,7})["']"""
)
_RAISES = re.compile(
    r"(?:=+>|->)?\s*(?:(?i:(?:will )?(?:raise|throw)s?)\b\W*(?:an? )?|(?=[\w.:]*(?:Error|Exception)\b))"
    r"(?:[\w.:\\]*?(\w*(?:Error|Exception))\b)?"
)
_CALL = re.compile(r"(?:await |new |\(new )?[\w$]+(?:(?:\.|::|->|\\)\w+)*(?:!?\(|<[\w, ]*>\(|\.\w+ [\"':\w])")
# What these calls return is the library's own machinery, which has done nothing yet.
_SETS_UP = re.compile(
    r"(?i:new|create|make|build|init|setup|config|default|(get_?)?(instance|logger))|(set|with)[A-Z_]"
)
_REPORTS_ON_ITSELF = re.compile(r"(?i)\b(\w*versions?|(sys|system|debug)_?info|about|show_?config)\(\)")
# A comment that gives the whole output, after a heading or after the command that runs the example.
_ANNOUNCED = re.compile(
    r"(?im)^([ \t]*(?://|#)?+)[ \t/*]*(?:(?:expected )?output:|\$ ?\./\S+) *\n((?:\1.*[^\s/*].*\n)+)"
)
_CLOSING = re.compile(r"(?im)^(?://|#) *(?:expected )?output: *(\S.*)\s*\Z")
_CANNOT_RUN = re.compile(r"(?i:api_?key|\bstdin\b)")
_DOCSTRING = re.compile(r'(?ms)^ *""".*?"""')
_ADDRESS = re.compile(r"\b(?:https?|wss?)://|\blocalhost\b|127\.0\.0\.1")
# An object that shows only the name of its class, as `Client()` does, is as empty as bare brackets.
_EMPTY = r"([A-Za-z_][A-Za-z0-9_.:]* ?)?([(][)]|[{][}]|[[][]])"
_NO_VALUE = rf"""(undefined|[(]?null[)]?|nil|None|NaN|#?<[^>]*>|""|{_EMPTY})"""
# A value that nobody asked to see must be more than a status, an address or an error.
_NO_DATA = (
    rf"^{RESULT} *({_NO_VALUE}|true|false|0|0[.]0|-1|Ok[(]..[)]|Err[(].*|#<.*|.*(0x|@)[0-9a-f]{{5}}.*"
    rf"|Optional.empty|Empty DataFrame|.*{COMPLAINT}.*)? *$"
)


class Dialect(NamedTuple):
    comment: str
    printing: str  # Matches a statement that prints one value, and captures it. Empty if none can.
    show: str  # A statement that prints "result: " and the value of EXPRESSION on one line.
    inspect: str = ""  # The same for a value that may be no data, where `show` cannot tell.
    catching: str = ""  # Runs STATEMENT, and prints "raised: " and the class of its exception.
    constructs: str = "[A-Z]"  # Matches the start of a constructor's name.
    inspects: str = ""  # A statement must match this for its value to be shown unasked.


class Example(NamedTuple):
    rank: int
    code: str
    expect: Expectation
    files: dict[str, str] | None = None  # The code needs these beside it.


def names_a_host(code: str, dialect: Dialect) -> bool:
    return bool(_ADDRESS.search(without_comments(_DOCSTRING.sub("", code), dialect.comment)))


def checkable(listing: Listing, dialect: Dialect, names: Collection[str], focus: str = "") -> list[Example]:
    """Returns the ways in which an example can show a result of the library, the strongest first.

    `names` are those that it imports from the library. Only a statement of `focus` is evidence, if that is
    given. Where the docs show a result, nothing weaker is offered in its place.
    """
    code, lines = listing.code, listing.code.split("\n")
    if not names or len(code) > MAX_CHARACTERS or _CANNOT_RUN.search(without_comments(code, dialect.comment)):
        return []
    work = list(at_work(lines, dialect.comment, names))
    raising = [one for one in work if dialect.catching and _RAISES.match(one.note)]
    for one in raising:
        lines[one.start : one.end] = [_caught(lines, one, dialect), *[""] * (one.end - one.start - 1)]
    work = [one for one in work if lines[one.start].strip() in (focus or code) or one in raising]
    named = (_RAISES.match(one.note) for one in raising if one.text.strip() in (focus or code))
    raised = tuple(f"raised: {found[1]}" for found in named if found and found[1])
    work = [one for one in work if one not in raising]
    found = _stated(listing._replace(code="\n".join(lines)), work, dialect, focus or code)
    if not found:
        found = [one for each in reversed(work) if (one := _showing(listing, lines, each, dialect))]
        found += [Example(ASSERTED, "\n".join(lines), Expectation(output=raised))] * bool(raised)
        # The longer a stated value, the more it shows.
        found = sorted(found, key=lambda one: (one.rank, -len(one.expect.pattern) * (one.rank == SHOWN)))[:1]
    if not listing.shown and not (found and found[0].rank <= ASSERTED):
        found += _unasked(lines, work, dialect)
    if names_a_host(code, dialect):  # What it prints or saves may only tell of a call that failed.
        found = [one for one in found if one.rank <= ASSERTED or one.rank == COMPUTED]
    return [
        one._replace(expect=replace(one.expect, output=tuple(dict.fromkeys(one.expect.output + raised))))
        for one in found
    ]


def _stated(listing: Listing, work: Sequence[Statement], dialect: Dialect, focus: str) -> list[Example]:
    """Returns the example with its whole output as the expectation, if the docs give that."""
    code = listing.code
    announced = [
        row.strip(" \t/*#") for _, rows in _ANNOUNCED.findall(focus)[:1] for row in rows.splitlines()
    ]
    announced = announced or _CLOSING.findall(focus)
    is_told = any(_PRINT.match(one.text.strip()) or _printed(one, dialect) for one in work)
    given = "" if is_told else without_comments(code, dialect.comment)
    if not is_told and _REPORTS_ON_ITSELF.search(without_comments(focus, dialect.comment)):
        return []  # The output is that call's, and shows no work.
    if not work or not (expect := expectation(listing.shown or announced, given)):
        return []
    if dialect.printing and not (is_told or _PRINT.search(focus)) and len(work[-1].targets) == 1:
        code = _with_shown(code.split("\n"), work[-1], dialect.show, work[-1].targets[0], True)
    return [Example(SHOWN, code, expect)]


def _margin(lines: Sequence[str], statement: Statement) -> str:
    return lines[statement.start].removesuffix(lines[statement.start].lstrip())


def _caught(lines: Sequence[str], statement: Statement, dialect: Dialect) -> str:
    text = dialect.catching.replace("STATEMENT", statement.text.strip().removesuffix(";"))
    return "\n".join(_margin(lines, statement) + row for row in text.split("\n"))


def _with_shown(lines: Sequence[str], statement: Statement, show: str, expression: str, keeping: bool) -> str:
    """Returns the code with a print of the expression after the statement, or else in its place."""
    added = _margin(lines, statement) + show.replace("EXPRESSION", expression)
    return "\n".join(
        [*lines[: statement.end if keeping else statement.start], added, *lines[statement.end :]]
    )


def _unasked(lines: Sequence[str], work: Sequence[Statement], dialect: Dialect) -> Iterator[Example]:
    """Yields what a reader sees at a prompt: the values of the last calls, and what the last one says."""
    calls = [(one, call) for one in reversed(work) if (call := _call_in(one, dialect))]
    effect = f"""grep -a '^{RESULT}' "$OUTPUT" | grep -aEiv -e '{_NO_DATA}'"""
    expect = Expectation(pattern=f"^{RESULT} *[^ ]", effect=effect)
    valued = [(one, call) for one, call in calls if one.targets or not _PRINT.match(call)]
    for one, call in [each for each in valued if re.search(dialect.inspects, each[0].text)][:MAX_COMPUTED]:
        show, value = dialect.inspect or dialect.show, "".join(one.targets) or call
        if re.search(r"\berr :?=", one.text):  # Go returns its errors.
            value += ", err"
        yield Example(COMPUTED, _with_shown(lines, one, show, value, bool(one.targets)), expect)
    for one in [one for one, _ in calls if not one.targets][:1]:
        begins, ended = (
            _margin(lines, one) + dialect.show.replace("EXPRESSION", f'"{mark}"')
            for mark in (CALL_BEGINS, CALL_ENDED)
        )
        code = [*lines[: one.start], begins, *lines[one.start : one.end], ended, *lines[one.end :]]
        between = (
            f"""sed -n '/{CALL_BEGINS}/,/{CALL_ENDED}/p' "$OUTPUT" | grep -av '{RESULT} .\\?the call '"""
        )
        said = Expectation(output=(CALL_ENDED,), effect=f"{between} | grep -a '[[:alnum:]]'")
        yield Example(SAID, "\n".join(code), said)


def _call_in(statement: Statement, dialect: Dialect) -> str:
    """Returns the call that a statement makes, if it is one of the library's and does more than set it up."""
    text = statement.text.strip().removesuffix(";").strip()
    call = text.partition("=")[2].strip() if statement.targets else text
    bare = STRING.sub('""', outermost(call.replace("(", "\0(")))
    called = re.findall(r"(\w+)(?:!?\0|<[\w, ]*>\0|(?= [\"\w:]))", bare.removeprefix("await "))
    called = [name for name in called if name not in ("unwrap", "expect")]
    if len(statement.targets) > 1 or not (statement.is_direct and _CALL.match(call) and called):
        return ""
    is_built = called[-1] == "get" and any(name.lower().endswith("builder") for name in called)
    is_set_up = is_built or _SETS_UP.match(called[-1]) or re.match(dialect.constructs, called[-1])
    return "" if is_set_up or re.search(r"=|\bdo\b|[({\[,]", bare) else call


def _printed(statement: Statement, dialect: Dialect) -> str:
    """Returns the expression, if the statement prints one and nothing else."""
    found = re.fullmatch(dialect.printing or "(?!)", statement.text.strip().removesuffix(";").strip(), re.S)
    return found[1] if found and not re.search("[,\"'`]", outermost(found[1])) else ""


def _showing(listing: Listing, lines: list[str], statement: Statement, dialect: Dialect) -> Example | None:
    text, targets = statement.text.strip().removesuffix(";").strip(), statement.targets
    printed, reported = _printed(statement, dialect), _PRINT.search(text)
    arrow = re.fullmatch(rf"{_ARROW}\s*(\S.*)", statement.note)
    value = arrow[1] if arrow else statement.note if _LITERAL.fullmatch(statement.note) else ""
    if not printed and _PROSE.fullmatch(statement.note):
        value = ""

    def showing(expression: str, keeping: bool) -> str:
        return _with_shown(lines, statement, dialect.show, expression, keeping)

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
    if written := WRITE.search(text):
        return Example(WRITTEN, "\n".join(lines), Expectation(effect=f"test -s {written[1]}"))
    if printed and not listing.shown:
        return Example(PRINTED, showing(printed, False), _with_a_value(["^result:", "$"]))
    if reported and not listing.shown and (words := _words_of(reported[1])):
        return Example(PRINTED, "\n".join(lines), _with_a_value(words))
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
    empty = f"{words[0] or '^'} *{_NO_VALUE}? *{words[1] or '$'}".replace("'", ".")
    effect = f"""test -s "$OUTPUT" && ! grep -aEq -e '{empty}' "$OUTPUT\""""
    return Expectation(pattern=" *[^ ].*".join(words), effect=effect)
