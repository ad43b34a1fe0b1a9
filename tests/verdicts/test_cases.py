"""Ordinary projects that have fooled other tools, in real containers."""

import shutil
from pathlib import Path

import pytest
from support.cli import EXAMPLES, project, set_up

pytestmark = pytest.mark.docker
FIXTURES = Path(__file__).with_name("fixtures")


def outcome(tmp_path, folder, *options, **variables):
    result = set_up(tmp_path, folder, *options, **variables)[folder.name]
    return result, (result["level"], result["tests"]["passed"], result["tests"]["found"])


def library(tmp_path, files):
    shutil.copytree(EXAMPLES / "python-library", tmp_path / "spans")
    (tmp_path / "spans/tests/test_spans.py").unlink()
    return project(tmp_path / "spans", files)


@pytest.mark.parametrize(
    ("name", "expected", "said"),
    [
        ("uv-workspace", ("runnable", 4, 4), "4 of 4"),
        ("make-loop", ("installable", 1, 4), "3 failed"),
        ("unittest-child-suite", ("installable", 1, 4), "3 failed"),
        ("go-nested", ("installable", 2, 6), "0 of 4"),
        pytest.param("node-early-exit", ("installable", 2, 7), "4 failed", marks=pytest.mark.full),
    ],
)
def test_every_test_counts_once(name, expected, said, tmp_path):
    result, found = outcome(tmp_path, FIXTURES / name)
    assert found == expected, result["levels"]
    assert said in result["levels"]["testable"]["reason"]


def test_a_broken_member_is_named(tmp_path):
    result, found = outcome(tmp_path, FIXTURES / "uv-workspace-broken-member")
    assert found[0] == "none" and "packages/ovencard" in result["levels"]["installable"]["reason"]


def test_a_suite_that_fails_is_still_handed_over_and_says_that_it_is_not_certified(tmp_path):
    outcome(tmp_path, FIXTURES / "make-loop")
    script = (tmp_path / "batch/make-loop/test.sh").read_text()
    assert "# NOT CERTIFIED (failed)" in script and "make -k test" in script


def test_a_link_back_up_the_tree_shows_each_test_once(tmp_path):
    folder = library(tmp_path, {"tests/test_one.py": "import spans\ndef test_one(): pass\n"})
    (folder / "tests/up").symlink_to("..")
    assert outcome(tmp_path, folder)[1][1:] == (1, 1)


def test_an_offline_test_finds_its_own_address_and_has_no_gateway(tmp_path):
    test = """
        import socket
        def test_address():
            with socket.socket(type=socket.SOCK_DGRAM) as probe:
                probe.connect(("192.0.2.9", 53))  # This sends nothing.
                assert not probe.getsockname()[0].startswith("127.")
        def test_no_gateway():
            assert {line.split()[2] for line in open("/proc/net/route").readlines()[1:]} == {"00000000"}
        def test_no_right_to_change_that():
            rights = dict(line.split(":", 1) for line in open("/proc/self/status"))
            assert not int(rights["CapBnd"], 16) & 1 << 12
    """
    result, found = outcome(tmp_path, library(tmp_path, {"tests/test_net.py": test}))
    assert found[1:] == (3, 3), result["levels"]["testable"]


def test_a_script_committed_with_crlf_is_named_and_run(tmp_path):
    workflow = "on: push\njobs: {test: {runs-on: ubuntu-latest, steps: [{run: ./gen.sh}, {run: pytest}]}}"
    test = "import spans\ndef test_made(): assert open('made.dat').read() == 'yes\\n'\n"
    folder = library(tmp_path, {".github/workflows/ci.yml": workflow, "tests/test_made.py": test})
    (folder / "gen.sh").write_bytes(b"#!/bin/sh\r\nset -e\r\necho yes > made.dat\r\n")
    (folder / "gen.sh").chmod(0o755)
    result, found = outcome(tmp_path, folder)
    assert found[1:] == (1, 1), result["levels"]
    assert any("CRLF: gen.sh" in warning for warning in result["warnings"])


@pytest.mark.full
def test_two_files_of_node_tests_may_share_a_title(tmp_path):
    test = "require('node:test')('works', () => { require('..') })"
    folder = tmp_path / "initials"
    shutil.copytree(EXAMPLES / "node-library", folder)
    outcome(tmp_path, project(folder, {"test/initials.test.js": test, "test/more.test.js": test}))
    listed = (tmp_path / "batch/initials/tests.json").read_text()
    assert "test/initials.test.js::works" in listed and "test/more.test.js::works" in listed


def test_an_opaque_suite_that_prints_a_failure_has_failed(tmp_path):
    folder = tmp_path / "runs"
    shutil.copytree(EXAMPLES / "c-make", folder)
    makefile = (folder / "Makefile").read_text().replace("./test_runs\n", "./runs a || :; echo FAIL: short\n")
    (folder / "Makefile").write_text(makefile)
    reason = outcome(tmp_path, folder)[0]["levels"]["testable"]["reason"]
    assert "it is opaque, and exited 0 after printing: FAIL: short" in reason


@pytest.mark.full
def test_a_suite_under_leak_sanitizer_is_not_failed_by_the_trace(tmp_path):
    folder = tmp_path / "runs"
    shutil.copytree(EXAMPLES / "c-make", folder)
    sanitized = "$(CC) -fsanitize=address -I. -o test_leaks runs_leaks.c && ./test_leaks && ./test_runs\n"
    makefile = (folder / "Makefile").read_text().replace("./test_runs\n", sanitized)
    project(folder, {"Makefile": makefile, "runs_leaks.c": "int main(void) { return 0; }"})
    testable = outcome(tmp_path, folder)[0]["levels"]["testable"]
    assert testable["verdict"] == "passed", testable


def test_a_suite_is_made_whole_and_waits_for_nothing(tmp_path):
    test = """
        import os, subprocess, threading, time
        import pytest, spans
        def test_an_optional_module(): pytest.importorskip("tomli_w")
        def test_a_generated_file():
            if not os.path.exists("/app/words.txt"): pytest.skip("Generate it with scripts/words.sh")
        def test_a_thread_that_stays(): threading.Thread(target=time.sleep, args=(3600,)).start()
        def test_a_child_that_hides_its_error():
            # The container has no network, so the look-up goes no further than its loopback address.
            assert subprocess.run(["getent", "hosts", "example.org"]).returncode == 0
    """
    files = {"tests/test_whole.py": test, "scripts/words.sh": "echo oak >words.txt"}
    result, found = outcome(tmp_path, library(tmp_path, files))
    testable = result["levels"]["testable"]
    assert (found[1:], testable["verdict"]) == ((3, 4), "blocked"), testable
    assert "did not exit after its summary" in testable["reason"]
    assert [(row["fault"], row["failed"]) for row in result["remaining"]] == [("outside", 1)]


@pytest.mark.full
def test_a_suite_whose_pace_is_hopeless_is_stopped_and_leaves_time_for_runnable(tmp_path):
    test = "import pytest, time\n@pytest.mark.parametrize('n', range(5000))\ndef test_it(n): time.sleep(1)\n"
    folder = library(tmp_path, {"tests/test_slow.py": test})
    result, (level, passed, found) = outcome(tmp_path, folder, HERAGENT_RUN_SECONDS="400")
    verdicts = [one["verdict"] for one in result["levels"].values()]
    assert (level, verdicts, found) == ("installable", ["passed", "untried", "passed"], 5000)
    assert 0 < passed < 200 and result["outcome"] == "finished"
