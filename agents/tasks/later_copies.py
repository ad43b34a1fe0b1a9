"""Looks in a task's image for a later copy of the project, from which a solver could read the fix.

This file tells `later_copies.pl` what to look for. It runs in a container that is thrown away, so it may be
given the fix.
"""

import posixpath
import re
import shlex
from collections.abc import Iterable, Sequence

from ..ports.sandbox import TREE
from ..reading.repository import Repository
from .copy_paths import named_copy, possible_copy, releases, spelling
from .diffs import FileDiff
from .giving import giving, listed, program
from .published import Package, imported_as, package_of
from .rebuilding import DEPENDENCIES
from .source_code import language_of
from .splitting import is_test

FOUND_FILE = "later-copies"
MAX_SOURCES = 50  # Of a larger fix, the files with the most changes are looked for.
MAX_LINES = 40  # Of those that the fix adds to one file.
MIN_LINE_LENGTH = 16
# Unrelated projects have much the same settings for their tools, and much the same imports and comments.
_TOOLING = re.compile(
    rf"(?:^|/)(?:\.|docs?/|[^/]*\.conf(?:ig)?\.\w+$|(?:nox|gulp|Grunt)file\.)|{DEPENDENCIES}"
)
_COMMONPLACE = re.compile(r"\s*(?:#(?!\s*define)|//|/?\*|(?:import|from|use|require|package)\b)")


def later_copies_script(repo: Repository, fix: Sequence[FileDiff], root: str = "/", app: str = TREE) -> str:
    """Returns bash that writes the paths of later copies, one a line, into "$JOB/out/later-copies".

    `repo` is the whole tree of the base commit.
    """
    changed = sorted(filter(_is_source, fix), key=lambda file: -sum(len(one.changes) for one in file.hunks))
    # Code that the fix only moves is no sign of it.
    old = _squeezed(repo.text(path) for file in changed[:MAX_SOURCES] for path in file.paths)
    owned: dict[Package, list[str]] = {}
    sources: list[str] = []
    names: set[str] = set()
    for file in changed[:MAX_SOURCES]:
        package, inner = package_of(repo, file.path), imported_as(repo, file.path)
        owned.setdefault(package, []).append(inner)
        if file.is_gone:
            continue
        names.add(posixpath.basename(file.path))
        sources += [
            posixpath.basename(file.path),
            file.renamed_from or file.path,
            _key(package),
            named_copy(package, file.path, inner),
            possible_copy(package, inner),
            "\n".join(_distinctive_lines(file, old)),
            *_sides(file),
        ]
    globs = {re.sub(r"[][*?\\]", r"\\\g<0>", name) for name in names}
    files = {
        "later_copies.pl": program("later_copies.pl").encode(),
        "sources": listed(sources),
        "packages": listed(
            field for one, own in owned.items() for field in _described(one, own, repo.checkout.describe)
        ),
        "globs": listed(sorted(globs.union(*(releases(package).globs for package in owned)))),
        "tracked": listed(path for path in repo.paths if posixpath.basename(path) in names),
    }
    search = f'perl "$given/later_copies.pl" "$given" {shlex.join([root, app])} >"$JOB/out/{FOUND_FILE}"'
    return f"{giving(files)}\n{search}\n"


def _is_source(file: FileDiff) -> bool:
    return bool(language_of(file.path)) and not is_test(file.path) and not _TOOLING.search(file.path)


def _key(package: Package) -> str:
    return " ".join(package)


def _described(package: Package, files: Sequence[str], described: str | None) -> list[str]:
    """Returns a package's fields. `files` are those of the fix, and `described` is from `git describe`."""
    # In a repository of many packages, the nearest tag may be another package's.
    has_own = package.folder and _meant(package.version)
    tag = re.search(r"\d+(?:[._]\d+)+\S*|(?<=^v)\d\S*", re.sub(r"-\d+-g\w+$", "", described or ""))
    versions = [package.version, tag[0].replace("_", ".") if tag and not has_own else ""]
    # Jars of different makers share names such as `core`, but a jar lists its folders in plain text.
    folders = sorted({re.escape(posixpath.dirname(file)) for file in files})
    listing = rf"(?:{'|'.join(folders)})/[^/]+\.(?:class|java|kt)" if package.language == "jvm" else ""
    release = releases(package)
    return [_key(package), spelling(package), *map(_meant, versions), release.path, release.cached, listing]


def _meant(version: str) -> str:
    """Returns nothing for a version such as 0.0.0-development, which a release tool fills in later."""
    return version if re.search("[1-9]", version.partition("-")[0]) else ""


def _distinctive_lines(file: FileDiff, old: str) -> list[str]:
    lines = dict.fromkeys(_squeezed([line]) for line in file.lines("+") if not _COMMONPLACE.match(line))
    return [line for line in lines if len(line) >= MIN_LINE_LENGTH and line not in old][:MAX_LINES]


def _sides(file: FileDiff) -> list[str]:
    """Returns the text of the hunks before the fix and after it, with one hunk on each line."""
    hunks = [] if file.is_new else file.hunks
    return [
        "\n".join(_squeezed(line[1:] for line in hunk.lines if line[0] in (" ", sign)) for hunk in hunks)
        for sign in "-+"
    ]


def _squeezed(texts: Iterable[str]) -> str:
    """Returns the texts without white space, which a copy may have changed."""
    return re.sub(r"[\s\0]+", "", "".join(texts), flags=re.ASCII)
