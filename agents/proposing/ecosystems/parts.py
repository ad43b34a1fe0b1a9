"""A project's second half: the front end beside a server, or the server beside a front end."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ....events.values import Check, Remedy, Step
from ...reading.folders import ASIDE, absolute, own_sources
from ...reading.repository import Repository
from ..ecosystem import Ecosystem, Failure, Program, Recipe

# A language with less than this share of the main one's files is taken to be tooling or samples.
MIN_SHARE = 0.25
MAX_FILES = 400
FRONT_END = re.compile(r"(?i)(^|/)(front-?end|client|ui|web|web-?(app|ui)|www|dashboard)$")
_SERVER = re.compile(r"(?i)back-?end|server|api")
_SERVER_SUFFIXES = (".py", ".go", ".rs", ".java", ".kt", ".rb", ".php")


class Part:
    """A subfolder that another ecosystem builds, such as a server's front end.

    It is installed and tested. That it runs would say nothing of the whole, so it has no Runnable checks.
    """

    def __init__(self, ecosystem: Ecosystem, inner: Repository, folder: str) -> None:
        self.name = ecosystem.name
        self._ecosystem = ecosystem
        self._inner = inner
        self._folder = folder
        self._entering = f"cd {absolute(inner)}\n"

    def claims(self, repo: Repository) -> int:
        return self._ecosystem.claims(self._inner)

    def recipe(self, repo: Repository) -> Recipe:
        recipe = self._ecosystem.recipe(self._inner)
        return replace(
            recipe,
            steps=tuple(map(self._placed, recipe.steps)),
            disable=self._entering + recipe.disable,
            inventory=f"(\n{self._entering}{recipe.inventory}\n)",
        )

    def checks(self, repo: Repository) -> Iterator[Check]:
        for check in self._ecosystem.checks(self._inner):
            # A suite with no known runner is likely to need a browser.
            if check.kind == "install" or (check.kind == "unit" and check.report != "auto"):
                yield replace(
                    check,
                    name=f"{self._folder}: {check.name}",
                    command=check.command if check.outside else self._entering + check.command,
                    source=replace(check.source, path=posixpath.join(self._folder, check.source.path or "")),
                )

    def programs(self, repo: Repository) -> Iterator[Program]:
        return iter(())

    def remedies(self, repo: Repository, failure: Failure) -> Iterator[Remedy]:
        yield from self._ecosystem.remedies(self._inner, failure)

    def _placed(self, step: Step) -> Step:
        if step.layer != "project":
            return step
        return replace(step, command=self._entering + step.command, why=f"{self._folder}/{step.why}")


def parts(repo: Repository, known: Sequence[Ecosystem], used: Sequence[Ecosystem]) -> Iterator[Part]:
    """At most one for each ecosystem that the project's own folder does not use."""
    # A subfolder that the user named is all that they asked for.
    whole = repo if repo.root == repo.checkout.root else Repository(repo.tree, repo.checkout)
    folders = {posixpath.dirname(path) for path in whole.paths if 0 < path.count("/") <= 2}
    size = used[0].claims(repo)
    for ecosystem in (one for one in known if one not in used):
        is_named = FRONT_END.search if ecosystem.name == "node" else _SERVER.fullmatch
        for folder in sorted(
            folder for folder in folders if is_named(folder) and not ASIDE.search(f"{folder}/")
        ):
            inner = whole.inside(folder)
            claim = ecosystem.claims(inner) if inner.root != repo.root else 0
            if claim and _is_needed(whole, inner, folder, claim >= size * MIN_SHARE):
                yield Part(ecosystem, inner, posixpath.relpath(inner.folder, repo.folder))
                break


def _is_needed(whole: Repository, inner: Repository, folder: str, is_large: bool) -> bool:
    """A small front end counts if the server loads its build, and none does if that build is committed."""
    if not inner.has("package.json"):
        return is_large
    if inner.glob("dist/*.html", "build/*.html") or '"build"' not in inner.text("package.json"):
        return False
    output = re.compile(rf"""{re.escape(posixpath.basename(folder))}[/"', ]+(dist|build)\b""")
    texts = (whole.text(path) for path in own_sources(whole, *_SERVER_SUFFIXES)[:MAX_FILES])
    is_embedded = any("//go:embed" in inner.text(path) for path in inner.glob("*.go")[:20])
    return is_large or is_embedded or any(map(output.search, texts))
