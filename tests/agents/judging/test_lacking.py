import pytest
from heragent.agents.judging.lacking import Lacking
from heragent.events.values import Checkout
from support.scripted import MemorySources, Scenario, failed, healthy, play, suite
from support.trees import MemoryTree

POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:0a\nsize 9\n"
FILES = {
    ".gitattributes": "*.png filter=lfs",
    "tests/data/cat.png": POINTER,
    "tests/data/logo.png": POINTER,
    "docs/logo.png": "a picture",
    "src/zlib.c": "",
}
CHECKOUT = Checkout(tree="0a", empty_submodules=("deps/zlib", "third/lib"), absent_files=("data/big.bin",))


@pytest.mark.parametrize(
    ("said", "named"),
    [
        ("UnidentifiedImageError: cannot identify '/app/tests/data/cat.png'", "LFS file tests/data/cat.png"),
        ("bad header in ../data/cat.png.", "LFS file tests/data/cat.png"),
        ("assert 'version https://git-lfs.github.com/spec/v1' == 'a,b'", "pointer was read"),
        ("No such file or directory: 'data/big.bin'", "file data/big.bin"),
        (
            "The source directory\n\n  /app/deps/zlib\n\ndoes not contain a CMakeLists.txt",
            "submodule deps/zlib",
        ),
        ("fatal error: zlib/zlib.h: No such file or directory", "submodule deps/zlib"),
        ("No module named 'deps.zlib'", "submodule deps/zlib"),
        ("assert 1 == 2", None),
        ("logo.png has the wrong size", None),
        ("No such file or directory: 'other/big.bin'", None),
        ("cc -Ideps/zlib src/zlib.c\nfatal error: yaml.h: No such file or directory", None),
        ("/usr/lib/libyaml.so: No such file or directory", None),
        ("zlib gave the wrong checksum", None),
    ],
)
def test_only_a_failure_that_names_what_is_lacking_shows_it(said, named):
    found = Lacking(MemoryTree(FILES), CHECKOUT).named_in(said)
    assert named in found if named else found is None


@pytest.mark.parametrize(
    ("where", "result", "level", "verdict"),
    [
        ("do-build", failed("error: cannot open data/big.bin"), "installable", "blocked"),
        ("do-build", failed("copying tests/data/cat.png\nerror: bad syntax"), "installable", "failed"),
        ("do-unit", suite(2, failed=8, message="not a picture: tests/data/cat.png"), "testable", "blocked"),
        ("do-unit", suite(2, failed=8, message="assert 1 == 2"), "testable", "failed"),
    ],
)
def test_such_a_failure_is_blocked_and_any_other_has_failed(
    tmp_path, monkeypatch, where, result, level, verdict
):
    class Sources(MemorySources):
        async def checkout(self, target):
            return CHECKOUT

    monkeypatch.setattr("support.scripted.MemorySources", lambda _: Sources(FILES))
    scenario = Scenario(lambda call: result if where in call.text else healthy(call))
    shown = play(tmp_path / "batch", scenario).standing.of(level)
    assert (shown.verdict, "the checkout lacks" in shown.reason) == (verdict, verdict == "blocked")
