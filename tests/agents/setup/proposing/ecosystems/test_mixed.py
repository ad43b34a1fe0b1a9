"""A repository gets all the ecosystems that it needs, and no more."""

import json

import pytest
from support.plans import Plan

PYTHON = {"pyproject.toml": '[project]\nname = "pond"\nversion = "1"', "pond/__init__.py": ""}
GO = {"go.mod": "module pond", **{f"part{number}.go": "package pond" for number in range(9)}}
RUST = {"Cargo.toml": '[package]\nname = "pond"', "src/lib.rs": ""}
FRONT_END = {
    "package.json": json.dumps(
        {"scripts": {"build": "vite build", "test": "vitest"}, "dependencies": {"a": "1"}}
    ),
    "src/main.js": "",
}
TOOLING = json.dumps({"main": "index.js", "scripts": {"test": "markdownlint ."}, "dependencies": {"a": "1"}})
MESON_PYTHON = {
    "pyproject.toml": PYTHON["pyproject.toml"] + "\n[build-system]\nbuild-backend = 'mesonpy'",
    "pond/__init__.py": "",
    **{f"src/part{number}.c": "int depth;" for number in range(9)},
}
MESON = "project('pond', 'c')\ntest('a', executable('a', 'src/part0.c'))\n"


def under(folder, files):
    return {f"{folder}/{path}": text for path, text in files.items()}


@pytest.mark.parametrize(
    ("files", "names"),
    [
        (PYTHON | {"package.json": TOOLING, "pond/widget.js": ""}, ["python"]),
        (PYTHON | {"package.json": "{", "pond/widget.js": ""}, ["python"]),
        (PYTHON | RUST | {"pyproject.toml": PYTHON["pyproject.toml"] + "\n[tool.maturin]"}, ["python"]),
        (RUST | {"pyproject.toml": '[tool.maturin]\nbindings = "bin"'}, ["rust"]),
        (MESON_PYTHON | {"meson.build": MESON + "py = import('python').find_installation()"}, ["python"]),
        (MESON_PYTHON | {"meson.build": MESON + "if bindings\n  py = import('python')\nendif"}, ["native"]),
        (PYTHON | under("docs", FRONT_END), ["python"]),
        (PYTHON | under("frontend", FRONT_END), ["python", "node"]),
        (PYTHON | under("www", FRONT_END | {f"content/{page}.mdx": "" for page in range(11)}), ["python"]),
        (PYTHON | under("frontend", FRONT_END | {"dist/index.html": ""}), ["python"]),
        (GO | {"Gemfile": "gem 'minitest'", "test/test_ui.rb": ""}, ["go"]),
        (GO | under("ui", FRONT_END), ["go"]),
        (GO | under("ui", FRONT_END) | {"embed.go": "//go:embed ui/dist"}, ["go", "node"]),
        ({"package.json": FRONT_END["package.json"], "plugin/scripts/run.mjs": ""}, ["node"]),
        (GO | {"package.json": FRONT_END["package.json"], "scripts/run.mjs": ""}, ["go"]),
        (FRONT_END | under("server", GO), ["node", "go"]),
        (FRONT_END | under("core", GO), ["node", "go"]),
        (FRONT_END | under("core", GO) | {"src/main.test.js": ""}, ["node"]),
        (FRONT_END | under("core", RUST) | {"src/view.js": ""}, ["node"]),
        ({"Pond.hs": "", "Frog.hs": ""} | under("examples", RUST), []),
    ],
)
def test_only_what_is_needed_is_claimed(files, names):
    assert list(Plan(files).draft.ecosystems) == names


def test_a_server_in_a_subfolder_brings_its_front_end_which_is_built_first():
    large = FRONT_END | {f"src/view{number}.js": "" for number in range(30)}
    plan = Plan(under("backend", GO) | under("frontend", large))
    assert plan.draft.root == "backend"
    assert [step.name for step in plan.draft.steps if step.layer == "project"] == [
        "node-modules",
        "node-build",
        "go-modules",
        "go-build",
    ]
    assert plan.steps["node-build"].command == "cd /app/frontend\nnpm run build"
    assert plan.of("unit")[0].command.startswith("cd /app/frontend\n")


def test_a_subfolder_that_the_user_named_is_set_up_alone():
    assert Plan(under("backend", RUST) | under("frontend", FRONT_END), root="backend").draft.ecosystems == (
        "rust",
    )


def test_a_project_two_folders_down_is_found():
    assert Plan(under("code/pond", RUST) | {"README.md": ""}).draft.root == "code/pond"


def test_an_add_on_written_in_rust_gets_the_toolchain_from_node():
    manifest = json.dumps({"scripts": {"build": "napi build"}, "devDependencies": {"@napi-rs/cli": "2"}})
    plan = Plan(RUST | {"package.json": manifest, "index.js": ""})
    assert plan.draft.ecosystems == ("node",) and "rust" in plan.steps


@pytest.mark.parametrize(("other", "root"), [("list.md", "scripts"), ("list.lua", "")])
def test_a_folder_of_scripts_is_the_project_only_if_it_holds_all_the_code(other, root):
    pages = {f"{number}-{other}": "" for number in range(5)}
    scripts = {"requirements.txt": "requests", "validate/__init__.py": "", "tests/test_it.py": ""}
    assert Plan(under("scripts", scripts) | pages).draft.root == root
