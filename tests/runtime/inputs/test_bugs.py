import codecs
import json

import pytest
from heragent.events.errors import BadInput
from heragent.events.values import Target
from heragent.runtime.adapters.git.sources import GitSources
from heragent.runtime.adapters.github import GitHub
from heragent.runtime.inputs import bug_reports
from heragent.runtime.inputs.bugs import bug_fixed_by, read_instances
from support.bugs import REPORT, averages, fix_averages
from support.git_repositories import commit, git, serving, write

pytestmark = pytest.mark.anyio
PATCH = "--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-a\u00a0\u2028\r\n+b\u200b\n"
TEST_PATCH = "--- /dev/null\n+++ b/tests/t.py\n@@ -0,0 +1 @@\n+t\n"
INSTANCE = {"instance_id": "o__r-1", "repo": "o/r", "base_commit": 1234567, "patch": PATCH, "image": "built"}


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "served/averages"
    before, fix = averages(folder), fix_averages(folder)
    commit(folder, {"tests/test_later.py": "later\n"})
    return folder, before, fix


async def fixed_by(fix, tmp_path, **target):
    target = Target(name="averages", **target or {"path": str(tmp_path / "served/averages")})
    return await bug_fixed_by(fix, target, GitSources(tmp_path / "home"), tmp_path)


async def test_a_commit_gives_the_same_bug_from_a_folder_a_server_or_a_patch(tmp_path, project):
    folder, before, fix = project
    bug = await fixed_by(fix[:8], tmp_path)
    assert (bug.target.ref, bug.fix, bug.problem) == (before, fix, "Change\n")
    assert b"~half" in bug.patch and b"test_even" not in bug.patch and b"test_even" in bug.test_patch
    text = git(folder, "show", fix) + "\n"
    write(tmp_path, {"served/f.patch": text, "wide.diff": text.replace("\n", "\r\n").encode("utf-16")})
    with serving(tmp_path / "served") as server:
        others = [
            await fixed_by("main~1", tmp_path, url=f"{server.url}/averages/.git"),
            await fixed_by(f"{server.url}/f.patch?key=hidden", tmp_path),
            await fixed_by("wide.diff", tmp_path),
        ]
    assert [(other.patch, other.test_patch) for other in others] == [(bug.patch, bug.test_patch)] * 3
    assert [other.target.ref for other in others] == [before, None, None]
    assert "hidden" not in others[1].fix


async def test_a_folder_inside_a_repository_becomes_its_subfolder(tmp_path, project):
    bug = await fixed_by("HEAD^", tmp_path, path=str(project[0] / "averages"))
    assert (bug.target.path, bug.target.subfolder) == (str(project[0]), "averages")


@pytest.mark.parametrize(
    ("fix", "fault"),
    [
        ("mian", "Did you mean main?"),
        ("HEAD~2", "no commit before"),
        ("HEAD", "changes only tests"),
        ("--output=x", "is not a ref"),
        ("lost.patch", "Cannot read"),
        ("served/averages/pyproject.toml", "changes no file"),
    ],
)
async def test_a_bad_fix_is_refused_before_any_work(tmp_path, project, fix, fault):
    with pytest.raises(BadInput, match=fault):
        await fixed_by(fix, tmp_path)


@pytest.mark.parametrize(
    "save",
    [
        lambda record: json.dumps(record, ensure_ascii=False).encode() + b"\n\n",
        lambda record: codecs.BOM_UTF8 + json.dumps(record).encode() + b"\r\n",
        lambda record: json.dumps([record], indent=2).encode("utf-16"),
        lambda record: json.dumps(record, indent=2).encode(),
    ],
)
async def test_an_instance_keeps_every_character_of_its_patches(tmp_path, save):
    write(tmp_path, {"list": save(INSTANCE | {"test_patch": TEST_PATCH, "problem_statement": REPORT})})
    [bug] = await read_instances("list", None, tmp_path, has_model=True)
    assert (bug.target.name, bug.target.ref, bug.target.image) == ("o__r-1", "1234567", None)
    assert bug.patch.decode().endswith(PATCH.partition("@@\n")[2]) and bug.test_patch.endswith(b"+t\n")
    assert (bug.problem, bug.needs_test) == (REPORT, False)


