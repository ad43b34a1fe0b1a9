"""Repairs for the known failures of npm, pnpm, Yarn, bundlers and test runners."""

import re
import shlex
from collections.abc import Iterator

from msgspec.structs import replace

from .....events.values import Check, Remedy, Remove, Step
from ....reading.node.manifest import MANIFEST, folder_in, offered, scripts
from ....reading.repository import Repository, table
from ....reading.versions import Asked, swapped
from ...ecosystem import Failure, append_command, change_check, change_step, install_packages
from . import toolchain
from .install_checks import LOADS, finding, package_of
from .recipe import BUILD, COMPILERS, INSTALL, entries, manager, npm_install
from .suites import test_leaves

_STALE_LOCK = re.compile(
    r"are in sync|ERR_PNPM_(OUTDATED_LOCKFILE|LOCKFILE_\w+|FROZEN_\w+)|lockfile needs to be updated|YN0028"
    r"|can only install with an existing|Cannot read propert\w+ .* of undefined"
)
_SCRIPT_FAILED = re.compile(
    r"npm (ERR!|error) (command failed|code ELIFECYCLE)|ELIFECYCLE|YN0009|(?m:^error .*Command failed)"
)
_UNREACHABLE = re.compile(r"ENOTFOUND|EAI_AGAIN|Could not resolve host")
_NAME = re.compile(r"[\w@][\w./-]*")
_TOO_OLD = re.compile(
    r"engine \"node\" is incompatible|ERR_PNPM_UNSUPPORTED_ENGINE|code EBADENGINE|ERR_REQUIRE_ESM"
    r"|node: bad option"
    r"|ERR_UNKNOWN_BUILTIN_MODULE|requires (at least )?Node|Unexpected token '[.?]+=?'|Could not find '\S*\*"
    r"|ERR_UNKNOWN_FILE_EXTENSION|'node:\w+' does not provide an export"
)
_TOO_NEW = re.compile(
    r"primordials is not defined|ERR_OSSL_EVP_UNSUPPORTED|No such module: http_parser|error: .*v8::"
)
_FOR_BROWSERS = re.compile(
    r"ReferenceError: (window|document|self|navigator|HTMLElement) is not defined|extension \"\.css\""
)


def remedies(repo: Repository, failure: Failure) -> Iterator[Remedy]:
    install, output = failure.step_named(INSTALL), failure.said
    if install is None or (failure.step and (failure.passed or failure.step.name not in (INSTALL, BUILD))):
        return
    if failure.check and not (failure.check.source.path or "").endswith(MANIFEST):
        return
    if failure.step == install:
        yield from _install_remedies(repo, failure, install)
    if "heap out of memory" in output:
        yield change_step(install, "Node.js ran out of heap", NODE_OPTIONS="--max-old-space-size=6144")
    major = toolchain.node_version(repo).version[0]
    for sign, other in ((_TOO_OLD, 22 if major < 22 else 24), (_TOO_NEW, 16 if major > 16 else 10)):
        if other != major and (found := sign.search(output)):
            steps = toolchain.steps(Asked((other,), f"under Node.js {major}, {found[0]}"))
            yield Remedy(key=f"node:{other}", reason=steps[-1].why, edits=swapped(failure, steps))
    if failure.step and failure.step.name == BUILD:
        paths = entries(repo)
        if paths and all(package.has(path) for package, path in paths):
            reason = "the build fails, and the entry points are in the repository"
            yield Remedy(key="node:no build", reason=reason, edits=(Remove(name=BUILD),))
    elif failure.check:
        yield from _check_remedies(repo, failure, failure.check, install)


