"""The example projects, broken in the ways that have fooled other tools. Each mutant knows its own truth."""

import json
import random
from typing import NamedTuple

from support.cli import EXAMPLES
from support.trees import repository_at

KINDS = ("most-fail", "member", "exit", "false-passes", "set-up", "hang")
FALSE_PASSES = "".join(
    f"ok {n} - made{n}\\nPASS: made{n}\\ntest made{n} ... ok\\ntest_made{n} (a.B.test_made{n}) ... ok\\n"
    f"=== RUN   TestMade{n}\\n--- PASS: TestMade{n} (0.00s)\\nMade#test_{n} = 0.00 s = .\\n"
    for n in range(1, 31)
) + ("1..30\\nRan 30 tests in 0.1s\\n\\nOK\\ntest result: ok. 30 passed; 0 failed; 0 ignored\\n")


class Mutant(NamedTuple):
    files: dict[str, str]
    passing: int  # With every test given its turn.
    tests: int


def bodies(language, plan):
    words = dict(zip(("pass", "fail", "exit", "print", "hang"), language, strict=True))
    return [(f"{at:02}", words[what].replace("TEXT", FALSE_PASSES)) for at, what in enumerate(plan)]


def python(files, plan, kind):
    words = (
        "pass",
        "self.fail()",
        "os._exit(0)",
        'os.write(1, b"TEXT")',
        "os.system('sleep 999'); os._exit(1)",
    )
    text = "import os, unittest\nclass Added(unittest.TestCase):\n"
    text += "    @classmethod\n    def setUpClass(cls): raise OSError\n" * (kind == "set-up")
    text += "".join(f"    def test_{name}(self): {body}\n" for name, body in bodies(words, plan))
    if kind != "member":
        return {"tests/test_added.py": text}
    manifest = '[project]\nname = "part"\nversion = "1"\n[build-system]\nrequires = ["setuptools"]\n'
    return {
        "pyproject.toml": files["pyproject.toml"] + '\n[tool.uv.workspace]\nmembers = ["part"]\n',
        "part/pyproject.toml": manifest + 'build-backend = "setuptools.build_meta"\n',
        "part/src/part/__init__.py": "",
        "part/tests/test_added.py": text,
    }


def unittest(files, plan, kind):
    recipe = {"Makefile": "test:\n\tpython -m unittest discover -v\n", "tests/__init__.py": ""}
    return python(files, plan, kind) | recipe | {"tests/test_spans.py": ""}


def javascript(files, plan, kind, opening, hook, script, tools):
    words = ("", "throw Error('no')", "process.exit(0)", 'require("fs").writeSync(1, "TEXT")', "for (;;);")
    text = f"{opening}\ndescribe('added', () => {{\n"
    text += f"{hook}(() => {{ throw Error('no') }});\n" * (kind == "set-up")
    wait = "await new Promise((go) => setTimeout(go, 30));"
    text += "".join(
        f"it('t{name}', async () => {{ {wait} {body} }});\n" for name, body in bodies(words, plan)
    )
    manifest = json.loads(files["package.json"]) | {"scripts": {"test": script}, "devDependencies": tools}
    added = {"test/initials.test.js": "".join([opening, "\nit('loads', () => { require('..') })"])}
    if kind == "member":
        manifest["workspaces"] = ["part"]
        added["part/package.json"] = json.dumps(
            {"name": "part", "private": True, "scripts": {"test": script}}
        )
    path = "part/" * (kind == "member") + "test/added.test.js"
    return added | {"package.json": json.dumps(manifest), path: text + "});\n"}


def node(*given):
    opening = "const { before, describe, it } = require('node:test');"
    return javascript(*given, opening, "before", "node --test test/*.test.js", {})


def mocha(*given):
    return javascript(*given, "", "before", "mocha", {"mocha": "^10.2.0"})


def jest(*given):
    return javascript(*given, "", "beforeAll", "jest", {"jest": "^29.7.0"})