async def test_an_instance_without_tests_has_them_parted_out_or_written(tmp_path):
    records = [
        INSTANCE | {"patch": patch, "problem_statement": REPORT} for patch in (PATCH + TEST_PATCH, None)
    ]
    write(tmp_path, {"list": "\n".join(map(json.dumps, records))})
    whole, reported = await read_instances("list", None, tmp_path, has_model=True)
    assert (bool(whole.test_patch), whole.needs_test) == (True, False)
    assert (reported.fix, reported.needs_test) == (None, True)


async def test_all_bad_instances_are_named_together(tmp_path):
    changes = [
        {},
        {"base_commit": None},
        {"patch": "prose"},
        {"patch": "", "problem_statement": "x"},
        {"repo": [1]},
    ]
    write(tmp_path, {"list": "\n".join([*(json.dumps(INSTANCE | change) for change in changes), "{"])})
    with pytest.raises(BadInput) as raised:
        await read_instances("list", None, tmp_path, has_model=False)
    signs = ("base_commit", "changes no file", "--model", "not text", "not valid JSON")
    for number, (line, sign) in enumerate(zip(str(raised.value).splitlines(), signs, strict=True), 2):
        assert line.startswith(f"list, line {number}: ") and sign in line


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (json.dumps(INSTANCE | {"patch": "Crème"}, ensure_ascii=False).encode("cp1252"), "Save it as UTF-8"),
        (b"PAR1\x15\x04", "a Parquet file"),
        (b"not JSON\n" * 200_000, "The rest was not read"),
        (b"[" * 100_000, "nested too deeply"),
    ],
    ids=range(4),
)
async def test_a_file_that_holds_no_instances_is_refused_with_the_cause(tmp_path, content, cause):
    with pytest.raises(BadInput, match=cause):
        await read_instances(str(write(tmp_path, {"list": content}) / "list"), None, tmp_path, False)


@pytest.mark.parametrize(
    "written", ["2024-05-01T23:00:00Z", "2024-05-01 23:00:00", "2024-05-02T04:30:00+0530"]
)
async def test_an_instances_time_is_kept_in_utc(tmp_path, written):
    write(tmp_path, {"list": json.dumps(INSTANCE | {"created_at": written})})
    [bug] = await read_instances("list", None, tmp_path, has_model=False)
    assert bug.created_at == "2024-05-01T23:00:00Z"


async def test_a_patch_to_a_file_that_is_not_utf_8_keeps_its_bytes(tmp_path):
    write(tmp_path, {"a.patch": b"--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-Cr\xe8me\n+\x81\n"})
    assert (await fixed_by("a.patch", tmp_path)).patch.endswith(b"-Cr\xe8me\n+\x81\n")


async def test_a_pages_code_keeps_its_shape_and_a_bottomless_page_is_refused(tmp_path):
    code = "def f(a_b):\n    return a_b * 2 < 3"
    page = f"<html><h1>Wrong</h1><pre>{code.replace('<', '&lt;')}</pre>"
    write(tmp_path, {"page": page, "deep": "<html>" + "<div>" * 3000})
    assert (
        await bug_reports.read_report("page", tmp_path, GitHub("", None)) == f"# Wrong\n\n```\n{code}\n```\n"
    )
    with pytest.raises(BadInput, match="nested too deeply"):
        await bug_reports.read_report("deep", tmp_path, GitHub("", None))


async def test_a_report_comes_from_a_file_a_page_or_a_tracker(tmp_path):
    title, body = REPORT.strip().split("\n\n")
    page = f"<!DOCTYPE html><script>x()</script><nav>Menu</nav><p>{title}</p><br><p>{body}</p>"
    files = {"a.md": REPORT.replace("\n", "\r\n").encode("utf-16"), "page": page, "empty": " \n"}
    write(tmp_path, files | {"repos/o/r/issues/7": json.dumps({"title": title, "body": body})})
    with serving(tmp_path) as server:
        for place in ("a.md", f"{server.url}/page", "https://github.com/o/r/issues/7#top"):
            token = None if "github" in place else "for-github-alone"
            assert await bug_reports.read_report(place, tmp_path, GitHub(server.url, token)) == REPORT
    assert [password for _, password in server.requests] == [None, None]
    with pytest.raises(BadInput, match="is empty"):
        await bug_reports.read_report("empty", tmp_path, GitHub("", None))
