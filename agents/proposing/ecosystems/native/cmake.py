"""CMake projects."""

import functools
import posixpath
import re
import shlex
from collections.abc import Iterator

from .....events.values import Check, Source
from ....reading.c_sources import SOURCE, TESTS, build_folder, has_cpp, is_incidental, joined, matches
from ....reading.repository import Repository
from ...debian.catalogue import Need, library_called, provider
from .build import (
    JOBS,
    Build,
    EndToEnd,
    Target,
    command_line,
    is_namesake,
    is_plain,
    only_asks_for_help,
    wanted_setting,
)
from .cmake_language import UNKNOWN, Call, Walk
from .dependencies import is_test_framework
from .end_to_end import MAX_TESTS, drives

_PLACES = ("", "src", "source", "cmake", "build/cmake", "cpp", "c")
_DECLARES_TESTS = (
    "add_test",
    "gtest_discover_tests",
    "gtest_add_tests",
    "catch_discover_tests",
    "doctest_discover_tests",
)
_DOWNLOADS = ("fetchcontent_declare", "cpmaddpackage", "cpmfindpackage")
# How a test program that ctest does not know of writes JUnit XML, by its framework.
_JUNIT_OPTIONS = {
    "gtest": '--gtest_output=xml:"$REPORTS/{}.xml"',
    "doctest": '--reporters=junit --out="$REPORTS/{}.xml"',
    "catch": '--reporter junit --out "$REPORTS/{}.xml"',
}
MAX_TEST_PROGRAMS = 8


def read(repo: Repository) -> Build | None:
    top = next((place for place in _PLACES if repo.has(joined(place, "CMakeLists.txt"))), None)
    if top is None:
        return None
    walk, output = Walk(repo, top, functools.partial(_setting, repo)), build_folder(repo)
    project = walk.variables.get("CMAKE_PROJECT_NAME", "")
    targets = _targets(walk, project)
    fetched = {name: provider(Need("CMake package", name)) for name in _downloaded(walk)}
    # Release without NDEBUG keeps assertions in tests, and low optimisation keeps the build short.
    options = ["-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_C_FLAGS_RELEASE=-O1"]
    options += ["-DCMAKE_CXX_FLAGS_RELEASE=-O0"] if has_cpp(repo) else []
    options += [f"-D{name}={'ON' if on else 'OFF'}" for name, on in walk.chosen.items() if is_plain(name)]
    options += _instead_of_downloads(walk, [name for name, package in fetched.items() if package])
    compile = [f"cmake --build {output} {JOBS}"]
    compile += [f"{compile[0]} --target {name}" for name in _test_builders(walk)[:1]]
    return Build(
        system="cmake",
        manifest=joined(top, "CMakeLists.txt"),
        project=project,
        tools=("cmake",),
        needs=(*_needs(walk), *(Need("CMake package", name) for name in fetched)),
        configure=command_line(f"cmake -S {top or '.'} -B {output}", options),
        compile="\n".join(compile),
        install=f"cmake --install {output}" if _named(walk, "install") else "",
        output=output,
        targets=tuple(targets.values()),
        suites=tuple(_suites(repo, walk, output)),
        end_to_end=tuple(_end_to_end(repo, walk, output, targets, project)),
    )


def _setting(repo: Repository, option: str, project: str) -> bool | None:
    """A test framework comes from Debian rather than a download, but the checkout's own copy is best."""
    system = re.fullmatch(r"(?i)(?:.*_)?(?:system|external)_(\w+)", option)
    if system and is_test_framework(library_called(system[1])):
        return None if repo.glob(f"*/{system[1]}*.h*", "*/gtest.h") else True
    return wanted_setting(option, project)


def _named(walk: Walk, *names: str) -> list[Call]:
    return [
        call
        for call in walk.calls
        if call.name in names and (call.arguments or call.name == "enable_testing")
    ]


def _source(call: Call) -> Source:
    return Source(path=call.path, line=call.line, note="cmake")


