"""Repairs for the known failures of npm, pnpm, Yarn, bundlers and test runners."""

import re
import shlex
from collections.abc import Iterator

from msgspec.structs import replace

from ......events.values import Check
from .....observing.signs import blocked_by
from .....reading.ci import ci_commands
from .....reading.node.manifest import (
    MANIFEST,
    library_entry,
    members,
    offered,
    package_name,
    scripts,
)
from .....reading.node.scripts import leaves
from .....reading.repository import Repository, table
from .....reading.versions import Asked, commit_day
from ...ecosystem import Failure, RepairedPlan
from ...plan import Command, Plan, Stage, Toolchain, command
from . import toolchain
from .add_ons import add_on_repairs
from .install_checks import loading, loading_in_browser, package_of, runs_unbuilt
from .installing import AGE_OPTION, BUILD, DATED_LOCK, INSTALL, entries, locked_packages, manager, npm_install
from .linting import without_lint
from .suites import test_leaves

_STALE_LOCK = re.compile(
    r"are in sync|ERR_PNPM_(OUTDATED_LOCKFILE|LOCKFILE_\w+|FROZEN_\w+)|lockfile needs to be updated|YN0028"
    r"|lockfile had changes|can only install with an existing|Cannot read propert\w+ .* of undefined"
)
_UNREACHABLE = re.compile(r"ENOTFOUND|EAI_AGAIN|Could not resolve host")
_REPLACES_HOSTS = 16  # From this Node.js on, npm can fetch a lock file's packages from its own registry.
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
_WANTS_A_BROWSER = re.compile(
    r"ReferenceError: (window|document|self|navigator|location|customElements|localStorage|\w*Element"
    r"|XMLHttpRequest) is not defined|extension \"\.css\"|\.css:\d+\n"
)
_MENTIONS_BROWSERS = re.compile(
    r"(?i)browser|\b(dom|jsdom|unpkg|jsdelivr|umd|react|vue|webpack|workers?)\b|<script"
)


def repairs(repo: Repository, plan: Plan, failure: Failure) -> Iterator[RepairedPlan]:
    output, used = failure.said, plan.toolchain("node")
    if used is None or (failure.step and (failure.passed or failure.step not in (INSTALL, BUILD))):
        return
    if failure.check and failure.check.level == "runnable":
        return
    major = int(used.version)
    if failure.step == INSTALL:
        yield from _for_installation(repo, plan, output, major)
    if "heap out of memory" in output:
        yield RepairedPlan(
            "Node.js ran out of heap", plan.setting(INSTALL, NODE_OPTIONS="--max-old-space-size=6144")
        )
    for sign, other in (
        (_TOO_OLD, 22 if major < 22 else 24),
        (_TOO_NEW, 16 if major > 16 else 10 if major > 10 else 8),
    ):
        if other != major and (found := sign.search(output)):
            changed = toolchain.toolchain(Asked((other,), f"under Node.js {major}, {found[0]}"))
            yield RepairedPlan(changed.why, plan.using(changed))
    if failure.step == BUILD:
        yield from without_lint(repo, plan, output)
        yield from _as_ci_builds(repo, plan)
    if failure.step == BUILD and blocked_by(output):
        yield from _without_part(repo, plan, output)
    if (
        failure.step == BUILD
        and (paths := entries(repo))
        and all(runs_unbuilt(package, path) for package, path in paths)
    ):
        yield RepairedPlan("the build fails, and the entry points are in the repository", plan.without(BUILD))
    if failure.check:
        yield from _for_checks(repo, plan, failure, failure.check)


def with_global_tool(repo: Repository, plan: Plan, program: str) -> Plan | None:
    """Returns the plan with the global installation of CI's that is named for a missing program."""
    for snippet in ci_commands(repo):
        for words in re.findall(r"\b(?:npm|pnpm) (?:i|install|add)( [^\n;&|]*)", snippet.text):
            for spec in words.split() if re.search(r" (-g|--global)\b", words) else ():
                if re.fullmatch(rf"(@[\w.-]+/)?{re.escape(program)}(-cli)?(@[\w.]+)?", spec):
                    before = f"--before {commit_day(repo)}T23:59:59Z" * bool(repo.checkout.committed_at)
                    install = command("npm install --global", before, spec)
                    why = f"{snippet.source.path} installs it"
                    return plan.using(Toolchain(name=f"npm-{program}", why=why, then=(install,)))
    return None


