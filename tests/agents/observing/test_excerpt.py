import random

import pytest
from heragent.agents.observing.excerpt import excerpt, headline, signature

NOISE = "".join(f"gcc -Werror -c src/error_{number}.c\n" for number in range(2000))
MISSING = "src/a.c:3:10: fatal error: zlib.h: No such file or directory"


def test_an_early_error_is_kept_with_its_context_and_the_end():
    shown = excerpt(f"{NOISE}{MISSING}\n    3 | #include <zlib.h>\n{NOISE}the end\n")
    assert f"{MISSING}\n    3 | #include <zlib.h>" in shown
    assert "[…]" in shown
    assert shown.endswith("the end")


def test_a_missing_thing_is_not_crowded_out_by_vaguer_lines():
    vague = "".join(f"try {number} failed\n" for number in range(500))
    assert MISSING in excerpt(f"{vague}{MISSING}\n{NOISE}")


def test_an_excerpt_keeps_to_its_limit():
    chance = random.Random(1)
    for _ in range(300):
        lines = [chance.choice(["error: ", "", ""]) + "x" * chance.choice([0, 5, 80, 900]) for _ in range(40)]
        limit = chance.choice([0, 1, 50, 400, 3000])
        assert len(excerpt("\n".join(lines), limit)) <= limit


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (f"checking for x... not found\n{MISSING}\nmake: *** [all] Error 1", MISSING),
        (
            "error: subprocess-exited-with-error\n  ValueError: bad version\nERROR: Failed building wheel",
            "ValueError: bad version",
        ),
        (
            "E   ModuleNotFoundError: No module named 'a'\n1 error in 0.1s",
            "ModuleNotFoundError: No module named 'a'",
        ),
        (
            "-- Could NOT find Doxygen\nCMake Error at a.cmake:3 (x):\n  Too old\n",
            "CMake Error at a.cmake:3 (x): Too old",
        ),
        (
            "a.c:1:1: warning: could not find x\na.c:2:1: error: no y\ncollect2: error: ld returned 1",
            "a.c:2:1: error: no y",
        ),
        ("Traceback:\n    raise KeyError(name)\nKeyError: 'a'", "KeyError: 'a'"),
        ("╰──────────╯\n ERR_PNPM_FETCH_404  GET a", "ERR_PNPM_FETCH_404 GET a"),
        ("one\ntwo\n\n", "two"),
        ("", ""),
    ],
)
def test_the_headline_names_the_cause(text, line):
    assert headline(text) == line


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("12:00:01 error: pid 41 died after 1.2s", "13:14:15 error: pid 977 died after 30.25s"),
        ("error: in /tmp/pip-build-ab12/x.py", "error: in /tmp/pip-build-zz9_/x.py"),
        ("TypeError: <A at 0x7f01>", "TypeError: <A at 0x55aa10>"),
        ("[ 5%] a\na.c:1: error: x\nb.c:1: error: y", "b.c:1: error: y\n[ 9%] b\na.c:1: error: x"),
        (
            f"{MISSING}\nmake[2]: *** [a.o] Error 1",
            f"{MISSING.replace('a.c:3', 'b.c:9')}\nmake[1]: *** [b.o] Error 1",
        ),
        ("step.sh: line 3: tmux: command not found", "step.sh: line 5: tmux: command not found"),
        ("1 failed in 0.52s", "1 failed in 61.07s"),
    ],
)
def test_one_failure_has_one_signature(one, other):
    assert signature(one) == signature(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (MISSING, MISSING.replace("zlib", "bzlib")),
        ("No module named 'h2'", "No module named 'h11'"),
        (
            "error: No solution found\n  cause: Because a==1",
            "error: No solution found\n  cause: Because b==1",
        ),
        ("No matching distribution found for a==1.2", "No matching distribution found for a==1.3"),
        ("No matching distribution found for a==1", "No matching distribution found for a==2"),
        ("ld: cannot find -lz", "ld: cannot find -lssl"),
        (
            "CMake Error at a:1 (message):\n  zlib is needed",
            "CMake Error at a:1 (message):\n  lzma is needed",
        ),
        ("please install a", "please install b"),
    ],
)
def test_different_missing_things_have_different_signatures(one, other):
    assert signature(one) != signature(other)
