"""Code blocks in a project's documentation. Paths are relative to the project's folder."""

import posixpath
import re
import textwrap
from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from ...events.values import Source
from .repository import Repository, once

MAX_FILES = 80
MAX_FILE_CHARACTERS = 200_000
MAX_CHARACTERS = 1_200_000
_MARKDOWN = (".md", ".markdown", ".mdx", ".mkd")
_TEXT = re.compile(
    r"\.(rst|adoc|asciidoc)$|(^|/)(readme|install|usage|building|hacking)[^/]*$", re.IGNORECASE
)
_LOOSE_TEXT = re.compile(r"(^|/)(docs?|man)/.*\.txt(\.in)?$")
_NOT_GUIDES = re.compile(
    r"(^|/)(node_modules|vendor|third[_-]?party|tests?|testdata|fixtures|specs?|bench\w*|\.github/\w+)/"
    r"|(^|/)(change|history|news|release|licen[cs]e|copying|code.of.conduct|authors|requirements)[^/]*$"
    r"|\.(py|sh|bat|c|h|js|ts|go|rs|java|cmake|html|png|svg|am|ps1)$",
    re.IGNORECASE,
)
_GUIDES = re.compile(
    r"usage|install|build|quick|start|tutorial|guide|example|cli|command|index", re.IGNORECASE
)
_INTRODUCES_OUTPUT = re.compile(
    r"(?i)\b(outputs?|prints?|results?|produces?|returns?|gives?|yields?|you.{1,10} see)\b[^.]{0,60}$"
)
_INTRODUCES_CODE = re.compile(
    r"(?i)\bfollowing (code|example|snippet|script|program)\b(?! (output|result))[^.]*$"
)
_CODE = re.compile(r"(sh|bash|shell) |\S* \s*([$%❯]|>>>|import|from) |(?s:.*)\);\n")
_UNDERLINE = re.compile(r"([=~^*#+\"'`-])\1{2,}")
_CALLED = re.compile(r"(?m)^(\w+)\.\w+\(")  # The object of a call that opens a line.
_DIRECTIVE = re.compile(r"\.\. +(?:code-block|sourcecode|code|doctest|testcode|prompt) *:: *(\S*)")


class Block(msgspec.Struct, frozen=True):
    language: str  # Lower case; empty if it is not stated.
    text: str
    heading: str
    source: Source  # The line is that of the block's first line of text.
    intro: str = ""  # The paragraph just before it, and its own title if it has one.
    shown: tuple[str, ...] = ()  # The lines of the next block, if that is its output.


@once
def doc_files(repo: Repository) -> list[str]:
    """Returns the pages of the docs: the README first, then guides, shallow before deep."""

    def rank(path: str) -> tuple[bool, bool, int, str]:
        name = posixpath.basename(path)
        is_guide = bool(_GUIDES.search(name))
        return not re.fullmatch(r"(?i)readme(\.\w+)?", path), not is_guide, path.count("/"), path

    paths = [
        path
        for path in repo.paths
        if path.lower().endswith(_MARKDOWN) or any(kind.search(path) for kind in (_TEXT, _LOOSE_TEXT))
    ]
    return sorted((path for path in paths if not _NOT_GUIDES.search(path)), key=rank)[:MAX_FILES]


@once
def code_blocks(repo: Repository) -> list[Block]:
    blocks: list[Block] = []
    room = MAX_CHARACTERS
    for path in doc_files(repo):
        text = repo.text(path)[: min(room, MAX_FILE_CHARACTERS)]
        room -= len(text)
        read = _markdown if path.lower().endswith(_MARKDOWN) else _plain
        for language, body, heading, line, intro in read(text):
            if body.strip():
                source = Source(path=path, line=line, note="docs")
                blocks.append(
                    Block(language.lower(), textwrap.dedent(body).rstrip() + "\n", heading, source, intro)
                )
    return [replace(one, shown=_output(one, blocks[at + 1 : at + 2])) for at, one in enumerate(blocks)]


def _output(block: Block, following: list[Block]) -> tuple[str, ...]:
    for after in following:
        is_near = (after.source.path, after.heading) == (block.source.path, block.heading)
        is_code = (
            _CODE.match(f"{after.language} {after.text}") or after.text.split()[0] == block.text.split()[0]
        )
        is_code = is_code or _INTRODUCES_CODE.search(after.intro[-200:])
        is_code = is_code or not set(_CALLED.findall(block.text)).isdisjoint(_CALLED.findall(after.text))
        is_implied = not after.intro and "print" in block.text and after.language in ("", "text", "output")
        if (
            is_near
            and not is_code
            and (is_implied or _INTRODUCES_OUTPUT.search(after.intro[-200:].rstrip(".")))
        ):
            return tuple(after.text.splitlines())
    return ()