def _as_ci_builds(repo: Repository, plan: Plan) -> Iterator[RepairedPlan]:
    """Yields the plan with each other script of CI's that comes to the same build command."""
    stage = plan.stage(BUILD)
    if stage is None or len(stage.commands) != 1:
        return
    [old] = stage.commands
    used = old.words[-1].split()[-1]
    last = [leaf.words for leaf in leaves(repo, used)][-1:]
    for snippet in ci_commands(repo):
        for name in re.findall(r"\b(?:npm|pnpm|yarn|bun) (?:run )?(build[\w:.-]*)", snippet.text):
            if name != used and last and last[0] in [leaf.words for leaf in leaves(repo, name)]:
                new = replace(old, words=(f"{manager(repo).name} run {name}",))
                changed = plan.using(replace(stage, why=snippet.source.place, commands=(new,)))
                yield RepairedPlan(f"CI builds it with {name}", changed)


def _without_part(repo: Repository, plan: Plan, output: str) -> Iterator[RepairedPlan]:
    """Yields a repair that runs the build's other scripts, when one of them wants an outside host."""
    stage, run = plan.stage(BUILD), f"{manager(repo).name} run"
    started = re.findall(r"(?m)^> \S+@\S* (\S+)", output)
    failed = [*started, *re.findall(r'ERROR: "(\S+)" exited with', output)][-1:]
    if stage is None or not failed:
        return
    commands: list[Command] = []
    for old in stage.commands:
        found = leaves(repo, old.words[-1].split()[-1])
        above = {name for leaf in found if failed[0] in leaf.within for name in leaf.within}
        whole = (
            next((f"{run} {shlex.quote(name)}" for name in leaf.within if name not in above), leaf.text)
            for leaf in found
            if failed[0] not in leaf.within
        )
        commands += [replace(old, words=(text,)) for text in dict.fromkeys(whole)] if above else [old]
    if commands:
        reason = f"without {failed[0]}, which needs an outside host"
        yield RepairedPlan(
            reason, plan.using(replace(stage, commands=tuple(commands))), left_out=tuple(failed)
        )


def _for_installation(repo: Repository, plan: Plan, output: str, major: int) -> Iterator[RepairedPlan]:
    tool = manager(repo)

    def changed(reason: str, gone: str, *words: str) -> RepairedPlan:
        return RepairedPlan(reason, plan.changing(INSTALL, lambda old: old.without(gone).adding(*words)))

    def instead(new: Command) -> Plan:
        return plan.changing(INSTALL, lambda old: replace(old, words=new.adding(*old.words[1:]).words))

    if "code ERESOLVE" in output or (_STALE_LOCK.search(output) and tool.name == "npm"):
        yield RepairedPlan("peer dependencies conflict", plan.adding(INSTALL, "--legacy-peer-deps"))
    if _STALE_LOCK.search(output):
        reason = f"{tool.lock} is behind {MANIFEST}"
        loose = ["--no-frozen-lockfile"] * (tool.name == "pnpm")
        is_npm = tool.name == "npm"
        yield (
            RepairedPlan(reason, instead(npm_install(repo)))
            if is_npm
            else changed(reason, "--frozen-lockfile|--immutable", *loose)
        )
    if re.search(r"ETARGET|ENOVERSIONS", output):
        yield changed("a dependency is newer than the commit", r"--before \S+")
    if (
        tool.name == "npm"
        and tool.lock
        and _UNREACHABLE.search(output)
        and (names := _tools_from_elsewhere(repo))
    ):
        # This installs the rest of the lock file.
        reason = f"without {', '.join(names)}, for which a host outside the registry cannot be reached"
        yield RepairedPlan(
            reason, instead(command(f"npm uninstall --no-save {shlex.join(names)}")), withheld=tuple(names)
        )
    if tool.name == "npm" and (host := _other_registry(repo, output)):
        reason = f"{tool.lock} names the registry {host}, which cannot be reached"
        if major >= _REPLACES_HOSTS:  # The lock file's hashes still hold.
            yield RepairedPlan(reason, plan.adding(INSTALL, "--replace-registry-host=always"))
        yield RepairedPlan(reason, instead(npm_install(repo).adding("--no-package-lock")))
    yield from add_on_repairs(repo, plan, output, major)
    undated = plan.changing(DATED_LOCK, lambda _: []).changing(INSTALL, lambda old: old.without(AGE_OPTION))
    if undated != plan:
        yield RepairedPlan("the dependencies of the commit's date cannot be installed", undated)


