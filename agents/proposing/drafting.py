"""Puts the ecosystems' knowledge together: one script, one pyramid, one list of remedies."""

import functools
from collections.abc import Iterator

from msgspec.structs import replace

from ...events.errors import BadInput
from ...events.planning import DraftFinished
from ...events.run import RunSettings
from ...events.values import LAYERS, Check, Remedy, Step
from ...events.wire import import_modules
from ..judging.criteria import criterion_checks, criterion_steps
from ..reading.folders import ASIDE
from ..reading.repository import Repository, once
from . import ecosystems
from .baseline import Stock, stock_check, stock_for, stock_steps
from .debian import remedies as system
from .debian.packages import named_packages
from .ecosystem import APT_INSTALL, Ecosystem, Failure, Package, packages_step
from .ecosystems.parts import FRONT_END, MIN_SHARE, Part, parts
from .runnable.mining import usage_checks
from .services import needs as services
from .unknown_projects import DISABLE_ANYTHING, has_source

_DEFAULTS = RunSettings()
_BASE_PACKAGES = ("ca-certificates", "curl", "git", "passwd", "procps", "xz-utils")
BASE_STEP = Step(
    name="base",
    layer="system",
    why="common tools, and a user for the checks",
    command=f"""\
apt-get update
{APT_INSTALL} {" ".join(_BASE_PACKAGES)}
id tester 2>/dev/null || useradd --non-unique --uid 1000 --create-home --shell /bin/bash tester
git config --system safe.directory '*'""",
)
_DEBIAN_INVENTORY = "dpkg-query -W -f '${Package}==${Version}\\n'"


@functools.cache
def known_ecosystems() -> list[Ecosystem]:
    return [module.ECOSYSTEM for module in import_modules(ecosystems) if hasattr(module, "ECOSYSTEM")]


@once
def ecosystems_of(repo: Repository) -> list[Ecosystem]:
    """Those that the project needs, the main one first."""
    own = _claiming(repo)
    return [*own, *parts(repo, known_ecosystems(), own)] if own else []


@once
def _claiming(repo: Repository) -> list[Ecosystem]:
    claims = sorted(((one.claims(repo), one) for one in known_ecosystems()), key=lambda claim: -claim[0])
    # A front end outnumbers its server in files, so it sets no bar for the others.
    largest = max(size for size, one in claims if one.name != "node")
    return [one for size, one in claims if size and size >= largest * MIN_SHARE]


def project_in(repo: Repository) -> Repository:
    """The folder given or, if no ecosystem knows it, its likeliest subfolder that one does."""
    if not has_source(repo):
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
    return (not is_remote or len(inner.paths) * 2 > len(repo.paths)) and bool(_claiming(inner))


def _names(repo: Repository) -> tuple[str, ...]:
    return tuple(ecosystem.name for ecosystem in ecosystems_of(repo))


def _stock(repo: Repository, settings: RunSettings) -> Stock | None:
    return stock_for(repo, _names(repo)[0]) if settings.naive and _names(repo) else None


def draft(repo: Repository, settings: RunSettings = _DEFAULTS) -> DraftFinished:
    if stock := _stock(repo, settings):
        steps = (BASE_STEP, *stock_steps(stock))
        return DraftFinished(ecosystems=_names(repo), steps=steps, root=repo.root, disable=DISABLE_ANYTHING)
    # A server may embed what its front end builds.
    needed = sorted(ecosystems_of(repo), key=lambda one: not isinstance(one, Part))
    recipes = [ecosystem.recipe(repo) for ecosystem in needed]
    shares = [*recipes, *services.services(repo)]
    steps = _distinct([BASE_STEP, *(step for share in shares for step in share.steps)])
    steps += criterion_steps(settings.criterion, _names(repo))
    packages = [*(package for share in shares for package in share.packages), *named_packages(repo)]
    if step := _packages_step(packages):
        steps.append(step)
    inventories = {"debian": _DEBIAN_INVENTORY}
    inventories |= {one.name: recipe.inventory for one, recipe in zip(needed, recipes, strict=True)}
    return DraftFinished(
        ecosystems=_names(repo),
        steps=tuple(sorted(steps, key=lambda step: LAYERS.index(step.layer))),
        root=repo.root,
        disable="\n".join(f"(\n{recipe.disable}\n)" for recipe in recipes) or DISABLE_ANYTHING,
        inventory="\n".join(
            f"echo '# {name}'\n{command}" for name, command in inventories.items() if command
        ),
    )


def _distinct(steps: list[Step]) -> list[Step]:
    """Two ecosystems may ask for the same step, or use one name for different ones."""
    by_name: dict[str, Step] = {}
    for step in steps:
        name = step.name
        while (other := by_name.get(name)) and (other.command, other.env) != (step.command, step.env):
            name += "+"
        by_name.setdefault(name, replace(step, name=name))
    return list(by_name.values())


def _packages_step(packages: list[Package]) -> Step | None:
    reasons: dict[str, str] = {}
    for package in packages:
        if package.name not in _BASE_PACKAGES:
            reasons.setdefault(package.name, package.why)
    return packages_step(reasons, ", ".join(dict.fromkeys(reasons.values()))) if reasons else None


def mine(repo: Repository, settings: RunSettings = _DEFAULTS) -> tuple[Check, ...]:
    if stock := _stock(repo, settings):
        return (stock_check(stock),)
    needed = ecosystems_of(repo)
    own = [check for ecosystem in needed for check in ecosystem.checks(repo)]
    programs = [program for ecosystem in needed for program in ecosystem.programs(repo)]
    # A whole suite is the slowest evidence for Runnable, so it comes last.
    checks = sorted([*usage_checks(repo, programs), *own], key=lambda check: check.kind == "integration")
    checks += criterion_checks(settings.criterion, _names(repo))
    start = [need.start for need in services.services(repo)]
    return tuple(
        check
        if check.kind in ("criterion", "install", "smoke")
        else replace(check, before="\n".join(filter(None, [*start, check.before])))
        for check in checks
    )


def remedies(repo: Repository, failure: Failure) -> Iterator[Remedy]:
    for ecosystem in ecosystems_of(repo):
        yield from ecosystem.remedies(repo, failure)
    yield from services.remedies(repo, failure)
    yield from system.remedies(repo, failure)
