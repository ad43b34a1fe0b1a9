"""Which version of a toolchain a repository asks for."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from .ci import ci_inputs
from .repository import Repository

Version = tuple[int, ...]
_COMPARISON = re.compile(r"(>=|<=|~>|!=|[<>=^~]?)=?\s*v?(\d{1,9}(?:\.\d{1,9})*)")


class Asked(NamedTuple):
    version: Version
    why: str


def numbers(text: str) -> Version:
    """The first version in a text: (20, 1) for "v20.1.x"."""
    found = re.search(r"\d{1,9}(?:\.\d{1,9})*", text)
    return tuple(map(int, found[0].split("."))) if found else ()


def dotted(version: Version) -> str:
    return ".".join(map(str, version))


def pinned(repo: Repository, tool: str, *files: str) -> Asked | None:
    """From a file that holds only the version, or from asdf's, mise's or SDKMAN's. `tool` is a pattern."""
    patterns = dict.fromkeys(files, r"^\s*(?:[a-z][\w-]*-|v)?(\d[\d.]*)")
    listed = rf"^(?:{tool})(?:\s+|\s*=\s*[\"']?)(?:[a-z][\w-]*?-)?(\d[\d.]*)"
    patterns |= dict.fromkeys((".tool-versions", "mise.toml", ".mise.toml", ".sdkmanrc"), listed)
    for folder in dict.fromkeys((repo, repo.top)):
        for path, pattern in patterns.items():
            if found := re.search(pattern, folder.text(path), re.M):
                return Asked(numbers(found[1]), path)
    return None


def tested(repo: Repository, *inputs: str) -> Iterator[Asked]:
    """The released versions that CI gives to actions under these names."""
    for given in ci_inputs(repo):
        is_for_releases = re.search(r"publish|release|deploy", given.source.path or "")
        for value in given.values if given.name in inputs and not is_for_releases else ():
            if "$" not in value and "-ea" not in value.lower() and (version := numbers(value)):
                yield Asked(version, given.source.path or "CI")


def allows(requirement: str, version: Version) -> bool:
    """For a range as npm, Composer or RubyGems write it. A short `version` is the last of its series."""
    latest = (*version, 999, 999)[:3]
    choices = re.split(r"\|\|?", re.sub(r"(\S+) - (\S+)", r">=\1 <=\2", requirement[:500]))
    return any(
        all(_holds(sign, numbers(bound), latest, len(version)) for sign, bound in _COMPARISON.findall(choice))
        for choice in choices
    )


def _holds(sign: str, bound: Version, latest: Version, known: int) -> bool:
    own = latest[: len(bound)]
    fixed = {"^": 1, "~": 2, "~>": len(bound) - 1}.get(sign, len(bound))
    is_in_series = own[: min(fixed, known)] == bound[: min(fixed, known)] and own >= bound
    outcomes = {
        ">=": own >= bound,
        ">": own > bound,
        "<=": own <= bound,
        "<": own < bound,
        "!=": own != bound,
    }
    return outcomes.get(sign, is_in_series)


def commit_day(repo: Repository) -> str:
    """A folder without a commit is taken to be as new as can be."""
    return (repo.checkout.committed_at or "9999")[:10]


def jdk_feature(version: Version) -> int:
    """8 for 1.8, and 17 for 17.0.2."""
    return (*version[version[:1] == (1,) :], 0)[0]


def in_range(wanted: str, jdk: int) -> bool:
    """For a range as Maven writes it, such as [11,22). A bare version is a lower bound."""
    ranges = re.findall(r"([\[(])([^,\])]*)(,?)([^\])]*)([\])])", wanted)
    for opening, low, comma, high, closing in ranges:
        least, most = jdk_feature(numbers(low)), jdk_feature(numbers(high if comma else low)) or 99
        if least + (opening == "(") <= jdk <= most - (closing == ")"):
            return True
    return not ranges and jdk >= jdk_feature(numbers(wanted))
