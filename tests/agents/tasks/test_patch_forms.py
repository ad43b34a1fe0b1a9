"""Real git makes the patches, and must make the same tree from them after they were damaged and repaired."""

import random
import re
import subprocess
import tracemalloc

import pytest
from heragent.agents.tasks.diffs import BadDiff, added_lines, applied, changing, parse, render
from heragent.agents.tasks.patch_forms import well_formed
from support.git_repositories import ENVIRONMENT, commit, git, write

ATTEMPTS = ([], ["--unidiff-zero"], ["--ignore-whitespace"], ["-C1"], ["-C0"])
TRICKY = [
    "",
    "",
    "```",
    "```diff",
    "-- note",
    "++ more",
    "- item",
    "@@ -1 +1 @@",
    "diff --git a/x b/x",
    "\\ x",
]
NAMES = ["a/one.py", "docs/read me.md", "fix.patch", 'é "q".sql', "app/crlf.txt", "b/x b/y.c"]
RANGES = re.compile(rb"(?m)^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")


def run(folder, *words, patch=None):
    return subprocess.run(words, cwd=folder, env=ENVIRONMENT, input=patch, capture_output=True)


def tree_after(folder, base, patch, attempts=ATTEMPTS):
    git(folder, "read-tree", base)
    for options in attempts:
        if run(folder, "git", "apply", "--cached", *options, patch=patch).returncode == 0:
            return git(folder, "write-tree")
    return None


def texts(chance, name):
    def line():
        return chance.choice(TRICKY) if chance.random() < 0.3 else f"  line {chance.random()}"

    old = [f"first {name}", *(line() for _ in range(30)), "last"]
    new = list(old)
    for _ in range(chance.randint(1, 4)):
        at = chance.randrange(len(new) + 1)
        new[at : at + chance.randint(0, 2)] = [f"new {chance.random()}", line()][: chance.randint(1, 2)]
    end = "\r\n" if "crlf" in name else "\n"
    return [end.join(lines) + end * (chance.random() < 0.8) for lines in (old, new)]


def history(folder, chance):
    pairs = {name: texts(chance, name) for name in NAMES}
    kept = {"gone.txt": "x\n\ny\n", "old name": "same\n" * 9, "run.sh": "echo\n"}
    base = commit(folder, kept | {name: old.encode() for name, (old, _) in pairs.items()})
    git(folder, "rm", "-q", "gone.txt")
    git(folder, "mv", "old name", "new name")
    (folder / "run.sh").chmod(0o755)
    added = {"made.py": "a\n\nb\n", "empty": "", "z.bin": b"\0" + chance.randbytes(99)}
    commit(folder, added | {name: new.encode() for name, (_, new) in pairs.items()})
    return base, pairs


def recounted(chance, low, high):
    def change(found):
        old, new = (max(0, int(found[n] or 1) + chance.randint(low, high)) for n in (2, 4))
        return b"@@ -%s,%d +%s,%d @@" % (found[1], old, found[3], new)

    return lambda patch: RANGES.sub(change, patch)


def damages(chance):
    """Returns groups of damages. A patch gets at most one of each group, in this order."""
    between = b"```\n\nAnd then:\n- this\n\n```diff\ndiff --git "
    binary = b"diff --git a/j.db b/j.db\nnew file mode 100644\nBinary files /dev/null and b/j.db differ\n"
    return [
        [recounted(chance, -3, 0), recounted(chance, 0, 3), lambda patch: RANGES.sub(b"@@ ... @@", patch)],
        [lambda patch: re.sub(rb"(?m)^ (?=\r?$)", b"", patch)],
        [lambda patch: binary + patch],
        [
            lambda patch: b"Here it is:\n\n```diff\n" + patch + b"```\nIt works.\n",
            lambda patch: b"```\n" + patch.replace(b"\ndiff --git ", b"\n" + between) + b"```\n",
            lambda patch: b"The fix:\n" + patch + b"\nThat is all.\n- one\n- two\n",
        ],
        [lambda patch: patch.replace(b"\n", b"\r\n")],
        [lambda patch: patch.removesuffix(b"\n")],
    ]


FORMS = [
    ["diff", "--binary", "HEAD^", "HEAD"],
    ["diff", "--binary", "--no-prefix", "HEAD^", "HEAD"],
    ["diff", "--binary", "--src-prefix=ROOT/app/", "--dst-prefix=ROOT/app/", "HEAD^", "HEAD"],
    ["diff", "--binary", "--src-prefix=a//testbed/", "--dst-prefix=b//testbed/", "HEAD^", "HEAD"],
    ["format-patch", "-1", "--stdout"],
    ["diff", "--binary", "-U0", "HEAD^", "HEAD"],
]


@pytest.mark.parametrize("seed", range(6))
def test_a_damaged_patch_makes_the_same_tree(tmp_path, seed):
    chance = random.Random(seed)
    base, _ = history(tmp_path, chance)
    wanted = git(tmp_path, "rev-parse", "HEAD^{tree}")
    for form in FORMS:
        right = run(tmp_path, "git", *form).stdout.replace(b"ROOT", b"")
        attempts = ATTEMPTS[: 2 if "-U0" in form else 1]
        assert tree_after(tmp_path, base, well_formed(right), attempts) == wanted, form
        for _ in range(5):
            patch, groups = right, damages(chance)
            if "-U0" in form:  # Without context, only the numbers say where a hunk goes.
                groups[0].pop()
            for group in groups:
                patch = chance.choice(group)(patch) if chance.random() < 0.5 else patch
            assert tree_after(tmp_path, base, well_formed(patch)) == wanted, patch


