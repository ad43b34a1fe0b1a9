"""This module tells a program's work from its talk. Patterns are matched in lower case."""

import re

from .text import clipped_lines

_OPENING_LINES = 4
_SHORT_LINES = 8
_USAGE = re.compile(r"\s*(?:\S{1,60}: )?(?:usage|synopsis)(?: of \S+)?(?::|$)")
_HELP_HEADING = re.compile(
    r"[\s╭─]*(?:available |global |optional |positional )?(?:options|commands|flags|arguments)(?::|$| ─)"
)
_OPTION = re.compile(r"[\s│]{1,12}--?[a-z][\w-]*(?:[ ,=\[]|$)")
_VERSION = re.compile(
    r"(?:[a-z(][\w.+()-]*,? ){0,4}(?:version:? v?|v)\d+(?:\.\d+)+.{0,80}"
    r"|(?:[a-z(][\w.+()-]*[ /]){0,3}\d+\.\d+\.\d+(?:[.+-]?[a-z][\w.+-]*)?(?: \(.*\))?"
)
_SMALL_PRINT = re.compile(r"copyright|\(c\)|licen[sc]e|free software|warranty|written by|built (?:with|on)")
_ERROR = re.compile(
    r"(?:[\w./-]{1,60}: )?\[?(?:error|fatal|panic)\]?(?::| -| )|[\w.]{0,80}(?:error|exception): "
)
_FINDING = re.compile(r"(?![\d\[])\S{1,200}:\d+[:\s]|\s*(?:-->|\d+:\d+) |.{0,200}\bline \d")
_ADVICE = re.compile(
    r"(?:try|see|use|run|type|pass) .{0,80}(?:--help|\s-h\b|\bhelp\b)"
    r"|\bno (?:\w+ ){0,2}(?:config\w*|command|arguments?|input|files?)"
    r"(?: \w+){0,2} (?:found|given|specified|provided)"
    r"|config\w*(?: file)? (?:not found|is missing|does not exist)"
    r"|\bplease (?:run|set|specify|provide|install|configure|create|log ?in|pass|supply|use)"
    r"|you (?:must|need to) |\brun .{0,60}(?:\binit\b|\bsetup\b|\bfirst\b|to get started)"
    r"|(?:missing|required) (?:\w+ )?(?:argument|operand|option)"
    r"|(?:unknown|unrecognized|invalid) (?:sub)?(?:command|option|argument)"
    r"|not (?:initiali[sz]ed|configured|logged in)"
    r"|nothing to do|command not found|no such file or directory|permission denied"
)


def is_advice(output: str) -> str | None:
    """Returns why a program that exited 0 has shown no work. Silence is left to the check's expectation."""
    shown = [line.rstrip() for line in clipped_lines(output) if line.strip()]
    lines = [line.lower() for line in shown]
    if not lines:
        return None
    what, at = _only_printed(lines)
    return f"It only printed {what}: {shown[at].strip()[:200]}" if what else None


def _only_printed(lines: list[str]) -> tuple[str, int]:
    options = sum(1 for line in lines if _OPTION.match(line))
    has_help = options >= 2 or any(_HELP_HEADING.match(line) for line in lines)
    for at, line in enumerate(lines[: 30 if has_help else _OPENING_LINES]):
        if _USAGE.match(line):
            return "its usage", at
    if options >= 2 and any(_HELP_HEADING.match(line) for line in lines[:30]):
        return "its help", 0
    if _VERSION.fullmatch(lines[0].strip()) and all(_SMALL_PRINT.search(line) for line in lines[1:]):
        return "its version", 0
    if lines[0].startswith("traceback (most recent call last)"):
        return "an error", len(lines) - 1
    if len(lines) > _SHORT_LINES or any(_FINDING.match(line) for line in lines):
        return "", 0
    advice = [at for at, line in enumerate(lines) if _ADVICE.search(line)]
    if advice and (advice[0] < 2 or len(advice) * 2 >= len(lines)):
        return "advice", advice[0]
    return ("an error", 0) if _ERROR.match(lines[0]) else ("", 0)
