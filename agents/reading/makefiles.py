"""Variables and rules of a Makefile, Makefile.in or Makefile.am, read without running make."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from ...events.values import Source
from .c_sources import joined
from .repository import Repository, once

MAX_DEPTH = 6
MAX_VALUE = 20_000
MAX_FILES = 40
_NAMES = (
    "GNUmakefile",
    "makefile",
    "Makefile",
    "Makefile.am",
    "Makefile.in",
    "Makefile.pre.in",
    "GNUmakefile.in",
)
_ASSIGNMENT = re.compile(r"(?:(?:export|override)\s+)*([\w.-]+)\s*([:+?]{0,2})=\s*(.*)")
_RULE = re.compile(r"([^\s:=#][^:=#]*?)::?(?!=)([^;]*);?(.*)")
_REFERENCE = re.compile(r"\$[({]([\w.-]+)[)}]")
_OTHER_SYSTEM = re.compile(
    r"(?i)(else )?if(eq|def)?\b[^!\n]*(?<![a-z])(win(32|dows)|mingw|cygwin|darwin|macos)"
)
_FUNCTION = re.compile(r"(?<!\$)\$\((?:(shell|wildcard) )?([^()]*)\)")
# These stand for the brackets of the shell's substitution, so that a call of make's around it is still found.
_OPEN, _CLOSE = "\ue000", "\ue001"
_SUFFIXES = r"@EXEEXT@|\$[({](EXEEXT|EXE_?SUFFIX|EXT|EXE|X)[)}]"


@dataclass
class Rule:
    source: Source
    prerequisites: list[str] = field(default_factory=list[str])
    recipe: str = ""


@dataclass
class Makefile:
    path: str
    variables: dict[str, str] = field(default_factory=dict[str, str])
    rules: dict[str, Rule] = field(default_factory=dict[str, Rule])

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.path)

    def split(self, text: str) -> list[str]:
        """Splits a text into words. A call that only make could work out stays one word, marked with $."""
        text = self.expand(text)
        for _ in range(MAX_DEPTH):
            text = re.sub(r"\$[({][^(){}]*[)}]", "$", text)
        return re.sub(r"(\$[({]|`).*", "$", text).split()

    def expand(self, text: str) -> str:
        up = posixpath.relpath("/", f"/{self.folder}")
        values = {"srcdir": ".", "builddir": ".", "CURDIR": ".", "top_srcdir": up, "top_builddir": up}
        values = self.variables | values | {"MAKE": "make"}
        for _ in range(MAX_DEPTH):
            text = re.sub(_SUFFIXES, "", text)
            text = _REFERENCE.sub(lambda name: values.get(name[1], name[0]), text)[:MAX_VALUE]
        return text


@once
def makefile_in(repo: Repository, folder: str) -> Makefile | None:
    path = repo.first(*(joined(folder, name) for name in _NAMES))
    if path is None:
        return None
    makefile = Makefile(path)
    _read(repo, makefile, path, {path})
    return makefile


def _read(repo: Repository, makefile: Makefile, path: str, seen: set[str]) -> None:
    conditions, current = list[str](), list[Rule]()
    for number, line in _logical_lines(repo.text(path).replace("%reldir%", posixpath.dirname(path) or ".")):
        text = line.partition("#")[0].strip()
        if line.startswith("\t") and current:
            for rule in current:
                rule.recipe += f"{line.strip()}\n"
        elif re.match(r"(if|ifn?eq|ifn?def)\b", text):
            conditions.append(text)
        elif re.match(r"(else|endif)\b", text):
            conditions[-1:] = [text] if text.startswith("else") else []
        elif any(map(_OTHER_SYSTEM.match, conditions)):
            current = []
        elif assigned := _ASSIGNMENT.fullmatch(text):
            name, operator, value = assigned.groups()
            # Of the values that conditions choose between, the first is as good a guess as any.
            _assign(makefile.variables, name, "?" if conditions and operator != "+" else operator, value)
            current = []
        elif included := re.match(r"[-s]?include\s+(.*)", text):
            for other in (joined(makefile.folder, word) for word in makefile.expand(included[1]).split()):
                if other not in seen and len(seen) < MAX_FILES:
                    seen.add(other)
                    _read(repo, makefile, other, seen)
        elif (found := _RULE.fullmatch(text)) and "=" not in re.sub(r"\$\(.*\)", "", found[2]):
            source = Source(path=path, line=number, note="make")
            current = [makefile.rules.setdefault(name, Rule(source)) for name in makefile.split(found[1])]
            for rule in current:
                rule.prerequisites += makefile.split(found[2])
                rule.recipe += f"{found[3].strip()}\n".lstrip()


def _assign(values: dict[str, str], name: str, operator: str, value: str) -> None:
    if operator == "+":
        values[name] = f"{values.get(name, '')} {value}"[:MAX_VALUE]
    elif operator != "?" or name not in values:
        values[name] = value.replace(f"$({name})", values.get(name, ""))[:MAX_VALUE]


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    number = 1
    for line in re.split(r"(?<!\\)\n", text):
        yield number, line.replace("\\\n", " ")[:MAX_VALUE]
        number += line.count("\n") + 1


def default_goal(makefile: Makefile) -> str:
    first = next((name for name in makefile.rules if not name.startswith(".") and "%" not in name), "")
    return makefile.variables.get(".DEFAULT_GOAL", first)


def recipes_of(makefile: Makefile, goal: str) -> Iterator[tuple[Source, str]]:
    """Yields the goal's recipe as bash, after those of its prerequisites.

    Each line has a shell of its own.
    """
    seen: set[str] = set()

    def visit(name: str, depth: int) -> Iterator[tuple[Source, str]]:
        if name in seen or depth > MAX_DEPTH or (rule := makefile.rules.get(name)) is None:
            return
        seen.add(name)
        for other in rule.prerequisites:
            yield from visit(other, depth + 1)
        lines = makefile.expand(rule.recipe).replace("$@", name).splitlines()
        yield rule.source, "\n".join(map(_as_bash, lines))

    return visit(goal, 0)


def _as_bash(line: str) -> str:
    # What only make could work out must not pass for a command of the shell's.
    line = re.sub(r"(?<!\$)\$[({][\w.-]+[)}]", "", line.lstrip("@+- "))
    for _ in range(MAX_DEPTH):
        line = _FUNCTION.sub(_function_as_bash, line)
    line = line.replace("$$", "$").replace(_OPEN, "$(").replace(_CLOSE, ")")
    return f"( {line}\n)" if line.strip() else ""


def _function_as_bash(call: re.Match[str]) -> str:
    """Returns a call of make's in the shell's words. Two of them often list the files of a suite."""
    name, given = call.groups()
    if name is None or "$UNKNOWN" in given:
        return "$UNKNOWN"
    return f"{_OPEN}{given}{_CLOSE}" if name == "shell" else given
