"""What reading a build system's files yields, whichever system it is."""

import re
import shlex
from collections.abc import Iterable
from typing import Literal

import msgspec

from .....events.values import Check, Source, Step
from ...debian.catalogue import Need
from ...ecosystem import APT_INSTALL

JOBS = '-j"$(nproc)"'
CONFIGURE, COMPILE, INSTALL = "configure", "compile", "install-build"
COMPILERS = Step(
    name="compilers",
    layer="system",
    command=f"{APT_INSTALL} build-essential pkgconf",
    why="C and C++ sources",
)
_LINE_WIDTH = 100
_NEGATIVE = r"(^|_)(no|disable|skip|without)_"
_TEST_SWITCH = re.compile(
    r"(?:(?:\w+?_)?(?:build|enable|with|compile)_)?(?:(?P<kind>\w+?)_)??"
    r"(?:unit_?|self_?|regress(?:ion)?_?)?test(?:s|ing|_?suite)?(?:_enabled?)?"
)
# A lone word before _TESTS is taken to be the project's initials, unless it is one of these.
_SPECIAL_TESTS = (
    r"(fuzz|bench|perf|cuda|gpu|mpi|valgrind|cover|sanit|long|slow|large|stress|ext|network|online|install"
    r"|python|java|gui|manual|run|use|integration|system).*|.*_.*"
)
_UNWANTED_SWITCH = (
    r"(.*_)?(werror|warn(ing)?s?_(as|are)_errors?|fatal_warnings|docs?|documentation|doxygen|man_?pages?"
    r"|benchmarks?|clang_tidy|lto|ipo|post_build_(unit_?)?tests?)"
)


class Target(msgspec.Struct, frozen=True, kw_only=True):
    """A program or library of the project itself, not of its tests or examples."""

    kind: Literal["program", "library"]
    name: str  # A program's file name; a library's, without "lib" and the suffix.
    source: Source
    installed: bool = False
    certain: bool = False  # No condition that we cannot decide stands in its way.


class EndToEnd(msgspec.Struct, frozen=True, kw_only=True):
    """Some of the project's own tests, which start one of its programs."""

    program: str
    command: str
    report: str
    source: Source


class Build(msgspec.Struct, frozen=True, kw_only=True):
    system: Literal["cmake", "autotools", "meson", "make"]
    manifest: str
    project: str = ""
    tools: tuple[str, ...] = ()  # The build system's own Debian packages.
    needs: tuple[Need, ...] = ()
    configure: str = ""
    compile: str
    install: str = ""
    output: str = ""  # The folder that holds what is built; empty for the project's own.
    remade: tuple[str, ...] = ()  # Binaries in the checkout that the build is forced to make anew.
    targets: tuple[Target, ...] = ()
    suites: tuple[Check, ...] = ()
    end_to_end: tuple[EndToEnd, ...] = ()


def wanted_setting(option: str, project: str = "") -> bool | None:
    """How set-up wants a project's own switch: tests on; fatal warnings, manuals and the like off."""
    name = re.sub(r"[-.]", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", option)).lower()
    plain = re.sub(_NEGATIVE, r"\1", name)
    if re.fullmatch(_UNWANTED_SWITCH, plain):
        return plain != name
    switch = _TEST_SWITCH.fullmatch(plain)
    if switch is None:
        return None
    kind = switch["kind"]
    is_initials = kind and plain.startswith(kind) and not re.fullmatch(_SPECIAL_TESTS, kind)
    return plain == name if not kind or is_initials or is_namesake(kind, project) else None


def command_line(start: str, arguments: Iterable[str]) -> str:
    """A command with its arguments quoted, continued over several lines if it is long."""
    lines = [start]
    for argument in arguments:
        name, equals, value = argument.partition("=")
        word = shlex.quote(name) + equals + (shlex.quote(value) if value else "")
        if len(lines[-1]) + len(word) < _LINE_WIDTH:
            lines[-1] += f" {word}"
        else:
            lines.append(f"  {word}")
    return " \\\n".join(lines)


def is_plain(name: str) -> bool:
    """A name with nothing left to expand in it, and nothing that a shell or a pattern would read."""
    return re.fullmatch(r"\w[\w.+-]*", name, re.ASCII) is not None


def is_namesake(name: str, project: str) -> bool:
    def bare(text: str) -> str:
        return re.sub(r"^(gnu|lib)|[\W_]", "", text.lower())

    return bare(name) == bare(project)


def only_asks_for_help(arguments: str) -> bool:
    return (
        re.match(r"[\"']?\s*[\"']?(--?(help|version|usage)|-[hVv?])[\"']?\s*($|[|>;&)`]|\d>)", arguments)
        is not None
    )
