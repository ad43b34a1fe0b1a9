"""A library's documented examples, compiled outside the tree against what the build made."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ......events.values import Check
from .....reading.c_sources import EXAMPLES, HEADER, SOURCE, joined, matches, own_files
from .....reading.repository import Repository, once
from .....reading.statements import without_comments
from ...runnable.snippets import Dialect, Listing, best, checkable, example_check, example_files, listings
from .artefacts import cpp_compiler, is_header_only
from .build import Build

C = Dialect(("c", "cpp", "c++", "cxx", "cc", ""), "//", "", '__builtin_puts("result: " EXPRESSION);')
MAX_CHARACTERS = 20_000
_IS_CPP = re.compile(r"::\w|#\s*include\s*<\w+>|\.hpp|\bnamespace\b|\bauto\b")
_INCLUDE = re.compile(r"(?m)^\s*#\s*include\s*[<\"]([\w./+-]+)[>\"]")
# Examples that wait for arguments, input or a peer cannot be run unattended.
_NEEDS_MORE = re.compile(
    r"argv\s*\[\s*[1-9a-z]|\bargc\s*,\s*&?argv|\b(stdin|cin|scanf|getchar|listen)\b"
    r"|(while\s*\((1|true)\)|for\s*\(;;\))\s*\{?\s*u?sleep"
)
_NOT_THE_LIBRARY = re.compile(
    r"(?i)version|^(main|size|sizeof|\w*printf|puts|for|switch|time|free|malloc|exit|str\w+|mem\w+|return|while|assert|std|endl|cout|string|vector)$"
)


def example_checks(repo: Repository, build: Build, libraries: Sequence[str]) -> list[Check]:
    found = (*listings(repo, C), *example_files(repo, ".c", ".cc", ".cpp", ".cxx"))
    return best(ranked for listing in found for ranked in _check(repo, build, listing, libraries))


def _check(
    repo: Repository, build: Build, listing: Listing, libraries: Sequence[str]
) -> Iterator[tuple[int, Check]]:
    code, folder = without_comments(listing.code, C.comment), posixpath.dirname(listing.source.path or "")
    if not re.search(r"\bmain\s*\(", code) or _NEEDS_MORE.search(code):
        return
    headers = dict(filter(None, (_resolved(repo, name) for name in _INCLUDE.findall(code))))
    if headers and (example := checkable(listing, C, _declared(repo))):
        file = "example.cpp" if _IS_CPP.search(code) else "example.c"
        command = _command(repo, build, file, headers, folder, libraries)
        rank, check = example_check(listing.source, example, file, command)
        yield rank, replace(check, files=_inputs(repo, code, folder) | check.files)


@once
def _resolved(repo: Repository, name: str) -> tuple[str, str] | None:
    """Returns the project's header that an #include means, and the folder to search for it to be found."""
    tail = re.sub(r"^(\.\.?/)+", "", name)
    for header in sorted(own_files(repo, HEADER), key=len):
        if f"/{header}".endswith(f"/{tail}"):
            root = header.removesuffix(tail).rstrip("/")
            folders = (posixpath.dirname(path) for path in repo.paths)
            return header, next(
                (folder for folder in (root, *folders) if joined(folder, name) == header), root
            )
    # Installed as <project/name.h>, though the tree keeps it in no folder of that name.
    moved = [
        header for header in own_files(repo, HEADER) if posixpath.basename(header) == posixpath.basename(name)
    ]
    return (
        (moved[0], posixpath.dirname(moved[0]))
        if moved and "/" in name and not name.startswith(("sys/", "linux/"))
        else None
    )


@once
def _declared(repo: Repository) -> frozenset[str]:
    text = "".join(repo.text(path) for path in sorted(own_files(repo, HEADER), key=len)[:200])
    found = re.findall(r"\b(?:class|struct|namespace)\s+(?:[A-Z_]+\s+)?(\w+)|\b(\w{3,})\s*\(", text)
    return frozenset(name for name in map("".join, found) if not _NOT_THE_LIBRARY.search(name))


def _inputs(repo: Repository, code: str, folder: str) -> dict[str, str]:
    """Returns the small text files that an example opens by name."""
    found: dict[str, str] = {}
    for name in re.findall(r'"(?:\./)?(\w[\w-]*\.\w+)"', _INCLUDE.sub("", code)):
        nearby = [path for path in repo.glob(f"*/{name}") if matches(EXAMPLES, path)]
        text = repo.text(repo.first(joined(folder, name), *nearby) or "")
        if text and len(text) <= MAX_CHARACTERS and not re.search("[\0\ufffd]", text):
            found[name] = text
    return found


def _command(
    repo: Repository, build: Build, file: str, headers: dict[str, str], folder: str, libraries: Sequence[str]
) -> str:
    generated = [build.output, joined(build.output, "include")] if build.output else []
    folders: list[str] = [*headers.values(), *([folder] if folder else []), *generated]
    words = [file, "-o", "example", *(f"-I{joined(repo.folder, each)}" for each in dict.fromkeys(folders))]
    start = cpp_compiler(repo, build) if file.endswith(".cpp") else "cc"
    system = ["-lm", "-pthread", *([] if file.endswith(".cpp") else ["-lstdc++"])]
    beside = [
        source
        for source in own_files(repo, SOURCE)
        if any(re.sub(SOURCE, "", source) == re.sub(HEADER, "", h) for h in headers)
    ]
    if not libraries:
        sources = [joined(repo.folder, source) for source in beside if not is_header_only(repo, build)]
        return f"{start} {shlex.join([*words, *sources, *system])}\n./example"
    # A shared library brings its own dependencies along, so it comes before an archive.
    linked = sorted(libraries, key=lambda path: path.endswith(".a"))
    places = ":".join(dict.fromkeys(map(posixpath.dirname, linked)))
    return (
        f"{start} {shlex.join(words)} \\\n"
        f"  -Wl,--as-needed,--start-group {shlex.join(linked)} -Wl,--end-group {shlex.join(system)}\n"
        f"LD_LIBRARY_PATH={shlex.quote(places)} ./example"
    )
