"""Rust: Cargo packages and workspaces."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence

from ......events.observations import Observation
from ......events.values import Check, Source
from .....reading.crates import Crate, crates, scope
from .....reading.folders import absolute, own_sources
from .....reading.repository import Repository
from .....reading.versions import dotted, numbers
from ...ecosystem import Call, Ecosystem, Failure, RepairedPlan, Role, options_in, with_role
from ...inlining import inlined, source_of
from ...plan import Command, Plan, Stage, Suite, command
from ...rendering import COMPILERS
from . import dated_lock, toolchain
from .examples import example_checks, integration_checks

STAGE = "cargo-build"
# Another language's build compiles the crate, as its extension.
_EXTENSION_OF = {
    "pyproject.toml": r"maturin|setuptools.rust",
    "setup.py": r"setuptools.rust",
    "package.json": r"@napi-rs/cli|@neon-rs/cli|cargo-cp-artifact",
}
_ROLES: dict[str, Role] = {"fetch": "install", "build": "build"}
_TESTS = ("test", "nextest", "llvm-cov", "tarpaulin")
_ENV = {
    "CARGO_PROFILE_DEV_DEBUG": "0",
    "CARGO_INCREMENTAL": "0",
    "CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS": "fallback",
}


class Rust(Ecosystem):
    name = "rust"

    def claims(self, repo: Repository) -> int:
        is_extension = any(re.search(sign, repo.text(path)) for path, sign in _EXTENSION_OF.items())
        is_program = re.search(r"""(?m)^bindings *= *["']bin["']""", repo.text("pyproject.toml"))
        if not repo.has("Cargo.toml") or (is_extension and not is_program):
            return 0
        return max(len(own_sources(repo, ".rs")), 1) if crates(repo) else 0

    def role(self, repo: Repository, call: Call) -> Role | None:
        verb = re.match(r"(?:cargo|cross) (?:\+\S+ |-\S+ )*(\S+)", call.line)
        if verb is None or verb[1] in ("run", "xtask"):
            return None
        return "test" if verb[1] in _TESTS else _ROLES.get(verb[1], "aside")

    def plan(self, repo: Repository, calls: Sequence[Call]) -> Plan:
        lock, source = repo.text("Cargo.lock"), Source(path="Cargo.toml", note="cargo")
        tests = with_role(calls, "test")
        tests = [call for call in tests if "--no-default-features" not in call.words] or tests
        tested = next((call for call in tests if call.folder == repo.folder and "-p" not in call.words), None)
        valued = "--features|--exclude" if "--workspace" in scope(repo) else "--features"
        stated = options_in(tested.words if tested else (), "--all-features|--no-default-features", valued)
        options = [*filter(None, [scope(repo).strip()]), *map(shlex.quote, stated)]
        # A build script that writes a file that it watches makes the first of these stale. The tests have
        # the time to compile again, and the install check has not.
        build = (
            command(verb, *options, "--locked" * bool(lock), tag="cargo")
            for verb in ("cargo test --no-run", "cargo build")
        )
        env = _ENV | ({"RUSTC_BOOTSTRAP": "1"} if toolchain.channel(repo)[0] == "nightly" else {})
        suite = _suite(
            "cargo test", tested.source if tested else source, options, tested.env if tested else {}
        )
        locking = [] if lock else dated_lock.stages(repo)
        return Plan(
            toolchains=(COMPILERS, *[toolchain.RESOLVER] * len(locking), toolchain.toolchain(repo)),
            stages=(
                *locking,
                Stage(
                    name=STAGE,
                    why="Cargo.lock" if lock else "Cargo.toml",
                    commands=tuple(build),
                    env=env,
                    is_build=True,
                ),
            ),
            suites=(suite,) if _has_tests(repo) else (),
            checks=(
                Check(
                    name="cargo targets",
                    kind="install",
                    command=inlined(__file__, "check_built.sh", OPTIONS=" ".join(["--offline", *options])),
                    source=source,
                ),
            ),
            disable=source_of(__file__, "disable.sh"),
            discovery=inlined(__file__, "discover.sh", FOLDER=absolute(repo, "target/debug")),
            inventory=source_of(__file__, "inventory.sh"),
        )

    def members(self, repo: Repository) -> Iterable[str]:
        return (crate.folder for crate in crates(repo))

    def builds(self, repo: Repository, folder: str) -> bool:
        return folder == "." or any(crate.folder == folder for crate in crates(repo, every=True))

    def widened(self, repo: Repository, plan: Plan, tests: Sequence[Call], apart: Sequence[str]) -> Plan:
        """Adds a suite for each crate that is tested although the workspace's own suite leaves it out."""
        members = crates(repo, every=True)
        words = [word for suite in plan.suites for word in suite.runner.words]
        covered = {crate.name for crate in crates(repo) if f"--exclude={crate.name}" not in words}
        for call in () if repo.only else tests:
            for name in sorted(_crates_tested(repo, members, call) - covered):
                covered.add(name)
                stated = options_in(call.words, "--all-features|--no-default-features", "--features")
                options = [f"-p {shlex.quote(name)}", *map(shlex.quote, stated)]
                build = Stage(
                    name=f"{STAGE}-{name}",
                    why=call.source.place,
                    commands=(command("cargo test --no-run", *options),),
                    is_optional=True,
                )
                plan = plan.using(build).using(_suite(f"{name}: cargo test", call.source, options, call.env))
        return plan

    def examples(self, repo: Repository, plan: Plan, seen: Observation) -> Iterable[Check]:
        return [*example_checks(repo, bool(seen.programs)), *integration_checks(repo, plan, seen)]

    def repairs(self, repo: Repository, plan: Plan, failure: Failure) -> Iterator[RepairedPlan]:
        output = failure.output
        if failure.step == dated_lock.STAGE and "is yanked" in output:
            yield RepairedPlan(
                "versions of the commit's date have been yanked", dated_lock.with_yanked(repo, plan)
            )
        if failure.step != STAGE or failure.passed:
            return
        if "--locked was passed" in output:
            yield RepairedPlan(
                "Cargo.lock is behind Cargo.toml", plan.changing("cargo", lambda old: old.without("--locked"))
            )
        if "E0554" in output:
            yield RepairedPlan("the code uses unstable features", plan.setting(STAGE, RUSTC_BOOTSTRAP="1"))
        if re.search(r"implied by `(-D warnings|#\[(deny|forbid)\()|the lint level is defined here", output):
            yield RepairedPlan(
                "a newer compiler's warning is fatal", plan.setting(STAGE, RUSTFLAGS="--cap-lints warn")
            )
        required = [numbers(found)[:2] for found in re.findall(r"requires rustc (1\.\d+)", output)]
        if required or re.search(r"E0658|feature `edition\d+` is required|lock file version \d+", output):
            # What one dependency asks for may be too old for the project, which is compiled last.
            version = max(*required, toolchain.newest_then(repo)) if required else ()
            reason = f"the code needs Rust {dotted(version)}" if version else "the code needs a newer Rust"
            yield RepairedPlan(reason, plan.using(toolchain.of_version(version, reason)))
        elif re.search(r"error\[E\d+\]", output) and (other := toolchain.of_its_time(repo)):
            yield RepairedPlan(other.why, plan.using(other))
        if plan.stage(dated_lock.STAGE):
            yield RepairedPlan(
                "the dependencies of the commit's date do not build", plan.without(dated_lock.STAGE)
            )


def _suite(name: str, source: Source, options: Sequence[str], env: dict[str, str]) -> Suite:
    return Suite(
        name=name,
        source=source,
        report="cargo",
        runner=Command(words=("cargo test --offline --no-fail-fast", *options), env=env),
        listing=command("cargo test --offline", *options, "-- --list"),
    )


def _crates_tested(repo: Repository, members: Sequence[Crate], call: Call) -> set[str]:
    def named(option: str) -> set[str]:
        return {word.partition("=")[2] for word in options_in(call.words, "(?!)", option)}

    if {"--workspace", "--all"} & set(call.words):
        chosen = {crate.name for crate in members} - named("--exclude")
    else:
        here = {crate.name for crate in members if call.folder == f"{repo.folder}/{crate.folder}"}
        chosen = named("-p|--package") or here
    return {one.name for one in members if one.name in chosen and _has_tests(repo.inside(one.folder))}


def _has_tests(repo: Repository) -> bool:
    sources = (repo.text(path) for path in repo.paths if path.endswith(".rs"))
    return any(re.search(r"#\[(\w+::)?\w*test\b|//[!/] ?```(rust)?\n", text) for text in sources)


ECOSYSTEM: Ecosystem = Rust()
