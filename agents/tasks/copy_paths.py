"""Where installers put copies of a package.

The patterns are Perl's, for `later_copies.pl`. Each gives the group `version`, or else the groups `shelf` and
`folder`: the folder that holds packages, and the package's own path in it.
"""

import re
from typing import NamedTuple

from .published import Package

# Snapshots and development builds are made on the spot, and no registry serves them as releases.
_RELEASE = r"(?![^/\n]*(?i:snapshot|[.-]dev|\+g|\d{14}))(?<version>\d[\w.+-]*?)"
_PYTHON_SHELF = r"(?<shelf>.*/(?:(?:site|dist)-packages|_?vendor(?:ed)?|_?extern(?:al)?|archive-v\d+/[^/]+))"


class Releases(NamedTuple):
    """What stands for a whole release of a package."""

    path: str = ""
    globs: tuple[str, ...] = ()  # These match the last part of such a path.
    cached: str = ""  # This matches a word of a download cache's entry.


def spelling(package: Package) -> str:
    """Returns a pattern for the package's name, as installers write it."""
    name = re.escape(package.name)
    if package.language == "go":
        return re.sub("[A-Z]", lambda capital: f"(?:{capital[0]}|!{capital[0].lower()})", name)
    if package.language == "python":
        return f"(?i:{'[-_.]'.join(map(re.escape, re.split('[-_.]', package.name)))})"
    return name


def named_copy(package: Package, path: str, imported_as: str) -> str:
    """Returns a pattern for the paths that are copies of this file by their names alone."""
    name, inner = spelling(package), re.escape(path.removeprefix(package.folder))
    if package.language == "python":
        top = _top(imported_as)
        is_namesake = re.fullmatch(name, top) or package.name.lower() in (f"py{top}", f"python-{top}")
        return f"^{_PYTHON_SHELF}/{_from_top(imported_as)}" if package.name and is_namesake else ""
    numbered = rf"/{name}-(?<version>\d[^/]*)/{inner}$"
    patterns = {
        "script": rf"^(?<shelf>.*/node_modules)/(?<folder>{name})/{inner}$",
        "go": rf"^(?<shelf>.*)/(?<folder>{name}(?:[/.]v\d+)?)(?:@(?<version>v[^/]+))?/{inner}$",
        "rust": rf"{numbered}|^(?<shelf>.*/vendor)/(?<folder>{name})/{inner}$",
        "ruby": numbered,
        "php": rf"^(?<shelf>.*/vendor)/(?<folder>{name})/{inner}$",
    }
    return patterns.get(package.language, "") if package.name else ""


def possible_copy(package: Package, imported_as: str) -> str:
    """Returns a pattern for the paths that are copies of a file if their text is like its text, too."""
    is_installed_by_path = package.language in ("python", "ruby", "c")
    return f"^(?<shelf>.*)/{_from_top(imported_as)}" if is_installed_by_path else ""


def releases(package: Package) -> Releases:
    name, last = spelling(package), package.name.rpartition("/")[2]
    by_language = {
        "python": Releases(
            rf"/{name}-{_RELEASE}(?:-[^/]*\.whl|\.tar\.gz|\.dist-info)$"
            rf"|^(?<shelf>.*/_vendor)/(?<folder>{name})$",
            ("*.whl", "*.tar.gz", "*.dist-info", last.lower().replace("-", "_")),
            rf"(?<![\w.-]){name}-{_RELEASE}\.dist-info/RECORD",
        ),
        "script": Releases(
            rf"^(?<shelf>.*/node_modules)/(?<folder>{name})$"
            rf"|/{re.escape(package.name.replace('/', '-'))}-npm-{_RELEASE}(?:-\w{{10}})+\.zip$",
            (last, "*.zip"),
            rf"(?m)^(?!.*/@[^/\n]+/{name}/-/).*/{name}/-/{re.escape(last)}-{_RELEASE}\.tgz$",
        ),
        "go": Releases(rf"/{name}(?:[/.]v\d+)?/@v/v{_RELEASE}\.zip$", ("*.zip",)),
        "rust": Releases(rf"/{name}-{_RELEASE}\.crate$", ("*.crate",)),
        "jvm": Releases(rf"/{name}-{_RELEASE}\.jar$", ("*.jar",)),
        "ruby": Releases(rf"/{name}-{_RELEASE}\.gem$|/gems/{name}-{_RELEASE}/lib$", ("*.gem", "lib")),
        "php": Releases(rf"^(?<shelf>.*/vendor)/(?<folder>{name})$", (last,)),
    }
    return by_language[package.language] if package.name else Releases()


def _top(imported_as: str) -> str:
    return re.split("[/.]", imported_as)[0]


def _from_top(imported_as: str) -> str:
    top = _top(imported_as)
    return f"(?<folder>{re.escape(top)}){re.escape(imported_as.removeprefix(top))}$"
