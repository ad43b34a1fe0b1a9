"""The rendered bash, run for real, with /app and the environment file moved into a scratch folder."""

import shutil
import socket
import subprocess
import sys

import pytest
from heragent.events.values import Expectation, Server
from heragent.projections.check_script import LISTENING, check_script, uncertified_script
from heragent.projections.setup_script import ENV_FILE, step_script, whole_script
from support import missing
from support.scripted import check, step


@pytest.fixture
def bash(tmp_path):
    (tmp_path / "app/sub").mkdir(parents=True)
    (tmp_path / "env").touch()

    def run(script):
        moved = script.replace(ENV_FILE, str(tmp_path / "env")).replace("/app", str(tmp_path / "app"))
        (tmp_path / "script").write_text(moved)
        return subprocess.run(["bash", tmp_path / "script"], capture_output=True, text=True, timeout=60)

    return run


LOOK = step(
    "look", 'echo "$PWD ${LEAK:-} ${KEPT:-} $- $(umask) $(type -t helper)"\nfalse | true\necho reached'
)


@pytest.mark.parametrize(
    "command",
    [
        "cd sub",
        "if true; then cd sub; fi",
        "mkdir -p x && cd x",
        "LEAK=1",
        "LEAK=1 true",
        "export LEAK=1",
        "echo LEAK=1 >vars\nsource vars",
        "for LEAK in 1; do :; done",
        "set +o pipefail",
        "set -f",
        "umask 077",
        "helper() { :; }",
        ": ${LEAK:=1}",
        f"echo 'export KEPT=2' >>{ENV_FILE}",
        'cd sub\ncat <<EOF\n  it\'s "quoted"\nEOF',
        "cd sub\r\necho 'two\n lines'\r\n",
    ],
)
def test_steps_give_the_same_result_one_by_one_as_in_the_whole_script(bash, command):
    steps = [step("first", command), LOOK]
    apart = [bash(step_script(one, "")) for one in steps]
    whole = bash(whole_script("demo", steps, ""))
    assert apart[0].returncode == 0
    assert (whole.stdout, whole.returncode) == (apart[0].stdout + apart[1].stdout, apart[1].returncode)


def test_variables_reach_later_steps_and_checks_with_their_values_whole(bash):
    env = {"A": 'it\'s "a" `b`', "B": "$A/c d", "C": '$(echo "x y")'}
    script = whole_script("demo", [step("set", "true", env=env)], "")
    assert [bash(script).returncode, bash(script).returncode] == [0, 0]
    shown = bash(check_script("t", [check("install", command='echo "$B|$C"')], "", as_root=True))
    assert shown.stdout == 'it\'s "a" `b`/c d|x y\n'


def test_a_second_run_from_a_shell_that_has_the_environment_starts_as_the_first_did(bash):
    steps = [step("early", 'echo "[${LATE:-}]"'), step("late", "true", env={"LATE": "1", "PATH": "/x:$PATH"})]
    script = whole_script("demo", steps, "")
    assert bash(f"export LATE=1\n{script}").stdout == "[]\n"


def test_names_and_reasons_cannot_leave_their_comments(bash):
    hostile = "x\necho ran\r$(echo ran)"
    assert bash(whole_script(hostile, [step(hostile, "true")], "")).stdout == ""
    refusal = bash(uncertified_script("testable", "failed", f"'{hostile}"))
    assert (refusal.stdout, refusal.returncode) == ("", 1)


def test_a_project_in_a_subfolder_is_built_and_checked_there(bash):
    assert bash(whole_script("demo", [step("where", "pwd")], "sub")).stdout.endswith("/sub\n")
    assert bash(check_script("t", [check("unit", command="pwd")], "sub", True)).stdout.endswith("/sub\n")


def cli(command, **expect):
    return check(
        "cli", command=command, expect=Expectation(**expect), outside=True, files={"in/a.txt": "it's\n"}
    )


@pytest.mark.parametrize(
    ("one", "status"),
    [
        (check("unit", command="bash -c 'exit 3' | cat"), 3),
        (check("unit", command="bash -c 'exit 3'; echo 5 passed"), 3),
        (cli("cat in/a.txt", output=("it's",)), 0),
        (cli("cat in/a.txt", output=("it's\nmore",)), 1),
        (cli("false; cat in/a.txt", output=("it's",)), 1),
        (cli("cat in/a.txt", pattern="^it.s$"), 0),
        (cli("cat in/a.txt", pattern="^s"), 1),
        (cli("cp in/a.txt b", effect="test -s b"), 0),
        (cli("true", effect="test -s b"), 1),
        (cli("true", effect="test -s in/a.txt"), 1),
        (check("cli", command="true", before="echo 3 words"), 1),
    ],
)
def test_a_check_exits_as_its_command_and_its_expectation_say(bash, one, status):
    assert bash(check_script("t", [one], "", as_root=True)).returncode == status


def test_every_suite_runs_and_a_failure_is_not_lost(bash):
    suites = [check("unit", command="bash -c 'exit 4'\necho hidden"), check("unit", command="echo second")]
    done = bash(check_script("t", suites, "", as_root=True))
    assert (done.stdout, done.returncode) == ("second\n", 4)


def served(command):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    fetch = f"import urllib.request as u; print(u.build_opener(u.ProxyHandler({{}})).open('http://127.0.0.1:{port}/a').read())"
    return port, check(
        "server",
        command=f'{sys.executable} -c "{fetch}"',
        server=Server(command=command.format(port), port=port),
        outside=True,
        files={"a": "hello"},
        expect=Expectation(output=("hello",)),
    )


def test_a_server_that_never_exits_passes_once_it_answers_and_is_then_stopped(bash):
    port, one = served(f"{sys.executable} -m http.server --bind 127.0.0.1 {{}}")
    assert bash(check_script("t", [one], "", as_root=True)).returncode == 0
    gone = f"for _ in $(seq 100); do (: </dev/tcp/127.0.0.1/{port}) || exit 0; sleep 0.1; done; exit 1"
    assert bash(gone).returncode == 0


def test_a_server_that_dies_fails_with_its_own_output(bash):
    done = bash(check_script("t", [served("echo no settings; exit 2")[1]], "", as_root=True))
    assert done.returncode == 1
    assert "no settings" in done.stderr
    assert "the server exited with status 2" in done.stderr


def test_a_server_may_put_itself_in_the_background(bash):
    _, one = served(f"(sleep 1; exec {sys.executable} -m http.server --bind 127.0.0.1 {{}}) &")
    assert bash(check_script("t", [one], "", as_root=True)).returncode == 0


def test_the_scripts_are_shellcheck_clean(tmp_path):
    if not shutil.which("shellcheck"):
        missing("shellcheck")
    checks = [served("serve {}")[1], cli("cp a b", effect="test -s b"), check("unit", report="auto")]
    steps = [step("one", "cd sub\nmake", env={"PATH": "/opt/bin:$PATH"})]
    for text in (whole_script("demo", steps, ""), check_script("t", checks, "", as_root=False)):
        found = subprocess.run(["shellcheck", "-"], input=text, capture_output=True, text=True)
        assert found.returncode == 0, found.stdout


def test_listening_names_a_port_that_is_listened_on_and_not_one_that_is_only_bound(bash):
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        ports = bash(f"{LISTENING}\nlistening").stdout.split()
        assert [str(one.getsockname()[1]) in ports for one in (server, bound)] == [True, False]
