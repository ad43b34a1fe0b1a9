"""The plan that installs a package's dependencies and builds it."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from ......events.errors import BadInput
from .....reading.ci import ci_inputs
from .....reading.node.manifest import (
    MANIFEST,
    commands,
    dependencies,
    library_entry,
    members,
    offered,
    scripts,
)
from .....reading.repository import Repository, once, table
from .....reading.versions import Version, commit_day, dotted, numbers
from ...ecosystem import Call, options_in, with_role
from ...inlining import inlined
from ...plan import Command, Plan, Stage, Toolchain, command, packages
from ...rendering import COMPILERS as C_COMPILERS
from ..ages import MINUTES, SECONDS, age_of_commit
from ..rust.toolchain import toolchain as rust_toolchain
from . import toolchain
from .install_checks import install_checks
from .suites import BUILDS, INSPECTS, suites_of, test_leaves

INSTALL, BUILD = "node-modules", "node-build"
DATED_LOCK = "dated lock"  # A tag.
AGE_OPTION = r"(--minimum-release-age|YARN_NPM_MINIMAL_AGE_GATE)=.*"
COMPILERS = ("build-essential", "python3", "python3-setuptools")
# Packages that fetch a browser or a binary while they are installed, and what stops them.
_NO_DOWNLOAD = {
    "puppeteer": {"PUPPETEER_SKIP_DOWNLOAD": "1", "PUPPETEER_SKIP_CHROMIUM_DOWNLOAD": "1"},
    "playwright": {"PLAYWRIGHT_SKIP_BROWSER_DOWNLOAD": "1"},
    "cypress": {"CYPRESS_INSTALL_BINARY": "0"},
    # Under Node.js the package only gives its binary's path, and throws if it has none to give.
    "electron": {"ELECTRON_SKIP_BINARY_DOWNLOAD": "1", "ELECTRON_OVERRIDE_DIST_PATH": "/opt/electron"},
    "chromedriver": {"CHROMEDRIVER_SKIP_DOWNLOAD": "true"},
    "geckodriver": {"GECKODRIVER_SKIP_DOWNLOAD": "true"},
    "@sentry/cli": {"SENTRYCLI_SKIP_DOWNLOAD": "1"},
    "mongodb-memory-server": {"MONGOMS_DISABLE_POSTINSTALL": "1"},
    "husky": {"HUSKY": "0"},
}
_PNPM_BY_LOCK: dict[Version, str] = {
    (5, 1): "5",
    (5, 2): "5",
    (5, 3): "6",
    (5, 4): "7",
    (6, 0): "8",
    (6, 1): "8",
}
_PNPM_10 = "2025-01-07"  # Its release. It writes the same lock files as 9.


class Manager(NamedTuple):
    name: str
    package: str  # What npm installs to provide it.
    install: Command
    lock: str


@once
def manager(repo: Repository) -> Manager:
    name, _, wanted = str(repo.json(MANIFEST).get("packageManager", "")).partition("@")
    version = dotted(numbers(wanted))
    npm_lock = repo.first("npm-shrinkwrap.json", "package-lock.json") or ""
    is_open = not name and not npm_lock
    if name == "pnpm" or (is_open and repo.first("pnpm-lock.yaml", "pnpm-workspace.yaml")):
        lock = repo.first("pnpm-lock.yaml") or ""
        version = version or _pnpm_that_wrote(repo, lock)
        return Manager(
            "pnpm",
            f"pnpm@{version}",
            command("pnpm install", "--frozen-lockfile" * bool(lock), tag=INSTALL),
            lock,
        )
    if name == "bun" or (is_open and not repo.has("yarn.lock") and repo.first("bun.lock", "bun.lockb")):
        lock = repo.first("bun.lock", "bun.lockb") or ""
        install = command("bun install", "--frozen-lockfile" * bool(lock), tag=INSTALL)
        if not lock and (age := age_of_commit(repo, SECONDS)):  # The option came with 1.3.
            package = f"bun@{version if numbers(version) >= (1, 3) else 1}"
            return Manager("bun", package, install.adding(f"--minimum-release-age={age}"), lock)
        # Before 1.2 it cannot write a report.
        return Manager("bun", f"bun@{version if numbers(version) >= (1, 2) else 1}", install, lock)
    if name == "yarn" or (is_open and repo.has("yarn.lock")):
        lock = repo.first("yarn.lock") or ""
        has_own = "yarnPath" in repo.text(".yarnrc.yml")
        if not lock and numbers(version) >= (4,) and not has_own and (age := age_of_commit(repo, MINUTES)):
            package = f"@yarnpkg/cli-dist@{version if numbers(version) >= (4, 10) else 4}"
            install = command(f"YARN_NPM_MINIMAL_AGE_GATE={age}", "yarn install", tag=INSTALL)
            return Manager("yarn", package, install, lock)
        if numbers(version) >= (2,) or "\n__metadata:" in repo.text(lock)[:1000]:
            usual = "4" if re.search(r"\n  version: ([89]|\d\d)\n", repo.text(lock)[:1000]) else "3"
            package = f"@yarnpkg/cli-dist@{version if numbers(version) >= (3,) else usual}"
            return Manager(
                "yarn", package, command("yarn install", "--immutable" * bool(lock), tag=INSTALL), lock
            )
        return Manager(
            "yarn", "yarn@1", command("yarn install", "--frozen-lockfile" * bool(lock), tag=INSTALL), lock
        )
    # Only `npm install` reads a lock file that was committed with a merge's conflict in it.
    is_exact = npm_lock and "\n<<<<<<< " not in repo.text(npm_lock)
    install = command("npm ci", "--no-audit", tag=INSTALL) if is_exact else npm_install(repo)
    return Manager("npm", "", install, npm_lock)


def locked_packages(repo: Repository) -> dict[str, Any]:
    """Returns the entries of npm's lock file, by their paths."""
    tool = manager(repo)
    try:
        return table(repo.json(tool.lock), "packages") if tool.name == "npm" else {}
    except BadInput:  # npm itself reads more than JSON, such as a merge's conflict.
        return {}


