"""Real git makes the patches, and applies their parts."""

import subprocess

import pytest
from heragent.agents.tasks.diffs import BadDiff, adding, parse, render
from heragent.agents.tasks.splitting import is_test, split
from support.git_repositories import ENVIRONMENT, commit, git, write

FILLER = "".join(f"fn filler_{n}() {{}}\n" for n in range(9))
CODE = "pub fn half(n: i32) -> i32 {\n    n / 3\n}\n"
MODULE = "\n#[cfg(test)]\nmod tests {\n    use super::*;\n%s}\n"
OLD = "\n    #[test]\n    fn zero() {\n        assert_eq!(half(0), 0);\n    }\n"
NEW = "\n    #[test]\n    fn four() {\n        assert_eq!(half(4), 2);\n    }\n"


def printed(folder, *arguments):
    return subprocess.run(arguments, cwd=folder, env=ENVIRONMENT, capture_output=True).stdout


def apply(folder, patch):
    if patch:
        subprocess.run(["git", "apply"], cwd=folder, env=ENVIRONMENT, input=patch, check=True)


def halfway(folder, before, after, removed=()):
    """The files with only the tests applied. With the code applied too, they must be the fix's."""
    base = commit(folder, before)
    for path in removed:
        git(folder, "rm", "-q", path)
    fix = commit(folder, after)
    tests, code = split(parse(printed(folder, "git", "diff", "--binary", base, fix)))
    git(folder, "checkout", "-q", base)
    apply(folder, tests)
    seen = {path: (folder / path).read_bytes() for path in before | after if (folder / path).exists()}
    apply(folder, code)
    git(folder, "add", "-A")
    assert git(folder, "diff", "--cached", fix) == ""
    return {path: content.decode(errors="replace") for path, content in seen.items()}


@pytest.mark.parametrize(
    "path",
    [
        "tests/data/a.json",
        "test/res.js",
        "pkg/a_test.go",
        "pkg/testdata/in",
        "src/a.spec.ts",
        "src/__tests__/a.js",
        "conftest.py",
        "lib/a.test.jsx",
        "app/tests.py",
        "test.c",
        "src/test/java/A.java",
        "unit_tests/a.c",
        "src/test_lib_json/test_x.cpp",
        "t/a.t",
        "src/test_lib_json/main.cpp",
        "spec/a_spec.rb",
        "Shop.Tests/Cart.cs",
        "src/integrationTest/A.kt",
        "test_a.py",
    ],
)
def test_these_are_tests(path):
    assert is_test(path)


@pytest.mark.parametrize(
    "path",
    [
        "src/flask/testing.py",
        "numpy/testing/utils.py",
        "contest.py",
        "latest/a.py",
        "src/attest.c",
        "testament.py",
        "README.md",
        "src/main/java/a/test/Rule.java",
        ".github/workflows/test.yml",
        "lib/inspect.js",
        "pkg/file_spec.py",
    ],
)
def test_these_are_code(path):
    assert not is_test(path)


def test_binary_renamed_removed_and_oddly_named_files_survive(tmp_path):
    before = {"a.py": "1\r\n2\r\n", "old.py": "x\n" * 9, "tests/gone.py": "y\n", "tests/no end": "a"}
    after = {
        "a.py": "1\r\n3\r\n",
        "new.py": "x\n" * 9,
        "tests/é b.bin": b"\0\xff",
        "tests/no end": b"\xe9-- x",
        "tests/empty": "",
    }
    seen = halfway(tmp_path, before, after, removed=["old.py", "tests/gone.py"])
    assert sorted(seen) == ["a.py", "old.py", "tests/empty", "tests/no end", "tests/é b.bin"]
    assert seen["a.py"] == before["a.py"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (CODE + FILLER + MODULE % OLD, CODE + FILLER + MODULE % (OLD + NEW)),
        (CODE + MODULE % OLD, CODE + MODULE % (NEW + OLD)),
        (CODE, CODE + MODULE % NEW),
        (FILLER + MODULE % OLD + CODE, FILLER + MODULE % (OLD + NEW) + CODE),
        (MODULE % OLD + FILLER + CODE, MODULE % NEW + FILLER + CODE),
        ("#[cfg(test)]\nmod tests;\n" + CODE, "#[cfg(test)]\nmod tests;\n" + CODE + MODULE % NEW),
        (CODE, CODE + "#[test]\nfn four() {\n    assert_eq!(half(4), 2);\n}"),
    ],
)
def test_rusts_tests_are_parted_from_the_code_in_their_file(tmp_path, before, after):
    seen = halfway(tmp_path, {"src/lib.rs": before}, {"src/lib.rs": after.replace("n / 3", "n / 2")})
    assert seen["src/lib.rs"].split() == after.split()


