"""Finds the folder of a tree that is the project."""

import difflib
import fnmatch
import os
import posixpath
from pathlib import Path

from ....events.errors import BadInput
from .files import is_direct

MANIFESTS = (
    *(
        "pyproject.toml",
        "setup.py",
        "setup.cfg",
        "requirements*.txt",
        "Pipfile",
        "environment.y*ml",
        "manage.py",
    ),
    *(
        "CMakeLists.txt",
        "configure",
        "configure.ac",
        "configure.in",
        "meson.build",
        "[Mm]akefile",
        "GNUmakefile",
    ),
    *(
        "package.json",
        "deno.json*",
        "go.mod",
        "go.work",
        "Cargo.toml",
        "Gemfile",
        "*.gemspec",
        "composer.json",
    ),
    *(
        "pom.xml",
        "build.gradle*",
        "settings.gradle*",
        "build.sbt",
        "build.xml",
        "*.csproj",
        "*.sln",
        "mix.exs",
    ),
)


def project_root(tree: Path, subfolder: str | None, name: str) -> tuple[str, list[str]]:
    """Returns the project's folder inside the tree, empty for its top, and any warning about it."""
    root = posixpath.normpath(subfolder or ".")
    if root == ".":
        return "", []
    if root.startswith("/") or not is_direct(tree, root) or not os.path.isdir(tree / root):
        folders = [entry.name for entry in tree.iterdir() if entry.name != ".git" and os.path.isdir(entry)]
        close = [folder for folder in difflib.get_close_matches(root, folders, 1) if folder != root]
        advice = f"Did you mean {close[0]}?" if close else "Correct it, or leave it out."
        raise BadInput(f'"{subfolder}" is neither a folder on this machine nor one in {name}. {advice}')
    names = os.listdir(tree / root)
    if any(fnmatch.filter(names, pattern) for pattern in MANIFESTS):
        return root, []
    return "", [f"{root} holds no manifest or build file, so the top of the repository is set up instead."]
