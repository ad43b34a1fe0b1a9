import random

import pytest
from heragent.runtime.adapters.graph import contents
from support.trees import MemoryTree

pytestmark = pytest.mark.anyio


def test_chunks_keep_to_their_size_know_their_line_and_add_up_to_the_text():
    draw = random.Random(1)
    for _ in range(300):
        text = "".join(
            draw.choices(["\n", " ", "é", "word", "x" * 150], [3, 5, 5, 9, 0.2], k=draw.randrange(400))
        )
        size, overlap, whole = draw.randint(100, 300), draw.randint(0, 400), ""
        for line, chunk, repeated in contents.chunks(text, size, overlap):
            assert repeated < len(chunk) <= size and repeated <= overlap
            assert whole.endswith(chunk[:repeated])
            assert line == whole[: len(whole) - repeated].count("\n") + 1
            whole += chunk[repeated:]
        assert whole == text


@pytest.mark.parametrize(
    ("path", "content", "remark"),
    [
        ("a.so", b"\x7fELF\0\0\0\1", "binary"),
        ("a.bin", bytes(range(128, 256)) * 9, "binary"),
        ("a.min.js", b"f()", "minified, so not read"),
        ("bundle.js", b"f();" * 9000, "minified, so not read"),
        ("vendor/x/a.go", b"package x", "vendored, so not read"),
        ("rows.csv", b"1,2\n" * 9000, "only the first 16 KB were read"),
        ("big.c", b"int a;\n" * 200_000, "only the first 1024 KB were read"),
        ("package-lock.json", b'"a": 1,\n' * 9000, ""),
        ("package.json", b'{"a":1,' * 9000, ""),
        ("third_party/x/CMakeLists.txt", b"project(x)", ""),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bulk_is_left_out_with_a_remark_and_set_up_files_never_are(path, content, remark):
    assert contents.read(MemoryTree({path: content}), path)[1] == remark


async def test_files_as_people_save_them_give_the_same_graph(indexed):
    text = "# café\nimport walrus\n"
    forms = [text.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "latin-1")]
    forms += [text.replace("\n", end).encode() for end in ("\r\n", "\r")]
    ask = await indexed({f"a{number}.py": form for number, form in enumerate(forms)})
    assert [(hit.line, hit.text) for hit in await ask("includers", "walrus")] == [(2, "import walrus")] * 5


async def test_past_the_limit_set_up_files_are_read_and_the_rest_only_listed(indexed, monkeypatch):
    monkeypatch.setattr(contents, "MAX_TOTAL_CHARACTERS", 10)
    ask = await indexed({"a.py": "walrus", "z/Dockerfile": "RUN walrus\n", "node_modules/x/a.js": "walrus"})
    assert [hit.path for hit in await ask("search", "walrus")] == ["z/Dockerfile"]
    assert [hit.text for hit in await ask("files")] == [
        "python, not read, as the repository is too big",
        "1 line",
    ]
