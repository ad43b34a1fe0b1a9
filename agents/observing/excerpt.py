"""This module finds the part of a failed command's output that matters, its best line and its identity."""

import hashlib
import re

from .text import clipped_lines

# Lines that tell of a failure, most telling first. They are matched in lower case.
_RANKS = tuple(
    re.compile(pattern)
    for pattern in (
        # Something is missing, and is named.
        r"no module named|fatal error: |command not found|: not found$|cannot find -l|could not find "
        r"|cannot find module"
        r"|unable to locate package|has no installation candidate|no matching distribution|was not found in"
        r"|cannot open shared object|no package '|configure: error|no space left|no rule to make target"
        r"|cannot import name|error: dependency |undefined reference to|no solution found",
        # An error in its own words.
        r"[a-z](?:error|exception)(?: \[\w{1,40}\])?: |\berror(?:\[\w{1,9}\]| ts\d{1,5})?: |^e: |^e {3}"
        r"|^fatal: |^panic: "
        r"|^\W{0,3}err_[a-z_0-9]{3,60}\b"
        r"|panicked at|^cmake error|^\[error\] \S|^npm (?:err!|error) \S|segmentation fault|permission denied"
        r"|no such file or directory|^killed$|^\S{1,200}\.go:\d+:\d+: |^ {0,4}(?:×|╰─[▶>])",
        # That something failed.
        r"\b(?:error|failed|failure|fail|fatal|cannot|unable to|not found|aborted)\b|\*\*\*|^not ok ",
    )
)
# Lines that only pass a failure on, and lines that mention one in passing.
_WRAPPERS = re.compile(
    r"subprocess-exited-with-error|did not run successfully|exited with code|returned (?:an error|non-zero)"
    r"|failed (?:building|to build)|ld returned|metadata-generation-failed|could not compile|aborting due to"
    r"|command .{0,200}failed|see above|\[\d{1,9} lines of output|complete log of"
    r"|npm (?:err!|error) (?:code|path)"
    r"|(?:build )?backend returned|calledprocesserror"
)
_HARMLESS = re.compile(
    r" {0,40}(?:checking |-- |(?:\S{1,200} ){0,2}warning\b|warn\b|w: |note: |hint: |ok \d|pass: "
    r"|skipped |raise |except "
    r"|# (?:fail|error|xfail): +0|(?:get|hit):\d|setting up |unpacking |selecting |preparing to "
    r"|compiling |download"
    r"|copying |creating |adding |(?:libtool: \w+: +)?(?:gcc|g\+\+|cc|c\+\+|clang) -)"
)
_CAUSE = re.compile(r" {1,8}cause: ")
# Two packages that fail to build for the same reason are two failures.
_UNBUILT = re.compile(r"Failed to (?:download and )?build `([\w.-]+)")
_CONTEXT_BEFORE, _CONTEXT_AFTER = 2, 4
_GAP = "[…]"
_VARYING = tuple(
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (
            r"(?:/var)?/tmp/[^\s/:'\"]*(?:/pytest-\d+(?:/popen-gw\d+)?)?|\.?\btmp[\w-]{6,12}\b|\bcmTC_\w+",
            "TMP",
        ),
        (r"\b0x[0-9a-fA-F]+|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b[0-9a-f]{12,}\b", "HEX"),
        (r"\b\d{4}-\d\d-\d\d[T _]?|(?<!\d)\d\d?[:_]\d\d[:_]\d\d(?:[.,_]\d+)?Z?", "TIME"),
        (
            r"\b(?:\d+m ?)?\d+(?:\.\d+)? ?(?:[mnµu]?s|sec(?:ond)?s?|min(?:ute)?s?|[kKMG]i?B(?:/s)?)\b",
            "AMOUNT",
        ),
        (r"\[ *\d+(?:%|/\d+)\]|\[gw\d+\]|\[\d+\]|==\d+==|\(\d+\)|\b\d+/\d+ ", ""),
        (r"(?i)\b(pid|process|thread|port|seed|job|worker|localhost|127\.0\.0\.1)[ :=#-]{1,3}\d+", r"\1"),
        (r"(line \d+:) +\d+ |(?<![\w.-])\d{4,}(?![\w.])", r"\1"),
        (r"/cmake-[\d.]+/Modules/(\w+)\.cmake:\d+", r"/\1"),  # Another CMake fails in the same way.
        (r"\bline \d+", "line"),  # An edit to the script moves its later lines.
        (r"\s+", " "),
    )
)
_SIGNED_LINES = 2000


