"""Which Debian package has a file: a question for the distribution's Contents index."""

import re
import shlex
from collections.abc import Iterable

from ...events.values import Cause, Step

_INDEX = "/var/lib/contents"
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
KINDS = (*_PLACES, "build dependencies of")

# It is never part of a script, and it never fails: where no index can be had, a short table stands behind it.
# A mirror that is in the middle of an update refuses its own release's index. Debian 12's names nearly the
# same packages, and only those that this release has are kept.
INDEX_STEP = Step(
    name="contents",
    layer="system",
    why="the distribution's index of files",
    command=rf"""set +e +o pipefail
apt-get install -y --no-install-recommends apt-file > /dev/null
apt-cache pkgnames > /tmp/packages
read -r mirror release < <(apt-get indextargets --format '$(REPO_URI) $(RELEASE)' 'Identifier: Packages')
echo "deb-src $mirror $release main" > /etc/apt/sources.list.d/sources.list
apt-get update -o APT::Get::List-Cleanup=0 -o Acquire::IndexTargets::deb::Contents-deb::DefaultEnabled=false
contents() {{
  mkdir -p /tmp/lists/partial
  echo "deb $mirror $1 main" > /tmp/source.list
  apt-get update -o Dir::State::Lists=/tmp/lists -o Dir::Etc::SourceList=/tmp/source.list \
    -o Dir::Etc::SourceParts=- -o Dir::Cache::pkgcache= \
    -o Acquire::IndexTargets::deb::Packages::DefaultEnabled=false
  compgen -G '/tmp/lists/*Contents-*'
}}
contents "$release" || contents bookworm
/usr/lib/apt/apt-helper cat-file /tmp/lists/*Contents-* |
  LC_ALL=C grep -E -e '^((usr/)?(s?bin|games)/|usr/include/|usr/lib/python3/[^/]*/[^/]*(/__init__)?\.py\s)' \
    -e '^usr/(lib|share)/\S*\.(so(\.[0-9]+)?|pc|cmake|m4|typelib|pm)\s' |
  awk 'NR == FNR {{ known[$1]; next }}
    {{ for (n = split($NF, owners, ","); n; n--) {{ sub(/.*\//, "", owners[n])
         name = owners[n] in known ? owners[n] : owners[n] "t64"
         if (name in known) print $1, name }} }}' /tmp/packages - > {_INDEX}
rm -rf /tmp/lists
exit 0""",
)


def lookup(causes: Iterable[Cause]) -> str:
    """Prints a line for each file that fits: the cause's kind and name, the path and the package."""
    lines = ["set +e +o pipefail", "export LC_ALL=C"]
    for cause in causes:
        if cause.kind in _PLACES:
            name = re.sub(r"[^\w/-]", r"[\g<0>]", cause.name)
            place = shlex.quote(f"^({_PLACES[cause.kind].replace('NAME', name)}) ")
            found = f"grep -iF -- {shlex.quote(cause.name)} {_INDEX} | grep -iE -m 40 {place}"
        else:
            found = (
                f"apt-cache showsrc --only-source -- {shlex.quote(cause.name)} 2> /dev/null |"
                r" grep -m1 ^Build-Depends: | cut -d: -f2- | tr , '\n' |"
                r""" awk '!/\[[^!]/ || /linux-any|amd64/ { sub(/:.*/, "", $1); print "-", $1 }'"""
            )
        label = shlex.join([cause.kind, cause.name])
        row = rf"""printf '%s\t%s\t%s\t%s\n' {label} "$path" "$package" """
        lines.append(f"{found} | while read -r path package; do {row}; done")
    return "\n".join([*lines, "exit 0"])


def holders_in(output: str) -> dict[Cause, list[str]]:
    """The packages for each cause, the likeliest first."""
    rows = [row for line in output.splitlines() if len(row := line.split("\t")) == 4]
    found: dict[Cause, list[str]] = {}
    for kind, name, _, package in sorted(rows, key=lambda row: _rank(*row)):
        found.setdefault(Cause(kind=kind, name=name), []).append(package)
    return found


def _rank(kind: str, name: str, path: str, package: str) -> tuple[bool, bool, int, bool, int]:
    """A library before a program, a shallow path before a bundled copy, and a namesake before a stranger."""
    is_vague = kind in ("CMake package", "dependency")
    stem = re.sub(r"^lib|\..*|/.*|\d+$", "", name.lower())
    return (
        is_vague and "bin/" in path,
        not is_vague and name not in path,
        0 if is_vague else path.replace("-linux-gnu/", "").count("/"),
        stem not in package,
        len(package),
    )
