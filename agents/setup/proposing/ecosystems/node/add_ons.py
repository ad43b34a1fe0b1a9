"""Repairs for a dependency whose install script fails, mostly because its prebuilt binary is out of reach."""

import re
import shlex
from collections.abc import Iterator

from msgspec.structs import replace

from .....reading.repository import Repository, table
from ...ecosystem import RepairedPlan
from ...plan import Plan, Stage, command
from . import toolchain
from .installing import COMPILERS, INSTALL, locked_packages, manager

MAX_REBUILT = 20
_SCRIPT_FAILED = re.compile(
    r"npm (ERR!|error) (command failed|code ELIFECYCLE)|ELIFECYCLE|YN0009|(?m:^error .*Command failed)"
)
# How npm, pnpm, Yarn 1 and later Yarns name the package whose script failed.
_FAILED_PACKAGE = re.compile(
    r"(?m)(?:^npm \S+ path \S*|^error \S*|^\S*(?=node_modules/\S+ (?:\w*install): Failed))"
    r"node_modules/((?:@[\w.-]+/)?[\w.-]+)(?=:| \w*install: |$)"
    r"|YN0009: \W*?((?:@[\w.-]+/)?[\w.-]+)@"
)
_IS_COMPILED = re.compile(r"gyp ERR!|node-gyp|node-pre-gyp|prebuild-install")
# These leave a feature out, without a word, if its library is missing. Other needs show as causes.
_LIBRARIES = {
    "canvas": ("libcairo2-dev", "libpango1.0-dev", "libjpeg-dev", "libgif-dev", "librsvg2-dev"),
    "sharp": ("libvips-dev",),
}


def add_on_repairs(repo: Repository, plan: Plan, output: str, major: int) -> Iterator[RepairedPlan]:
    failed = list(dict.fromkeys(map("".join, _FAILED_PACKAGE.findall(output))))
    libraries = [library for name in failed for library in _LIBRARIES.get(name, ())]
    # Yarn keeps a script's output in a file, unless it is told otherwise.
    is_hidden = "YN0009" in output and "--inline-builds" not in (plan.command(INSTALL) or command()).words
    if libraries or is_hidden or _IS_COMPILED.search(output):
        why = f"{', '.join(failed) or 'an add-on'} is compiled"
        compiling = plan.installing((*COMPILERS, "pkgconf", *libraries), why)
        for python in toolchain.for_add_ons(major):
            compiling = compiling.using(python)
        yield RepairedPlan(why, compiling.adding(INSTALL, "--inline-builds") if is_hidden else compiling)
    if _SCRIPT_FAILED.search(output):
        # The checks still have to show that the project works without what the script would have made.
        is_berry = manager(repo).package.startswith("@yarnpkg")
        without = plan.adding(INSTALL, "--mode=skip-build" if is_berry else "--ignore-scripts")
        yield RepairedPlan("a dependency's install script fails", _with_other_scripts(repo, without, failed))


def _with_other_scripts(repo: Repository, plan: Plan, failed: list[str]) -> Plan:
    """Returns the plan with the install scripts that have not failed, where npm's lock file lists them."""
    locked = locked_packages(repo) if failed else {}
    scripted = (
        path.rpartition("node_modules/")[2]
        for path, entry in locked.items()
        if "node_modules/" in path
        and table(entry).get("hasInstallScript")
        and not table(entry).get("optional")
    )
    names = [name for name in dict.fromkeys(scripted) if name not in failed][:MAX_REBUILT]
    if not names or plan.stage("install-scripts"):
        return plan
    rebuild = Stage(
        name="install-scripts",
        why=f"those of the dependencies other than {', '.join(failed)}",
        commands=(command("npm rebuild", shlex.join(names)),),
        is_optional=True,
    )
    stages = (new for old in plan.stages for new in (old, *[rebuild] * (old.name == INSTALL)))
    return replace(plan, stages=tuple(stages))