def _after(words: list[str], keyword: str) -> list[str]:
    return words[words.index(keyword) + 1 :] if keyword in words else []


def _targets(walk: Walk, project: str) -> dict[str, Target]:
    """By the name that CMake code uses, which need not be the file's."""
    installed = {name for call in _named(walk, "install") for name in _after(call.arguments, "TARGETS")}
    renamed = {
        name: given[0]
        for call in _named(walk, "set_target_properties", "set_property")
        for given in [_after(call.arguments, "OUTPUT_NAME") or _after(call.arguments, "RUNTIME_OUTPUT_NAME")]
        for name in (call.arguments if given else [])
    }
    targets: dict[str, Target] = {}
    for call in _named(walk, "add_executable", "add_library"):
        name, file = call.arguments[0], renamed.get(call.arguments[0], call.arguments[0])
        is_virtual = {"INTERFACE", "ALIAS", "IMPORTED", "OBJECT", "EXCLUDE_FROM_ALL"} & set(call.arguments)
        places = [joined(call.folder, word) for word in call.arguments[1:] if matches(SOURCE, word)]
        is_aside = is_incidental(f"{call.folder}/{name}", places) and not is_namesake(file, project)
        if is_plain(file) and not is_virtual and not is_aside:
            kind = "program" if call.name == "add_executable" else "library"
            target = Target(
                kind=kind, name=file, source=_source(call), installed=name in installed, certain=call.certain
            )
            targets.setdefault(name, target)
    return targets


def _needs(walk: Walk) -> Iterator[Need]:
    for call in _named(walk, "find_package", "pkg_check_modules", "pkg_search_module"):
        name, *rest = call.arguments
        words = [re.split(r"[<>=]", word)[0] for word in rest if not word.isupper()]
        if call.name != "find_package":
            needs = [
                Need("pkg-config module", word) for word in words[: 1 if "search" in call.name else None]
            ]
        elif name.startswith("Python") and not re.search("Development|Libs", " ".join(call.arguments)):
            needs = [Need("program", "python3")]
        else:
            prefix = "boost_" if name == "Boost" else name
            parts = [
                prefix + word for word in words if word[:1].isalpha() and name.startswith(("Boost", "Qt"))
            ]
            needs = [Need("CMake package", each) for each in (name, *parts)]
        yield from (need for need in needs if "REQUIRED" in rest or is_test_framework(provider(need)))


def _downloaded(walk: Walk) -> list[str]:
    names = ((_after(call.arguments, "NAME") or call.arguments)[0] for call in _named(walk, *_DOWNLOADS))
    return [name for text in names if is_plain(name := re.split(r"[@#]", posixpath.basename(text))[0])]


def _instead_of_downloads(walk: Walk, packaged: list[str]) -> Iterator[str]:
    for name in dict.fromkeys(packaged):
        if library_called(name) == "libgtest-dev":  # Debian ships its sources, for just this use.
            yield f"-DFETCHCONTENT_SOURCE_DIR_{name.upper()}=/usr/src/googletest"
    if any(library_called(name) != "libgtest-dev" for name in packaged):
        uses_cpm = _named(walk, *_DOWNLOADS[1:])
        yield "-DCPM_USE_LOCAL_PACKAGES=ON" if uses_cpm else "-DFETCHCONTENT_TRY_FIND_PACKAGE_MODE=ALWAYS"


def _test_builders(walk: Walk) -> list[str]:
    """Targets that only build tests which the default target leaves out."""
    return [
        call.arguments[0]
        for call in _named(walk, "add_custom_target")
        if re.fullmatch(
            r"(?i)(build|all)[_-]?(unit[_-]?)?tests|(unit[_-]?)?tests|testprogs", call.arguments[0]
        )
        and call.arguments[1:2] in ([], ["DEPENDS"])
        and "COMMAND" not in call.arguments
        and call.certain
    ]


