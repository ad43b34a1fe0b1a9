"""Which version of a toolchain a repository asks for."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import semantic_version  # pyright: ignore[reportMissingTypeStubs]
from poetry.core.constraints.version import Version as PythonVersion
from poetry.core.constraints.version import parse_constraint
from univers.gem import GemRequirement, GemVersion
from univers.maven import RestrictionParseError, VersionRange, VersionRangeParseError
from univers.maven import Version as MavenVersion

from .ci import ci_inputs
from .repository import Repository

Version = tuple[int, ...]
MAX_RANGE = 500


class Asked(NamedTuple):
    version: Version
    why: str


def numbers(text: str) -> Version:
    """Returns the first version in a text: (20, 1) for "v20.1.x"."""
    found = re.search(r"\d{1,9}(?:\.\d{1,9})*", text)
    return tuple(map(int, found[0].split("."))) if found else ()


def dotted(version: Version) -> str:
    return ".".join(map(str, version))


def pinned(repo: Repository, tool: str, *files: str) -> Asked | None:
    """Returns the version in one of `files`, or that asdf, mise or SDKMAN pins for the pattern `tool`."""
    patterns = dict.fromkeys(files, r"^\s*(?:[a-z][\w-]*-|v)?(\d[\d.]*)")
    listed = rf"^(?:{tool})(?:\s+|\s*=\s*[\"']?)(?:[a-z][\w-]*?-)?(\d[\d.]*)"
    patterns |= dict.fromkeys((".tool-versions", "mise.toml", ".mise.toml", ".sdkmanrc"), listed)
    for folder in dict.fromkeys((repo, repo.top)):
        for path, pattern in patterns.items():
            if found := re.search(pattern, folder.text(path), re.M):
                return Asked(numbers(found[1]), path)
    return None


def tested(repo: Repository, *inputs: str) -> Iterator[Asked]:
    """Yields the released versions that CI gives to actions under these names."""
    for given in ci_inputs(repo):
        is_for_releases = re.search(r"publish|release|deploy", given.source.path or "")
        for value in given.values if given.name in inputs and not is_for_releases else ():
            if "$" not in value and "-ea" not in value.lower() and (version := numbers(value)):
                yield Asked(version, given.source.path or "CI")


def npm_allows(requirement: str, series: Version) -> bool:
    """Says whether an npm range allows a series. A range that cannot be read allows all."""
    tight = re.sub(r"([<>=^~])\s*v?", r"\1", " ".join(requirement[:MAX_RANGE].split()))
    try:
        wanted = semantic_version.NpmSpec(tight)
        return any(semantic_version.Version(one) in wanted for one in _releases(series, tight))
    except (ValueError, AttributeError):  # The library raises the second for some malformed hyphen ranges.
        return True


def composer_allows(requirement: str, series: Version) -> bool:
    """Says the same for Composer, whose ranges are npm's but for their separators, `!=`, `@` and `~1.2`."""
    text = re.sub(r"@\w+|!=\s*[\d.]+", "", requirement[:MAX_RANGE]).replace(",", " ")
    return npm_allows(re.sub(r"~(\d+\.\d+)(?![\d.])", r"^\1", re.sub(r"\|+", "||", text)), series)


def gem_allows(requirements: Sequence[str], series: Version) -> bool:
    """Says the same for RubyGems' requirements, all of which must hold."""
    try:
        wanted: Any = GemRequirement(*requirements)
        return any(wanted.satisfied_by(GemVersion(one)) for one in _releases(series, " ".join(requirements)))
    except (ValueError, AttributeError):
        return True


def python_allows(requirement: str, series: Version) -> bool:
    """Says the same for `requires-python`, or for Poetry's `python`."""
    try:
        wanted = parse_constraint(requirement[:MAX_RANGE] or "*")
        return any(wanted.allows(PythonVersion.parse(one)) for one in _releases(series, requirement))
    except ValueError:
        return True


def _releases(series: Version, requirement: str) -> list[str]:
    """Returns the releases that stand for a series: its last, and those of it that the requirement names."""
    named = [(*numbers(text), 0, 0)[:3] for text in re.findall(r"\d+(?:\.\d+)*", requirement[:MAX_RANGE])]
    return [dotted(one) for one in ((*series, 999, 999)[:3], *named) if one[: len(series)] == series]


def commit_day(repo: Repository) -> str:
    """Returns the commit's day. A folder without a commit is taken to be as new as can be."""
    return (repo.checkout.committed_at or "9999")[:10]


def jdk_feature(version: Version) -> int:
    """Returns a JDK's feature release: 8 for 1.8, and 17 for 17.0.2."""
    return (*version[version[:1] == (1,) :], 0)[0]


def in_range(wanted: str, jdk: int) -> bool:
    """Says whether a Maven range, such as [11,22), allows a JDK. A bare version is a lower bound."""
    features = re.sub(r"\d[\w.+-]*", lambda found: str(jdk_feature(numbers(found[0]))), wanted[:MAX_RANGE])
    if not re.search(r"[\[(]", features):
        return jdk >= jdk_feature(numbers(wanted))
    try:
        return MavenVersion(str(jdk)) in VersionRange(features.replace(" ", ""))
    except (VersionRangeParseError, RestrictionParseError):
        return jdk == jdk_feature(numbers(wanted))  # Such as [17.0.2,17.1), which lies within one release.
