"""A library's documented examples, compiled outside the tree against what the build made."""

import posixpath
import re
import shlex
from collections.abc import Sequence

from .....events.values import Check, Expectation
from ....reading.c_sources import EXAMPLES, HEADER, SOURCE, joined, matches, own_files
from ....reading.repository import Repository, once
from .artefacts import cpp_compiler, is_header_only
from .build import Build
from .example_output import printed_pattern, without_comments
from .example_sources import Example, examples

MAX_CHECKS = 4
MAX_CHARACTERS = 20_000
_INCLUDE = re.compile(r"(?m)^\s*#\s*include\s*[<\"]([\w./+-]+)[>\"]")
# Examples that wait for arguments, input or a peer cannot be run unattended.
_NEEDS_MORE = re.compile(
    r"argv\s*\[\s*[1-9a-z]|\bargc\s*,\s*&?argv|\b(stdin|cin|scanf|getchar|listen)\b"
    r"|(while\s*\((1|true)\)|for\s*\(;;\))\s*\{?\s*u?sleep"
)
_NOT_THE_LIBRARY = re.compile(
    r"(?i)version|^(main|size|sizeof|printf|fprintf|puts|free|malloc|exit|str\w+|mem\w+|return|while|assert|std|endl|cout|string|vector)$"
)


def example_checks(repo: Repository, build: Build, libraries: Sequence[str]) -> list[Check]:
    """Those with documented output come first, but leave room for one of another kind."""
    checks = [check for example in examples(repo) if (check := _check(repo, build, example, libraries))]
    documented = [check for check in checks if check.expect.output][: MAX_CHECKS - 1]
    return [*documented, *(check for check in checks if not check.expect.output)][:MAX_CHECKS]


def _expectation(example: Example, code: str) -> Expectation:
    if example.shown:
        return Expectation(output=example.shown)
    if pattern := printed_pattern(code):
        return Expectation(pattern=pattern)
    # Its assertions are what it states. They hold if it exits 0, provided that they were compiled in.
    return Expectation(effect="grep -qa __assert_fail example" if re.search(r"\bassert\s*\(", code) else "")


def _check(repo: Repository, build: Build, example: Example, libraries: Sequence[str]) -> Check | None:
    code, path = without_comments(example.text), example.source.path or ""
    if len(example.text) > MAX_CHARACTERS or _NEEDS_MORE.search(code):
        return None
    headers = dict(filter(None, (_resolved(repo, name) for name in _INCLUDE.findall(code))))
    expect = _expectation(example, code)
    if not headers or not expect or not _uses_library(repo, code):
        return None
    file = "example.cpp" if example.is_cpp else "example.c"
    return Check(
        name=f"{path}:{example.source.line}",
        kind="example",
        command=_command(repo, build, file, headers, posixpath.dirname(path), libraries),
        files=_inputs(repo, code, posixpath.dirname(path)) | {file: example.text},
        outside=True,
        expect=expect,
        source=example.source,
        guessed=not example.shown,
    )


@once
def _resolved(repo: Repository, name: str) -> tuple[str, str] | None:
    """The project's header that an #include means, and the folder to search for it to be found."""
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
    return frozenset(
        re.findall(r"\b(?:class|struct|namespace)\s+(?:[A-Z_]+\s+)?(\w+)", text)
        + re.findall(r"\b(\w{3,})\s*\(", text)
    )


def _uses_library(repo: Repository, code: str) -> bool:
    used = re.findall(r"\b(\w+)\s*(?:\(|::|<\w)", re.sub(r'"(?:[^"\\\n]|\\.)*"|#\s*include.*', "", code))
    return any(name in _declared(repo) and not _NOT_THE_LIBRARY.search(name) for name in used)


def _inputs(repo: Repository, code: str, folder: str) -> dict[str, str]:
    """The small text files that an example opens by name."""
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
