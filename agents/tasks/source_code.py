"""A source file without its comments and its inner tests, and with its string literals set apart.

Patterns stand in for syntax trees here, since a whole repository is read for every task.
"""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

LANGUAGES = {
    extension: language
    for language, extensions in {
        "python": "py pyx",
        "script": "js jsx mjs cjs ts tsx mts cts vue svelte",
        "go": "go",
        "rust": "rs",
        "jvm": "java kt",
        "c": "c h cc cpp cxx hh hpp hxx inl ipp",
        "ruby": "rb",
        "php": "php",
    }.items()
    for extension in extensions.split()
}
_DOUBLE = r'"[^"\\\n]*(?:\\[\s\S][^"\\\n]*)*"'
_SINGLE = _DOUBLE.replace('"', "'")
_SLASHES = r"//.*|/\*[\s\S]*?(?:\*/|\Z)"
_TRIPLE = r'"""[\s\S]*?(?:"""|\Z)'
_TOKENS = {
    language: re.compile("|".join(tokens))
    for language, tokens in {
        "python": ("#.*", _TRIPLE, _TRIPLE.replace('"', "'"), _DOUBLE, _SINGLE),
        "script": (r"\\.", _SLASHES, _DOUBLE, _SINGLE, r"`[^`\\]*(?:\\[\s\S][^`\\]*)*`"),
        "go": (_SLASHES, _DOUBLE, _SINGLE, "`[^`]*`"),
        "rust": (_SLASHES, r'r(#+)"[\s\S]*?(?:"\1|\Z)', _DOUBLE.replace(r"\n", ""), r"'\\?.'"),
        "jvm": (_SLASHES, _TRIPLE, _DOUBLE, _SINGLE),
        "c": (_SLASHES, _DOUBLE, _SINGLE),
        "ruby": ("#.*", r"=begin\b[\s\S]*?(?:\n=end|\Z)", _DOUBLE, _SINGLE),
        "php": (_SLASHES, r"#(?!\[).*", _DOUBLE, _SINGLE),
    }.items()
}
_MAX_LITERAL = 300
# Literals that are joined into one path, as in `here / "a" / "b"` or `join(here, "a", "b")`.
_JOINED = re.compile(r'"\d+"(?:\s*(?:[/,+.]|\)\s*/|\)\.(?:join|resolve)\()\s*"\d+"){0,8}')
_RUST_TEST_ITEM = re.compile(r"#(!?)\[(?:cfg\((?!not\b)[^\]]{0,200}\b(?:doc)?test\b[^\]]*|(?:\w+::)?test)\]")
_C_TEST_BLOCK = re.compile(r"#\s*if(?:def)?\s+(?:0\b|(?!!).*(?<![A-Za-z])(?:UNIT|SELF)?TEST)")
_PYTHON_LAUNCHER = re.compile(
    r"^([ \t]*)(?:def _*(?:run_?|self_?|load_)?tests?(?:_?suite)?\(|if __name__ *==).*\n"
    r"(?:\1[ \t].*\n|[ \t]*\r?\n)*",
    re.M,
)


class Literal(NamedTuple):
    parts: list[str]  # Neighbouring strings, which may make one path.
    line: str  # The code around them.


class Code(NamedTuple):
    language: str
    text: str  # Each string literal is replaced by its number in quotes.
    strings: list[str]

    def strings_after(self, pattern: str) -> list[str]:
        return [self.strings[int(number)] for number in re.findall(rf'(?:{pattern})\s*"(\d+)"', self.text)]

    def literals(self) -> Iterator[Literal]:
        for found in _JOINED.finditer(self.text):
            before = self.text[max(0, found.start() - 120) : found.start()].rpartition("\n")[2]
            after = self.text[found.end() : found.end() + 60].partition("\n")[0]
            numbers = re.findall(r'"(\d+)"', found[0])
            yield Literal([self.strings[int(number)] for number in numbers], f"{before} {after}")


def language_of(path: str) -> str:
    """Returns the family of languages that a file is in, or "" for one that is not read."""
    return LANGUAGES.get(posixpath.splitext(path)[1][1:], "")


def code_of(path: str, text: str) -> Code:
    language = language_of(path)
    strings: list[str] = []

    def literal(value: str) -> str:
        strings.append(value if len(value) < _MAX_LITERAL else "")
        return f'"{len(strings) - 1}"'

    def replaced(found: re.Match[str]) -> str:
        token = found[0]
        if token.startswith("//go:embed "):
            return "".join(f"embed {literal(word.strip('`' + chr(34)))};" for word in token.split()[1:])
        is_string = token[0] in "\"'`r" and token[:3] not in ('"""', "'''")
        return literal(token.lstrip("r#").rstrip("#")[1:-1]) if is_string else " "

    lexed = _TOKENS[language].sub(replaced, text)
    # Quotes that the patterns could not pair must not pass for a literal's number.
    lexed = re.sub(r'"(\d+)(?=")', lambda found: found[0] if _is_below(found[1], len(strings)) else "", lexed)
    return Code(language, lexed, strings)


def _is_below(digits: str, limit: int) -> bool:
    return len(digits) < 10 and int(digits) < limit


def without_inner_tests(code: Code) -> Code:
    """Leaves out what is compiled or called only to test the project."""
    if code.language == "python":
        return code._replace(text=_PYTHON_LAUNCHER.sub("", code.text + "\n"))
    if code.language == "rust":
        return code._replace(text="".join(_outside_rust_tests(code.text)))
    if code.language == "c":
        return code._replace(text="\n".join(_outside_c_tests(code.text)))
    return code


def _outside_rust_tests(text: str) -> Iterator[str]:
    at, marks = 0, re.compile(r"[][(){};]")
    while item := _RUST_TEST_ITEM.search(text, at):
        yield text[at : item.start()]
        at, depth = len(text), 0
        for mark in () if item[1] else marks.finditer(text, item.end()):
            depth += (mark[0] in "[({") - (mark[0] in "])}")
            if depth <= 0 and mark[0] in "};":
                at = mark.end()
                break
    yield text[at:]


def _outside_c_tests(text: str) -> Iterator[str]:
    depth = 0
    for line in map(str.strip, text.split("\n")):
        if not depth:
            depth = int(bool(_C_TEST_BLOCK.match(line)))
            yield line
        elif directive := re.match(r"#\s*(if|endif|el)", line):
            depth += {"if": 1, "endif": -1, "el": -(depth == 1)}[directive[1]]
