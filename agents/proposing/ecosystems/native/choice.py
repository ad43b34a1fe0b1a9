"""Whether a repository is a C or C++ project, and which of its build systems to use."""

import re

from ....reading.c_sources import VENDORED, code_files, matches
from ....reading.ci import ci_commands
from ....reading.repository import Repository, once
from . import autotools, cmake, make, meson
from .build import Build

_USED_BY = {"cmake": r"\bcmake\b", "autotools": r"/configure\b", "meson": r"\bmeson\b", "make": r"(?!)"}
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


@once
def chosen_build(repo: Repository) -> Build | None:
    """A build with tests beats one without, and a generated one beats a bare Makefile. CI breaks ties."""
    if not code_files(repo):
        return None
    builds = [build for system in (cmake, autotools, meson, make) if (build := system.read(repo))]
    if any(build.system == "autotools" for build in builds):
        builds = [build for build in builds if build.system != "make"]
    usage = "\n".join(snippet.text for snippet in ci_commands(repo)) if builds[1:] else ""
    usage += repo.text("INSTALL") if builds[1:] else ""

    def merit(build: Build) -> tuple[bool, bool, bool, int]:
        is_at_top = "/" not in build.manifest
        return (
            bool(build.suites),
            is_at_top,
            build.system != "make",
            len(re.findall(_USED_BY[build.system], usage)),
        )

    return max(builds, key=merit, default=None)


def claim(repo: Repository) -> int:
    build = chosen_build(repo)
    if build is None:
        return 0
    ours = len(code_files(repo))
    theirs = sum(matches(_OTHER_CODE, path) and not matches(VENDORED, path) for path in repo.paths)
    manifests = [path for path in repo.glob(*_OTHER_MANIFESTS) if "/" not in path]
    if not manifests:
        return ours if build.system != "make" or ours * 4 >= theirs else 0
    if any(re.search(_BUILT_BY_ANOTHER, repo.text(path)) for path in manifests):
        return ours if build.suites and ours > 2 * theirs else 0
    stands_alone = build.targets or (build.suites and build.system != "make")
    return ours if stands_alone and ours * (1 if build.system == "make" else 2) > theirs else 0