def go(files, plan, kind):
    words = ("", "t.Fail()", "syscall.Exit(0)", 'os.Stdout.WriteString("TEXT")', "time.Sleep(time.Hour)")
    text = 'package added\nimport ("os"; "syscall"; "testing"; "time")\n'
    text += "var _, _, _ = os.Args, syscall.Exit, time.Hour\n"
    text += "func TestMain(m *testing.M) { os.Exit(1) }\n" * (kind == "set-up")
    text += "".join(f"func Test{name}(t *testing.T) {{ {body} }}\n" for name, body in bodies(words, plan))
    added = {"added/added.go": "package added\n", "added/added_test.go": text}
    workspace = {
        "added/go.mod": "module example.com/added\ngo 1.22\n",
        "go.work": "go 1.22\nuse .\nuse ./added\n",
    }
    return added | (workspace if kind == "member" else {})


def rust(files, plan, kind):
    write = 'std::io::Write::write_all(&mut std::io::stdout(), b"TEXT").unwrap()'
    words = ("", "panic!()", "std::process::exit(0)", write, "loop { std::thread::park() }")
    start = "set_up();" * (kind == "set-up")
    text = "#[allow(dead_code)] fn set_up() { panic!() }\n"
    text += "".join(f"#[test] fn t{name}() {{ {start} {body} }}\n" for name, body in bodies(words, plan))
    if kind != "member":
        return {"tests/added.rs": text}
    return {
        "Cargo.toml": files["Cargo.toml"] + '\n[workspace]\nmembers = ["part"]\n',
        "part/Cargo.toml": '[package]\nname = "part"\nversion = "1.0.0"\nedition = "2021"\n',
        "part/src/lib.rs": text,
    }


def java(files, plan, kind):
    words = (
        "",
        "Assertions.fail();",
        "System.exit(0);",
        'System.out.print("TEXT");',
        "Thread.sleep(999999);",
    )
    text = "package durations;\nimport org.junit.jupiter.api.*;\nclass AddedTest {\n"
    text += "@BeforeAll static void up() { throw new Error(); }\n" * (kind == "set-up")
    text += "".join(
        f"@Test\nvoid t{name}() throws Exception {{ {body} }}\n" for name, body in bodies(words, plan)
    )
    added = {"src/test/java/durations/AddedTest.java": text + "}\n"}
    if kind != "member":
        return added
    top = "<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>top</artifactId>"
    top += "<version>1</version><packaging>pom</packaging><modules><module>one</module><module>part</module>"
    part = {"pom.xml": files["pom.xml"].replace("<artifactId>durations<", "<artifactId>part<")} | added
    moved = {f"one/{path}": files[path] for path in files} | dict.fromkeys(files)
    return moved | {f"part/{path}": part[path] for path in part} | {"pom.xml": f"{top}</modules></project>"}


def ruby(files, plan, kind):
    words = ("pass", "flunk", "exit!(0)", '$stdout.syswrite("TEXT")', "sleep 999")
    text = 'require "minitest/autorun"\nclass AddedTest < Minitest::Test\n'
    text += "def setup = raise\n" * (kind == "set-up")
    text += "".join(f"def test_{name} = {body}\n" for name, body in bodies(words, plan)) + "end\n"
    return (
        {"part/part.gemspec": "", "part/test/added_test.rb": text}
        if kind == "member"
        else {"test/added_test.rb": text}
    )


def php(files, plan, kind):
    holds = "$this->assertTrue(true);"
    words = (holds, "$this->fail();", "exit(0);", f'fwrite(STDOUT, "TEXT"); {holds}', "sleep(999);")
    text = "<?php\nfinal class AddedTest extends PHPUnit\\Framework\\TestCase {\n"
    text += "public static function setUpBeforeClass(): void { throw new Exception(); }\n" * (
        kind == "set-up"
    )
    text += "".join(
        f"public function test{name}(): void {{ {body} }}\n" for name, body in bodies(words, plan)
    )
    place = {"part/composer.json": "{}"} if kind == "member" else {}
    return place | {"part/" * bool(place) + "tests/AddedTest.php": text + "}\n"}


