"""Real package managers and test runners, each on a suite of four passing tests and a failing one."""

import json
import socket

import pytest
from support.cli import EXAMPLES, project, set_up
from support.trees import repository_at

pytestmark = [pytest.mark.full, pytest.mark.docker]

ASSERTING = "for (const n of [0, 1, 2, 3, 4]) it(`case ${n}`, () => assert.ok(double(n) < 8));"
WITH_T = "for (const n of [0, 1, 2, 3, 4]) test(`case ${n}`, async (t) => { t.%s(double(n) < 8) });"
COMMON = 'const assert = require("assert"), double = require("..");\n'
NODE = {
    "jest-yarn": ({"jest": "^29"}, "jest --bail --coverage", "yarn@1.22.22", COMMON + ASSERTING),
    "vitest-pnpm": ({"vitest": "^3"}, "vitest --globals", "pnpm@9.15.9", COMMON + ASSERTING),
    "mocha-berry": ({"mocha": "^10"}, "mocha --bail", "yarn@4.9.2", COMMON + ASSERTING),
    "mocha-old": ({"mocha": "^5"}, "mocha -R dot", None, COMMON + ASSERTING),
    "ava": ({"ava": "^6"}, "ava", None, COMMON + 'const test = require("ava");' + WITH_T % "true"),
    "tap": ({"tap": "^18"}, "tap", None, COMMON + 'const { test } = require("tap");' + WITH_T % "ok"),
}
# Each runner's newest release, whichever that is on the day.
NODE |= {
    "mocha-newest": ({"mocha": "latest"}, "mocha", None, COMMON + ASSERTING),
    "jest-newest": ({"jest": "latest"}, "jest", None, COMMON + ASSERTING),
    "vitest-newest": ({"vitest": "latest"}, "vitest --globals", None, COMMON + ASSERTING),
    "ava-newest": ({"ava": "latest"}, "ava", None, NODE["ava"][3].replace('"ava")', '"ava").default')),
    "tap-newest": ({"tap": "latest"}, "tap", None, NODE["tap"][3]),
    "node-newest": ({}, "node --test", None, COMMON + 'const { it } = require("node:test");' + ASSERTING),
}
GRADLE = """plugins { id 'java' }
repositories { mavenCentral() }
dependencies {
  testImplementation 'org.junit.jupiter:junit-jupiter:5.11.4'
  testRuntimeOnly 'org.junit.platform:junit-platform-launcher'
}
test { useJUnitPlatform() }
"""
JUNIT = """package durations;
class DurationsTest {
  @org.junit.jupiter.params.ParameterizedTest
  @org.junit.jupiter.params.provider.ValueSource(ints = {1, 2, 3, 4, 60})
  void staysShort(int n) { org.junit.jupiter.api.Assertions.assertEquals(n + " s", Durations.spell(n)); }
}
"""


def outcome(folder, files):
    result = set_up(folder, project(folder / "pond", files))["pond"]
    return result["level"], result["tests"]["passed"], result["tests"]["failed"]


@pytest.mark.parametrize("name", NODE)
def test_a_javascript_suite_goes_on_after_a_failure(name, tmp_path):
    wanted, script, manager, suite = NODE[name]
    manifest = {"name": "pond", "scripts": {"test": f"eslint . && {script}"}, "devDependencies": wanted}
    manifest |= {"engines": {"node": ">=24"}} if name.endswith("newest") else {}
    files = {
        "package.json": json.dumps(manifest | ({"packageManager": manager} if manager else {})),
        "index.js": "module.exports = (n) => 2 * n;",
        "test/double.test.js": suite,
    }
    assert outcome(tmp_path, files) == ("testable", 4, 1)


def test_a_runner_that_refuses_the_hook_runs_without_it(tmp_path):
    refusal = "if (/node.cjs/.test(process.env.NODE_OPTIONS)) throw new Error(process.env.NODE_OPTIONS);"
    files = {
        "package.json": json.dumps({"scripts": {"test": "mocha"}, "devDependencies": {"mocha": "^11"}}),
        ".mocharc.cjs": refusal,
        "index.js": "module.exports = (n) => 2 * n;",
        "test/double.test.js": COMMON + ASSERTING,
    }
    assert outcome(tmp_path, files) == ("testable", 4, 1)


def test_gradle_tests_offline_and_its_library_runs(tmp_path):
    files = {path: data.decode() for path, data in repository_at(EXAMPLES / "java-maven").tree.files.items()}
    del files["pom.xml"]
    files |= {"build.gradle": GRADLE, "src/test/java/durations/DurationsTest.java": JUNIT}
    assert outcome(tmp_path, files) == ("runnable", 4, 1)


def test_a_failure_in_one_maven_module_does_not_hide_the_tests_of_the_next(tmp_path):
    def pom(name, inner):
        return f"<project><modelVersion>4.0.0</modelVersion>{artefact(name)}{inner}</project>"

    def artefact(name, group="pond", version="1"):
        return f"<groupId>{group}</groupId><artifactId>{name}</artifactId><version>{version}</version>"

    def needing(artefact):
        return f"<dependencies><dependency>{artefact}</dependency></dependencies>"

    def suite(name, depths):
        body = "@org.junit.Test public void is%d() { org.junit.Assert.assertTrue(Core.depth() > %d); }"
        return f"public class {name} {{ {' '.join(body % (depth, depth) for depth in depths)} }}"

    modules = "<packaging>pom</packaging><modules><module>core</module><module>shore</module></modules>"
    parent = f"<parent>{artefact('top')}</parent>"
    files = {
        ".java-version": "1.8",
        "pom.xml": pom("top", modules + needing(artefact("junit", "junit", "4.13.2"))),
        "core/pom.xml": pom("core", parent),
        "core/src/main/java/Core.java": "public class Core { public static int depth() { return 5; } }",
        "core/src/test/java/CoreTest.java": suite("CoreTest", [1, 9]),
        "shore/pom.xml": pom("shore", parent + needing(artefact("core"))),
        "shore/src/test/java/ShoreTest.java": suite("ShoreTest", [1, 2, 3]),
    }
    assert outcome(tmp_path, files) == ("testable", 4, 1)


