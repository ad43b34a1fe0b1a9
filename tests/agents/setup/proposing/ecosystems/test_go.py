import subprocess

import pytest
from heragent.events.errors import BadInput
from support.plans import Plan

MAIN = "package main\nfunc main() {}"


def module(files=None, version="1.21"):
    return Plan(
        {"go.mod": f"module example.com/pond/v2\ngo {version}", "pond.go": "package pond", **(files or {})}
    )


@pytest.mark.parametrize(
    ("version", "toolchain"), [("1.15", "golang-go"), ("1.24.9", "go-nocgo=1.24"), ("1.26", "go-nocgo=1.26")]
)
def test_debians_go_is_used_unless_the_module_needs_a_newer_one(version, toolchain):
    assert toolchain in module(version=version).steps["go"].command


def test_only_the_products_main_packages_are_programs_and_the_shallowest_is_first():
    folders = ("/app/cmd/aux", "/app", "/app/examples/a", "/app/internal/gen")
    listed = "".join(f"{len(one)} /bin/{one.rpartition('/')[2]} {one}/\n" for one in folders)
    stand_ins = f"cd() {{ :; }}; go() {{ printf '{listed}'; }}; program() {{ echo \"$1 $2\"; }}"
    found = subprocess.check_output(["bash", "-c", f"{stand_ins}\n{module({}).plan.discovery}"], text=True)
    assert found.splitlines() == ["app /bin/app", "aux /bin/aux"]


def test_every_module_of_a_workspace_is_tested():
    files = {
        "go.work": "go 1.22\nuse (\n\t./a\n\t./b // second\n)",
        "a/go.mod": "module a",
        "b/go.mod": "module b",
    }
    plan = Plan(files | {"a/a.go": "package a", "b/b_test.go": "package b"})
    assert "./a/... ./b/..." in plan.of("unit")[0].command


NESTED = {
    "reeds/go.mod": "module example.com/pond/reeds",
    "reeds/a_test.go": "",
    "reeds/tall/b_test.go": "",
    "examples/go.mod": "module example.com/pond/examples",
    "examples/a_test.go": "",
}


def test_nested_modules_that_hold_most_tests_get_a_workspace_outside_the_tree():
    plan = module(NESTED | {"pond_test.go": ""})
    assert "go work init /app /app/reeds\n" in plan.steps["go-modules"].command
    assert plan.steps["go-modules"].env["GOWORK"] == "/home/tester/go.work"
    assert "./... ./reeds/..." in plan.of("unit")[0].command


def test_a_nested_module_with_the_fewer_tests_is_left_out():
    plan = module(NESTED | {"a_test.go": "", "b_test.go": ""})
    assert "GOWORK" not in plan.steps["go-modules"].env
    assert "reeds" not in plan.of("unit")[0].command


def test_cgo_brings_a_compiler():
    assert "gcc" in module({"c.go": 'package pond\nimport "C"'}).steps["packages"].command
    assert "packages" not in module().steps


@pytest.mark.parametrize(
    ("package", "body", "count"),
    [
        ("pond_test", "fmt.Println(pond.Depth())\n\t// Output: 3", 1),
        ("pond_test", "fmt.Println(pond.Depth())", 1),
        ("pond_test", "pond.Depth()\n\t// Output:", 0),
        ("pond_test", "fmt.Println(3)\n\t// Output: 3", 0),
        ("pond", "fmt.Println(pond.Depth())\n\t// Output: 3", 0),
    ],
)
def test_an_example_function_counts_if_it_shows_a_result_of_the_library(package, body, count):
    code = f'package {package}\nimport "example.com/pond/v2"\nfunc Example() {{\n\t{body}\n}}\n'
    assert len(module({"example_test.go": code}).of("example")) == count


def test_a_manifest_without_a_module_is_named():
    with pytest.raises(BadInput, match=r"go\.mod has no `module` line"):
        Plan({"go.mod": "go 1.22", "a.go": ""})


