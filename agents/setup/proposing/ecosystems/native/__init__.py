"""C and C++ projects: CMake, autotools, Meson and Make."""

import re
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from ......events.errors import BadInput
from ......events.observations import Observation
from ......events.values import Cause, Check, Source
from .....reading.c_sources import TESTS, matches
from .....reading.repository import Repository
from ...debian.catalogue import usual_package
from ...debian.unwanted import is_own_copy
from ...ecosystem import Call, Ecosystem, Failure, RepairedPlan, Role, with_role
from ...plan import Package, Plan, Stage, Toolchain, command, packages
from ...rendering import COMPILERS
from . import artefacts, make
from .build import COMPILE, CONFIGURE, INSTALL, Build, is_namesake, is_plain, missing_libraries
from .choice import chosen_build, claim
from .end_to_end import integration_checks
from .examples import example_checks
from .repairs import repairs

_INVENTORY = r"dpkg-query -W -f '${Package}==${Version}\n' | grep -E '^(gcc|cmake|meson|autoconf|.*-dev)=='"
_BUILD_FILES = ("CMakeLists.txt", "meson.build", "Makefile.am", "Makefile")
_COMPANIONS = {"libgtest-dev": ["libgmock-dev"], "autopoint": ["gettext"]}
_TESTS = re.compile(r"ctest|meson test|(g?make|ninja|cmake --build) (.* )?(dist)?(check|test)[\w-]*( |$)")
_BUILDS = re.compile(
    r"(cmake|meson|ninja|g?make|configure|autoreconf|(autogen|bootstrap|buildconf)(\.sh)?)( |$)"
)


class Native(Ecosystem):
    name = "native"

    def claims(self, repo: Repository) -> int:
        return claim(repo)

    def role(self, repo: Repository, call: Call) -> Role | None:
        if _TESTS.match(call.line):
            return "test"
        # The build gets a folder of its own, whichever the recipe makes.
        is_folder = re.match(r"(mkdir|cmake -E make_directory) .*(?i:build)", call.line)
        return (
            "build"
            if _BUILDS.match(call.line.removeprefix("bash ").removeprefix("sh ").removeprefix("./"))
            or is_folder
            else None
        )

    def plan(self, repo: Repository, calls: Sequence[Call]) -> Plan:
        build = _build(repo, calls)
        tools = Toolchain(name=build.system, layer="system", why="the build system", debian=build.tools)
        install = (*build.install, command("ldconfig")) if build.install else ()
        stages = ((CONFIGURE, build.configure), (COMPILE, build.compile), (INSTALL, install))
        env = next((call.env for call in with_role(calls, "test")), dict[str, str]())
        return Plan(
            toolchains=(COMPILERS, tools) if build.tools else (COMPILERS,),
            packages=tuple(_packages(repo, build)),
            stages=tuple(
                Stage(name=name, why=build.manifest, commands=each, is_build=True) for name, each in stages
            ),
            suites=tuple(replace(suite, runner=suite.runner.having(**env)) for suite in build.suites),
            checks=(artefacts.install_check(repo, build),),
            disable=artefacts.disable(repo, build),
            inventory=_INVENTORY,
            discovery=artefacts.discovery(repo, build),
        )

    def builds(self, repo: Repository, folder: str) -> bool:
        """A subfolder is part of the build if a build file above it names it."""
        if folder == ".":
            return True
        above = [folder.rsplit("/", up)[0] + "/" for up in range(1, folder.count("/") + 1)]
        text = "\n".join(repo.text(f"{place}{name}") for place in ("", *above) for name in _BUILD_FILES)
        name = re.escape(folder.rpartition("/")[2])
        return bool(re.search(rf"(?i)(subdir|\$\(MAKE\)|\bcd ).*(?<![\w-]){name}(?![\w-])", text))

    def widened(self, repo: Repository, plan: Plan, tests: Sequence[Call], apart: Sequence[str]) -> Plan:
        for suite in make.further_suites(repo, plan.suites, tests):
            plan = plan.using(suite)
        return plan

    def examples(self, repo: Repository, plan: Plan, seen: Observation) -> Iterable[Check]:
        build = _planned(repo, plan)
        # A helper that the build runs, or one that only the tests use, is not the product.
        products = [
            one.name
            for one in seen.programs
            if one.name == one.command or is_namesake(one.name, build.project)
        ]
        return [*example_checks(repo, build, seen.libraries), *integration_checks(repo, plan, products)]

    def foresee(self, repo: Repository, plan: Plan, failure: Failure) -> Iterator[Cause]:
        if failure.step in (CONFIGURE, COMPILE) and not failure.passed:
            build = _planned(repo, plan)
            yield from build.needs
            yield from (Cause(kind="dependency", name=name) for name in missing_libraries(repo))
            if not failure.causes and is_plain(build.project):
                yield Cause(kind="build dependencies of", name=build.project.lower())

    def repairs(self, repo: Repository, plan: Plan, failure: Failure) -> Iterable[RepairedPlan]:
        return repairs(repo, _planned(repo, plan), plan, failure)


def _build(repo: Repository, calls: Sequence[Call]) -> Build:
    if build := chosen_build(repo, calls):
        return build
    raise BadInput(
        "No CMakeLists.txt, configure.ac, meson.build or Makefile is here. Name the project's subfolder."
    )


def _planned(repo: Repository, plan: Plan) -> Build:
    """The build system that the plan uses, which the recipe may have chosen."""
    first = plan.command(CONFIGURE)
    words = tuple(first.words[0].split()) if first else ("make",)
    return _build(repo, [Call(words=words, folder=repo.folder, source=Source())])


def _packages(repo: Repository, build: Build) -> Iterator[Package]:
    """Those to install before the first attempt. What they miss, a failure will name."""
    for name in dict.fromkeys(filter(None, map(usual_package, build.needs))):
        if name not in (*COMPILERS.debian, *build.tools) and not is_own_copy(repo, name):
            yield from packages([name, *_COMPANIONS.get(name, ())], build.manifest)
    if build.suites:  # Builds drop such tests in silence if they find no interpreter.
        yield from (Package(name="python3", why=path) for path in repo.glob("*.py") if matches(TESTS, path))


ECOSYSTEM = Native()
