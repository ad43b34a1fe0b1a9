"""Command lines in the docs, with the output that is shown for them."""

import re

import msgspec
from msgspec.structs import replace

from ...events.values import Source
from .docs import Block, code_blocks, doc_files
from .repository import Repository, once
from .shell.syntax import tokens

MAX_LINE = 600
MAX_LINES = 4000
SHELLS = ("", "sh", "bash", "zsh", "shell", "console", "shell-session", "terminal", "text", "txt")
_PROMPT = re.compile(r"\s*(?:\(\w+\) )?(?:[\w@:~/.-]*\$|[%❯]) +(\S.*)")
_ANGLED = re.compile(r"""('[^']*'|"[^"]*")|<([A-Za-z](?:[\w .|/-]*[\w.])?)>""")
_HEREDOC = re.compile(r"<<-? *[\"']?(\w+)[\"']?")
_PROSE_WORDS = frozenset(
    {"the", "an", "of", "is", "are", "may", "can", "will", "that", "which", "when", "you", "it", "be", "not"}
)


class Line(msgspec.Struct, frozen=True, kw_only=True):
    """One command as it would be typed."""

    tokens: tuple[str, ...]  # Words, still quoted, and operators. A placeholder <name> reads {name}.
    source: Source
    block: int = -1  # Its place in `code_blocks`, unless it stands in running text.
    shown: tuple[str, ...] = ()
    typed: str = ""  # Standard input: a here-document, or lines that end with ^D.


def synopsis_tokens(text: str) -> tuple[str, ...]:
    """Splits a synopsis into tokens. Bash would read a placeholder's angle brackets as redirections."""
    return tokens(_ANGLED.sub(lambda found: found[1] or "{" + found[2].replace(" ", "_") + "}", text))


@once
def documented_lines(repo: Repository) -> list[Line]:
    """Returns the docs' command lines: those of code blocks, and then those quoted in running text."""
    lines: list[Line] = []
    for index, block in enumerate(code_blocks(repo)):
        found = lines_in(block, index) if block.language in SHELLS else []
        if len(found) == 1 and not found[0].shown:
            found = [replace(found[0], shown=block.shown)]
        lines += found
    for path in doc_files(repo)[:6]:
        for number, text in enumerate(repo.text(path).split("\n")[:MAX_LINES], 1):
            for quoted in re.findall(r"`(?:\$ )?([\w./][^`\s]* [^`]{1,200})`", text):
                lines.append(
                    Line(tokens=synopsis_tokens(quoted), source=Source(path=path, line=number, note="docs"))
                )
    return [line for line in lines if line.tokens][: MAX_LINES * 5]


def is_prose(text: str) -> bool:
    """Says whether a line is a sentence.

    Indented prose looks like code, and may open with a program's name.
    """
    bare = re.sub(r"""'[^']*'|"[^"]*"|#.*""", "", text)
    return len(set(bare.split()) & _PROSE_WORDS) > 1 and not re.search(r" --?[a-zA-Z]", bare)


def lines_in(block: Block, index: int) -> list[Line]:
    rows = block.text.split("\n")[:MAX_LINES]
    prompted = any(map(_PROMPT.match, rows))
    lines: list[Line] = []
    at = 0
    while at < len(rows):
        source = replace(block.source, line=(block.source.line or 1) + at)
        prompt = _PROMPT.match(rows[at])
        text = prompt[1] if prompt else "" if prompted else re.sub(r"(?i)^\s*(usage|or): *", "", rows[at])
        at += 1
        while text.endswith(("\\", "|")) and at < len(rows):
            text, at = f"{text.removesuffix(chr(92))} {rows[at].strip().removeprefix('> ')}", at + 1
        typed: list[str] = []
        if (heredoc := _HEREDOC.search(text)) and heredoc[1] in rows[at:]:
            end = rows.index(heredoc[1], at)
            text, typed, at = text.replace(heredoc[0], ""), rows[at:end], end + 1
        shown: list[str] = []
        while prompt and at < len(rows) and not _PROMPT.match(rows[at]):
            shown.append(rows[at])
            at += 1
        if "^D" in shown:
            typed, shown = shown[: shown.index("^D")], shown[shown.index("^D") + 1 :]
        # A comment after a blank line introduces the next command.
        shown = re.sub(r"(^|\n\n)(#.*\n?)+$", "", "\n".join(shown).rstrip()).splitlines()
        if text.strip() and len(text) <= MAX_LINE and (prompt or not is_prose(text)):
            given = "".join(f"{row}\n" for row in typed)
            lines.append(
                Line(
                    tokens=synopsis_tokens(text), source=source, block=index, shown=tuple(shown), typed=given
                )
            )
    return lines