def _install_remedies(repo: Repository, failure: Failure, step: Step) -> Iterator[Remedy]:
    output, command, tool = failure.output, step.command, manager(repo)

    def changed(reason: str, pattern: str, instead: str) -> Remedy:
        return change_step(step, reason, re.sub(pattern, instead, command, count=1))

    if "ERESOLVE" in output or (_STALE_LOCK.search(output) and "npm ci" in command):
        yield changed("peer dependencies conflict", r"--no-audit", "--no-audit --legacy-peer-deps")
    if _STALE_LOCK.search(output):
        reason = f"{tool.lock} is behind {MANIFEST}"
        if tool.name == "npm":
            yield changed(reason, r"npm ci --no-audit", npm_install(repo))
        else:
            yield changed(
                reason, r" --frozen-lockfile| --immutable", " --no-frozen-lockfile" * (tool.name == "pnpm")
            )
    if re.search(r"ETARGET|ENOVERSIONS", output):
        yield changed("a dependency is newer than the commit", r" --before \S+", "")
    if "npm ci" in command and _UNREACHABLE.search(output) and (names := _tools_from_elsewhere(repo)):
        # This installs the rest of the lock file. Tests that need what is left out fail, and count.
        reason = f"without {', '.join(names)}, for which a host outside the registry cannot be reached"
        yield changed(reason, r"npm ci", f"npm uninstall --no-save {shlex.join(names)}")
    if "gyp ERR!" in output:
        yield install_packages(failure, COMPILERS, "an add-on is compiled")
    if _SCRIPT_FAILED.search(output):
        option = "--mode=skip-build" if tool.package.startswith("@yarnpkg") else "--ignore-scripts"
        # The checks still have to show that the project works without what the script would have made.
        yield changed("a dependency's install script fails", r"\b(ci|install)\b", rf"\1 {option}")


def _tools_from_elsewhere(repo: Repository) -> list[str]:
    """Development dependencies that need a git repository or a loose archive, if the product needs none."""
    locked = table(repo.json(manager(repo).lock), "packages")
    listed = [(path.rpartition("node_modules/")[2], table(entry)) for path, entry in locked.items() if path]
    names = {name for name, entry in listed if re.match(r"git|https?:(?!.*/-/)", str(entry.get("resolved")))}
    while users := {
        name for name, entry in listed if name not in names and names & set(table(entry, "dependencies"))
    }:
        names |= users
    if names & set(table(repo.json(MANIFEST), "dependencies")):
        return []
    return sorted(filter(_NAME.fullmatch, names & set(table(repo.json(MANIFEST), "devDependencies"))))


def _check_remedies(repo: Repository, failure: Failure, check: Check, install: Step) -> Iterator[Remedy]:
    output, run = failure.said, f"{manager(repo).name} run"
    if check.name.endswith(LOADS) and _FOR_BROWSERS.search(output):
        for package in offered(repo):
            if check.source.path in (MANIFEST, f"{folder_in(repo, package)}/{MANIFEST}"):
                entry = "".join(re.findall(r'"(/app/[\w./@-]+)"', check.command))
                command = f"node -e 'require.resolve(\"{entry}\")'\n{finding(package)}"
                yield change_check(replace(check, command=command), "it can only be loaded in a browser")
    missing = re.findall(
        r"(?:Cannot find (?:module|package)|Failed to resolve \w+|ENOENT[^'\n]*) ['\"]([^'\"\n]+)", output
    )
    peers = table(repo.json(MANIFEST), "peerDependencies")
    if manager(repo).name == "npm":
        for name in dict.fromkeys(package_of(name) for name in missing if package_of(name) in peers):
            if _NAME.fullmatch(name):
                command = f"{npm_install(repo)} --no-save --legacy-peer-deps {name}"
                yield append_command(install, command, f"{name} is a peer dependency")
    if any(name.startswith((".", "/")) or "/dist/" in name for name in missing):
        last = failure.step_named(BUILD) or install
        asked = (
            name for leaf in test_leaves(repo) for name in leaf.within if re.match(r"build|compile", name)
        )
        for name in dict.fromkeys(("build", "prepare", *asked)):
            if (
                name in scripts(repo)
                and re.fullmatch(r"[\w:.-]+", name)
                and f"{run} {name}" not in last.command.split("\n")
            ):
                yield append_command(last, f"{run} {name}", "a file that the project builds is missing")
    if (
        check.kind == "unit"
        and not failure.passed
        and re.search(r"(?i)timeout of \d+ ?ms|timed out in \d+ms", output)
    ):
        option = "--timeout 30000" if "mocha" in check.command else "--testTimeout=30000"
        if check.report in ("mocha", "junit", "jest") and "imeout" not in check.command:
            yield change_check(replace(check, command=f"{check.command} {option}"), "tests ran out of time")