_Found = Iterator[tuple[str, str, str, int, str]]


def _markdown(text: str) -> _Found:
    from markdown_it import MarkdownIt

    # Without the HTML rule, a fence straight after <div> or <details> is still found.
    tokens = MarkdownIt("commonmark").disable(["html_block", "inline"]).parse(text)
    heading = intro = previous = ""
    for token in tokens:
        if token.type == "inline":
            heading, intro = (token.content, "") if previous == "heading_open" else (heading, token.content)
        elif token.type in ("fence", "code_block") and token.map:
            language, title = [*token.info.split(None, 1), "", ""][:2]
            line = token.map[0] + (2 if token.type == "fence" else 1)
            yield (
                re.split(r"[,:]", language.strip("{}."))[0],
                token.content,
                heading,
                line,
                f"{intro} {title}".strip(),
            )
            intro = ""
        previous = token.type


def _plain(text: str) -> _Found:
    """Finds the code in reST, AsciiDoc and plain text: what is fenced, introduced as code, or indented."""
    lines = text.expandtabs().split("\n")
    heading, intro, margin, at = "", "", 0, 0
    while at < len(lines):
        line = lines[at].strip()
        after = lines[at + 1].strip() if at + 1 < len(lines) else ""
        fresh = at == 0 or not lines[at - 1].strip()
        if not line:
            at += 1
        elif line.startswith("```") or (
            line in ("----", "....") and after and (fresh or intro.endswith("]"))
        ):
            fence = "```" if line[0] == "`" else line
            end = next((n for n in range(at + 1, len(lines)) if lines[n].strip() == fence), at)
            stated = re.search(r"\[source, *(\w+)\]$", intro)
            yield (
                stated[1] if stated else line.strip("`-. "),
                "\n".join(lines[at + 1 : end]),
                heading,
                at + 2,
                intro,
            )
            intro, at = "", end + 1
        elif _UNDERLINE.fullmatch(line):
            at += 1
        elif (_UNDERLINE.fullmatch(after) and len(after) >= len(line) and line[0] != "[") or line.startswith(
            "== "
        ):
            heading, intro, margin, at = line.lstrip("= "), "", 0, at + 1
        elif directive := _DIRECTIVE.match(line):
            end = _end_of_indented(lines, at + 1, _indent(lines[at]))
            start = next((n for n in range(at + 1, end) if not re.match(r"\s*(:[\w-]+:|$)", lines[n])), end)
            title = " ".join(option.strip() for option in lines[at + 1 : start] if ":caption:" in option)
            yield directive[1], "\n".join(lines[start:end]), heading, start + 1, f"{intro} {title}".strip()
            intro, at = "", end
        elif fresh and line.startswith((">>> ", "$ ")) and _indent(lines[at]) <= margin:
            end = next((n for n in range(at, len(lines)) if not lines[n].strip()), len(lines))
            yield "", "\n".join(lines[at:end]), heading, at + 1, intro
            intro, at = "", end
        elif _indent(lines[at]) > margin and (fresh or intro.endswith(":")) and not _holds_prose(intro, line):
            end = _end_of_indented(lines, at, max(margin, _indent(lines[at]) - 1))
            end = next((n for n in range(at, end) if _DIRECTIVE.match(lines[n].strip())), end)
            yield "", "\n".join(lines[at:end]), heading, at + 1, intro
            intro, at = "", end
        else:
            intro = line if fresh else f"{intro} {line}"[-600:]
            margin, at = _indent(lines[at]) + (2 if line[:2] in ("* ", "- ") else 0), at + 1


def _holds_prose(intro: str, line: str) -> bool:
    """Says whether a directive, such as `.. note::`, indents prose and not code."""
    return intro.startswith(".. ") or line.startswith(("* ", "- ", ".. "))


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _end_of_indented(lines: list[str], start: int, margin: int) -> int:
    ends = (n for n in range(start, len(lines)) if lines[n].strip() and _indent(lines[n]) <= margin)
    return next(ends, len(lines))
