"""Where in the repository a command of the recipe runs tests."""

import fnmatch
import posixpath
import re
from collections.abc import Iterator

from msgspec.structs import replace
from tree_sitter import Node

from ....reading.folders import ASIDE
from ....reading.repository import Repository
from ....reading.shell.syntax import plain, text_of
from ..ecosystem import Call, options_in

# A folder with one of these files is a package of that ecosystem.
MANIFESTS = {
    "go": ("go.mod",),
    "rust": ("Cargo.toml",),
    "jvm": ("pom.xml", "settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts"),
    "node": ("package.json",),
    "python": ("pyproject.toml", "setup.py"),
    "ruby": ("Gemfile",),
    "php": ("composer.json",),
    "native": ("CMakeLists.txt", "meson.build", "configure.ac"),
}
# The options by which each tool is sent to another folder, or to a manifest there.
_MOVES = {
    "go": "-C",
    "cargo": "--manifest-path",
    "mvnw?": "-f|--file",
    "gradlew?": "-p|--project-dir",
    "npm": "--prefix|-C",
    "pnpm": "--dir|-C",
    "yarn|bun": "--cwd",
    "composer": "--working-dir|-d",
    "g?make|ninja|meson": "-C|--directory",
    "ctest": "--test-dir",
}
_MANIFEST = r"/(Cargo\.toml|[^/]*\.xml|go\.mod|package\.json)$"
_ENTERS = r"(?:\b(?:cd|pushd)|\s(?:-[Cfp]|--(?:manifest-path|prefix|dir|directory|cwd|project-dir)))[ =]+"


def loop_folders(node: Node, start: str) -> tuple[str, ...]:
    """Returns the folders that a loop around a command enters. `*` stands for those that only it can list."""
    if "-execdir" in text_of(node).split():
        return ("*",)
    loop = node.parent
    while loop and loop.type not in ("for_statement", "while_statement"):
        loop = loop.parent
    entered = loop and re.search(rf"{_ENTERS}([^\s;&]*\$[^\s;&]*)", text_of(loop))
    if loop is None or not entered:
        return ()
    name = loop.child_by_field_name("variable")
    if name is None:
        return ("*",)
    variable = re.compile(rf"\$\{{?{re.escape(text_of(name))}\b\}}?")
    if not variable.search(entered[1]) and "$(" not in entered[1]:
        return ()
    values = (plain(text_of(value)) for value in loop.children_by_field_name("value"))
    paths = [value.join(variable.split(entered[1].replace('"', ""))) for value in values] or ["$"]
    return tuple(
        "*" if re.search(r"[$`]", path) else re.sub(_MANIFEST, "", _joined(start, path)) for path in paths
    )


def placed(top: Repository, call: Call) -> Iterator[Call]:
    """Yields the call as it would be typed in each folder where it has its effect."""
    program = call.line.partition(" ")[0]
    option = next((option for tool, option in _MOVES.items() if re.fullmatch(tool, program)), "(?!)")
    stated = options_in(call.words, "(?!)", option) or options_in(call.wrappers, "(?!)", "--directory")
    path = stated[0].partition("=")[2] if stated else ""
    words = tuple(
        word
        for before, word in zip(("", *call.words), call.words, strict=False)
        if not re.fullmatch(option, before) and not re.fullmatch(rf"({option})(=.*)?", word)
    )
    folders = [re.sub(_MANIFEST, "", _joined(call.folder, path))]
    for pattern in call.loop_folders:
        folders += _packages_like(top, pattern) if "*" in pattern else [pattern]
    return (replace(call, words=words, folder=folder, loop_folders=()) for folder in dict.fromkeys(folders))


def named_paths(top: Repository, call: Call) -> list[str]:
    """Returns the files and folders of the repository that a command is given, as paths in a container."""
    operands = (
        _joined(call.folder, word.partition("::")[0])
        for before, word in zip(call.words, call.words[1:], strict=False)
        if word and not re.fullmatch(r"-[cmkp]|--(cov\S*|ignore\S*|deselect|rootdir|source)", before)
    )
    return [
        path for path in operands if any(f"{top.folder}/{one}/".startswith(f"{path}/") for one in top.paths)
    ]


def _packages_like(top: Repository, pattern: str) -> list[str]:
    names = {name for some in MANIFESTS.values() for name in some}
    paths = (path for path in top.paths if posixpath.basename(path) in names and not ASIDE.search(path))
    return fnmatch.filter((posixpath.dirname(f"{top.folder}/{path}") for path in paths), pattern)


def _joined(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))
