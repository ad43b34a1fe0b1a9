import codecs
import random

import msgspec
import pytest
from heragent.events.errors import BadInput, InfrastructureError
from heragent.events.values import Target
from heragent.runtime.inputs import targets
from heragent.runtime.inputs.targets import folder_names, gather_targets
from support.git_repositories import serving, write

pytestmark = pytest.mark.anyio
CLEAN = "acme/tool 88e7472\nacme/lib 012345 café debian:trixie\nacme/web\n"
EXPECTED = [
    Target(name="acme/tool", url="https://github.com/acme/tool", ref="88e7472"),
    Target(
        name="acme/lib",
        url="https://github.com/acme/lib",
        ref="012345",
        subfolder="café",
        image="debian:trixie",
    ),
    Target(name="acme/web", url="https://github.com/acme/web"),
]
TABLE = "repo,commit,project_path,docker_image_name\nacme/tool,88e7472,,\n"
TABLE += "acme/lib,012345,café,debian:trixie\nacme/web,,,\n"
SAVED = {
    "clean": CLEAN,
    "no last line end": CLEAN.strip(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
    "cp1252": CLEAN.encode("cp1252"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(" ", "\t"),
    "aligned with tabs": CLEAN.replace(" ", "\t\t"),
    "tab and spaces": CLEAN.replace(" ", "\t", 2),
    "odd spaces": CLEAN.replace(" ", "\u00a0").replace("\n", "\u200b \n"),
    "comments": "# mine, all\n\n" + CLEAN.replace("\n", "  # it's fine, really\n"),
    "quoted cells": '"' + CLEAN.replace(" ", '" "').replace("\n", '"\n"')[:-1],
    "quoted lines": '"' + CLEAN.replace("\n", '"\n"')[:-1],
    "curly quotes": CLEAN.replace("café", "“café”"),
    "title": "Projects to set up, May 2024\n\n" + CLEAN,
    "title that starts like a heading": "Project list\n" + CLEAN,
    "headings": "<owner/repo> [ref] [project_path] [docker_image_name]\n" + CLEAN,
    "some headings": "repo commit\n" + CLEAN,
    "fenced": f"```text\n{CLEAN}```\n",
    "commas": CLEAN.replace(" ", ","),
    "csv": TABLE,
    "tsv": TABLE.replace(",", "\t"),
    "semicolons": "sep=;\nMy projects;;;\n;;;\n" + TABLE.replace(",", ";"),
    "kept as text": TABLE.replace("012345", '="012345"').replace("88e", "'88e"),
    "joined": TABLE.replace("acme/web", "\ufeff" + TABLE.splitlines()[0] + "\nacme/web"),
    "other columns": 'Notes,Image,Base Commit,Path,Repository\n"a, ""b""\n\n# c\nd",,88e7472,,acme/tool\n'
    '#1,debian:trixie,012345,café,acme/lib\n"x\n",,,,acme/web\n',
    "json lines": '{"repository": "acme/tool", "revision": 88e7472}\n'
    '{"repo": "acme/lib", "base_commit": "012345", "path": "café", "image": "debian:trixie", "n": [1]}\n'
    '{"repo": "acme/web", "revision": null}\n',
    "json array": '[\n {"repo": "acme/tool",\n "ref": "88e7472"},\n'
    '{"repo": "acme/lib", "ref": "012345", "path": "café", "image": "debian:trixie"}, "acme/web"]',
}
SAVED["fenced json with comments"] = "```json\n// mine\n" + SAVED["json array"] + "\n```\n"


@pytest.fixture
def read(tmp_path):
    async def read(content):
        return await gather_targets(
            [], str(write(tmp_path, {"lists/p.txt": content}) / "lists/p.txt"), None, tmp_path
        )

    return read


@pytest.mark.parametrize("how", SAVED)
async def test_a_list_reads_the_same_however_it_was_saved(read, how):
    assert await read(SAVED[how]) == EXPECTED


@pytest.mark.parametrize(
    ("argument", "name", "url", "ref"),
    [
        ("a/b.js@release/1.x", "a/b.js", "https://github.com/a/b.js", "release/1.x"),
        ("a/b@@scope/pkg@1.0", "a/b", "https://github.com/a/b", "@scope/pkg@1.0"),
        ("https://github.com/a/b.git@v1", "a/b", "https://github.com/a/b", "v1"),
        ("github.com/a/b/", "a/b", "https://github.com/a/b", None),
        ("https://github.com/a/b/tree/dev?tab=readme", "a/b", "https://github.com/a/b", "dev"),
        ("git@github.com:a/b.git@v1", "a/b", "git@github.com:a/b.git", "v1"),
        ("git+ssh://git@example.org:22/g/a/b.git", "a/b", "ssh://git@example.org:22/g/a/b.git", None),
        ("http://example.org:8080/b@v1", "b", "http://example.org:8080/b", "v1"),
        ("file:///srv/b.git@v1", "b", "file:///srv/b.git", "v1"),
    ],
)
async def test_an_argument_names_a_repository_and_a_ref(tmp_path, argument, name, url, ref):
    assert await gather_targets([argument], None, None, tmp_path) == [Target(name=name, url=url, ref=ref)]


async def test_a_folder_beats_a_repository_of_the_same_name(tmp_path):
    write(tmp_path, {"a/b/x": "", "c@d/x": ""})
    found = await gather_targets(["a/b/", "c@d", "c@d@v1"], None, "m/{owner}+{repo}", tmp_path)
    assert [(t.name, t.path, t.ref) for t in found] == [
        ("b", str(tmp_path / "a/b"), None),
        ("c@d", str(tmp_path / "c@d"), None),
        ("c@d@v1", str(tmp_path / "c@d"), "v1"),
    ]
    assert found[0].mirror == f"{tmp_path}/m/{{owner}}+{{repo}}"


async def test_a_project_path_is_looked_for_by_the_list_then_here_then_in_the_repository(read, tmp_path):
    write(tmp_path, {"lists/near/x": "", "near/x": "", "my app/x": ""})
    found = await read(
        'a/a v1 near\na/b - "my app"\na/c v1 src\\api\na/d v1 - debian\nmine https://example.org/x v2\n./near'
    )
    assert [(t.name, t.path, t.subfolder) for t in found] == [
        ("a/a", str(tmp_path / "lists/near"), None),
        ("a/b", str(tmp_path / "my app"), None),
        ("a/c", None, "src/api"),
        ("a/d", None, None),
        ("mine", None, None),
        ("near", str(tmp_path / "lists/near"), None),
    ]
    assert [t.ref for t in found] == ["v1", None, "v1", "v1", "v2", None]


async def test_names_are_unique_and_so_are_folders_on_any_disk(read):
    found = await read("a/b v1\na/b v2\na/b v2\nA/B\na/c\na/c\n")
    assert [t.name for t in found] == ["a/b@v1", "a/b@v2", "a/b@v2#2", "A/B", "a/c", "a/c#2"]
    names = ["a/b", "A/B", "a_b-2", "..", "日本", "events.db", "NUL", "-rf $(x)", "x" * 300]
    assert folder_names([Target(name=name) for name in names]) == [
        *(
            "a_b",
            "A_B-2",
            "a_b-2-2",
            "project",
            "project-2",
            "project_events.db",
            "project_NUL",
            "rf_x",
            "x" * 120,
        )
    ]


async def test_all_bad_lines_are_reported_together_with_their_numbers(read):
    bad = {
        "flask": "is not owner/repo or a URL",
        "a/b 8.8E+73": "a spreadsheet turned into a number",
        "a/b 8,80E+73": "a spreadsheet turned into a number",
        "a/b --upload-pack=x": "is not a ref",
        "a/b@v1 v2": "two refs",
        "a/b v1 . Not_An:Image!": "is not an image name",
        "a/b v1 c d e": "has 5 columns",
        "a/..": "is not owner/repo",
        "https://me:hunter2@example.org/a/b": "holds a login",
        "https://hunter2@github.com/a/b": "holds a login",
        "https://me:hun/hunter2@example.org/a/b": "holds a login",
        "https://example.org/a/b v1 \x07": "control character",
    }
    with pytest.raises(BadInput) as refusal:
        await read("\n".join(f"{line}\na/good" for line in bad))
    for number, (reported, cause) in enumerate(
        zip(str(refusal.value).splitlines(), bad.values(), strict=True)
    ):
        assert f"p.txt, line {2 * number + 1}: " in reported
        assert cause in reported
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("# nothing\n", "names no project"),
        ("repo,commit\n", "names no project"),
        (b"PK\x03\x04rest", "workbook"),
        (CLEAN.encode("utf-16-le"), "Save it as UTF-8"),
        (b"a\0/\0b\0\n\0", "without a byte-order mark"),
        ('["a/b",', "is not valid JSON"),
        pytest.param("junk\n" * 200_000, "The rest was not read", id="many bad lines"),
        pytest.param("[" + "{}," * 4_000_001, "8,000,000 JSON values", id="many values"),
        pytest.param("repo,ref\n" + "\n" * 500_001, "500,000 rows", id="many empty rows"),
        ("<!DOCTYPE html>", "web page"),
        ('repo,commit\n"a/b,v1\n', "line 2: a quote is opened"),
        ("repo,commit\na/b,8,8E+73\n", "line 2: this has more cells"),
        ('{"repo": "a/b"}\n{"repo": ', "line 2: this is not valid JSON"),
        ('{"repo": ["a/b"]}', "is not text"),
        ('[\n{"repo": "a/b"},\n{"x": 1}]', "entry 2: this names no repository"),
        ("flask 3.1.0\na/b", 'line 1: "flask"'),
        ("flask develop\na/b", 'line 1: "flask"'),
        ("a/b\n" + "x " * 3000, "line 2: this is longer than the limit"),
        ("Flask\na/b", 'line 1: "Flask"'),
    ],
)
async def test_a_file_that_is_no_list_says_why(read, content, message):
    with pytest.raises(BadInput, match=message):
        await read(content)


