"""What the build made: the check that it is there, the programs among it, and how to disable it."""

import posixpath
import re
import shlex

from ......events.values import Check, Source
from .....reading.c_sources import (
    HEADER,
    NOT_OWN,
    SOURCE,
    committed_binaries,
    has_cpp,
    joined,
    matches,
    own_files,
)
from .....reading.repository import Repository
from ...inlining import inlined
from .build import Build, is_namesake, is_plain
from .cmake import has_compiled_targets

_PROBES = r"/(CMakeFiles|meson-private|\.git)/|/conftest|\.l?o$"
_ANY_BINARY = "-name 'lib*.a' -o -name '*.so*' -o -perm -u+x"


def is_header_only(repo: Repository, build: Build) -> bool:
    """A stray source file or two, which no target uses, does not make a library compiled."""
    sources, headers = own_files(repo, SOURCE), own_files(repo, HEADER)
    only_strays = (
        build.system == "cmake" and len(headers) > 3 * len(sources) and not has_compiled_targets(repo)
    )
    return bool(headers) and (not sources or only_strays)


def install_check(repo: Repository, build: Build) -> Check:
    if is_header_only(repo, build):
        return _header_check(repo, build)
    text = _own_binaries(repo, build, _ANY_BINARY) + " | grep ."
    return Check(
        name="build yields binaries",
        kind="install",
        command=text,
        source=Source(path=build.manifest, note=build.system),
    )


def discovery(repo: Repository, build: Build) -> str:
    """Installed programs first, then the others by the length of their names."""
    return inlined(
        __file__,
        "discover.sh",
        PREFIX="/usr/local",
        FOLDER=shlex.quote(repo.folder),
        PROGRAMS=_own_binaries(repo, build, "-perm -u+x ! -name '*.so*'"),
        LIBRARIES=_own_binaries(repo, build, "-name 'lib*.a' -o -name 'lib*.so*'"),
    )


def _own_binaries(repo: Repository, build: Build, wanted: str) -> str:
    """Prints what the build made of the project's own code, and not of its tests or examples."""
    stale = [] if build.output else sorted(set(committed_binaries(repo)) - set(build.remade))
    # The project's own name may look like that of a test.
    own = (
        f" ! -iname {shlex.quote(f'*{build.project}*')}"
        if is_plain(build.project) and matches(NOT_OWN, build.project)
        else ""
    )
    lines = [
        f"find {build.output or '.'} -regextype posix-extended -type f \\( {wanted} \\)",
        f"! -iregex {shlex.quote(f'.*({_PROBES}).*')}",
        f"! \\( -iregex {shlex.quote(f'.*({NOT_OWN}).*')}{own} \\)",
        *(f"! -path {shlex.quote(f'./{path}')}" for path in stale),
        "-exec grep -qaF $'\\x7fELF' {} \\; -print",
    ]
    return " \\\n  ".join(lines)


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


def disable(repo: Repository, build: Build) -> str:
    has_inline_code = has_cpp(repo) or is_header_only(repo, build)
    return inlined(
        __file__,
        "disable.sh",
        PREFIX="/usr/local",
        FOLDER=shlex.quote(repo.folder),
        SPARED=shlex.quote(rf".*({_PROBES}|/(node_modules|\.?venv)/).*"),
        TRAPPED=". /usr/local/include" if has_inline_code else ".",
        CODE=shlex.quote(f".*({SOURCE}|{HEADER})" if has_inline_code else f".*{SOURCE}"),
        NOT_OWN=shlex.quote(f".*({NOT_OWN}|/CMakeFiles/).*"),
    )
