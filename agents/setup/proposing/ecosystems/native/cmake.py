"""CMake projects."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ......events.values import Cause, Source
from .....reading.c_sources import EXAMPLES, NOT_OWN, TESTS, VENDORED, build_folder, has_cpp, joined, matches
from .....reading.repository import Repository, once
from ...debian.catalogue import usual_package
from ...ecosystem import Call
from ...plan import Suite, command
from .build import (
    COMPILE,
    CONFIGURE,
    JOBS,
    Build,
    is_plain,
    is_test_framework,
    missing_libraries,
    stated_options,
    takes_the_systems,
    wanted_setting,
)

_PLACES = ("", "src", "source", "cmake", "build/cmake", "cpp", "c")
MAX_TEST_PROGRAMS = 8
MAX_FILES = 400
_CALL = re.compile(r"""(?m)^[ \t]*(\w+)[ \t]*\(((?:"[^"]*"|[^()"#]|#[^\n]*\n){0,2000})""")
_DECLARES_TESTS = re.compile(r"\w*add_test|\w+_discover_tests|gtest_add_tests")


class _Call(NamedTuple):
    name: str
    arguments: list[str]
    path: str

    def source(self, repo: Repository) -> Source:
        return Source(path=self.path, line=repo.line_of(self.path, self.name), note="cmake")


def read(repo: Repository, recipe: Sequence[Call]) -> Build | None:
    top = next((place for place in _PLACES if repo.has(joined(place, "CMakeLists.txt"))), None)
    if top is None:
        return None
    calls, output = _calls(repo), build_folder(repo)
    project = next((call.arguments[0] for call in _named(calls, "project")), "")
    fetched = _downloaded(calls)
    # Release without NDEBUG keeps assertions in tests, and low optimisation keeps the build short.
    options = ["-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_C_FLAGS_RELEASE=-O1"]
    options += ["-DCMAKE_CXX_FLAGS_RELEASE=-O0"] if has_cpp(repo) else []
    options += [*_switches(repo, calls, project), *_instead_of_downloads(calls, fetched)]
    options = stated_options(recipe, "cmake", r"-D.+", options)
    return Build(
        system="cmake",
        manifest=joined(top, "CMakeLists.txt"),
        project=project,
        tools=("cmake",),
        needs=(*_needs(calls), *(Cause(kind="CMake package", name=name) for name in fetched)),
        configure=(command(f"cmake -S {top or '.'} -B {output}", *options, tag=CONFIGURE),),
        compile=(command(f"cmake --build {output}", JOBS, tag=COMPILE),),
        install=(command(f"cmake --install {output}"),) if _named(calls, "install") else (),
        output=output,
        suites=tuple(_in_parallel(suite, recipe) for suite in _suites(repo, calls, top, output)),
    )


@once
def _calls(repo: Repository) -> list[_Call]:
    """Every command of the project's own files, whether or not a build would reach it."""
    paths = [path for path in repo.glob("*CMakeLists.txt", "*.cmake") if not matches(VENDORED, path)]
    paths.sort(key=lambda path: (path.count("/"), path.endswith(".cmake")))
    return [
        _Call(
            found[1].lower(),
            [word.strip('"') for word in re.findall(r'"[^"]*"|[^\s"]+', re.sub(r"#.*", "", found[2]))],
            path,
        )
        for path in paths[:MAX_FILES]
        for found in _CALL.finditer(repo.text(path))
    ]


def has_compiled_targets(repo: Repository) -> bool:
    return any(
        not matches(NOT_OWN, call.path) and {"INTERFACE", "ALIAS", "IMPORTED"}.isdisjoint(call.arguments)
        for call in _named(_calls(repo), "add_library", "add_executable")
        if not (matches(NOT_OWN, call.arguments[0]) or _is_probe(call))
    )


def _is_probe(call: _Call) -> bool:
    """A program whose only sources the build writes itself, as to see that each header compiles alone."""
    sources = [word for word in call.arguments[1:] if word != "EXCLUDE_FROM_ALL"]
    return call.name == "add_executable" and bool(sources) and all("BINARY_DIR}" in one for one in sources)


def _named(calls: list[_Call], *names: str) -> list[_Call]:
    return [call for call in calls if call.name in names and call.arguments]


def _switches(repo: Repository, calls: list[_Call], project: str) -> Iterator[str]:
    options = _named(calls, "option", "cmake_dependent_option")
    options += [
        call._replace(arguments=call.arguments[:2])
        for call in _named(calls, "set")
        if "BOOL" in call.arguments
    ]
    for call in options:
        name, default = (
            call.arguments[0].replace("${PROJECT_NAME}", project),
            "".join(call.arguments[2:3]).upper(),
        )
        wanted = wanted_setting(name, project)
        # A test framework comes from Debian rather than a download, but the checkout's own copy is best.
        if (system := re.fullmatch(r"(?i)(?:.*_)?(?:system|external)_(\w+)", name)) and is_test_framework(
            system[1]
        ):
            wanted = None if repo.glob(f"*/{system[1]}*.h*", "*/gtest.h") else True
        if takes_the_systems(name, missing_libraries(repo)):
            wanted = True
        if wanted is not None and is_plain(name) and default != (value := "ON" if wanted else "OFF"):
            yield f"-D{name}={value}"


def _needs(calls: list[_Call]) -> Iterator[Cause]:
    for call in _named(calls, "find_package", "pkg_check_modules", "pkg_search_module"):
        name, *rest = call.arguments
        modules = [re.split(r"[<>=]", word)[0] for word in rest if not word.isupper()]
        kind, names = (
            ("CMake package", [name]) if call.name == "find_package" else ("pkg-config module", modules)
        )
        is_required = "REQUIRED" in rest and not matches(f"{EXAMPLES}|bench|fuzz", call.path)
        yield from (
            Cause(kind=kind, name=one)
            for one in names
            if is_plain(one) and (is_required or is_test_framework(one))
        )


def _downloaded(calls: list[_Call]) -> list[str]:
    """Those that Debian is known to have."""
    declared = _named(calls, "fetchcontent_declare", "cpmaddpackage", "cpmfindpackage")
    texts = (call.arguments[call.arguments[0] == "NAME" and len(call.arguments) > 1] for call in declared)
    names = dict.fromkeys(re.split(r"[@#]", posixpath.basename(text))[0] for text in texts)
    return [
        name for name in names if is_plain(name) and usual_package(Cause(kind="CMake package", name=name))
    ]


def _instead_of_downloads(calls: list[_Call], names: list[str]) -> Iterator[str]:
    sources = [
        name for name in names if name.lower() in ("gtest", "googletest")
    ]  # Debian ships them for this use.
    yield from (f"-DFETCHCONTENT_SOURCE_DIR_{name.upper()}=/usr/src/googletest" for name in sources)
    if len(sources) < len(names):
        uses_cpm = _named(calls, "cpmaddpackage", "cpmfindpackage")
        yield "-DCPM_USE_LOCAL_PACKAGES=ON" if uses_cpm else "-DFETCHCONTENT_TRY_FIND_PACKAGE_MODE=ALWAYS"


def _suites(repo: Repository, calls: list[_Call], top: str, output: str) -> Iterator[Suite]:
    programs = {
        call.arguments[0]: call
        for call in _named(calls, "add_executable")
        if is_plain(call.arguments[0]) and matches(TESTS, f"{call.path}/{call.arguments[0]}")
        if not matches("fuzz|bench", call.path + call.arguments[0])
    }
    runners = [
        call
        for call in _named(calls, "add_custom_target")
        if re.fullmatch(r"check|test|run.tests", call.arguments[0])
    ]
    switches = [call for call in calls if call.name == "enable_testing" or call.arguments == ["CTest"]]
    declared = [call for call in calls if _DECLARES_TESTS.fullmatch(call.name)]
    if switches and (declared or not (programs or runners)):
        # ctest sees tests only below the folder that switched testing on.
        folder = posixpath.dirname(switches[0].path) if switches[0].path.endswith(".txt") else top
        place = joined(output, posixpath.relpath(f"/{folder}", f"/{top}").lstrip("./"))
        ctest = command("ctest --test-dir", shlex.quote(place))
        runner = ctest.adding("--output-on-failure --timeout 600", '--output-junit "$REPORTS/ctest.xml"')
        source = (declared or switches)[0].source(repo)
        yield Suite(
            name="ctest", source=source, report="ctest", runner=runner, listing=ctest.adding("--show-only")
        )
    elif runners:
        name = runners[0].arguments[0]
        runner = command(f"cmake --build {output} --target {name}")
        yield Suite(name=f"cmake target {name}", source=runners[0].source(repo), report="auto", runner=runner)
    else:
        for name, call in list(programs.items())[:MAX_TEST_PROGRAMS]:
            runner = command(f'"$(find {output} -type f -name {name} -print -quit)"')
            yield Suite(name=name, source=call.source(repo), report="auto", runner=runner)


def _in_parallel(suite: Suite, recipe: Sequence[Call]) -> Suite:
    """Only where the project's own recipe does so: other tests may share ports or files."""
    is_parallel = any(re.match(r"ctest .*(-j|--parallel)", call.line) for call in recipe)
    return (
        replace(suite, runner=suite.runner.adding(JOBS)) if is_parallel and suite.report == "ctest" else suite
    )
