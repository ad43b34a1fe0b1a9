"""Repairs that any ecosystem may need: the Debian package behind a cause, and names that apt refuses."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from .....events.values import Cause
from ....observing.contents import KINDS
from ....reading.repository import Repository
from ..ecosystem import Failure, RepairedPlan
from ..plan import Plan
from ..rendering import LATE_PACKAGES_STEP, PACKAGES_STEP
from .catalogue import is_package_name, rows, usual_package
from .unwanted import is_for_another_job, is_own_copy

Holders = Mapping[Cause, Sequence[str]]  # What the distribution's index has answered.
_UNKNOWN = r"Unable to locate package (\S+)|Package '(\S+)' has no installation candidate"
_CONFLICTING = r"(?m)^ (\S+) : (?:Conflicts|Breaks|Depends|PreDepends): |error processing package (\S+)"


def is_for_the_index(repo: Repository, plan: Plan, cause: Cause) -> bool:
    return _is_debians(repo, plan, cause) and usual_package(cause) is None


def _is_debians(repo: Repository, plan: Plan, cause: Cause) -> bool:
    if cause.kind == "Python module":  # A virtual environment cannot see Debian's.
        return plan.toolchain("python") is None
    # The project's own header, or one that its build should have made: no package is the answer.
    name = posixpath.basename(cause.name)
    is_own = (
        cause.kind == "header"
        and "/" not in cause.name
        and (name == "config.h" or any(posixpath.basename(path).startswith(name) for path in repo.paths))
    )
    return cause.kind in KINDS and not is_own


def supply(repo: Repository, plan: Plan, failure: Failure, cause: Cause, holders: Holders) -> Plan | None:
    if cause.kind == "package":
        names = cause.name.split()
    elif not _is_debians(repo, plan, cause):
        return None
    elif usual := usual_package(cause):
        names = [usual]
    else:
        names = [name for name in holders.get(cause, ()) if is_package_name(name)]
        # A heavy tool is worth its weight only where the run cannot go on without it.
        is_needed = cause in failure.causes and not failure.passed and cause.kind in ("program", "dependency")
        names = [name for name in names if is_needed or not any(map(is_for_another_job, (name, cause.name)))]
    names = [name for name in names if not is_own_copy(repo, name)]
    names = names if cause.kind in ("package", "build dependencies of") else names[:1]
    return plan.installing(
        names, f"missing {cause}", for_checks=not failure.step and not _is_compiled_in(cause)
    )


def _is_compiled_in(cause: Cause) -> bool:
    """Such a thing may change what the build makes, so the build runs again."""
    return cause.kind in ("header", "library", "pkg-config module") or cause.name == "build-essential"


def without_refused_names(plan: Plan, failure: Failure) -> Iterator[RepairedPlan]:
    if failure.step not in (PACKAGES_STEP, LATE_PACKAGES_STEP):
        return
    for pattern, fault in ((_UNKNOWN, "Debian has no"), (_CONFLICTING, "apt cannot install")):
        named = {name for groups in re.findall(pattern, failure.output) for name in groups}
        refused = [package.name for package in plan.packages if package.name in named]
        if pattern == _CONFLICTING:
            refused = refused[-1:]  # Of two that exclude each other, the one named first stays.
        kept = (
            replace(package, name=name)
            for package in plan.packages
            for name in (rows("renamed").get(package.name, []) if package.name in refused else [package.name])
        )
        if refused:
            yield RepairedPlan(f"{fault} {' '.join(refused)}", replace(plan, packages=tuple(kept)))
