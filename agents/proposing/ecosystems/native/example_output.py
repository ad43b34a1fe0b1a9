"""What a C or C++ example should print: by its comments, or else by the text of its last print."""

import re

MAX_LINES = 6
MIN_LETTERS = 6
_STRING = r'"(?:[^"\\\n]|\\.)*"'
_COMMENT = re.compile(rf"(?s)({_STRING}|'(?:[^'\\]|\\.)')|/\*.*?\*/|(?://[^\n]*\n[ \t]*)*//[^\n]*")
_ANNOUNCEMENT = re.compile(
    r"(?im)^[ \t]*(?:(?:expected |the )?(?:outputs?|prints?)(?: is)?[ \t]*:|\$[ \t]*\./\S+[ \t]*$)"
)
_PRINT = re.compile(
    rf"(?:\b(?:printf|puts|print|println)\s*\(|\bfprintf\s*\(\s*stdout\s*,|\bcout\s*<<)((?:{_STRING}|[^;\"])*);"
)
_PLACEHOLDER = re.compile(r"%[-+ #\d.*]*[hlzjt]*([a-zA-Z])|\{[^{}]*\}")
_TIDYING = re.compile(r"(?i)free|close|destroy|delete|clean|release|unref|end$|^(if|return|exit)$")
_BAD_NEWS = re.compile(
    r"(?i)usage|error|fail|n[o']t\b|\bno\b|unable|invalid|wrong|mis(match|sing)|unexpected|\bbad\b"
    r"|version\W*(%s|$)"
)


def without_comments(text: str) -> str:
    return _COMMENT.sub(lambda found: found[1] or "", text)


def shown_lines(text: str) -> tuple[str, ...]:
    """The lines of a documented output worth looking for. Spacing varies, so long gaps split them."""
    pieces = (
        piece.strip()
        for line in text.splitlines()
        if not line.startswith("$")
        for piece in re.split(r"\s{2,}|\.\.\.", line)
    )
    return tuple(dict.fromkeys(piece for piece in pieces if re.search(r"\w", piece)))[:MAX_LINES]


def documented_lines(text: str) -> tuple[str, ...]:
    """What a comment gives after "Output:" or after the command that runs the example."""
    for comment in _COMMENT.finditer(text):
        body = re.sub(r"(?m)^[ \t]*(/\*+|//+|\*(?!/))|\*/$", "", "" if comment[1] else comment[0])
        if announcement := _ANNOUNCEMENT.search(body):
            return shown_lines(re.split(r"\n\s*\n", body[announcement.end() :].strip())[0])
    return ()


def printed_pattern(code: str) -> str:
    """For the last line of `main` that shows a value, or that it reaches only with its work done."""
    body = code[max(code.rfind("main("), code.rfind("main ("), 0) :]
    for statement in reversed(list(_PRINT.finditer(body))):
        before = re.sub(_STRING, "", body[: statement.start()]).removesuffix("std::").rstrip()
        if before.count("{") - before.count("}") != 1 or before[-1] not in ";{}":
            continue  # It is inside a condition or a loop.
        calls_after = re.findall(r"(\w+)\s*\(", _PRINT.sub("", body[statement.end() :]))
        is_last = all(_TIDYING.search(name) for name in calls_after)
        for line in _format_of(statement).split("\\n"):
            if _is_news(line) and (is_last or _PLACEHOLDER.search(line)):
                return _as_pattern(line.strip())
    # Failing that, any line that reports a value will do, wherever it is printed.
    lines = (line for statement in _PRINT.finditer(code) for line in _format_of(statement).split("\\n"))
    reports = [line.strip() for line in lines if _is_news(line) and _PLACEHOLDER.search(line)]
    return "|".join(dict.fromkeys(map(_as_pattern, reports[:MAX_LINES])))


def _is_news(line: str) -> bool:
    letters = re.findall(r"[A-Za-z]", _PLACEHOLDER.sub("", line))
    return len(letters) >= MIN_LETTERS and not _BAD_NEWS.search(line)


def _format_of(statement: re.Match[str]) -> str:
    if "cout" not in statement[0].removesuffix(f"{statement[1]};"):
        leading = re.findall(rf"^(?:\s*{_STRING})+", statement[1])
        return "".join(part[1:-1] for part in re.findall(_STRING, "".join(leading)))
    parts = re.findall(rf"\s*({_STRING}|(?:(?!<<).)+)\s*(?:<<|$)", statement[1], re.S)
    return "".join(p[1:-1] if p[0] == '"' else "\\n" if re.search(r"endl|'\\n'", p) else "{}" for p in parts)


def _as_pattern(line: str) -> str:
    pattern = ""
    for at, part in enumerate(_PLACEHOLDER.split(line.replace("%%", "\\%"))):
        if at % 2:
            pattern += " *-?[0-9]+ *" if part in ("d", "i", "u") else ".+"
        else:
            literal = (re.sub(r"[\[.*+?^$(){}|]", r"\\\g<0>", piece) for piece in re.split(r"\\.?", part))
            pattern += ".*".join(literal)
    return pattern
