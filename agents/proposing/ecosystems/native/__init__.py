"""C and C++ projects: CMake, autotools, Meson and Make."""

from collections.abc import Iterable, Iterator

from .....events.errors import BadInput
from .....events.values import Check, Remedy, Step
from ....reading.repository import Repository
from ...ecosystem import APT_INSTALL, Ecosystem, Failure, Program, Recipe
from . import artefacts, dependencies
from .build import COMPILE, COMPILERS, CONFIGURE, INSTALL, Build
from .choice import chosen_build, claim
from .end_to_end import integration_checks
from .examples import example_checks
from .remedies import remedies

_INVENTORY = r"dpkg-query -W -f '${Package}==${Version}\n' | grep -E '^(gcc|cmake|meson|autoconf|.*-dev)=='"


class Native:
    name = "native"

    def claims(self, repo: Repository) -> int:
        return claim(repo)

    def recipe(self, repo: Repository) -> Recipe:
        build = _build(repo)
        return Recipe(
            steps=tuple(_steps(build)),
            packages=dependencies.packages(repo, build),
            disable=artefacts.disable(repo, build),
            inventory=_INVENTORY,
        )

    def checks(self, repo: Repository) -> Iterable[Check]:
        build = _build(repo)
        return [
            *artefacts.install_checks(repo, build),
            *build.suites,
            *example_checks(repo, build),
            *integration_checks(build),
        ]

    def programs(self, repo: Repository) -> Iterable[Program]:
        return artefacts.programs(repo, _build(repo))

    def remedies(self, repo: Repository, failure: Failure) -> Iterable[Remedy]:
        return remedies(repo, _build(repo), failure)


def _build(repo: Repository) -> Build:
    if build := chosen_build(repo):
        return build
    raise BadInput(
        "No CMakeLists.txt, configure.ac, meson.build or Makefile is here. Name the project's subfolder."
    )


def _steps(build: Build) -> Iterator[Step]:
    yield COMPILERS
    if build.tools:
        yield Step(
            name=build.system,
            layer="system",
            command=f"{APT_INSTALL} {' '.join(build.tools)}",
            why="the build system",
        )
    install = f"{build.install}\nldconfig" if build.install else ""
    for name, command in ((CONFIGURE, build.configure), (COMPILE, build.compile), (INSTALL, install)):
        if command:
            yield Step(name=name, layer="project", command=command, why=build.manifest)


ECOSYSTEM: Ecosystem = Native()