def _pnpm_that_wrote(repo: Repository, lock: str) -> str:
    if known := _PNPM_BY_LOCK.get((*numbers(repo.text(lock)[:40]), 0)[:2]):
        return known
    stated = [
        value
        for one in ci_inputs(repo)
        if "pnpm" in one.action and one.name == "version"
        for value in one.values
    ]
    stated.append(str(table(repo.json(MANIFEST), "engines").get("pnpm", "")))
    majors = (str(version[0]) for version in map(numbers, stated) if version >= (9,))
    return next(majors, "10" if commit_day(repo) >= _PNPM_10 else "9")


def _dated_lock(repo: Repository) -> list[Command]:
    """Returns the command that locks pnpm to the commit's date.

    The setting came with pnpm 10.16, whose lock files every release from 9 on can install.
    """
    tool, age = manager(repo), age_of_commit(repo, MINUTES)
    major = numbers(tool.package.partition("@")[2])[:1]
    if tool.name != "pnpm" or tool.lock or not age or major < (9,):
        return []
    pnpm = "pnpm" if major > (10,) else "npx --yes pnpm@10"
    options = ("--config.manage-package-manager-versions=false", f"--config.minimum-release-age={age}")
    return [command(f"{pnpm} install --lockfile-only", *options, tag=DATED_LOCK)]


def npm_install(repo: Repository) -> Command:
    date = repo.checkout.committed_at
    return command("npm install", "--no-audit", f"--before {shlex.quote(date)}" if date else "", tag=INSTALL)