def test_failsafes_tests_are_judged_where_the_recipe_runs_them(tmp_path):
    def suite(name, depth):
        check = f"org.junit.Assert.assertTrue(Core.depth() > {depth});"
        return f"public class {name} {{ @org.junit.Test public void isDeep() {{ {check} }} }}"

    files = {
        ".java-version": "1.8",
        "Makefile": "test:\n\tmvn verify\n",
        "pom.xml": """<project><modelVersion>4.0.0</modelVersion>
            <groupId>pond</groupId><artifactId>pond</artifactId><version>1</version>
            <dependencies><dependency>
              <groupId>junit</groupId><artifactId>junit</artifactId><version>4.13.2</version>
            </dependency></dependencies>
            <build><plugins><plugin><artifactId>maven-failsafe-plugin</artifactId><version>3.2.5</version>
              <executions><execution>
                <goals><goal>integration-test</goal><goal>verify</goal></goals>
              </execution></executions>
            </plugin></plugins></build></project>""",
        "src/main/java/Core.java": "public class Core { public static int depth() { return 5; } }",
        "src/test/java/CoreTest.java": suite("CoreTest", 1),
        "src/test/java/ShallowIT.java": suite("ShallowIT", 2),
        "src/test/java/DeepIT.java": suite("DeepIT", 9),
    }
    assert outcome(tmp_path, files) == ("installable", 2, 1)


@pytest.mark.parametrize("kind", ["python", "node", "rust"])
def test_a_second_package_is_installed_and_its_failure_counts(kind, tmp_path):
    def package(name, number):
        manifest = {"name": name, "scripts": {"test": "mocha"}, "devDependencies": {"mocha": "^11"}}
        return {
            "python": {
                "pyproject.toml": f'[project]\nname = "{name}"\nversion = "1"',
                f"src/{name}/__init__.py": f"DEPTH = {number}",
                "tests/test_a.py": f"import {name}\ndef test_a(): assert {name}.DEPTH == 1",
            },
            "node": {
                "package.json": json.dumps(manifest),
                "index.js": f"module.exports = {number};",
                "test/a.js": "it('is deep', () => require('assert').equal(require('..'), 1));",
            },
            "rust": {
                "Cargo.toml": f'[package]\nname = "{name}"\nversion = "0.1.0"',
                "src/lib.rs": f"#[test]\nfn is_deep() {{ assert_eq!({number}, 1) }}",
            },
        }[kind]

    test = {"python": "pytest", "node": "npm test", "rust": "cargo test"}[kind]
    files = package("pond", 1) | {f"store/{path}": text for path, text in package("store", 2).items()}
    files["Makefile"] = f"test:\n\t{test}\n\tcd store && {test}\n"
    assert outcome(tmp_path, files) == ("installable", 1, 1)


def test_a_gradle_plug_in_whose_repository_does_not_answer_is_blocked(tmp_path):
    with socket.socket() as closed:  # It is bound and does not listen, so nothing answers on its port.
        closed.bind(("127.0.0.1", 0))
        place = (
            f"maven {{ url = 'http://127.0.0.1:{closed.getsockname()[1]}'; allowInsecureProtocol = true }}"
        )
        files = {
            "settings.gradle": f"pluginManagement {{ repositories {{ {place} }} }}",
            "build.gradle": "plugins { id 'org.pond.depth' version '1.0' }",
            "src/main/java/Core.java": "class Core {}",
        }
        result = set_up(tmp_path, project(tmp_path / "pond", files))["pond"]
    assert result["levels"]["installable"]["verdict"] == "blocked", result["levels"]


def test_a_program_that_needs_a_newer_go_embeds_what_its_front_end_builds(tmp_path):
    files = {
        "go.mod": "module example.com/pond\ngo 1.25",
        "main.go": 'package main\nimport (_ "embed"; "fmt"; "os")\n//go:embed ui/dist/page.txt\n'
        "var page string\nfunc main() { fmt.Println(page, os.Args[1]) }\n",
        "README.md": "```console\n$ pond 12\nlilies floating: 12\n```",
        "ui/package.json": json.dumps({"scripts": {"build": "node make.js"}}),
        "ui/make.js": 'const fs = require("fs"); fs.mkdirSync("dist", { recursive: true });\n'
        'fs.writeFileSync("dist/page.txt", "lilies floating:");',
    }
    assert outcome(tmp_path, files) == ("runnable", 0, 0)


def test_a_suite_that_starts_a_rust_program_shows_it_runnable(tmp_path):
    files = {
        "Cargo.toml": '[package]\nname = "pond"\nversion = "0.1.0"\nedition = "2024"\nrust-version = "1.88"',
        "src/main.rs": 'fn main() { print!("{}", std::env::var("DEPTH").unwrap().len()) }',
        "tests/cli.rs": """
            #[test]
            fn measures() {
                let mut pond = std::process::Command::new(env!("CARGO_BIN_EXE_pond"));
                assert_eq!(pond.env("DEPTH", "abc").output().unwrap().stdout, b"3");
            }""",
    }
    assert outcome(tmp_path, files) == ("runnable", 1, 0)
