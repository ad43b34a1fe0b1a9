"""Repairs for C and C++ builds: old code under a new toolchain, and tests that were left out."""

import re
import shlex
from collections.abc import Iterator

from .....events.values import Remedy, Remove, Step
from ....observing.signs import build_warnings
from ....reading.c_sources import has_cpp
from ....reading.repository import Repository
from ...debian.catalogue import Need, guesses
from ...debian.needs import certain_needs, clipped, complaints, mentioned
from ...debian.remedies import remedies as system_remedies
from ...debian.remedies import supply
from ...ecosystem import Failure, change_step, install_packages
from .artefacts import finder
from .autotools import BUILD_TESTS, bootstraps
from .build import COMPILE, COMPILERS, CONFIGURE, INSTALL, JOBS, Build, is_plain

# A message, the flags that answer it for C and for C++, and why.
_STRICTNESS = (
    (r"\[-Werror[=\]]|warnings being treated as errors", "-w", "-w", "new warnings are fatal"),
    (r"error: .*\[-W(implicit-|int-conversion|incompatible-pointer-types|return-mismatch)",
     "-fpermissive", "", "GCC 14 rejects older C"),
    (r"error: .*\[-fpermissive\]", "", "-fpermissive", "GCC rejects older C++"),
    (r"multiple definition of", "-fcommon", "", "older C defines variables in headers"),
    (r"(error|note): .*u?int(\d+|ptr)_t.{0,40}(does not name|not (been )?declared|not a member|<cstdint>)",
     "", "-include cstdint", "<cstdint> is not included"),
    (r"numeric_limits.{1,3} is not a member", "", "-include limits", "<limits> is not included"),
    (r"is defined in header .<algorithm>|.(find|find_if|sort|remove_if|transform|any_of). is not a member",
     "", "-include algorithm", "<algorithm> is not included"),
    (r"C\+\+17 does not allow|reference to .byte. is ambiguous", "", "-std=gnu++14", "it predates C++17"),
    (r"recompile with -fPI[CE]", "-fPIC", "-fPIC", "a shared library needs position-independent code"),
)  # fmt: skip
# Where each build system takes compiler flags, for C and for C++.
_FLAG_SETTINGS = {
    "cmake": ("-DCMAKE_C_FLAGS_RELEASE", "-DCMAKE_CXX_FLAGS_RELEASE"),
    "autotools": ("CFLAGS", "CXXFLAGS"),
    "meson": ("-Dc_args", "-Dcpp_args"),
    "make": ("CC", "CXX"),  # A Makefile's own CFLAGS must survive.
}
_CMAKE_OPTIONS = (
    (
        r"Compatibility with CMake < 3\.5 has been removed",
        "-DCMAKE_POLICY_VERSION_MINIMUM=3.5",
        "old CMake code",
    ),
    (
        r"C\+\+ versions less than C\+\+1[47] are not supported|requires? (at least )?C\+\+1[47]",
        "-DCMAKE_CXX_STANDARD=17",
        "a library needs a newer C++",
    ),
)
_NO_DOWNLOADS = r" (\\\n +)?(-DFETCHCONTENT_\S+|-DCPM_USE_LOCAL_PACKAGES=ON|--wrap-mode=nodownload)"
_TESTS_ON = r"(?i) (\\\n +)?(-D[\w-]*test[\w-]*=(ON|true|enabled)|--enable-[\w-]*test[\w-]*)"
_DEBIAN_MODULES = {
    "distutils": "setuptools",
    "pkg_resources": "pkg-resources",
    "mako": "mako",
    "elftools": "pyelftools",
}
_CHECK_FRAMEWORK = r"(?i)\bcheck\b.{0,20}(not found|>=|framework)|find check"
_UNBUILT = r"(?m)Unable to find executable: \S*?([^/\s]+?)(?:_NOT_BUILT)?$"
_RACE = r"No such file|No rule to make|file truncated"
_STALE_CONFIGURE = r"missing.*(aclocal|auto\w+)|Version mismatch"
_OUT_OF_MEMORY = r"Killed signal terminated program|virtual memory exhausted"


def remedies(repo: Repository, build: Build, failure: Failure) -> Iterator[Remedy]:
    step, text = failure.step, clipped(failure.output)
    if step and step.name not in (CONFIGURE, COMPILE, INSTALL):
        return
    if step and failure.passed:
        yield from _for_disabled_tests(repo, failure, text)
        return
    if failure.check and not failure.check.name.endswith(tuple(suite.name for suite in build.suites)):
        return
    if not failure.passed:
        yield from _for_strictness(repo, build, failure, text)
    yield from _for_python_modules(failure, text)
    if step is None:
        yield from _for_unbuilt_tests(build, failure, text)
        return
    # What follows is tried blindly, so a missing package that the output names goes first.
    yield from system_remedies(repo, failure)
    yield from _other_ways(repo, build, failure, step, text)


def _for_disabled_tests(repo: Repository, failure: Failure, text: str) -> Iterator[Remedy]:
    lines = text.splitlines()
    for warning in build_warnings(text):
        at = next((at for at, line in enumerate(lines) if " ".join(line.split()).startswith(warning)), 0)
        sought = [line for line in lines[max(0, at - 3) : at] if line.endswith("... no") or complaints(line)]
        for line in (warning, *reversed(sought)):
            line = re.sub(r"(?<= )-l|\.pc\b", lambda found: "lib" * (found[0] == "-l"), line)
            needs = certain_needs(line) + mentioned(line, "library", "program")
            needs += [Need("library", "check")] if re.search(_CHECK_FRAMEWORK, line) else []
            yield from supply(repo, failure, needs)