def plan_of(repo: Repository, calls: Sequence[Call]) -> Plan:
    tool = manager(repo)
    wanted = {name for package in (repo, *members(repo)) for name in dependencies(package)}
    named = " ".join(wanted) + repo.text(tool.lock)
    env = {"PATH": f"{repo.folder}/node_modules/.bin:$PATH"}
    for package, variables in _NO_DOWNLOAD.items():
        env |= variables if re.search(rf"(?:^|[\s/\"']){package}[\s/\"'@]", f"{named} ") else {}
    if tool.package.startswith("@yarnpkg"):
        env["YARN_NODE_LINKER"] = "node-modules"  # Checks start Node.js without Yarn's loader.
    why = tool.lock or f"{MANIFEST}, as of the commit's date"
    tools = [toolchain.toolchain(toolchain.node_version(repo))]
    if repo.has("Cargo.toml") and not wanted.isdisjoint(
        ("@napi-rs/cli", "@neon-rs/cli", "cargo-cp-artifact")
    ):
        tools += [C_COMPILERS, rust_toolchain(repo)]
    if tool.package:
        tools.append(
            Toolchain(name=tool.name, why=why, then=(command("npm install --global", tool.package),))
        )
    if tool.name != "bun" and any(leaf.program == "bun" for leaf in test_leaves(repo)):
        tools.append(
            Toolchain(name="bun", why="the test script", then=(command("npm install --global bun@1"),))
        )
    installs = with_role(calls, "install")
    stated = options_in(
        [word for call in installs[:1] for word in call.words], "--legacy-peer-deps|--ignore-engines"
    )
    # Other packages of the tree, which no workspace installs.
    folders = {repo.folder, *(member.folder for member in members(repo))}
    others = {call.folder: repo.inside(posixpath.relpath(call.folder, repo.folder)) for call in installs}
    more = [
        replace(manager(other).install, folder=folder)
        for folder, other in others.items()
        if folder not in folders and other.has(MANIFEST) and manager(other).name in ("npm", tool.name)
    ]
    builds = [
        Command(
            words=tuple(map(shlex.quote, call.known_words)),
            folder=call.folder * (call.folder != repo.folder),
            env=call.env,
        )
        for call in with_role(calls, "build")
        if call.text
    ]
    source = with_role(calls, "build")[0].source.place if builds else MANIFEST
    builds = builds or [command(text) for text in dict.fromkeys(_builds(repo))]
    return Plan(
        toolchains=tuple(tools),
        packages=packages(COMPILERS * repo.has("binding.gyp"), "binding.gyp"),
        stages=(
            Stage(
                name=INSTALL,
                why=why,
                commands=(*_dated_lock(repo), tool.install.adding(*stated), *more),
                env=env,
            ),
            Stage(name=BUILD, why=source, commands=tuple(builds), is_build=True),
        ),
        suites=tuple(suites_of(repo, calls)),
        checks=tuple(install_checks(repo, "bun" if tool.name == "bun" else "node")),
        disable=inlined(__file__, "disable.sh"),
        inventory=inlined(__file__, "inventory.sh"),
    )


def entries(repo: Repository) -> list[tuple[Repository, str]]:
    return [
        (package, path)
        for package in offered(repo)
        for path in (library_entry(package), *commands(package).values())
        if path
    ]


def _builds(repo: Repository) -> Iterator[str]:
    """Yields the build commands. A package that runs from its sources has none, unless its tests ask."""
    run = f"{manager(repo).name} run"
    paths = entries(repo)
    is_made = not paths or any(
        not package.has(path)
        or re.match(r"(dist|build)/", path)
        or re.search(r"\.\./(dist|build)\b", package.text(path))
        for package, path in paths
    )
    stories = (" ".join((*leaf.within, leaf.text)) for leaf in test_leaves(repo))
    asked = any(BUILDS.search(story) and not INSPECTS.search(story) for story in stories)
    if not is_made and not asked:
        return
    if name := next(
        (name for name in ("build", "compile", "prepack", "prepublishOnly") if name in scripts(repo)), ""
    ):
        if name in ("build", "compile") or any(not package.has(path) for package, path in paths):
            yield f"{run} {name}"
    elif any("build" in scripts(member) for member in members(repo)):
        yield _in_every_member(repo)
    if not {"build", "compile"} & set(scripts(repo)):
        inline = (leaf for leaf in test_leaves(repo) if leaf.program in ("tsc", "babel", "rollup", "tsup"))
        yield from (leaf.text for leaf in inline if "--noEmit" not in leaf.words)


def _in_every_member(repo: Repository) -> str:
    tool = manager(repo)
    if tool.name == "pnpm":
        return "pnpm --recursive run build"
    if tool.name == "bun":
        return "bun run --filter '*' build"
    if tool.package.startswith("@yarnpkg"):
        return "yarn workspaces foreach --all --topological-dev run build"
    return "npm run build --workspaces --if-present"