@pytest.mark.parametrize("seed", range(6))
def test_diffs_are_read_applied_and_made_as_git_does(tmp_path, seed):
    base, pairs = history(tmp_path, random.Random(seed))
    files = parse(run(tmp_path, "git", *FORMS[0]).stdout)
    wanted = git(tmp_path, "rev-parse", "HEAD^{tree}")
    assert tree_after(tmp_path, base, render(files), [[]]) == wanted
    assert ["new name", "old name"] in [file.paths for file in files]
    made = [changing(file.path, *pairs[file.path]) if file.path in pairs else file for file in files]
    assert tree_after(tmp_path, base, render(made), [[]]) == wanted
    bare = parse(well_formed(run(tmp_path, "git", *FORMS[-1]).stdout))
    for file in (file for file in (*files, *made, *bare) if file.path in pairs):
        old, new = pairs[file.path]
        assert applied(file, old) == new
        assert [new.split("\n")[number - 1] for number in sorted(added_lines(file))] == file.lines("+")


def test_a_hunk_may_have_moved_but_must_fit():
    file = changing("a", "a\nb\n", "a\nc\n")
    assert applied(file, "top\na\nb\n") == "top\na\nc\n"
    with pytest.raises(BadDiff, match="hunk 1 of a does not fit"):
        applied(file, "a\nx\n")


HEAD = "--- a/x\n+++ b/x\n"
HUNK = "@@ -2,3 +2,3 @@\n a\n-b\n+c\n d\n"
RIGHT = "diff --git a/x b/x\n" + HEAD + HUNK


@pytest.mark.parametrize(
    "patch",
    [
        RIGHT,
        RIGHT + "\n- I changed b.\n- It works.\n",
        RIGHT.replace(",3", ",9") + "\n- I changed b.\n",
        RIGHT + "-- \nA signature\n",
        f"I will do this:\n```\n{RIGHT}```\nSo the patch is:\n```\n{RIGHT}```",
        RIGHT.replace(" a\n", "a\n"),
        "diff --git a/x b/x\nindex abc..xyz\n" + HUNK,
        "\ufeff" + RIGHT,
        "--- x.orig\t2020-01-01 10:00:00\n+++ x\t2020-01-01 10:00:00\n" + HUNK,
        "--- ./x\n+++ ./x.new\n" + HUNK,
        "--- /tmp/copy/x\n+++ /testbed/x\n" + HUNK,
    ],
)
def test_these_are_one_patch(patch):
    assert well_formed(patch.encode()).decode() == RIGHT


@pytest.mark.parametrize(
    "text",
    ["", "I could not fix it.", "- a\n+ b\n--- \n", "@@ -1 +1 @@\n-a\n+b", "diff --git is a command\n"],
)
def test_a_text_without_a_diff_is_unchanged(text):
    assert well_formed(text.encode()) == text.encode()


@pytest.mark.parametrize(
    ("patch", "after"),
    [
        (HEAD + "@@ -1,0 +2 @@\n+new\n", {"x": "1\nnew\n-- a\n1\n"}),
        (HEAD + "@@ -2,0 +3 @@\n+new\n", {"x": "1\n-- a\nnew\n1\n"}),
        (HEAD + "@@ -2 +2 @@\n--- a\n+++ a\n@@ -3 +3 @@\n-1\n+2\n", {"x": "1\n++ a\n2\n"}),
        (HEAD + "@@ -3 +3 @@\n-1\n+2\n" + HEAD + "@@ -3 +3 @@\n-2\n+3\n", {"x": "1\n-- a\n3\n"}),
        (
            HEAD + "@@ -3,2 +3,2 @@\n-1\n+2\n--- /dev/null\n+++ b/y\n@@ -0,0 +1,9 @@\n+y\n\n+z\n\n",
            {"x": "1\n-- a\n2\n", "y": "y\n\nz\n"},
        ),
        ("--- a/y\n+++ b/y\n@@ -0,0 +1 @@\n+y\n", {"y": "y\n"}),
        ("diff --git a/y b/y\n--- /dev/null\n+++ b/y\n+y\n", {"y": "y\n"}),
    ],
)
def test_a_hunk_ends_and_lands_where_it_was_meant_to(tmp_path, patch, after):
    base = commit(tmp_path, {"x": "1\n-- a\n1\n"})
    wanted = git(tmp_path, "rev-parse", commit(tmp_path, after) + "^{tree}")
    assert tree_after(tmp_path, base, well_formed(patch.encode())) == wanted


def test_the_output_of_diff_makes_the_same_tree(tmp_path):
    before, after = {"src/a b": "1\n2\n", "gone": "x\n"}, {"src/a b": "1\n3\n", "made": "y\n"}
    write(tmp_path / "old", before)
    write(tmp_path / "new", after)
    base = commit(tmp_path / "git", before)
    git(tmp_path / "git", "rm", "-q", "gone")
    wanted = git(tmp_path / "git", "rev-parse", commit(tmp_path / "git", after) + "^{tree}")
    patch = run(tmp_path, "diff", "-ruN", "old", "new").stdout
    assert tree_after(tmp_path / "git", base, well_formed(patch)) == wanted


def test_a_patch_of_many_short_lines_takes_a_few_times_its_size():
    patch = (HEAD + "@@ ... @@\n" + "+\n\n" * 50_000 + "-a\n").encode()
    tracemalloc.start()
    repaired = well_formed(patch)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert b",50001 +1,100000 @@" in repaired and peak < 12 * len(patch)
