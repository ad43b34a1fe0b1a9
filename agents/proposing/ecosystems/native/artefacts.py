"""What the build made: the check that it is there, the programs among it, and how to disable it."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator

from .....events.values import Check, Source
from ....reading.c_sources import HEADER, NOT_OWN, SOURCE, committed_binaries, has_cpp, joined, own_files
from ....reading.repository import Repository
from ...ecosystem import Program
from .build import Build, Target, is_namesake

MAX_NAMES = 8
_PROBES = r"/(CMakeFiles|meson-private|\.git)/|/conftest|\.l?o$"
_ANY_BINARY = "-name 'lib*.a' -o -name '*.so*' -o -perm -u+x"
_TRAP = r"""
#ifndef NEGATIVE_CONTROL
#define NEGATIVE_CONTROL
__attribute__((constructor)) static void negative_control(void) { __builtin_trap(); }
#endif"""
# Libraries become valid but empty, and sources trap when they run, so that whatever only compiles or
# links still succeeds, and is found out. The old date makes make rebuild from the trapping sources.
_DISABLE = r"""PATH=/usr/bin:/bin
empty=$(mktemp -d)
cc -shared -x c /dev/null -o "$empty/shared"
printf '!<arch>\n' > "$empty/archive"
printf '#!/bin/sh\nexit 99\n' > "$empty/program"
cd {folder}
find . -regextype posix-extended -type f ! -regex {spared} \
  \( -perm -u+x -o -name '*.a' -o -name '*.so*' \) -print0 |
while IFS= read -r -d '' built; do
  cmp -s -n 4 "$built" /bin/sh || cmp -s -n 8 "$built" "$empty/archive" || continue
  case $built in *.a) kind=archive ;; *.so | *.so.*) kind=shared ;; *) kind=program ;; esac
  find "$built" /usr/local -type f -name "${{built##*/}}" \
    -exec cp "$empty/$kind" {{}} \; -exec touch -d @1 {{}} +
done
find {trapped} -regextype posix-extended -type f -iregex {code} ! -iregex {not_own} \
  -exec sh -c 'for file; do printf "%s\n" "$0" >> "$file"; done' {trap} {{}} +"""


def is_header_only(repo: Repository, build: Build) -> bool:
    """A stray source file or two, which no target uses, does not make a library compiled."""
    sources, headers = own_files(repo, SOURCE), own_files(repo, HEADER)
    only_strays = build.system == "cmake" and not build.targets and len(headers) > 3 * len(sources)
    return bool(headers) and (not sources or only_strays)


def install_checks(repo: Repository, build: Build) -> Iterator[Check]:
    yield _header_check(repo, build) if is_header_only(repo, build) else _binary_check(repo, build)


def _binary_check(repo: Repository, build: Build) -> Check:
    """With no target that is surely built, any program or library of the project's own will do."""
    named = _expected(build)
    names = dict.fromkeys(pattern for target in named for pattern in _file_patterns(target))
    wanted = " -o ".join(f"-name {shlex.quote(name)}" for name in names) or _ANY_BINARY
    ignored = f".*({_PROBES}).*" if named else f".*({_PROBES}|{NOT_OWN}).*"
    stale = [] if build.output else sorted(set(committed_binaries(repo)) - set(build.remade))
    lines = [
        f"find . -regextype posix-extended -type f \\( {wanted} \\)",
        f"! -iregex {shlex.quote(ignored)}",
        *(f"! -path {shlex.quote(f'./{path}')}" for path in stale),
        "-exec grep -qaF $'\\x7fELF' {} \\; -print | grep .",
    ]
    return Check(
        name=f"build yields {named[0].name if named else 'binaries'}",
        kind="install",
        command=(f"cd {build.output}\n" if build.output else "") + " \\\n  ".join(lines),
        source=named[0].source if named else Source(path=build.manifest, note=build.system),
    )


def _expected(build: Build) -> list[Target]:
    """The program that bears the project's name, or else the targets of which one must be there."""
    sure = [target for target in build.targets if target.certain]
    main = [target for target in sure if target.kind == "program" and is_namesake(target.name, build.project)]
    return main[:1] or (_ranked(build)[:MAX_NAMES] if sure else [])


def _file_patterns(target: Target) -> list[str]:
    if target.kind == "program":
        return [target.name]
    return [f"*{target.name}*.a", f"*{target.name}*.so*"]  # Builds add prefixes and versions of their own.


def main_header(repo: Repository, build: Build) -> str:
    def rank(path: str) -> tuple[bool, bool, int, int]:
        stem = re.sub(HEADER, "", posixpath.basename(path))
        return (
            not is_namesake(stem, build.project),
            "include/" not in path,
            path.count("/"),
            -len(repo.text(path)),
        )

    return min(own_files(repo, HEADER), key=rank)


def _header_check(repo: Repository, build: Build) -> Check:
    header = main_header(repo, build)
    roots = [
        header.rpartition("include/")[0] + "include" if "include/" in header else "",
        posixpath.dirname(posixpath.dirname(header)),
        joined(build.output, "include"),
        build.output,
    ]
    flags = shlex.join(f"-I{joined(repo.folder, root)}" for root in dict.fromkeys(roots))
    compiler = f"{cpp_compiler(repo, build)} -x c++" if has_cpp(repo) else "cc -x c"
    include = shlex.quote(joined(repo.folder, header))
    return Check(
        name=f"{posixpath.basename(header)} compiles",
        kind="install",
        command=f"{compiler} -fsyntax-only {flags} -include {include} /dev/null",
        outside=True,
        source=Source(path=header, note="header-only library"),
    )


def cpp_compiler(repo: Repository, build: Build) -> str:
    """At the newest standard that the build file names, if that is beyond GCC's default."""
    named = re.findall(r"(?:cxx_std_|CXX_STANDARD\W+|(?:c|gnu)\+\+)(2[03])\b", repo.text(build.manifest))
    return f"c++ -std=gnu++{max(named)}" if named else "c++"


def _ranked(build: Build) -> list[Target]:
    return sorted(
        build.targets, key=lambda t: (not is_namesake(t.name, build.project), not t.installed, not t.certain)
    )


def programs(repo: Repository, build: Build) -> Iterable[Program]:
    found: dict[str, Program] = {}
    for target in _ranked(build):
        if target.kind == "program":
            command = (
                target.name
                if target.installed and build.install
                else f'"$({finder(repo, build, target.name)})"'
            )
            found.setdefault(target.name, Program(name=target.name, command=command, source=target.source))
    return found.values()


def finder(repo: Repository, build: Build, program: str) -> str:
    """A command that prints where the build put a program."""
    folder = shlex.quote(joined(repo.folder, build.output))
    return f"find {folder} -type f -name {program} -perm -u+x ! -path '*/.libs/*' -print -quit"


def disable(repo: Repository, build: Build) -> str:
    has_inline_code = has_cpp(repo) or is_header_only(repo, build)
    return _DISABLE.format(
        folder=shlex.quote(repo.folder),
        spared=shlex.quote(rf".*({_PROBES}|/(node_modules|\.?venv)/).*"),
        trapped=". /usr/local/include" if has_inline_code else ".",
        code=shlex.quote(f".*({SOURCE}|{HEADER})" if has_inline_code else f".*{SOURCE}"),
        not_own=shlex.quote(f".*({NOT_OWN}|/CMakeFiles/).*"),
        trap=shlex.quote(_TRAP),
    )
