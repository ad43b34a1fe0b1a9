"""Follows CMake code far enough to see which commands a default build on Linux reaches."""

import posixpath
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ....reading.c_sources import VENDORED, joined, matches
from ....reading.repository import Repository, once

MAX_CALLS = 40_000
MAX_DEPTH = 40
MAX_VALUE = 20_000
UNKNOWN = "\ufffd"  # Stands in for a value that only running CMake would give.

Truth = bool | None
_TOKEN = re.compile(
    r'#\[(=*)\[.*?\]\1\]|#[^\n]*|\[(=*)\[.*?\]\2\]|[()]|(?:"(?:[^"\\]|\\.)*"|\\.|[^\s()#"\\])+', re.S
)
_CLOSERS = {
    "if": "endif",
    "foreach": "endforeach",
    "while": "endwhile",
    "function": "endfunction",
    "macro": "endmacro",
}
_FALSE = re.compile(r"(?i)|0|off|no|false|n|ignore|(.*-)?notfound")
_LINUX = {
    "UNIX": "1",
    "LINUX": "1",
    "CMAKE_SYSTEM_NAME": "Linux",
    "PROJECT_IS_TOP_LEVEL": "ON",
    "CMAKE_C_COMPILER_ID": "GNU",
    "CMAKE_CXX_COMPILER_ID": "GNU",
    "CMAKE_BUILD_TYPE": "Release",
}
_ELSEWHERE = "WIN32 MSVC APPLE MINGW CYGWIN MSYS ANDROID IOS EMSCRIPTEN HAIKU CMAKE_CROSSCOMPILING SKBUILD"


class Call(NamedTuple):
    name: str  # Lower case.
    arguments: list[str]
    path: str
    line: int
    folder: str = ""  # Of the CMakeLists.txt that it runs for.
    certain: bool = True


@once
def parsed(repo: Repository, path: str) -> list[Call]:
    text, calls = repo.text(path), list[Call]()
    depth, name, line, counted = 0, "", 1, 0
    for token in _TOKEN.finditer(text):
        word = token[0]
        if word.startswith("#"):
            continue
        if word == "(" and depth == 0:
            line, counted = line + text.count("\n", counted, token.start()), token.start()
            calls.append(Call(name.lower(), [], path, line))
        elif depth > (word == ")"):
            calls[-1].arguments.append(word)
        name, depth = word, max(0, depth + (word == "(") - (word == ")"))
    return calls


