"""The packages to install before the first attempt. What they miss, a failure will name."""

import re
from collections.abc import Iterator

from ....reading.c_sources import NOT_OWN, TESTS, matches
from ....reading.repository import Repository
from ...debian.catalogue import provider
from ...debian.unwanted import is_for_another_job, is_own_copy
from ...ecosystem import Package
from .build import Build

_TEST_FRAMEWORK = re.compile(
    r"check|doctest-dev|lib(gtest|gmock|catch2|cmocka|cunit1|cppunit|cpputest|criterion)-dev"
)
_COMPANIONS = {"libgtest-dev": ("libgmock-dev",), "gettext": ("autopoint",)}
_GENERATORS = {
    ".y": "bison",
    ".yy": "bison",
    ".l": "flex",
    ".ll": "flex",
    ".gperf": "gperf",
    ".vala": "valac",
}


def is_test_framework(package: str | None) -> bool:
    """Builds look for these as if they were optional, and quietly drop their tests."""
    return _TEST_FRAMEWORK.fullmatch(package or "") is not None


def packages(repo: Repository, build: Build) -> tuple[Package, ...]:
    found = {package.name: package for package in reversed(list(_called_for(repo, build)))}
    wanted = (found[name] for name in sorted(found) if name not in ("pkgconf", *build.tools))
    return tuple(
        each for each in wanted if not is_for_another_job(each.name) and not is_own_copy(repo, each.name)
    )


def _called_for(repo: Repository, build: Build) -> Iterator[Package]:
    for name in filter(None, map(provider, build.needs)):
        yield from (Package(each, build.manifest) for each in (name, *_COMPANIONS.get(name, ())))
    for path in repo.paths:
        suffix = path[path.rfind(".") :]
        if suffix in _GENERATORS and not matches(NOT_OWN, path):
            yield Package(_GENERATORS[suffix], path)
        elif suffix == ".py" and build.suites and matches(TESTS, path):
            yield Package("python3", path)