@pytest.mark.parametrize(
    "mirror", ["/srv/mirror", "/srv/{name}/{repo}", "https://me:pw@example.org/{repo}", "ftp://x/{repo}"]
)
async def test_a_bad_mirror_is_refused(tmp_path, mirror):
    with pytest.raises(BadInput, match="--mirror") as refusal:
        await gather_targets(["a/b"], None, mirror, tmp_path)
    assert ":pw" not in str(refusal.value)


async def test_a_list_from_a_url_cannot_name_host_folders(tmp_path):
    lines = [
        f"a/b v1 {tmp_path}",
        "a/b v1 ../x",
        tmp_path.as_uri(),
        str(tmp_path),
        "./café",
        "x v1 café",
        "café@v1 - x",
    ]
    write(tmp_path, {"café/x": "", "good.txt": CLEAN.encode("utf-16"), "bad.txt": "\n".join(["a/b", *lines])})
    with serving(tmp_path) as server:
        assert await gather_targets([], f"{server.url}/good.txt", None, tmp_path) == EXPECTED
        with pytest.raises(BadInput) as refusal:
            await gather_targets([], f"{server.url}/bad.txt?key=hunter2", None, tmp_path)
    assert len(str(refusal.value).splitlines()) == len(lines)
    assert "hunter2" not in str(refusal.value)


