"""The hooks by themselves, in this machine's interpreters. A fault of theirs never reaches the runner."""

import os
import shutil
import subprocess
import sys

import pytest
from heragent.agents.judging.reports.ledger import read_ledger
from heragent.agents.observing.runner_hooks import hook_files
from support.cli import project

# Its runner has the few parts that the hook uses. SUITE and EXPORT vary.
MOCHA = {
    "mocha/lib/runner.js": """
        class Runner extends require('events') {
          run() {
            const test = { fullTitle: () => 'adds' };
            this.suite = SUITE;
            for (const event of ['start', 'test', 'pass', 'end']) this.emit(event, test);
            console.log('ran');
          }
        }
        module.exports = EXPORT;""",
    "mocha/lib/mocha.js": "const got = require('./runner.js'); new (got.Runner || got.Other || got)().run();",
}
WHOLE = ["begin", "found", "start", "passed", "end"]


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def kinds(folder, files, *words):
    """What the hooks wrote while a command ran, which has to succeed."""
    project(folder, files | {"ledger": ""})
    for name, content in hook_files().items():
        (folder / name).write_bytes(content)
    shutil.copy(folder / "hook-python.py", folder / "hook.py")
    env = {"PATH": os.environ["PATH"], "WITNESS_OUT": str(folder), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(words, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return [line.partition("\t")[0] for line in (folder / "ledger").read_text().splitlines()]


def mocha(folder, export, suite="{ tests: [test], suites: [] }"):
    files = {path: text.replace("EXPORT", export).replace("SUITE", suite) for path, text in MOCHA.items()}
    return kinds(folder, files, "node", "--require", "./hook-node.cjs", "mocha/lib/mocha.js")


@needs("node")
@pytest.mark.parametrize("export", ["Runner", "{ Runner }"])
def test_mocha_is_seen_however_it_exports_its_runner(export, tmp_path):
    assert mocha(tmp_path, export) == WHOLE


@needs("node")
@pytest.mark.parametrize("shape", [("{ Other: Runner }",), ("Runner", "{ children: [test] }")])
def test_a_mocha_of_another_shape_still_runs(shape, tmp_path):
    assert "broken" in mocha(tmp_path, *shape)


@needs("node")
def test_nodes_own_runner_is_seen(tmp_path):
    files = {"a.test.js": "require('node:test')('adds', () => {})"}
    assert (
        kinds(tmp_path, files, "node", "--test", "--test-reporter=./hook-reporter.mjs", "a.test.js") == WHOLE
    )


@pytest.mark.parametrize(("more", "is_whole"), [("", True), ("def id(self): raise OSError", False)])
def test_unittest_runs_whether_or_not_its_hook_can_name_a_test(more, is_whole, tmp_path):
    code = f"""
        import hook, unittest
        hook.watch_unittest()
        class Sums(unittest.TestCase):
            def test_adds(self): pass
            {more}
        unittest.main()"""
    seen = kinds(tmp_path, {"a.py": code}, sys.executable, "a.py")
    assert seen == WHOLE if is_whole else "broken" in seen


@pytest.mark.parametrize(("more", "is_whole"), [("", True), ("import hook; hook.done = None", False)])
def test_so_does_pytest(more, is_whole, tmp_path):
    files = {"test_a.py": f"{more}\ndef test_adds(): pass"}
    seen = kinds(tmp_path, files, sys.executable, "-m", "pytest", "-p", "hook", "test_a.py")
    assert seen == WHOLE if is_whole else "broken" in seen


def test_a_failure_names_the_lfs_pointer_that_its_test_read(tmp_path):
    files = {
        ".gitattributes": "*.zip filter=lfs",
        "a.zip": "version https://git-lfs.github.com/spec/v1",
        "test_a.py": """
            import zipfile
            def test_unpacks(): zipfile.ZipFile('a.zip')
            def test_adds(): assert 1 == 2""",
        "conftest.py": "def pytest_sessionfinish(session): session.exitstatus = 0",
    }
    kinds(tmp_path, files, sys.executable, "-m", "pytest", "-p", "hook", "test_a.py")
    unpacks, adds = read_ledger((tmp_path / "ledger").read_bytes())
    assert unpacks.message.endswith(f"pointer {tmp_path}/a.zip") and "pointer" not in adds.message


@needs("ruby")
@pytest.mark.parametrize(("more", "is_whole"), [("", True), ("def HeragentHooks.done; raise; end", False)])
def test_so_does_minitest(more, is_whole, tmp_path):
    code = f"require 'minitest/autorun'\n{more}\nclass Sums < Minitest::Test\n def test_adds; end\nend"
    seen = kinds(tmp_path, {"a.rb": code}, "ruby", "-r./hook-ruby.rb", "a.rb")
    assert seen == WHOLE if is_whole else "broken" in seen


@needs("ruby")
def test_test_unit_is_counted_test_by_test(tmp_path):
    code = """
        require 'test/unit'
        class Sums < Test::Unit::TestCase
          def test_adds; notify('a note'); end
          def test_fails; assert_equal(1, 2); end
          def test_omitted; omit; end
          def test_raises; raise 'no'; end
          def test_stops; exit!(0); end
          def test_unreached; end
        end"""
    kinds(tmp_path, {"a.rb": code}, "ruby", "-r./hook-ruby.rb", "a.rb")
    tests = read_ledger((tmp_path / "ledger").read_bytes())
    assert {test.id.removeprefix("Sums#test_"): test.status for test in tests} == {
        "adds": "passed",
        "fails": "failed",
        "omitted": "skipped",
        **dict.fromkeys(("raises", "stops", "unreached"), "errored"),
    }


@pytest.mark.parametrize(
    ("said", "marks"),
    [
        ("1 failed\n", set()),
        ("at /job/hook-node.cjs:3\n", {"named"}),
        ("==7==HINT: LeakSanitizer does not work under ptrace (strace, gdb, etc)\n", {"untraceable"}),
    ],
)
def test_the_relay_passes_output_on_and_marks_what_it_saw(said, marks, tmp_path):
    project(tmp_path, {"out/alive": "", "relay.pl": hook_files()["hook-relay.pl"].decode()})
    os.utime(tmp_path / "out/alive", (0, 0))
    assert subprocess.check_output(["perl", "relay.pl", "out"], cwd=tmp_path, input=said, text=True) == said
    assert (tmp_path / "out/alive").stat().st_mtime
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"alive", *marks}
