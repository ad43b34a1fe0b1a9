"""Which folder of a repository is the project, and which ecosystems it needs."""

import functools

from ....events.errors import BadInput
from ....events.wire import import_modules
from ...reading.folders import ASIDE
from ...reading.repository import Repository, once
from . import ecosystems
from .ecosystem import Ecosystem
from .ecosystems.parts import FRONT_END, MIN_SHARE, parts
from .ecosystems.tested_parts import tested_parts
from .recipe.packages import Tested, tested_by_recipes
from .unknown_projects import count_sources


@functools.cache
def known_ecosystems() -> list[Ecosystem]:
    return [module.ECOSYSTEM for module in import_modules(ecosystems) if hasattr(module, "ECOSYSTEM")]


@once
def ecosystems_of(repo: Repository) -> list[Ecosystem]:
    """Those that the project needs, the main one first."""
    own = _claiming(repo)
    used = [*own, *parts(repo, known_ecosystems(), own)] if own else []
    return [*used, *tested_parts(repo, tested_in(repo), used)]


@once
def tested_in(repo: Repository) -> list[Tested]:
    """Returns the packages that the project's own recipes test, with their commands."""
    return tested_by_recipes(repo, known_ecosystems(), own) if (own := _claiming(repo)) else []


@once
def _claiming(repo: Repository) -> list[Ecosystem]:
    claims = sorted(((one.claims(repo), one) for one in known_ecosystems()), key=lambda claim: -claim[0])
    # A front end outnumbers its server in files, so it sets no bar for the others.
    largest = max(size for size, one in claims if one.name != "node")
    return [one for size, one in claims if size and size >= largest * MIN_SHARE]


def project_in(repo: Repository) -> Repository:
    """The folder given or, if no ecosystem knows it, its likeliest subfolder that one does."""
    if not count_sources(repo):
        where = f" at {repo.checkout.commit[:12]}" if repo.checkout.commit else ""
        raise BadInput(
            f"nothing to set up: the repository holds no source code{where}. Check the ref and folder."
        )
    if _claiming(repo):
        return repo
    for depth in (1, 2):
        inner = (path.split("/")[:depth] for path in repo.paths if path.count("/") >= depth)
        folders = sorted({"/".join(names) for names in inner if not names[0].startswith(".")})[:200]
        if known := [one for one in map(repo.inside, folders) if _may_stand_for(repo, one, depth)]:
            # A server brings its front end along.
            return max(known, key=lambda one: (not FRONT_END.search(one.root), _claiming(one)[0].claims(one)))
    return repo


def _may_stand_for(repo: Repository, inner: Repository, depth: int) -> bool:
    """To set up only the docs or one example of a project would say nothing of it."""
    is_remote = depth > 1 or ASIDE.search(f"{inner.root.removeprefix(repo.root)}/")
    is_the_bulk = len(inner.paths) * 2 > len(repo.paths) or count_sources(inner) == count_sources(repo)
    return (not is_remote or is_the_bulk) and bool(_claiming(inner))
