"""Rust: Cargo packages and workspaces."""

import re
from collections.abc import Iterator

from .....events.values import Check, Remedy, Source, Step
from ....reading.crates import binaries, crates, library, products, scope
from ....reading.folders import absolute, own_sources
from ....reading.repository import Repository
from ....reading.versions import dotted, numbers, swapped
from ...ecosystem import Ecosystem, Failure, Package, Program, Recipe, change_step
from . import toolchain
from .examples import example_checks, integration_checks

STEP = "cargo-build"
# Another language's build compiles the crate, as its extension.
_EXTENSION_OF = {
    "pyproject.toml": r"maturin|setuptools.rust",
    "setup.py": r"setuptools.rust",
    "package.json": r"@napi-rs/cli|@neon-rs/cli|cargo-cp-artifact",
}
_NEEDED_BY = {
    "openssl-sys": "libssl-dev",
    "libdbus-sys": "libdbus-1-dev",
    "alsa-sys": "libasound2-dev",
    "libudev-sys": "libudev-dev",
    "pq-sys": "libpq-dev",
    "clang-sys": "libclang-dev",
    "prost-build": "protobuf-compiler",
    "cmake": "cmake",
}
_ENV = {
    "CARGO_PROFILE_DEV_DEBUG": "0",
    "CARGO_INCREMENTAL": "0",
    "CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS": "fallback",
}
# What is built fails, and what is built again stops before `main`.
_DISABLE = r"""find . -name target -prune -o -path '*src/*' \( -name lib.rs -o -name main.rs \) -print0 |
  while IFS= read -r -d '' root; do cat >>"$root" <<'RUST'

#[used] #[unsafe(link_section = ".init_array")]
static DISABLED: extern "C" fn() = { extern "C" fn stop() { panic!("disabled") } stop };
RUST
  done
find target/debug -maxdepth 1 -type f \( -perm /111 -o -name '*.rlib' \) -exec cp /bin/false {} \;"""
_INVENTORY = r"""rustc --version | awk '{ print "rustc==" $2 }'
awk -F '"' '/^name = / { name = $2 } /^version = "/ { print name "==" $2 }' Cargo.lock"""


class Rust:
    name = "rust"

    def claims(self, repo: Repository) -> int:
        if not repo.has("Cargo.toml") or any(
            re.search(sign, repo.text(path)) for path, sign in _EXTENSION_OF.items()
        ):
            return 0
        return max(len(own_sources(repo, ".rs")), 1) if crates(repo) else 0

    def recipe(self, repo: Repository) -> Recipe:
        lock = repo.text("Cargo.lock")
        options = scope(repo) + " --locked" * bool(lock)
        build = Step(
            name=STEP,
            layer="project",
            command=f"cargo build{options}\ncargo test --no-run{options}",
            why="Cargo.lock" if lock else "Cargo.toml",
            env=_ENV | ({"RUSTC_BOOTSTRAP": "1"} if toolchain.channel(repo)[0] == "nightly" else {}),
        )
        roots = [absolute(repo, root) for crate in products(repo) for root in binaries(repo, crate).values()]
        return Recipe(
            steps=(*toolchain.toolchain(repo), build),
            packages=tuple(
                Package(package, f"{crate} in Cargo.lock")
                for crate, package in _NEEDED_BY.items()
                if f'name = "{crate}"' in lock
            ),
            disable="\n".join(
                [_DISABLE, *(f"echo 'compile_error!(\"disabled\");' >>{root}" for root in roots)]
            ),
            inventory=_INVENTORY,
        )

    def checks(self, repo: Repository) -> Iterator[Check]:
        source = Source(path="Cargo.toml", note="cargo")
        libraries = [found[0] for crate in products(repo) if (found := library(repo, crate))]
        made = [f"test -x {program.command}" for program in self.programs(repo)]
        made += [f"test -s {absolute(repo, f'target/debug/lib{name}.rlib')}" for name in libraries]
        command = (
            "\n".join(made[:12]) or "find target/debug -maxdepth 1 -name 'lib*.so' -o -name 'lib*.a' | grep ."
        )
        yield Check(name="cargo targets", kind="install", command=command, source=source)
        sources = (repo.text(path) for path in repo.paths if path.endswith(".rs"))
        if any(re.search(r"#\[(\w+::)?\w*test\b|//[!/] ?```(rust)?\n", text) for text in sources):
            command = f"cargo test --offline --no-fail-fast{scope(repo)}"
            yield Check(name="cargo test", kind="unit", command=command, source=source, report="cargo")
        yield from example_checks(repo)
        yield from integration_checks(repo)

    def programs(self, repo: Repository) -> Iterator[Program]:
        for crate in products(repo):
            for name, root in binaries(repo, crate).items():
                source = Source(path=root, note="binary target")
                yield Program(name=name, command=absolute(repo, "target/debug", name), source=source)

    def remedies(self, repo: Repository, failure: Failure) -> Iterator[Remedy]:
        step, output = failure.step_named(STEP), failure.said
        if step is None or failure.step != step or failure.passed:
            return
        if "--locked was passed" in output:
            yield change_step(step, "Cargo.lock is behind Cargo.toml", step.command.replace(" --locked", ""))
        if "E0554" in output:
            yield change_step(step, "the code uses unstable features", RUSTC_BOOTSTRAP="1")
        if re.search(r"implied by `(-D warnings|#\[(deny|forbid)\()|the lint level is defined here", output):
            yield change_step(step, "a newer compiler's warning is fatal", RUSTFLAGS="--cap-lints warn")
        required = [numbers(found)[:2] for found in re.findall(r"requires rustc (1\.\d+)", output)]
        if required or re.search(r"E0658|feature `edition\d+` is required|lock file version \d+", output):
            version = max(required, default=())
            reason = f"the code needs Rust {dotted(version)}" if version else "the code needs a newer Rust"
            edits = swapped(failure, toolchain.steps(version, reason))
            yield Remedy(key=f"rust:{dotted(version)}", reason=reason, edits=edits)
        if "E0282" in output and "could not compile `time`" in output:
            reason = "the locked `time` crate does not compile from Rust 1.80 on"
            yield Remedy(
                key="rust:1.79", reason=reason, edits=swapped(failure, toolchain.steps((1, 79), reason))
            )


ECOSYSTEM: Ecosystem = Rust()