def _for_checks(repo: Repository, plan: Plan, failure: Failure, check: Check) -> Iterator[RepairedPlan]:
    output, suite = failure.said, failure.suite
    if check.kind == "install" and (sign := _WANTS_A_BROWSER.search(output)):
        yield from _in_a_browser(repo, plan, check, sign[1])
    missing = [cause.name for cause in failure.causes if cause.kind == "Node module"]
    is_unbuilt = "ENOENT" in output or any(
        name.startswith((".", "/")) or "/dist/" in name for name in missing
    )
    if is_unbuilt or any(
        package_of(name) == package_name(member) for name in missing for member in members(repo)
    ):
        stage = plan.stage(BUILD) or Stage(name=BUILD, why=MANIFEST, is_build=True)
        asked = (
            name for leaf in test_leaves(repo) for name in leaf.within if re.match(r"build|compile", name)
        )
        for name in dict.fromkeys(("build", "prepare", *asked)):
            build = command(f"{manager(repo).name} run {name}")
            is_new = all(" ".join(other.words).split()[-1] != name for other in stage.commands)
            if name in scripts(repo) and re.fullmatch(r"[\w:.-]+", name) and is_new:
                changed = plan.using(replace(stage, commands=(*stage.commands, build)))
                yield RepairedPlan(f"a file that its {name} script makes is missing", changed)
    if suite and not failure.passed and re.search(r"(?i)timeout of \d+ ?ms|timed out in \d+ms", output):
        option = "--testTimeout=30000" if suite.report == "jest" else "--timeout 30000"
        if suite.report in ("mocha", "junit", "jest") and "imeout" not in check.command:
            yield RepairedPlan(
                "tests ran out of time", plan.using(replace(suite, runner=suite.runner.adding(option)))
            )


def _in_a_browser(repo: Repository, plan: Plan, check: Check, name: str | None) -> Iterator[RepairedPlan]:
    """Yields the plan in which a library that lacks the global `name` is loaded in Chromium."""
    for package in offered(repo):
        usual = [loading(package, library_entry(package), runtime) for runtime in ("node", "bun")]
        # A stray `self` is as likely a slip for `this`, which a browser would hide.
        described = "".join(map(package.text, (MANIFEST, *package.glob("README*", "readme*", "Readme*")[:1])))
        if check.command in usual and (name != "self" or _MENTIONS_BROWSERS.search(described)):
            checks = tuple(
                replace(one, command=loading_in_browser(package)) if one.command == check.command else one
                for one in plan.checks
            )
            reason = f"{package_name(package) or 'the library'} is loaded in a browser"
            changed = plan.installing(("chromium", "esbuild"), reason, for_checks=True)
            yield RepairedPlan(reason, replace(changed, checks=checks))


def _other_registry(repo: Repository, output: str) -> str:
    """Returns the unreachable host from which the lock file takes archives in a registry's layout."""
    lock = repo.text(manager(repo).lock)
    hosts = re.findall(r"(?:ENOTFOUND|EAI_AGAIN) ([\w.-]+)", output)
    return next((one for one in hosts if re.search(rf'://{re.escape(one)}[:/][^"]*/-/', lock)), "")


def _tools_from_elsewhere(repo: Repository) -> list[str]:
    """Returns development dependencies that need a git repository or a loose archive, if the product needs
    none.
    """
    locked = locked_packages(repo)
    listed = [(path.rpartition("node_modules/")[2], table(entry)) for path, entry in locked.items() if path]
    names = {name for name, entry in listed if re.match(r"git|https?:(?!.*/-/)", str(entry.get("resolved")))}
    while users := {
        name for name, entry in listed if name not in names and names & set(table(entry, "dependencies"))
    }:
        names |= users
    if names & set(table(repo.json(MANIFEST), "dependencies")):
        return []
    return sorted(filter(_NAME.fullmatch, names & set(table(repo.json(MANIFEST), "devDependencies"))))
