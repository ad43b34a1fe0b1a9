"""A project's second half: the front end beside a server, or the server beside a front end."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from msgspec.structs import replace

from .....events.values import Cause, Check
from ....reading.folders import ASIDE, own_sources
from ....reading.members import tested_packages
from ....reading.repository import Repository
from ..ecosystem import Call, Ecosystem, Failure, RepairedPlan, Role
from ..plan import Plan, Suite

# A language with less than this share of the main one's files is taken to be tooling or samples.
MIN_SHARE = 0.25
MAX_FILES = 400
MAX_PAGES = 10  # A site with more pages of Markdown than this is the project's manual.
_Proof = TypeVar("_Proof", Suite, Check)
FRONT_END = re.compile(r"(?i)(^|/)(front-?end|client|ui|web|web-?(app|ui)|www|dashboard)$")
_SERVER = re.compile(r"(?i)back-?end|server|api")
_SERVER_SUFFIXES = (".py", ".go", ".rs", ".java", ".kt", ".rb", ".php")


class Part(Ecosystem):
    """A subfolder that another ecosystem builds, such as a server's front end.

    It is installed and tested. That it runs would say nothing of the whole, so it has no Runnable checks.
    """

    def __init__(self, ecosystem: Ecosystem, inner: Repository, folder: str) -> None:
        self.name = ecosystem.name
        self._ecosystem = ecosystem
        self._inner = inner
        self._folder = folder

    def claims(self, repo: Repository) -> int:
        return self._ecosystem.claims(self._inner)

    def role(self, repo: Repository, call: Call) -> Role | None:
        """The recipe is one job, which has to be that of the main part."""
        return self._ecosystem.role(self._inner, call) and "install"

    def plan(self, repo: Repository, calls: Sequence[Call]) -> Plan:
        plan = self._ecosystem.plan(self._inner, ()).inside(self._inner.folder)
        return replace(
            plan,
            stages=tuple(
                replace(stage, why=f"{self._folder}/{stage.why}", is_build=False) for stage in plan.stages
            ),
            # A suite with no known runner is likely to need a browser.
            suites=tuple(self._placed(suite) for suite in plan.suites if suite.report != "auto"),
            checks=tuple(self._placed(check) for check in plan.checks if check.kind == "install"),
            discovery="",
        )

    def members(self, repo: Repository) -> Iterable[str]:
        return [self._folder]

    def builds(self, repo: Repository, folder: str) -> bool:
        return self._ecosystem.builds(
            self._inner, posixpath.relpath(f"{repo.folder}/{folder}", self._inner.folder)
        )

    def supply(self, repo: Repository, plan: Plan, failure: Failure, cause: Cause) -> Plan | None:
        return self._ecosystem.supply(self._inner, plan, failure, cause)

    def repairs(self, repo: Repository, plan: Plan, failure: Failure) -> Iterable[RepairedPlan]:
        return self._ecosystem.repairs(self._inner, plan, failure)

    def _placed(self, proof: _Proof) -> _Proof:
        source = replace(proof.source, path=posixpath.join(self._folder, proof.source.path or ""))
        return replace(proof, name=f"{self._folder}: {proof.name}", source=source)


def parts(repo: Repository, known: Sequence[Ecosystem], used: Sequence[Ecosystem]) -> Iterator[Part]:
    """At most one for each ecosystem that the project's own folder does not use."""
    # A subfolder that the user named is all that they asked for.
    whole = repo if repo.root == repo.checkout.root else Repository(repo.tree, repo.checkout)
    folders = {posixpath.dirname(path) for path in whole.paths if 0 < path.count("/") <= 2}
    size = used[0].claims(repo)
    # A package with no tests may only deliver a larger program that is written in another language.
    is_wrapper = (
        used[0].name in ("node", "python") and whole.root == repo.root and "" not in tested_packages(repo)
    )
    for ecosystem in (one for one in known if one not in used):
        is_named = FRONT_END.search if ecosystem.name == "node" else _SERVER.fullmatch
        for folder in sorted(folder for folder in folders if not ASIDE.search(f"{folder}/")):
            if not is_named(folder) and not (is_wrapper and ecosystem.name != "node" and "/" not in folder):
                continue
            inner = whole.inside(folder)
            claim = ecosystem.claims(inner) if inner.root != repo.root else 0
            if claim >= (1 if is_named(folder) else size) and _is_needed(
                whole, inner, folder, claim >= size * MIN_SHARE
            ):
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
    is_manual = len(inner.glob("*.md", "*.mdx")) > MAX_PAGES
    return (is_large and not is_manual) or is_embedded or any(map(output.search, texts))
