"""Examples are read from small projects and tried on this host, as a container would try them."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from heragent.agents.observing.questions import observation_in
from heragent.agents.setup.proposing.examples import trials
from heragent.events.observations import Observation
from heragent.projections.check_script import check_script
from heragent.projections.setup_script import ENV_FILE, HOME
from support import missing
from support.plans import Plan
from support.recipes import examples_after

POND = """
class ShallowError(ValueError): pass
unit = "m"
def use(name): global unit; unit = name
def depth(n):
    if n < 0: raise ShallowError("too shallow")
    return f"{n * 7} {unit} deep"
def draw(n): print("reeds: " + "|" * n + " in all " + str(n * 7))
def grumble(): print("Warning: this call is deprecated")
def twice(call): return lambda: call() * 2
def nothing(): return None
def forecast(): print("gaierror: Temporary failure in name resolution"); return "rain: 0 mm"
def count(path): return f"{len(open(path).read().split())} words"
def save(path): open(path, "w").write("water")
class Pond:
    def __init__(self): self.fish = []
    def add(self, name): self.fish.append(name)
    def census(self): return "+".join(self.fish).upper()
"""
PYTHON = {"pyproject.toml": '[project]\nname = "pond"\nversion = "1"', "pond/__init__.py": POND}
NODE = {
    "package.json": '{"name": "still-pond", "main": "index.js", "type": "module"}',
    "index.js": """
        export function depth(n) { if (n < 0) throw new RangeError("shallow"); return `${n * 7} m deep` }
        export const later = async (n) => depth(n)
        export const client = () => ({ get() {}, retries: 3 })
        export default (n) => "~".repeat(n) + "water"
        """,
}
GO = {
    "go.mod": "module example.com/pond\n\ngo 1.18\n",
    "pond.go": """
        package pond
        import ("errors"; "fmt")
        func Depth(n int) string { return fmt.Sprint(n*7, " m deep") }
        func Drain() (string, error) { return "half empty", errors.New("stuck") }
        """,
}
RUBY = {
    "pond.gemspec": "",
    "lib/pond.rb": "module Pond\n"
    '  def self.depth(n) = n < 0 ? raise(ArgumentError) : "#{n * 7} m deep"\nend\n',
}
C = {
    "CMakeLists.txt": "project(pond C)\nadd_library(pond pond.c)",
    "pond.h": "const char *pond_depth(int n);\nint pond_open(void);",
    "pond.c": 'const char *pond_depth(int n) { return n ? "14 m deep" : ""; }\n'
    "int pond_open(void) { return 3; }",
}
CPP = {
    "CMakeLists.txt": "project(pond CXX)\nadd_library(pond INTERFACE)",
    "include/pond.hpp": 'namespace still { struct Pond { auto depth(int) { return "14 m deep"; } }; }',
}
JAVA = {
    "pom.xml": "<project><artifactId>pond</artifactId></project>",
    "target/classpath.txt": "",
    "src/main/java/org/pond/Pond.java": """
        package org.pond;
        /** A pond.
         * <pre>{@code
         * List<Integer> sizes = List.of(2);
         * Pond pond = new Pond();
         * String said = pond.depth(sizes.get(0));
         * }</pre>
         */
        public class Pond { public String depth(int n) { return n * 7 + " m deep"; } }
        """,
}
RUST = {
    "Cargo.toml": '[package]\nname = "pond"\nedition = "2021"',
    "src/lib.rs": 'pub fn depth(n: u32) -> String { format!("{} m deep", n * 7) }',
}


def page(language, *blocks, path="README.md"):
    return {path: "\n\n".join(one if one.endswith(":") else f"```{language}\n{one}\n```" for one in blocks)}


class Trial:
    def __init__(self, folder, files, build=""):
        self.app, planned = folder / "app", Plan(files)
        for path, data in planned.repo.tree.files.items():
            (self.app / path).parent.mkdir(parents=True, exist_ok=True)
            (self.app / path).write_bytes(data)
        subprocess.run(["bash", "-ec", build], cwd=self.app, check=True)
        self.examples = trials.to_try(examples_after(planned, Observation()))
        self.seen = observation_in(self.run(trials.ask_which_work(self.examples, "")).stdout)
        self.checks, self.tried = trials.after_trial(self.examples, self.seen)

    def run(self, check):
        script = check_script("", [check], "", True).replace(f". {ENV_FILE}", ":").replace(f"HOME={HOME}", "")
        script = re.sub(r"/app\b", str(self.app), script).replace("ENOUGH=3", "ENOUGH=1")
        path = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
        env = os.environ | {"PATH": path, "PYTHONPATH": str(self.app), "TMPDIR": str(self.app.parent)}
        (self.app.parent / "check.sh").write_text(script)
        return subprocess.run(["bash", self.app.parent / "check.sh"], capture_output=True, text=True, env=env)

    def output(self):
        """Returns what the first check prints. It must pass by itself."""
        result = self.run(self.checks[0])
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout


@pytest.fixture
def tried(tmp_path):
    def run(files, tool="bash", build=""):
        if not shutil.which(tool):
            missing(tool)
        return Trial(tmp_path, files, build)

    return run


@pytest.mark.parametrize(
    ("blocks", "said"),
    [
        (["p = Pond()", "p.add('pike')", "p.add(unknown)\np.add('eel')", "print(p.census())"], "PIKE+EEL"),
        (["import pond\npond.use('ft')", "pond.depth(2)  # => '14 ft deep'"], "14 ft deep"),
        (["import pond\npond.absent()\npond.depth(2)  # => '14 m deep'"], "14 m deep"),
        (["p = pond.Pond()\np.add('eel')", ">>> p.census()\n'EEL'"], "Test passed"),
        ([">>> depth(-1)\nShallowError: too shallow"], "Test passed"),
        (
            [">>> depth(-1)\nTraceback (most recent call last):\n  ...\nShallowError: too shallow"],
            "Test passed",
        ),
        (["pond.depth(-1)  # raises ValueError"], "raised: ValueError"),
        (["The file `fish.txt`:", "pike eel carp", "print(pond.count('fish.txt'))"], "3 words"),
        ([*(f"pond.absent({n})  # => {n}0" for n in range(8)), "pond.depth(3)"], "21 m deep"),
        (["@pond.twice\ndef ripple():\n    return 'wave'", "ripple()"], "wavewave"),
        (["print(f'{pond.depth(2)} in the middle')"], "14 m deep in the middle"),
        (["class Mine(pond.Pond):\n    pass", "p = Mine()\np.add('eel')\np.census()"], "EEL"),
        (["pond.draw(3)"], "reeds: ||| in all 21"),
    ],
)
def test_a_page_is_followed_as_its_reader_would(tried, blocks, said):
    assert said in tried(PYTHON | page("python", *blocks)).output()


@pytest.mark.parametrize("call", ["pond.depth(2)", "pond.draw(2)"])
def test_a_result_that_the_docs_do_not_show_is_expected_as_it_was_seen(tried, call):
    trial = tried(PYTHON | page("python", call))
    assert trial.checks[0].guessed and "14" in trial.output()
    (trial.app / "pond/__init__.py").write_text(POND.replace("n * 7", "n * 80"))
    assert trial.run(trial.checks[0]).returncode


@pytest.mark.parametrize(
    "block",
    [
        "pond.nothing()",
        "pond.grumble()",
        "pond.forecast()",
        "p = pond.Pond()\np.add('eel')\nprint('Added', 1 + 1)",
        "import pond\nclass Mine(pond.Pond):\n    def size(self):\n        return pond.depth(2)",
        "import pond\ndef test_depth():\n    assert pond.depth(2)\ntest_depth()",
        "pond.depth(2)  # => '15 m deep'",  # Its import is our guess.
        "pond.depth(2)  # raises ValueError",
    ],
)
def test_no_check_is_made_of_what_showed_no_work(tried, block):
    assert tried(PYTHON | page("python", block)).checks == []


def test_a_promised_result_that_does_not_come_is_a_check_that_fails(tried):
    trial = tried(PYTHON | page("python", "import pond\npond.depth(1)\npond.depth(2)  # => '15 m deep'"))
    [check] = trial.checks
    assert not check.guessed and trial.run(check).returncode


def test_one_instance_of_a_random_result_is_no_promise(tried):
    code = "import pond, random\npond.depth(random.getrandbits(60))  # => '14 m deep'"
    trial = tried(PYTHON | page("python", code))
    assert (trial.checks, trial.tried) == ([], ["README.md:2"])


def test_an_example_that_lacks_a_module_is_left_for_repair(tried):
    [check] = tried(PYTHON | page("python", "import pond, reeds\nprint(pond.depth(reeds.tall))")).checks
    assert check.guessed


def test_a_notebooks_cells_share_their_state(tried):
    cells = '[{"cell_type": "code", "source": ["%time\\n", "import pond\\n", "n = 2"]},'
    cells += '{"cell_type": "code", "source": "pond.depth(n)"}]'
    assert "14 m deep" in tried(PYTHON | {"docs/tour.ipynb": f'{{"cells": {cells}}}'}).output()


def test_a_program_runs_among_its_own_files_and_changes_none(tried):
    files = {
        "examples/count/main.py": "import pond, names\nprint(pond.count(names.FILE))\npond.save('out.txt')",
        "examples/count/names.py": "FILE = '../../data/fish.txt'",
        "examples/count/out.txt": "old",
        "data/fish.txt": "pike eel",
    }
    trial = tried(PYTHON | files)
    assert "2 words" in trial.output() and trial.checks[0].expect.effect == "test -s out.txt"
    assert (trial.app / "examples/count/out.txt").read_text() == "old"


@pytest.mark.parametrize(
    ("blocks", "said"),
    [
        (
            ["import { depth } from 'still-pond'\nconst n = 1", "const n = 2", "depth(n) // => '14 m deep'"],
            "14 m",
        ),
        (["const n = 2\nconsole.log(await later(n))"], "14 m deep"),
        (["stillPond(2)"], "~~water"),
        (["> depth(2)\n'14 m deep'"], "14 m deep"),
        (["depth(-1) // throws RangeError"], "raised: RangeError"),
    ],
)
def test_javascript_gets_the_packages_exports(tried, blocks, said):
    assert said in tried(NODE | page("js", *blocks), "node").output()


@pytest.mark.parametrize("entry", ['"./depths": "./lib/kit/depth.js"', '"./kit/*": "./lib/kit/*.js"'])
def test_javascript_gets_a_name_that_only_another_entry_of_the_package_exports(tried, entry):
    exports = f'{{".": "./lib/index.js", {entry}}}'
    files = {
        "package.json": f'{{"name": "pond", "type": "module", "exports": {exports}}}',
        "lib/index.js": "export const version = 1",
        "lib/kit/depth.js": "export const depth = (n) => `${n * 7} m deep`",
    }
    assert "14 m deep" in tried(files | page("js", "depth(2) // => '14 m deep'"), "node").output()


def test_an_object_that_has_done_nothing_is_no_result(tried):
    trial = tried(NODE | page("js", "const api = client()"), "node")
    assert trial.tried and not trial.checks


def test_typescript_is_compiled_by_the_projects_own_compiler(tried):
    compiler = "exports.transpileModule = (code) => ({ outputText: code.replace(': number', '') })"
    files = {"node_modules/typescript/index.js": compiler, "node_modules/typescript/package.json": "{}"}
    code = "import { depth } from 'still-pond'\nconst n: number = 2\ndepth(n) // => '14 m deep'"
    assert "14 m deep" in tried(NODE | files | page("ts", code), "node").output()


@pytest.mark.parametrize(
    ("files", "tool", "build"),
    [
        (
            GO | page("go", "n := 1\nunused := 0", 'n := strings.Count("aa", "a")\ns := pond.Depth(n)'),
            "go",
            "",
        ),
        (RUBY | page("ruby", "n = 2", '>> Pond.depth(n)\n=> "14 m deep"'), "ruby", ""),
        (C | page("c", "int n = 2;", "const char *said = pond_depth(n);"), "cc", ""),
        (C | page("c", 'void report(void) {\n  printf("It is %s\\n", pond_depth(2));\n}'), "cc", ""),
        (C | page("c", "#include <still/pond.h>", "const char *said = pond_depth(2);"), "cc", ""),
        (CPP | page("cpp", "Pond pond;", "std::cout << pond.depth(2) << std::endl;"), "c++", ""),
        (JAVA, "javac", "javac -d target/classes src/main/java/org/pond/Pond.java"),
        (
            JAVA
            | {
                "src/main/java/org/pond/Size.java": "package org.pond;\npublic enum Size { DRY, LOW, FULL }",
                "src/main/java/org/pond/Pond.java": "package org.pond;\npublic class Pond {"
                ' public String depth(Size size) { return size.ordinal() * 7 + " m deep"; } }',
            }
            | page("java", "String said = new Pond().depth(FULL);"),
            "javac",
            "javac -d target/classes src/main/java/org/pond/*.java",
        ),
        (
            RUST | page("rust", "let n = 2;", "let said = depth(n);"),
            "rustc",
            "rustc --crate-type lib --crate-name pond --out-dir target/debug src/lib.rs",
        ),
    ],
    ids=["go", "ruby", "c", "c function", "installed header", "cpp", "javadoc", "enum", "rust"],
)
def test_a_fragment_gets_its_imports_and_its_main(tried, files, tool, build):
    trial = tried(files, tool, build)
    assert "14 m deep" in trial.output()


@pytest.mark.parametrize(
    ("files", "tool"),
    [
        (GO | page("go", "left, err := pond.Drain()"), "go"),
        (C | page("c", "int status;\nstatus = pond_open();"), "cc"),
    ],
    ids=["go", "c"],
)
def test_an_error_that_is_returned_is_no_result(tried, files, tool):
    trial = tried(files, tool)
    assert trial.tried and not trial.checks