def _for_strictness(repo: Repository, build: Build, failure: Failure, text: str) -> Iterator[Remedy]:
    names = (COMPILE, COMPILERS.name) if build.system == "make" else (CONFIGURE,)
    step = next(filter(None, map(failure.step_named, names)), None)
    if step is None:
        return
    for pattern, *flags, reason in _STRICTNESS:
        given = zip(_FLAG_SETTINGS[build.system], flags if has_cpp(repo) else flags[:1], strict=False)
        additions = {name: flag for name, flag in given if flag}
        if not additions or not re.search(pattern, text):
            continue
        if build.system == "make":
            yield change_step(step, reason, MAKEFLAGS=_make_flags(step.env.get("MAKEFLAGS", ""), additions))
        else:
            yield change_step(step, reason, _with_flags(step.command, additions))
    for pattern, option, reason in _CMAKE_OPTIONS if build.system == "cmake" else ():
        if re.search(pattern, text):
            yield change_step(step, reason, f"{step.command} {option}")


def _with_flags(command: str, additions: dict[str, str]) -> str:
    for name, flag in additions.items():
        found = re.search(rf"(?<= ){name}=('[^']*'|\S+)", command)
        value = shlex.quote(" ".join([*shlex.split(found[1] if found else ""), flag]))
        command = command.replace(found[0], f"{name}={value}", 1) if found else f"{command} {name}={value}"
    return command


def _make_flags(old: str, additions: dict[str, str]) -> str:
    """Every later make must see the flags: one that failed to compile would pass for a negative control."""
    values = dict(re.findall(r"(\w+)=((?:\\ |\S)+)", old))
    for name, flag in additions.items():
        start = values.get(name, "cc" if name == "CC" else "c++")
        values[name] = "\\ ".join([start, *flag.split()])
    return " ".join(f"{name}={value}" for name, value in values.items())


def _for_python_modules(failure: Failure, text: str) -> Iterator[Remedy]:
    """Generators and test drivers run under Debian's own Python."""
    for module in list(dict.fromkeys(re.findall(r"No module named '?(\w+)", text)))[:2]:
        for package in guesses(Need("program", f"python3-{_DEBIAN_MODULES.get(module, module)}")):
            yield install_packages(
                failure,
                [package],
                f"missing Python module {module}",
                f"/usr/bin/python3 -c 'import {module}'",
            )


def _for_unbuilt_tests(build: Build, failure: Failure, text: str) -> Iterator[Remedy]:
    """CMake projects often keep their test programs out of the default target."""
    names = list(filter(is_plain, dict.fromkeys(re.findall(_UNBUILT, text))))
    if names and build.system == "cmake" and (step := failure.step_named(COMPILE)):
        line = f"cmake --build {build.output} {JOBS} --target {' '.join(names)}"
        yield change_step(step, "test programs are not built by default", f"{step.command}\n{line}")


def _other_ways(repo: Repository, build: Build, failure: Failure, step: Step, text: str) -> Iterator[Remedy]:
    if step.name == INSTALL:
        yield _without_install(repo, build, step)
        return
    may_race = build.system in ("make", "autotools") and re.search(_RACE, text)
    if JOBS in step.command and (may_race or re.search(_OUT_OF_MEMORY, text)):
        yield change_step(step, "the build fails in parallel", step.command.replace(f" {JOBS}", " -j1"))
    configure = failure.step_named(CONFIGURE)
    if configure is None:
        return
    if "./configure: Permission denied" in text:
        command = configure.command.replace("./configure", "bash ./configure")
        yield change_step(configure, "configure is not executable", command)
    if build.system == "autotools" and (step.name == CONFIGURE or re.search(_STALE_CONFIGURE, text)):
        options = configure.command[configure.command.rfind("./configure") :]
        for way in bootstraps(repo)[1:]:
            yield change_step(configure, f"configure is made by {way}", f"{way}\n{options}")
    for option in re.findall(r"(?m)^configure: error: .*(?:\n.+)?(--(?:disable|without)-[\w-]+)", text)[:1]:
        if "test" not in option:
            yield change_step(configure, f"configure suggests {option}", f"{configure.command} {option}")
    if re.search(_NO_DOWNLOADS, configure.command):
        yield change_step(
            configure, "Debian's libraries do not fit", re.sub(_NO_DOWNLOADS, "", configure.command)
        )
    # Last of all, a project whose tests do not build can still be installed.
    if BUILD_TESTS in step.command:
        yield change_step(step, "the tests do not build", step.command.replace(f"\n{BUILD_TESTS}", ""))
    elif re.search(_TESTS_ON, configure.command):
        yield change_step(configure, "the tests do not build", re.sub(_TESTS_ON, "", configure.command))


def _without_install(repo: Repository, build: Build, step: Step) -> Remedy:
    reason = "the project's own installation fails"
    names = dict.fromkeys(t.name for t in build.targets if t.kind == "program" and t.installed and t.certain)
    if not names:
        return Remedy(key="native:no install", reason=reason, edits=(Remove(name=step.name),))
    links = (f'ln -sf "$({finder(repo, build, name)})" /usr/local/bin/' for name in names)
    return change_step(step, reason, "\n".join(links))