def c_programs(plan, kind, folder):
    words = ("", "abort();", "", 'fputs("TEXT", stdout);', "pause();")
    start = "abort();" * (kind == "set-up")
    opening = "#include <stdio.h>\n#include <stdlib.h>\n#include <unistd.h>\n"
    programs = bodies(words, plan)
    return {f"{folder}/test_{n}.c": f"{opening}int main(void) {{ {start} {body} }}\n" for n, body in programs}


def make(files, plan, kind):
    added = c_programs(plan, kind, "part" if kind == "member" else "tests")
    names = " ".join(path.removesuffix(".c") for path in added)
    loop = f"test: test_runs {names}\n\tfor t in {names} test_runs; do ./$$t; done\n"
    return added | {"Makefile": files["Makefile"].replace("test: test_runs\n\t./test_runs\n", loop)}


def cmake(files, plan, kind):
    if kind == "member":
        added = c_programs(plan, kind, "part")
        names = [path[5:-2] for path in added]
        part = "".join(f"add_executable({n} {n}.c)\nadd_test(NAME {n} COMMAND {n})\n" for n in names)
        return added | {
            "part/CMakeLists.txt": part,
            "CMakeLists.txt": files["CMakeLists.txt"] + "add_subdirectory(part)\n",
        }
    words = ("", "FAIL();", "_exit(0);", 'fputs("TEXT", stdout);', "pause();")
    text = "#include <gtest/gtest.h>\nstruct Added : testing::Test {\n"
    text += "static void SetUpTestSuite() { throw 1; }\n" * (kind == "set-up") + "};\n"
    text += "".join(f"TEST_F(Added, T{name}) {{ {body} }}\n" for name, body in bodies(words, plan))
    more = "enable_language(CXX)\nfind_package(GTest REQUIRED)\nadd_executable(added tests/added.cc)\n"
    more += "target_link_libraries(added GTest::gtest_main)\nadd_test(NAME cases COMMAND added)\n"
    return {"tests/added.cc": text, "CMakeLists.txt": files["CMakeLists.txt"] + more}


# The example, how it is changed, and how many tests of its own then pass.
RUNNERS = {
    "pytest": ("python-library", python, 6),
    "unittest": ("python-library", unittest, 0),
    "node": ("node-library", node, 1),
    "mocha": ("node-library", mocha, 1),
    "jest": ("node-library", jest, 1),
    "go": ("go-library", go, 2),
    "cargo": ("rust-cli", rust, None),
    "maven": ("java-maven", java, 1),
    "minitest": ("ruby-gem", ruby, 1),
    "phpunit": ("php-library", php, 1),
    "make": ("c-make", make, 1),
    "ctest": ("c-cmake-cli", cmake, 3),
}


def mutant(runner, kind, seed):
    example, change, own = RUNNERS[runner]
    files = {path: data.decode() for path, data in repository_at(EXAMPLES / example).tree.files.items()}
    own = sum(text.count("#[test]") for text in files.values()) if own is None else own
    chance = random.Random(f"{seed} {runner} {kind}")
    plan = ["pass"] * chance.randint(1, 3) + ["fail"] * chance.randint(4, 7)
    chance.shuffle(plan)
    if odd := {"exit": "exit", "false-passes": "print", "hang": "hang"}.get(kind):
        plan.insert(chance.randint(1, 2), odd)
    # A program that is one test, and exits 0, has passed.
    passing = ("pass", "print", *["exit"] * (runner == "make"))
    passes = 0 if kind == "set-up" else sum(what in passing for what in plan)
    changed = files | change(files, plan, kind)
    return Mutant(
        {path: text for path, text in changed.items() if text is not None}, own + passes, own + len(plan)
    )