def _ctest(walk: Walk, output: str) -> str:
    """ctest sees tests only below the folder that switched testing on."""
    switches = [
        *_named(walk, "enable_testing"),
        *(c for c in _named(walk, "include") if c.arguments == ["CTest"]),
    ]
    folder = min((call.folder for call in switches), key=len, default=walk.top)
    place = shlex.quote(joined(output, posixpath.relpath(f"/{folder}", f"/{walk.top}").lstrip("./")))
    return f'ctest --test-dir {place} --output-on-failure --timeout 600 --output-junit "$REPORTS/ctest.xml"'


def _suites(repo: Repository, walk: Walk, output: str) -> Iterator[Check]:
    programs = [c for c in _named(walk, "add_executable") if matches(TESTS, f"{c.folder}/{c.arguments[0]}")]
    programs = [
        c for c in programs if is_plain(c.arguments[0]) and not matches("fuzz|bench", c.path + c.arguments[0])
    ]
    runners = [
        c
        for c in _named(walk, "add_custom_target")
        if c.arguments[0] in ("check", "test", "run_tests", "run-tests")
    ]
    if declared := _named(walk, *_DECLARES_TESTS) or (
        _named(walk, "enable_testing") if not programs + runners else []
    ):
        yield Check(
            name="ctest",
            kind="unit",
            command=_ctest(walk, output),
            report="ctest",
            source=_source(declared[0]),
        )
    elif runners:
        command = f"cmake --build {output} --target {runners[0].arguments[0]}"
        yield Check(
            name=f"cmake target {runners[0].arguments[0]}",
            kind="unit",
            command=command,
            report="auto",
            source=_source(runners[0]),
        )
    else:
        for name, call in list({call.arguments[0]: call for call in programs}.items())[:MAX_TEST_PROGRAMS]:
            text = "".join(repo.text(joined(call.folder, word).lstrip("/")) for word in call.arguments[1:])
            option = next(
                (o for key, o in _JUNIT_OPTIONS.items() if re.search(rf"#\s*include\s*.\S*{key}", text)), ""
            )
            command = f'"$(find {output} -type f -name {name} -print -quit)" {option.format(name)}'.strip()
            yield Check(name=name, kind="unit", command=command, report="auto", source=_source(call))


def _end_to_end(
    repo: Repository, walk: Walk, output: str, targets: dict[str, Target], project: str
) -> Iterator[EndToEnd]:
    settings = {call.arguments[0]: call.arguments for call in _named(walk, "set_tests_properties")}
    for key, target in targets.items():
        if target.kind != "program" or not (target.installed or is_namesake(target.name, project)):
            continue
        given: dict[str, Call] = {}  # Tests that CMake gives the program to. Others may only name it.
        scripted: dict[str, Call] = {}
        for call in _named(walk, "add_test"):
            name = (_after(call.arguments, "NAME") or call.arguments)[0]
            command = _after(call.arguments, "COMMAND") or call.arguments[1:]
            if _is_given(command, settings.get(name, []), key, target.name):
                given.setdefault(name, call)
            elif any(
                drives(repo, joined(call.folder, word).lstrip("/"), target.name) for word in command[:3]
            ):
                scripted.setdefault(name, call)
        tests = given or scripted
        if names := list(filter(is_plain, tests))[:MAX_TESTS]:
            chosen = shlex.quote("^(" + "|".join(re.sub(r"[.+]", r"\\\g<0>", name) for name in names) + ")$")
            yield EndToEnd(
                program=target.name,
                command=f"{_ctest(walk, output)} -R {chosen}",
                report="ctest",
                source=_source(tests[names[0]]),
            )


def _is_given(command: list[str], settings: list[str], key: str, name: str) -> bool:
    program = rf"\$<TARGET_FILE:{re.escape(key)}>|{UNKNOWN}\S*/{re.escape(name)}$"
    if command and (command[0] == key or re.match(program, command[0])):
        return len(command) > 1 and not only_asks_for_help(command[1]) and "WILL_FAIL" not in settings
    return any(re.search(program, word) for word in command + settings)