def test_a_build_file_registers_a_new_test_before_the_fix_but_no_new_code(tmp_path):
    build = "add_library(a a.c)\n" + "#\n" * 9 + "enable_testing()\n"
    registered = build + "add_test(high test_high)\n"
    after = {
        "CMakeLists.txt": registered.replace("a.c", "a.c high.c"),
        "tests/high.c": "t\n",
        "high.c": "c\n",
    }
    assert halfway(tmp_path, {"CMakeLists.txt": build}, after)["CMakeLists.txt"] == registered


SAVED = {
    "as a mail": lambda at: printed(at, "git", "format-patch", "-1", "--stdout"),
    "without prefixes": lambda at: printed(at, "git", "diff", "--no-prefix", "HEAD^"),
    "with other prefixes": lambda at: printed(at, "git", "-c", "diff.mnemonicPrefix", "diff", "HEAD^"),
    "with CRLF": lambda at: printed(at, "git", "show").replace(b"\n", b"\r\n"),
    "without spare spaces": lambda at: printed(at, "git", "show").replace(b"\n \n", b"\n\n").rstrip(),
    "by diff -ruN": lambda at: printed(at.parent, "diff", "-ruN", "-x", ".git", "old", "new"),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_patch_gives_the_same_files_however_it_was_saved(tmp_path, how):
    before, after = {"src/a.py": "a\n\nb\n"}, {"src/a.py": "a\n\nc\n", "tests/test_a.py": "t\n"}
    commit(tmp_path / "new", before)
    commit(tmp_path / "new", after)
    old = write(tmp_path / "old", before)
    files = parse(SAVED[how](tmp_path / "new"))
    assert [file.path for file in files] == list(after)
    apply(old, render(files))
    assert {path: (old / path).read_text() for path in after} == after


@pytest.mark.parametrize(
    ("patch", "fault"),
    [
        ("--- a/x\n+++ b/x\n@@ -1,3 +1,3 @@\n a\n-b\n", "hunk at line 3"),
        ("@@ -1 +1 @@\n-a\n+b\n", "hunk at line 1"),
        ("diff --git a/x b/x\nBinary files a/x and b/x differ\n", "without its content"),
    ],
)
def test_a_damaged_patch_is_refused_with_its_line(patch, fault):
    with pytest.raises(BadDiff, match=fault):
        parse(patch.encode())


def test_new_files_become_a_patch(tmp_path):
    files = {"tests/__init__.py": "", "tests/run.sh": "#!/bin/sh\n\n-- é\n"}
    apply(tmp_path, adding(files))
    assert {path: (tmp_path / path).read_text() for path in files} == files
    assert (tmp_path / "tests/run.sh").stat().st_mode & 0o100


def test_the_caller_says_what_is_the_tests_and_a_runners_settings_always_are():
    settings = ["conftest.py", "pytest.ini", "web/.mocharc.yml", "web/jest.config.ts"]
    code = ["app.config.ts", "package.json", "shop/spec/units.py"]
    files = parse(adding(dict.fromkeys([*settings, *code, "expected/five.txt"], "x\n")))
    parts = split(files, lambda path: path.startswith("expected/"))
    assert {file.path for file in parse(parts.tests)} == {*settings, "expected/five.txt"}
    assert [file.path for file in parse(parts.code)] == code
