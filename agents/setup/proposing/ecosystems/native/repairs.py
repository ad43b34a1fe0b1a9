"""Repairs for C and C++ builds: old code under a new toolchain, and other ways to configure."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from .....observing.text import clipped_lines
from .....reading.c_sources import has_cpp
from .....reading.repository import Repository
from ...ecosystem import Failure, RepairedPlan
from ...plan import Plan, Stage, command
from .autotools import BOOTSTRAP, BUILD_TESTS, bootstraps
from .build import COMPILE, CONFIGURE, INSTALL, JOBS, Build, is_plain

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
_UNBUILT = r"(?m)Unable to find executable: \S*?([^/\s]+?)(?:_NOT_BUILT)?$"
_RACE = r"No such file|No rule to make|file truncated"
_STALE_CONFIGURE = r"missing.*(aclocal|auto\w+)|Version mismatch"
_OUT_OF_MEMORY = r"Killed signal terminated program|virtual memory exhausted"
_NO_DOWNLOADS = r"-DFETCHCONTENT_\S+|-DCPM_USE_LOCAL_PACKAGES=ON|--wrap-mode=nodownload"
_TESTS_ON = r"(?i:-D[\w-]*test[\w-]*=(ON|true|enabled)|--enable-[\w-]*test[\w-]*)"


def repairs(repo: Repository, build: Build, plan: Plan, failure: Failure) -> Iterator[RepairedPlan]:
    text = "\n".join(clipped_lines(failure.output))
    if not failure.suite and (failure.passed or failure.step not in (CONFIGURE, COMPILE, INSTALL)):
        return
    if not failure.passed:
        yield from _for_strictness(repo, build, plan, text)
    if failure.step == INSTALL:
        yield RepairedPlan("the project's own installation fails", plan.without(INSTALL))
    elif failure.step:
        yield from _other_ways(repo, build, plan, failure.step, text)
    elif build.system == "cmake" and (
        names := list(filter(is_plain, dict.fromkeys(re.findall(_UNBUILT, text))))
    ):
        # CMake projects often keep their test programs out of the default target.
        changed = plan.changing(
            COMPILE, lambda old: [old, replace(old.adding("--target", *names), tag=BUILD_TESTS)]
        )
        yield RepairedPlan(f"{names[0]} is not built by default", changed)


def _for_strictness(repo: Repository, build: Build, plan: Plan, text: str) -> Iterator[RepairedPlan]:
    for pattern, *flags, reason in _STRICTNESS:
        changed = plan
        for setting, flag in zip(
            _FLAG_SETTINGS[build.system], flags if has_cpp(repo) else flags[:1], strict=False
        ):
            if flag and re.search(pattern, text):
                changed = _with_flag(changed, build, setting, flag)
        yield RepairedPlan(reason, changed)
    for pattern, option, reason in _CMAKE_OPTIONS if build.system == "cmake" else ():
        if re.search(pattern, text):
            yield RepairedPlan(reason, plan.adding(CONFIGURE, option))


def _with_flag(plan: Plan, build: Build, setting: str, flag: str) -> Plan:
    if build.system != "make":
        return plan.changing(CONFIGURE, lambda old: old.extending(setting, flag))
    # Every later make must see the flags: one that failed to compile would pass for a negative control.
    stage = plan.stage(COMPILE) or Stage(name=COMPILE, why=build.manifest)
    values = dict(re.findall(r"(\w+)=((?:\\ |\S)+)", stage.env.get("MAKEFLAGS", "")))
    values[setting] = "\\ ".join([values.get(setting, "cc" if setting == "CC" else "c++"), *flag.split()])
    return plan.using(stage).setting(
        COMPILE, MAKEFLAGS=" ".join(f"{name}={value}" for name, value in values.items())
    )


def _other_ways(repo: Repository, build: Build, plan: Plan, step: str, text: str) -> Iterator[RepairedPlan]:
    def configuring(reason: str, without: str) -> RepairedPlan:
        return RepairedPlan(reason, plan.changing(CONFIGURE, lambda old: old.without(without)))

    if re.search(_OUT_OF_MEMORY, text) or (build.system in ("make", "autotools") and re.search(_RACE, text)):
        yield RepairedPlan(
            "the build fails in parallel",
            plan.changing(COMPILE, lambda old: old.without(re.escape(JOBS)).adding("-j1")),
        )
    if "./configure: Permission denied" in text:
        yield RepairedPlan(
            "configure is not executable",
            plan.changing(CONFIGURE, lambda old: replace(old, words=("bash", *old.words))),
        )
    if build.system == "autotools" and (step == CONFIGURE or re.search(_STALE_CONFIGURE, text)):
        for way in bootstraps(repo)[1:]:
            first = command(way, tag=BOOTSTRAP)
            changed = plan.changing(BOOTSTRAP, lambda _: []).changing(
                CONFIGURE, lambda old, first=first: [first, old]
            )
            yield RepairedPlan(f"configure is made by {way}", changed)
    for option in re.findall(r"(?m)^configure: error: .*(?:\n.+)?(--(?:disable|without)-[\w-]+)", text)[:1]:
        if "test" not in option:
            yield RepairedPlan(f"configure suggests {option}", plan.adding(CONFIGURE, option))
    yield configuring("Debian's libraries do not fit", _NO_DOWNLOADS)
    # Last of all, a project whose tests do not build can still be installed.
    if plan.command(BUILD_TESTS) and step == COMPILE:
        yield RepairedPlan("the tests do not build", plan.changing(BUILD_TESTS, lambda _: []))
    else:
        yield configuring("the tests do not build", _TESTS_ON)
