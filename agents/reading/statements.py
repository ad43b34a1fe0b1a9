"""An example's statements, told apart by line, and which of them hold what a library computed."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

STRING = re.compile(r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`[^`]*`""")
_INTERPOLATED = re.compile(r"\{([A-Za-z_][^{}\"':]*)")
_OPENS_BLOCK = re.compile(
    r"(^|\)|=>|->[^=]*|else|try|finally|\bdo|\):? [\w ,.<>*\[\]]{1,200} "
    r"|^\s*(\w+ ){0,3}(class|for|if|while|switch|match|loop|impl|namespace)\b.*)\s*\{\s*$"
)
_ASSIGNMENT = re.compile(r"\s*([\w$\s,{}\[\]<>?.:&*()]{1,200}?)\s*:?=(?![=>~])(.*)", re.S)
_KEYWORDS = {"const", "let", "var", "mut", "final", "err", "_"}
# The names that a loop, a `with` or an output parameter gives a value to.
_RECEIVERS = re.compile(r"\bfor\b(.*?)(?: in | of |:=| : )|\bas (\w+)|[(,] *&(\w+)")
_DECLARATION = re.compile(r"\s*(?:const )?(?!class )\b([\w:]+)(?:<.*>)? (\w+) *[({;]|\s*class (\w+)\b(.*)")
_FIRST_NAME = re.compile(r"[\s(\\]*(?:await |new )?([\w$]+)")
# An array that is declared empty holds what the call to which it is given puts there.
_BUFFER = re.compile(r"^\s*[\w ]+ (\w+)\[[^\]]+\](?: = \{0?\})?;")
_DECORATOR = re.compile(r"\s*@(\w+)[\w.]*(?:\(.*\))?\s*$", re.S)
_NAMED = re.compile(r"\s*(?:async )?(?:def|class) (\w+)")
_ABOUT_ITSELF = re.compile(
    r"\b(require|import|use)\b|(?i:(\.|::|_)(get)?version\w*(\(\))?\W*$|(info|help)\(\))"
)
_USE = re.compile(
    r"([\d\])] ?[*/] ?)?(?<![\w$.])([\w$]+)"
    r"(?=(!?\(|(?:(?:\.|::|\\|->)\w+)+(?:[(!{]|\[\w+\]\(| [\"\w\[:])|<[\w, ]*>\()?)"
)


class Statement(NamedTuple):
    start: int
    end: int  # The index of the line after it.
    text: str  # Without comments.
    note: str  # The comment on its last line, or else the one below it.
    targets: tuple[str, ...] = ()  # The names that it assigns to.
    is_direct: bool = False  # Its expression starts with a name of the library's, or with what one returned.


def at_work(lines: Sequence[str], comment: str, names: Collection[str]) -> Iterator[Statement]:
    """Yields the statements that call the library, whose names are `names`, or use what it returned."""
    own, derived, buffers = set(names), set[str](), set[str]()
    is_decorated = False  # What the library's decorator wraps is called through the library.
    for statement in _statements(lines, comment):
        text = statement.text
        if (decorator := _DECORATOR.match(text)) or (is_decorated and _NAMED.match(text)):
            own.update(_NAMED.findall(text)[:1] if is_decorated and not decorator else ())
            is_decorated = bool(decorator and (is_decorated or decorator[1] in own | derived))
            continue
        buffers.update(_BUFFER.findall(text))
        declared = _DECLARATION.match(text)
        if declared and own & set(re.findall(r"\w+", declared[1] or declared[4])):
            (derived if declared[2] else own).add(declared[2] or declared[3])
        assigned = _ASSIGNMENT.fullmatch(text)
        targets = (
            _targets(assigned[1]) if assigned and assigned[1].count("(") == assigned[1].count(")") else []
        )
        expression = assigned[2] if assigned and targets else text
        if not _is_work(expression, own, derived):
            derived -= set(targets)
            continue
        received = " ".join(name for found in _RECEIVERS.findall(text) for name in found)
        first = _FIRST_NAME.match(expression)
        is_direct = bool(first and first[1] in own | derived)
        derived |= buffers & set(re.findall(r"[(,] *(\w+)(?= *[,)])", text))
        derived |= {*targets, *re.findall(r"\w+", received)} - _KEYWORDS
        if not text.rstrip().endswith(("{", ":")):
            yield statement._replace(targets=tuple(targets), is_direct=is_direct)


def without_comments(code: str, comment: str) -> str:
    return re.sub(rf"({STRING.pattern})|{comment}.*|(?s:/\*.*?\*/)", lambda found: found[1] or "", code)


def outermost(expression: str, depth: int = 20) -> str:
    """Returns the code without what stands in brackets."""
    inner = rf"({STRING.pattern})|[(\[{{](?:{STRING.pattern}|[^()\[\]{{}}\"'`])*[)\]}}]"
    shorter = re.sub(inner, lambda found: found[1] or "", expression)
    return expression if shorter == expression or not depth else outermost(shorter, depth - 1)


def _statements(lines: Sequence[str], comment: str) -> Iterator[Statement]:
    """Splits code into statements. A call that spans lines is one, and a block is taken line by line."""
    start = 0
    for at, line in enumerate(lines):
        text = without_comments("\n".join(lines[start : at + 1]), comment)
        below = lines[at + 1].strip() if at + 1 < len(lines) else ""
        bare = STRING.sub('""', text)
        is_open = len(re.findall(r"[(\[{]|/\*", bare)) > len(re.findall(r"[)\]}]", bare))
        if (is_open and not _OPENS_BLOCK.search(bare)) or below.startswith((".", "<<")):
            continue
        note = line[len(without_comments(line, comment)) :] or below * below.startswith(comment)
        if text.strip():
            yield Statement(start, at + 1, text, note.removeprefix(comment).strip())
        start = at + 1


def _targets(left: str) -> list[str]:
    # `val` declares a variable in some languages, and is a usual name for one in the others.
    left = re.sub(r"\bval +(?=[\w(])|<.*>|\[\]|(?<!:):(?!:)[^,}]*$", "", left)
    words = [word for word in re.findall(r"[\w$]+", left) if word not in _KEYWORDS]
    return [] if "." in left else words if re.search(r"[,{\[]", left) else words[-1:]


def _is_work(expression: str, names: Collection[str], derived: set[str]) -> bool:
    """Says whether code is a call of the library, or what one returned.

    Its version and bare names are not.
    """
    bare = STRING.sub(lambda found: f'"{" ".join(_INTERPOLATED.findall(found[0]))}"', expression)
    return not _ABOUT_ITSELF.search(bare) and any(
        name in derived or (name in names and (call or factor)) for factor, name, call in _USE.findall(bare)
    )