async def test_a_list_that_cannot_be_had_says_whose_fault_that_is(tmp_path, monkeypatch):
    monkeypatch.setattr(targets, "MAX_LIST_BYTES", 10)
    with serving(write(tmp_path, {"p.txt": CLEAN})) as server:
        for place, status, error, message in (
            ("missing.txt", None, BadInput, "No such file"),
            ("p.txt", None, BadInput, "larger than the limit"),
            (f"{server.url}/p.txt", None, BadInput, "larger than the limit"),
            (f"{server.url}/p.txt", 404, BadInput, "404"),
            (f"{server.url}/p.txt", 503, InfrastructureError, "503"),
        ):
            server.status = status
            with pytest.raises(error, match=message):
                await gather_targets([], place, None, tmp_path)


async def test_a_damaged_list_is_read_or_refused_and_never_crashes(read):
    chance = random.Random(7)
    samples = [saved for saved in SAVED.values() if isinstance(saved, str)]
    pieces = [*"\"',;\t\n @#{}[]/:\\=|~.é\x0c\u2028", "://", "\\ud800", "http://[", "file://[/", ""]
    outcomes = set()
    for _ in range(600):
        text = chance.choice(samples)
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(text))
            text = text[:at] + chance.choice(pieces) + text[at + chance.choice((0, 0, 1, 5)) :]
        try:
            outcomes.add(bool(msgspec.json.encode(await read(text))))
        except BadInput as refusal:
            assert str(refusal).replace("\n", "").isprintable()
            outcomes.add(False)
    assert outcomes == {True, False}
