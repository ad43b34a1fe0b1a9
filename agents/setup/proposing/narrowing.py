"""A suite, narrowed to some files or folders."""

import posixpath
import re
import shlex
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from ...reading.shell.syntax import plain
from .plan import Suite

_SCRIPTS = r"\.[cm]?[jt]sx?$"
_TAKES_A_FILE = re.compile(
    r"-[ri]|--(require|file|import|loader|config|opts|ignore|exclude|compilers|preload)"
)
_RUST_TEST = re.compile(
    r"#\[(?:\w+::)?\w*test[^\n]*\s+(?:#\[.*\s+)*(?:pub )?(?:async )?fn (\w+)|^\w*test\w*!\(\s*(\w+)", re.M
)


def narrowed(suite: Suite, home: str, paths: Sequence[str], read: Callable[[str], str]) -> Suite | None:
    """None if its runner cannot be told, or none of the paths is its to run.

    `paths` are absolute, and a folder ends in "/". `home` is the project's folder. `read` gives a text.
    """
    folder, line = suite.runner.folder or home, " ".join(suite.runner.words)
    inside = [
        posixpath.relpath(path, folder) + "/" * path.endswith("/")
        for path in paths
        if path.startswith(f"{folder}/")
    ]

    def having(pattern: str) -> list[str]:
        return [path for path in inside if path.endswith("/") or re.search(pattern, path)]

    def stems(pattern: str) -> list[str]:
        return [re.sub(r"\.\w+$", "", posixpath.basename(path.rstrip("/"))) for path in having(pattern)]

    first: list[str] = []
    if suite.report in ("pytest", "by-file"):
        first = list(suite.targets[:2]) if suite.targets[:1] == ("-o",) else []
        targets = having(r"(^|/)(?!conftest\.)[^/]*\.py$" if first else r"(^|/)(test[^/]*|[^/]*_tests?)\.py$")
    elif labels := re.search(r"(\S*?)(?:manage|run_?tests)\.py|-m django\b", line):
        targets = _dotted(having(r"(^|/)test[^/]*\.py$"), labels[1] or "")
    elif suite.report == "go":
        packages = (
            posixpath.dirname(re.sub(r"(?<=/)testdata/.*", "", f"./{path}"))
            for path in having(r"\.go$|testdata/")
        )
        targets = [f"{package}/..." if f"{package[2:]}/" in inside else package for package in packages]
    elif suite.report == "cargo":
        first = ["--"]
        names = (name for path in having(r"\.rs$") for name in _RUST_TEST.findall(read(f"{folder}/{path}")))
        targets = [*map("".join, names)] or [
            f"{stem}::" for stem in stems(r"\.rs$") if stem not in ("lib", "main", "mod")
        ]
        if any(read(f"{folder}/{path}Cargo.toml") for path in having("(?!)")):
            return suite  # The command names the packages.
    elif line.startswith("mvn"):
        first = ["-Dsurefire.failIfNoSpecifiedTests=false", "-DfailIfNoTests=false"]
        if any(read(f"{folder}/{path}pom.xml") for path in having("(?!)")):
            return suite  # The command names the modules.
        classes = _classes(having(r"\.(java|kt|scala|groovy)$"))
        targets = [
            f"-Dtest={','.join(name.replace('.', '/').replace('*', '**/*') for name in classes)}"
        ] * bool(classes)
    elif line.startswith("gradle"):
        targets = [f"--tests={name}" for name in _classes(having(r"\.(java|kt|scala|groovy)$"))]
    elif suite.report == "karma":  # Its settings choose the files.
        return suite if having(_SCRIPTS) else None
    elif suite.report == "bracketed":
        units = (re.fullmatch(r"tests/(?!helpers|support)(.+/.+)\.tcl", path) for path in inside)
        targets = [f"--single {shlex.quote(unit[1])}" for unit in units if unit]
        return replace(suite, targets=tuple(targets)) if targets else None
    elif suite.report == "ctest":
        first = ["-R"]
        names = [
            re.escape(re.sub(r"^(unit|tests?)[_-]|[_-](unit)?tests?$", "", stem))
            for stem in stems(r"\.c\w*$")
        ]
        targets = ["|".join(names)] * bool(names)
    elif re.search(r"\b(rspec|phpunit|pest)\b", line):
        targets = having(r"_spec\.rb$|Test\.php$")
        suite = _without_paths(suite)
    elif re.search(
        r"\b(_?mocha|jest|vitest|ava|tape?|jasmine|uvu|bun test|playwright test)\b|--test\b", line
    ):
        stated = [
            plain(word) for word in suite.runner.words if word not in _without_paths(suite).runner.words
        ]
        # Another suite may have the files that lie outside this one's paths.
        starts = tuple(re.sub(r"^\./|[*{].*|[^/]*\.\w+$", "", word) for word in stated) or ("",)
        targets = [
            path
            for path in having(_SCRIPTS)
            if path.startswith(starts)
            if not re.search(r"(?i)fixture|helper|mock|\.d\.ts$|support/", path)
        ]
        suite = _without_paths(suite)
    else:
        return None
    words = (*first, *map(shlex.quote, dict.fromkeys(targets)))
    if suite.listing and "-- --list" in suite.listing.words:  # It takes no second `--`.
        suite = replace(suite, listing=None)
    return replace(suite, targets=words, excluded=()) if targets else None


def _dotted(paths: Sequence[str], start: str) -> list[str]:
    inside = (path.removeprefix(start).removesuffix(".py") for path in paths if path.startswith(start))
    return [path.strip("/").replace("/", ".") for path in inside]


def _classes(paths: Sequence[str]) -> list[str]:
    """A folder stands for its package, and a module's folder for the whole of it."""
    names = (re.sub(r"^(.*/)?src/\w+/\w+/|\.\w+$", "", path) for path in paths if "src/" in path)
    return [(f"{name}*" if name.endswith("/") or not name else name).replace("/", ".") for name in names]


def _without_paths(suite: Suite) -> Suite:
    """These runners would add the new paths to those that the command has."""
    words = suite.runner.words
    kept = [
        word
        for before, word in zip(("-r", *words), words, strict=False)
        if _TAKES_A_FILE.fullmatch(before)
        or not re.fullmatch(
            r"(?!-|.*node_modules/)(?=.*(/|\.\w+$)|(tests?|specs?)$)\S*(test|spec)\S*", plain(word)
        )
        or before == "bun"
    ]
    runner = replace(suite.runner, words=tuple(kept))
    listing = suite.listing and replace(
        suite.listing, words=tuple(w for w in suite.listing.words if w in kept or w not in words)
    )
    return replace(suite, runner=runner, listing=listing)
