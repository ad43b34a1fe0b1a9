"""This module asks the distribution's Contents index which Debian package has a file."""

import re
import shlex
from collections.abc import Iterable
from pathlib import Path

from ...events.values import Cause, Step

_LIB = "usr/lib/([a-z0-9_]+-linux-gnu/)?"
# Where each kind of thing lies, as a POSIX extended regular expression. Case is ignored.
_PLACES = {
    "header": "usr/include/([^/]+/){0,2}NAME",
    "library": f"{_LIB}(lib)?NAME\\.so",
    "shared object": f"{_LIB}NAME(\\.so)?(\\.[0-9]+)?",
    "pkg-config module": f"({_LIB}|usr/share/)pkgconfig/NAME\\.pc",
    "m4 macro": "usr/share/aclocal/NAME\\.m4",
    "typelib": f"{_LIB}girepository-1.0/NAME-[0-9.]+\\.typelib",
    "program": "(usr/)?(s?bin|games)/NAME",
    "Perl module": f"({_LIB}|usr/share/)perl5/([0-9.]+/)?NAME",
    "Python module": "usr/lib/python3/dist-packages/NAME(/__init__)?\\.py",
}
# Build systems name a dependency without saying what they looked for.
_PLACES["CMake package"] = _PLACES["dependency"] = "|".join(
    [
        "usr/(lib|share)/.*/NAME-?config\\.cmake",
        f"({_LIB}|usr/share/)pkgconfig/(lib)?NAME(-?[0-9.]+)?\\.pc",
        _PLACES["library"],
        _PLACES["program"],
    ]
)
_VAGUE = ("CMake package", "dependency")
KINDS = (*_PLACES, "build dependencies of")

# It is never part of a script, and it never fails: where no index can be had, a short table stands behind it.
# A mirror that is in the middle of an update refuses its own release's index. Debian 12's names nearly the
# same packages, and only those that this release has are kept.
INDEX_STEP = Step(
    name="contents",
    layer="system",
    why="the distribution's index of files",
    command=Path(__file__).with_name("make_index.sh").read_text("utf-8"),
)


def lookup(causes: Iterable[Cause]) -> str:
    """Returns bash that prints the cause's kind and name, the path and the package of each file that fits."""
    lines = [Path(__file__).with_name("search_index.sh").read_text("utf-8")]
    for cause in causes:
        if cause.kind in _PLACES:
            # CMake's DoubleConversion is double-conversion in the names of its files.
            words = re.split(r"(?<=[a-z])(?=[A-Z])", cause.name) if cause.kind in _VAGUE else [cause.name]
            name = "[-_]?".join(re.sub(r"[^\w/-]", r"[\g<0>]", word) for word in words)
            place = f"^({_PLACES[cause.kind].replace('NAME', name)}) "
            lines.append(shlex.join(["holders", cause.kind, cause.name, place, words[0]]))
        else:
            lines.append(shlex.join(["build_dependencies", cause.kind, cause.name]))
    return "\n".join([*lines, "exit 0"])


def holders_in(output: str) -> dict[Cause, list[str]]:
    """Returns the packages for each cause, the likeliest first."""
    rows = [row for line in output.splitlines() if len(row := line.split("\t")) == 4]
    found: dict[Cause, list[str]] = {}
    for kind, name, _, package in sorted(rows, key=lambda row: _rank(*row)):
        found.setdefault(Cause(kind=kind, name=name), []).append(package)
    return found


def _rank(kind: str, name: str, path: str, package: str) -> tuple[bool, bool, int, bool, int]:
    """Ranks a library before a program, a shallow path before a bundled copy, and a namesake first."""
    is_vague = kind in _VAGUE
    stem = re.sub(r"^lib|\..*|/.*|\d+$", "", name.lower())
    return (
        is_vague and "bin/" in path,
        not is_vague and name not in path,
        0 if is_vague else path.replace("-linux-gnu/", "").count("/"),
        stem not in package,
        len(package),
    )