@pytest.mark.parametrize(
    ("where", "output", "repair"),
    [
        ("go-build", "missing go.sum entry for module", "-mod=mod"),
        ("go-build", "a@v1.2.0 requires go >= 1.26.0 (running go 1.24.4)", "go-nocgo=1.26"),
        ("go-build", "./a.go:3:2: undefined: Parser", "go generate ./...\ngo install"),
        ("unit", "go-sqlite3 requires cgo to work", "gcc"),
    ],
)
def test_a_known_failure_has_a_repair(where, output, repair):
    assert repair in module({"a_test.go": ""}).repaired(where, output)[0]


def test_a_project_from_before_modules_gets_one_under_the_path_that_it_imports_itself_by():
    imports = 'import (\n"example.com/other/lib/depth"\n"example.com/me/pond/reeds"\n)'
    plan = Plan({"pond.go": f"package pond\n{imports}", "reeds/reeds.go": "package reeds"})
    assert plan.steps["go-modules"].command == "[ -f go.mod ] || go mod init example.com/me/pond\ngo mod tidy"


def test_an_example_may_log_its_result():
    imports = 'import (\n"log"\n"example.com/pond/v2"\n)'
    code = f'package main\n{imports}\nfunc main() {{\nlog.Println("Depth:", pond.Depth[int](3))\n}}'
    [check] = module({"examples/basic/main.go": code}).of("example")
    assert check.expect.pattern == "Depth: *[^ ].*"


def test_a_main_package_without_main_is_not_linked():
    said = "# example.com/pond/v2/wasm\nruntime.main_main·f: function main is undeclared in the main package"
    install = module().after("go-build", said).steps["go-build"].command.partition("go list -e")[0]
    stand_in = """go() { printf 'example.com/pond/v2%s\\n' '' /wasm /wasm/x; }; xargs() { cat; }"""
    installed = subprocess.check_output(["bash", "-c", f"{stand_in}\n{install}"], text=True)
    assert installed.split() == ["example.com/pond/v2", "example.com/pond/v2/wasm/x"]


@pytest.mark.parametrize(
    ("code", "target", "passes"),
    [(MAIN, "/bin/sh", True), (MAIN, "/none", False), ("package main", "/none", True)],
)
def test_each_package_with_a_main_function_must_have_given_its_program(tmp_path, code, target, passes):
    (tmp_path / "a.go").write_text(code)
    stand_in = f"go() {{ echo {target} {tmp_path} a.go; echo /bin/sh {tmp_path} a.go; }}"
    script = f"set -euo pipefail; {stand_in}\n{module().of('install')[0].command}"
    assert (subprocess.run(["bash", "-c", script]).returncode == 0) == passes


def test_an_example_that_has_a_file_to_itself_runs_with_that_files_other_declarations():
    code = (
        'package pond_test\nimport (\n"fmt"\n"example.com/pond/v2"\n)\ntype reed struct{}\n'
        "func (reed) Height() int { return 2 }\n"
        "func Example() {\n\tfmt.Println(pond.Depth(reed{}))\n}\n"
    )
    check = module({"doc_test.go": code}).of("example")[0]
    assert "type reed struct" in check.files["main.go"] and "func main()" in check.files["main.go"]


@pytest.mark.parametrize("output", ["", "\t// Output: 3\n"])
def test_an_example_is_built_without_the_option_that_old_go_lacks(output):
    body = f"func Example() {{\n\tfmt.Println(pond.Depth())\n{output}}}\n"
    [check] = module({"a_test.go": f'package pond_test\nimport "example.com/pond/v2"\n{body}'}).of("example")
    assert "cd /app && go " in check.command and " -C " not in check.command


@pytest.mark.parametrize(("library", "count"), [("example.com/pond/v2", 1), ("example.com/other/pond", 0)])
def test_a_documented_server_on_the_library_must_give_the_answer_that_it_spells(library, count):
    code = (
        f'package main\nimport (\n"net/http"\n"{library}"\n)\nfunc main() {{\nr := pond.NewRouter()\n'
        'r.Get("/fish", func(w http.ResponseWriter, r *http.Request) { w.Write([]byte("a pike")) })\n'
        'http.ListenAndServe(":3000", r)\n}'
    )
    checks = module({"README.md": f"```go\n{code}\n```"}).of("server")
    assert [("/fish" in one.command, "a pike" in one.expect.effect) for one in checks] == [
        (True, True)
    ] * count