def _rank(line: str) -> int | None:
    line = line.lower()
    if _HARMLESS.match(line):
        return None
    rank = next((rank for rank, pattern in enumerate(_RANKS) if pattern.search(line)), None)
    return len(_RANKS) - 1 if rank == 1 and _WRAPPERS.search(line) else rank


def _errors(lines: list[str]) -> list[tuple[int, int]]:
    """Returns the rank and position of each different error, the best and earliest first."""
    first: dict[str, int] = {}
    for position, line in enumerate(lines):
        first.setdefault(line, position)
    return sorted(
        (rank, at) for line, at in first.items() if len(line) > 3 and (rank := _rank(line)) is not None
    )


def _filled_lines(text: str) -> list[str]:
    return [line.rstrip() for line in clipped_lines(text) if line.strip()]


def excerpt(text: str, limit: int = 3000) -> str:
    """Returns the first real errors with their context, and the end, in at most `limit` characters."""
    if len(text) <= limit:
        return text.strip("\n")
    lines = _filled_lines(text)
    chosen: set[int] = set()
    spent = 0

    def take(positions: range, budget: int) -> bool:
        nonlocal spent
        for at in positions:
            if 0 <= at < len(lines) and at not in chosen:
                apart = at - 1 not in chosen and at + 1 not in chosen
                cost = len(lines[at]) + 1 + apart * (len(_GAP) + 1)
                if spent + cost > budget:
                    return False
                chosen.add(at)
                spent += cost
        return True

    for_errors = limit * 2 // 3
    for _, at in _errors(lines):
        if not take(range(at, at + 1), for_errors):
            break
        take(range(at + 1, at + _CONTEXT_AFTER + 1), for_errors)
        take(range(at - 1, at - _CONTEXT_BEFORE - 1, -1), for_errors)
    take(range(len(lines) - 1, -1, -1), limit)
    shown = "\n".join(
        f"{_GAP}\n{lines[at]}" if at and at - 1 not in chosen else lines[at] for at in sorted(chosen)
    )
    return shown or text.rstrip()[-limit:][:limit]


def headline(text: str) -> str:
    """Returns the one line that best names the failure, or else the last."""
    lines = _filled_lines(text)
    errors = _errors(lines)
    if not errors:
        return lines[-1].strip()[:300] if lines else ""
    return " ".join(_statement(lines, errors[0][1]).removeprefix("E  ").split())[:300]


def _statement(lines: list[str], at: int) -> str:
    """Returns an error with the next line, if that gives its cause. All conflicts of versions open alike."""
    after = "".join(lines[at + 1 : at + 2]).lower()
    is_explained = _CAUSE.match(after) and not _WRAPPERS.search(after)
    return " ".join(lines[at : at + 2]) if lines[at].endswith(":") or is_explained else lines[at]


def signature(text: str) -> str:
    """Returns a text that is equal for the same failure, whenever and in whatever order it was printed."""
    lines = _filled_lines(text)
    errors = _errors(lines)
    # Which jobs of a parallel build get to say "failed" is a race, so vague lines count only alone.
    telling = [at for rank, at in errors if rank < len(_RANKS) - 1] or [at for _, at in errors]
    causes = {_cause(_statement(lines, at)) for at in telling} or set(lines[-5:])
    causes |= set(_UNBUILT.findall(text))
    steady = {_steady(line) for line in sorted(causes)[:_SIGNED_LINES]}
    return hashlib.sha256("\n".join(sorted(steady)).encode(errors="replace")).hexdigest()[:12]


def _cause(line: str) -> str:
    """Returns an error without its place. A missing header is one failure, whichever file met it first."""
    return line[line.find("fatal error: ") :] if "fatal error: " in line else line


def _steady(line: str) -> str:
    for pattern, replacement in _VARYING:
        line = pattern.sub(replacement, line)
    return line.strip()
