"""What is known of a build before it runs, whichever system it uses. What it makes is observed afterwards."""

import re
import shlex
from collections.abc import Iterable, Sequence
from typing import Literal

import msgspec

from ......events.values import Cause
from .....reading.repository import Repository
from ...ecosystem import Call, options_in
from ...plan import Command, Suite

JOBS = '-j"$(nproc)"'
CONFIGURE, COMPILE, INSTALL = (
    "configure",
    "compile",
    "install-build",
)  # Stages, and the tags of their commands.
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
# A recipe's options for its own compilers, folders, instruments and release builds.
_NOT_FOR_US = re.compile(
    r"(?i)^-?D?(CMAKE_(?!CXX_STANDARD)|CC=|CXX=|\w*FLAGS)|^--(prefix|host|build|libdir|buildtype)|saniti|[atm]san|ubsan"
    r"|coverage|gcov|valgrind|fuzz|ccache|vcpkg|conan|static|builtin|bundled|=/|=\.\./"
)
_TEST_FRAMEWORKS = (
    "gtest",
    "googletest",
    "gmock",
    "catch2",
    "doctest",
    "cmocka",
    "cunit",
    "cppunit",
    "check",
)


class Build(msgspec.Struct, frozen=True, kw_only=True):
    system: Literal["cmake", "autotools", "meson", "make"]
    manifest: str
    project: str = ""
    tools: tuple[str, ...] = ()  # The build system's own Debian packages.
    needs: tuple[Cause, ...] = ()  # What it says it cannot do without, and its test frameworks.
    configure: tuple[Command, ...] = ()
    compile: tuple[Command, ...] = ()
    install: tuple[Command, ...] = ()
    output: str = ""  # The folder that holds what is built; empty for the project's own.
    remade: tuple[str, ...] = ()  # Binaries in the checkout that the build is forced to make anew.
    suites: tuple[Suite, ...] = ()


def stated_options(calls: Sequence[Call], program: str, pattern: str, ours: Iterable[str]) -> list[str]:
    """Ours, and then those of the recipe's first call of the program that are about the project itself."""
    words = next(
        (call.words for call in calls if re.match(program, call.line) and options_in(call.words, pattern)), ()
    )
    own = [word.replace("-D=", "-D") for word in options_in(words, pattern, "-D")]
    own = [word for word in own if not _NOT_FOR_US.search(word)]
    # Tests stay on and fatal warnings off, whatever it says.
    own = [
        word for word in own if wanted_setting(re.sub(r"^-D|^--((en|dis)able-)?|[:=].*", "", word)) is None
    ]
    return list(dict.fromkeys([*ours, *map(shlex.quote, own)]))


def is_test_framework(name: str) -> bool:
    """Builds look for these as if they were optional, and quietly drop their tests."""
    return re.split(r"[-_/.]", name.lower().removeprefix("lib"))[0] in _TEST_FRAMEWORKS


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


def missing_libraries(repo: Repository) -> list[str]:
    """The names of submodules that could not be had. Many builds then take the system's library."""
    names = (path.rpartition("/")[2] for path in repo.checkout.empty_submodules)
    return [name for name in names if is_plain(name) and not re.search(r"(?i)data|docs?|wiki|^tests?$", name)]


def takes_the_systems(option: str, libraries: Iterable[str]) -> bool:
    """Whether a switch replaces the bundled copy of one of these libraries with the system's."""
    name = option.lower().replace("-", "_")
    return bool(re.search("system|external", name)) and any(
        library.lower().replace("-", "_") in name for library in libraries
    )
