"""Whether a repository is a C or C++ project, and which of its build systems to use."""

import re
from collections.abc import Sequence

from .....reading.c_sources import NOT_OWN, code_files, matches
from .....reading.ci import ci_commands
from .....reading.repository import Repository, once
from ...ecosystem import Call
from . import autotools, cmake, make, meson
from .build import Build

_USED_BY = {"cmake": r"^(cmake|ctest)", "autotools": r"^(\S*/)?configure", "meson": "^meson", "make": "(?!)"}
_OTHER_MANIFESTS = (
    "setup.py",
    "pyproject.toml",
    "package.json",
    "Cargo.toml",
    "go.mod",
    "pom.xml",
    "build.gradle*",
    "*.gemspec",
    "config.m4",
)
_OTHER_CODE = r"\.(pyx?|[cm]?[jt]sx?|rs|go|java|kt|scala|rb|php|cs|swift)$"
_BUILT_BY_ANOTHER = r"scikit.build|skbuild|mesonpy|py.build.cmake|cmeel|cmake-js|CMakeExtension|CMakeBuild"
_ALWAYS_BUILDS_FOR_PYTHON = re.compile(r"(?m)^\w+ *= *import\('python'\)")


def chosen_build(repo: Repository, recipe: Sequence[Call] = ()) -> Build | None:
    """The recipe's. Otherwise a build with tests beats one without, and a generated one a bare Makefile."""
    if not code_files(repo):
        return None
    builds = [build for system in (cmake, autotools, meson, make) if (build := system.read(repo, recipe))]
    if any(build.system == "autotools" for build in builds):
        builds = [build for build in builds if build.system != "make"]
    usage = "\n".join([call.line for call in recipe] or [one.text for one in ci_commands(repo)])

    def merit(build: Build) -> tuple[bool, ...]:
        is_used = bool(re.search(_USED_BY[build.system], usage, re.MULTILINE))
        return bool(build.suites), is_used, "/" not in build.manifest, build.system != "make"

    return max(builds, key=merit, default=None)


@once
def claim(repo: Repository) -> int:
    build = chosen_build(repo)
    if build is None:
        return 0
    ours = len(code_files(repo))
    theirs = sum(matches(_OTHER_CODE, path) and not matches(NOT_OWN, path) for path in repo.paths)
    manifests = [path for path in repo.glob(*_OTHER_MANIFESTS) if "/" not in path]
    if not re.search(
        r"build-backend|\[(project|tool\.poetry)", repo.text("pyproject.toml")
    ):  # Only settings.
        manifests = [path for path in manifests if path != "pyproject.toml"]
    if not manifests:
        return ours if build.system != "make" or ours * 4 >= theirs else 0
    if any(re.search(_BUILT_BY_ANOTHER, repo.text(path)) for path in manifests):
        is_the_packages_own = _ALWAYS_BUILDS_FOR_PYTHON.search(repo.text(build.manifest))
        return ours if build.suites and ours > 2 * theirs and not is_the_packages_own else 0
    stands_alone = build.system != "make" or build.install
    return ours if stands_alone and ours * (1 if build.system == "make" else 2) > theirs else 0
