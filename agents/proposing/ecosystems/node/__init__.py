"""JavaScript and TypeScript: npm, pnpm and Yarn, with their workspaces."""

import posixpath
import re
from collections.abc import Iterable, Iterator

from .....events.values import Check, Remedy, Source
from ....reading.folders import absolute
from ....reading.node.manifest import MANIFEST, commands, folder_in, offered, share
from ....reading.repository import Repository
from ...ecosystem import Ecosystem, Failure, Program, Recipe
from .examples import example_checks
from .install_checks import install_checks
from .recipe import recipe
from .remedies import remedies
from .suites import unit_checks


class Node:
    name = "node"

    def claims(self, repo: Repository) -> int:
        return share(repo)

    def recipe(self, repo: Repository) -> Recipe:
        return recipe(repo)

    def checks(self, repo: Repository) -> Iterable[Check]:
        return [*install_checks(repo), *unit_checks(repo), *example_checks(repo)]

    def programs(self, repo: Repository) -> Iterator[Program]:
        for package in offered(repo):
            manifest = posixpath.normpath(f"{folder_in(repo, package)}/{MANIFEST}")
            source = Source(path=manifest, line=package.line_of(MANIFEST, '"bin"'), note="bin")
            for name, path in commands(package).items():
                other = re.match(r"#!.*?[/ ](python|perl|ruby|(?:ba|da)?sh)[\d.]*\b", package.text(path))
                interpreter = "bash" if other and other[1].endswith("sh") else other[1] if other else "node"
                yield Program(name=name, command=f"{interpreter} {absolute(package, path)}", source=source)

    def remedies(self, repo: Repository, failure: Failure) -> Iterable[Remedy]:
        return remedies(repo, failure)


ECOSYSTEM: Ecosystem = Node()
