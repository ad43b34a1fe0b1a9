import subprocess

import pytest
from heragent.agents.setup.proposing.ecosystems.rust.examples import integration_checks
from heragent.events.observations import FoundProgram, Observation
from support.plans import Plan


def crate(manifest="", files=None):
    return Plan(
        {"Cargo.toml": f'[package]\nname = "still-pond"\n{manifest}', "src/lib.rs": "", **(files or {})}
    )


@pytest.mark.parametrize(
    ("manifest", "files", "toolchain"),
    [
        ('rust-version = "1.70"', {}, "recommends cargo"),
        ('rust-version = "1.88.0"', {}, "rust=1.88"),
        ('rust-version.workspace = true\n[workspace.package]\nrust-version = "1.90"', {}, "rust=1.90"),
        ("", {"rust-toolchain.toml": '[toolchain]\nchannel = "1.77.2"'}, "rust=1.77"),
        ("", {"rust-toolchain": "nightly-2024-05-01"}, "recommends cargo"),
    ],
)
def test_rust_is_the_version_that_the_repository_asks_for(manifest, files, toolchain):
    assert f"{toolchain}\n" in crate(manifest, files).steps["rust"].command + "\n"


def test_the_lock_file_is_kept_to():
    steps = crate(files={"Cargo.lock": '[[package]]\nname = "openssl-sys"'}).steps
    assert steps["cargo-build"].command == "cargo test --no-run --locked\ncargo build --locked"


def test_programs_are_what_the_build_made_of_the_product(tmp_path):
    roots = {"sp": "src/main.rs", "drain": "src/bin/drain/main.rs", "xtask": "xtask/src/main.rs"}
    roots["pond-demo"] = "pond-demo/src/main.rs"
    for name, root in (roots | {"libmacros.so": "macros/src/lib.rs"}).items():
        (tmp_path / name).touch(mode=0o755)
        (tmp_path / f"{name}.d").write_text(f"/app/target/debug/{name}: /app/{root}\n")
    discovery = crate().plan.discovery.replace("/app/target/debug", str(tmp_path))
    found = subprocess.check_output(["bash", "-c", f'program() {{ echo "$1"; }}\n{discovery}'], text=True)
    assert found.split() == ["drain", "sp"]


def test_a_crate_without_tests_has_no_suite():
    assert crate().of("unit") == []
    assert "--no-fail-fast" in crate(files={"src/a.rs": "#[tokio::test]"}).of("unit")[0].command


def test_a_doc_example_is_made_whole_with_its_hidden_lines():
    docs = '//! ```\n//! # use still_pond::depth;\n//! assert_eq!(depth("3")?, 3);\n//! ```\n'
    (check,) = crate(files={"src/lib.rs": docs}).of("example")
    assert (
        check.files["example.rs"].startswith("fn main() -> Result<")
        and "# use" not in check.files["example.rs"]
    )


@pytest.mark.parametrize(
    ("test", "count"), [('env!("CARGO_BIN_EXE_still-pond")', 1), ("still_pond::depth()", 0)]
)
def test_only_a_suite_that_starts_the_program_is_end_to_end(test, count):
    plan = crate(files={"src/main.rs": "", "tests/cli.rs": f"#[test]\nfn works() {{ {test}; }}"})
    seen = Observation(programs=(FoundProgram(name="still-pond", command="still-pond", help=""),))
    assert len(list(integration_checks(plan.repo, plan.plan, seen))) == count


@pytest.mark.parametrize(
    ("output", "repair"),
    [
        ("needs to be updated but --locked was passed", "cargo build\n"),
        ("error[E0554]: `#![feature]` may not be used", "RUSTC_BOOTSTRAP"),
        ("note: the lint level is defined here", "--cap-lints"),
        ("home@0.5.12 requires rustc 1.88", "rust=1.88"),
        ("error[E0658]: `let` expressions in this position are unstable", "/opt/rust rust\n"),
    ],
)
def test_a_known_failure_has_a_repair(output, repair):
    assert repair in crate(files={"Cargo.lock": "version = 3"}).repaired("cargo-build", output)[0]


@pytest.mark.parametrize("output", ["home@0.5.12 requires rustc 1.88", "error[E0277]: can't compare"])
def test_code_too_new_for_its_compiler_gets_the_rust_of_its_time(output):
    plan = Plan({"Cargo.toml": '[package]\nname = "pond"', "Cargo.lock": "", "src/lib.rs": ""}, "2026-02-01")
    assert "rust=1.93" in plan.repaired("cargo-build", output)[0]


def test_the_example_of_a_method_counts_wherever_in_the_crate_it_stands():
    lines = ("```", "use still_pond::Pond;", "assert_eq!(Pond::dig(2).depth(), 2);", "```")
    method = "impl Pond {\n" + "".join(f"    /// {line}\n" for line in lines) + "    fn depth() {}\n}"
    [check] = crate(files={"src/digging/mod.rs": method}).of("example")
    assert (check.source.path, check.expect.output) == ("src/digging/mod.rs", ("the assertions held",))


@pytest.mark.parametrize(("metadata", "linked"), [("reed_core-" + "1" * 16, "1"), ("nothing", "2")])
def test_an_example_gets_the_build_of_a_renamed_dependency_that_the_library_took(tmp_path, metadata, linked):
    manifest = '[package]\nname = "still-pond"\n[dependencies]\nreed = { package = "reed-core" }'
    docs = "//! ```\n//! assert_eq!(still_pond::depth(reed::tall()), 3);\n//! ```\n"
    (check,) = crate(files={"Cargo.toml": manifest, "src/lib.rs": docs}).of("example")
    (tmp_path / "deps").mkdir()
    (tmp_path / "libstill_pond.rlib").write_text(f"\0{metadata}\0")
    for size in (1, 2):
        (tmp_path / f"deps/libreed_core-{str(size) * 16}.rlib").write_text("x" * size)
    command = check.command.replace("/app/target/debug", ".")
    script = f'set -euo pipefail; rustc() {{ echo "$@"; exit; }}\n{command}'
    said = subprocess.check_output(["bash", "-c", script], cwd=tmp_path, text=True)
    assert f"--extern reed=./deps/libreed_core-{linked * 16}.rlib" in said