class Walk:
    """`choose` gives the value that set-up wants for a project's option, or None for its default."""

    def __init__(self, repo: Repository, top: str, choose: Callable[[str, str], bool | None]) -> None:
        self.repo, self.top, self.choose = repo, top, choose
        self.calls: list[Call] = []
        self.chosen: dict[str, bool] = {}
        self.variables = _LINUX | dict.fromkeys(_ELSEWHERE.split(), "") | {"CMAKE_SOURCE_DIR": f"/{top}"}
        self._functions: dict[str, tuple[list[str], list[Call]]] = {}
        self._modules = {posixpath.basename(path)[:-6]: path for path in reversed(repo.glob("*.cmake"))}
        self._room = MAX_CALLS
        self._enter(top, True, 0)

    def _enter(self, folder: str, certain: bool, depth: int) -> None:
        outer = self.variables
        self.variables = outer | dict.fromkeys(
            ("CMAKE_CURRENT_SOURCE_DIR", "CMAKE_CURRENT_LIST_DIR"), f"/{folder}"
        )
        self._run(parsed(self.repo, joined(folder, "CMakeLists.txt")), folder, certain, depth)
        self.variables = outer if depth else self.variables

    def _run(self, calls: list[Call], folder: str, certain: bool, depth: int) -> None:
        at = 0
        while at < len(calls) and self._room > 0 and depth < MAX_DEPTH:
            self._room -= 1
            call = calls[at]._replace(
                arguments=self._expand(calls[at].arguments), folder=folder, certain=certain
            )
            end = _end_of_block(calls, at)
            body, words = calls[at + 1 : end], call.arguments
            if call.name == "if":
                for branch, sure in self._branches(calls[at:end]):
                    self._run(branch, folder, certain and sure, depth + 1)
            elif call.name in ("function", "macro") and words:
                self._functions[words[0].lower()] = words[1:], body
            elif call.name == "foreach" and words:
                for value in self._loop_values(words[1:]):
                    self.variables[words[0]] = value
                    self._run(body, folder, certain, depth + 1)
            else:
                self.calls.append(call)
                self._follow(call, depth + 1)
            at = end + 1

    def _follow(self, call: Call, depth: int) -> None:
        first, *rest = call.arguments or [""]
        place = joined(call.folder, first).lstrip("/")
        if (
            call.name == "add_subdirectory"
            and "EXCLUDE_FROM_ALL" not in rest
            and not matches(VENDORED, f"{place}/")
        ):
            self._enter(place, call.certain, depth)
        elif call.name == "include" and first == "CTest":
            self._option("BUILD_TESTING", "ON")
        elif call.name == "include" and (
            path := self.repo.first(place)
            or self._modules.get(posixpath.basename(first).removesuffix(".cmake"))
        ):
            self._run(parsed(self.repo, path), call.folder, call.certain, depth)
        elif call.name in self._functions:
            names, body = self._functions[call.name]
            self.variables |= {f"ARGV{at}": word for at, word in enumerate(call.arguments)}
            self.variables |= dict(zip(names, call.arguments, strict=False))
            self.variables["ARGN"] = ";".join(call.arguments[len(names) :])
            self._run(body, call.folder, call.certain, depth)
        elif call.name in ("option", "cmake_dependent_option"):
            self._option(first, rest[1] if rest[1:] else "OFF")
        elif call.name == "set" and rest[1:3] == ["CACHE", "BOOL"] and "FORCE" not in rest:
            self._option(first, rest[0])
        elif call.name == "set":
            value = ";".join(rest[: rest.index("CACHE")] if "CACHE" in rest else rest)
            self.variables[first] = (
                value if call.certain or self.variables.get(first, value) == value else UNKNOWN
            )
        elif call.name == "list" and first == "APPEND" and rest:
            self.variables[rest[0]] = ";".join([self.variables.get(rest[0], ""), *rest[1:]])[:MAX_VALUE]
        elif call.name == "project":
            self.variables |= {"PROJECT_NAME": first, "PROJECT_SOURCE_DIR": f"/{call.folder}"}
            self.variables.setdefault("CMAKE_PROJECT_NAME", first)

    def _option(self, name: str, default: str) -> None:
        wanted = self.choose(name, self.variables.get("PROJECT_NAME", ""))
        if wanted is not None and wanted != _truth(default):
            self.chosen[name] = wanted
        self.variables[name] = default if wanted is None else str(int(wanted))

    def _expand(self, arguments: list[str]) -> list[str]:
        words: list[str] = []
        for argument in arguments:
            text = argument.replace('"', "")
            for _ in range(3):  # For ${${name}_suffix}.
                text = re.sub(r"\$\{([^${}]*)\}", lambda name: self.variables.get(name[1], UNKNOWN), text)[
                    :MAX_VALUE
                ]
            words += [text] if argument.startswith('"') else filter(None, text.split(";"))
        return words

    def _loop_values(self, words: list[str]) -> list[str]:
        if words[:2] == ["IN", "LISTS"]:
            return self._expand([f"${{{name}}}" for name in words[2:]])
        return (
            [UNKNOWN] if words[:1] == ["RANGE"] else [word for word in words if word not in ("IN", "ITEMS")]
        )

    def _branches(self, calls: list[Call]) -> Iterator[tuple[list[Call], bool]]:
        """The branches of an `if` that may run, and whether each surely does."""
        starts, at, sure = [0], 1, True
        while at < len(calls):
            starts += [at] if calls[at].name in ("elseif", "else") else []
            at = _end_of_block(calls, at) + 1
        for start, end in zip(starts, [*starts[1:], len(calls)], strict=True):
            holds = calls[start].name == "else" or self._holds(self._expand(calls[start].arguments))
            if holds is not False:
                sure = sure and holds is True
                yield calls[start + 1 : end], sure
            if holds:
                return

    def _holds(self, words: list[str]) -> Truth:
        if "(" in words or len(words) > MAX_DEPTH:
            return None
        for operator, decisive in (("OR", True), ("AND", False)):
            if operator in words:
                at = words.index(operator)
                sides = self._holds(words[:at]), self._holds(words[at + 1 :])
                return decisive if decisive in sides else None if None in sides else not decisive
        match words:
            case ["NOT", *rest]:
                return None if (holds := self._holds(rest)) is None else not holds
            case [name]:
                return _truth(
                    self.variables.get(
                        name, name if re.fullmatch(r"(?i)\d|on|off|true|false", name) else UNKNOWN
                    )
                )
            case [left, "STREQUAL" | "MATCHES" as test, right] if left in self.variables or not re.fullmatch(
                r"[A-Z_\d]+", left
            ):
                left, right = self.variables.get(left, left), self.variables.get(right, right)
                if UNKNOWN not in left + right and (test == "STREQUAL" or right.isalnum()):
                    return left == right if test == "STREQUAL" else right in left
                return None
            case _:
                return None


def _truth(value: str) -> Truth:
    return None if UNKNOWN in value else not _FALSE.fullmatch(value)


def _end_of_block(calls: list[Call], start: int) -> int:
    """Where the block that opens at `start` closes; `start` itself for any other command."""
    opener, depth = calls[start].name, 0
    if opener not in _CLOSERS:
        return start
    for at in range(start, len(calls)):
        depth += (calls[at].name == opener) - (calls[at].name == _CLOSERS[opener])
        if depth == 0:
            return at
    return len(calls)
