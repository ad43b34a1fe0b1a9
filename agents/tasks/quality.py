"""What a task's patches and statement show of its quality, before anything is run."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence

from ...events.validation import Quality
from .diffs import FileDiff
from .protected import SETTINGS

MAX_NAMES = 10
_PROSE = re.compile(r"(?i)\.(md|rst|txt|adoc)$|(^|/)(docs?/|change|news|history|authors)")
_WORD = re.compile(r"[A-Za-z_]\w*")
_COMMENT = re.compile(r"\s*(#(?!\[|\s*define)|//|/?\*)")
_DECLARED = re.compile(
    r"\b(?:def|class|function|func(?: \([^)]*\))?|fn|struct|enum|trait|interface|type"
    r"|const|let|var|static|define)"
    r"\s+(\w+)"
    r"|^\s*(?:public|protected|static|extern)\b[^=(]*?(\w+)\s*[(=;]"
    r"|^(\w+)\s*=|^\s*(?:pub )?([A-Z]\w+|\w+_\w+)(?::? +\S|[,(])"
)
_SWAP = re.compile(
    r"(?i)\b(?:use|using|call|return|prefer)\s+(?P<new>\S+)\s+(?:instead of|rather than|not)\s+(?P<old>\S+)"
    r"|\b(?:replace|change|swap)\w*\s+(?P<was>\S+)\s+(?:with|by|to)\s+(?P<now>\S+)"
)


def quality_of(
    fix: Sequence[FileDiff], tests: Sequence[FileDiff], statement: str, read: Callable[[str], str]
) -> Quality:
    """`read` gives a file's text before the fix."""
    code = [file for file in fix if not _PROSE.search(file.path) or re.search(SETTINGS, file.path)]
    return Quality(
        fix_files=len(code),
        fix_lines=sum(len(hunk.changes) for file in code for hunk in file.hunks),
        unnamed=tuple(dict.fromkeys(_unstated(code, tests, statement, read)))[:MAX_NAMES],
        leak=next(_leaks(code, statement), ""),
        changes_settings=any(re.search(SETTINGS, file.path) for file in code),
    )


def _code(file: FileDiff, sign: str) -> list[str]:
    return [line for line in file.lines(sign) if not _COMMENT.match(line)]


def _unstated(
    fix: Sequence[FileDiff], tests: Sequence[FileDiff], statement: str, read: Callable[[str], str]
) -> Iterator[str]:
    written = "\n".join(line for file in tests for line in _code(file, "+"))
    used = set(_WORD.findall(written))
    known = {word.lower() for word in _WORD.findall(statement)}
    old = {word for file in (*fix, *tests) for word in _WORD.findall(read(file.path))}
    # A name that the tests declare for themselves only happens to be the same.
    old |= set(re.findall(r"\b(?:def|class|function|func|fn|const|let(?: mut)?|var)\s+(\w+)", written))
    old |= set(re.findall(r"(?m)^\s*(\w+)\s*:?= ", written))
    for file in fix:
        names = ["".join(found) for line in _code(file, "+") for found in _DECLARED.findall(line)]
        names += [posixpath.basename(file.path).partition(".")[0]] * file.is_new
        yield from (
            name for name in names if len(name) > 2 and name in used - old and name.lower() not in known
        )


def _leaks(fix: Sequence[FileDiff], statement: str) -> Iterator[str]:
    squeezed = re.sub(r"\s", "", statement)
    added, removed = ("\n".join(line for file in fix for line in _code(file, sign)) for sign in "+-")
    for line in added.splitlines():
        bare = re.sub(r"^\s*return\b|\s|[;{:,]$", "", line)
        if len(bare) >= 12 and re.search(r"[(=\[]", bare) and bare in squeezed and line not in removed:
            yield f"it quotes the new line {line.strip()[:100]}"
    for found in _SWAP.finditer(statement):
        new, old = ((found[a] or found[b]).strip("`'\".,()") for a, b in (("new", "now"), ("old", "was")))
        if new and old and added.count(new) > removed.count(new) and removed.count(old) > added.count(old):
            yield f"it says to write {new[:50]} for {old[:50]}"
    for quoted in re.findall(r"`([^`\n]{4,100})`", statement):
        if re.search(r"[=<>!&|+*/ ]|\(.+\)", quoted) and quoted in added and quoted not in removed:
            yield f"it quotes the new code {quoted}"
