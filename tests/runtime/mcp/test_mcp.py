"""The protocol's own client, against `heragent mcp` on real containers."""

import json

import anyio
import pytest
from mcp import Client, StdioServerParameters
from support.cli import HERAGENT, OFFLINE, docker, environment, heragent, project

pytestmark = [pytest.mark.docker, pytest.mark.anyio]
SUMS = {
    "Makefile": "sums: sums.c\n\t$(CC) -o $@ sums.c\ntest: sums\n\tsh tests/test_sums.sh\n",
    "sums.c": """
        #include <stdio.h>
        int main(int count, char **words) {
            int a, b;
            if (count != 2 || sscanf(words[1], "%d+%d", &a, &b) != 2) return 2;
            printf("total %d\\n", a + b);
            return a + b > 9;
        }
        """,
    "tests/test_sums.sh": 'test "$(./sums "$(cat /opt/sums/case)")" = "total 5"\n',
}


def server(folder):
    words = [*HERAGENT[1:], "mcp", "--out", str(folder / "batch"), *OFFLINE]
    return Client(StdioServerParameters(command=HERAGENT[0], args=words, env=environment(folder), cwd=folder))


async def say(client, tool, is_error=False, progress=None, **arguments):
    result = await client.call_tool(tool, arguments, progress_callback=progress)
    while result.content[0].text.startswith("Still working"):
        result = await client.call_tool("wait", {}, progress_callback=progress)
    assert result.is_error == is_error, result.content[0].text
    return result.content[0].text


def results(folder):
    return json.loads((folder / "batch/project_results.json").read_text())["sums"]


async def test_an_outside_agent_repairs_a_project_across_two_connections_and_the_log_audits(tmp_path):
    target, progress = str(project(tmp_path / "sums", SUMS)), []

    async def note(done, total, message):
        progress.append(message)

    async with server(tmp_path) as client:
        names = {tool.name for tool in (await client.list_tools()).tools}
        assert names >= {"set_up", "shell", "add_command", "write_script", "correct_check", "finish"}
        assert "set_up" in await say(client, "shell", is_error=True, command="ls")
        assert "nowhere" in await say(client, "set_up", is_error=True, target=str(tmp_path / "nowhere"))
        briefing = await say(client, "set_up", progress=note, target=target)
        assert "/opt/sums/case" in briefing and any("step" in message for message in progress)
        await say(client, "shell", command="mkdir /opt/sums; cd /opt/sums; X=3; f() { echo 2+$X; }; f >case")
    assert results(tmp_path)["outcome"] == "unfinished"

    async with server(tmp_path) as client:
        assert "Your goal is Runnable" in await say(client, "set_up", target=target)
        said = await say(client, "shell", command='echo "$PWD $(cat case) $(f)"; exit 3')
        assert "Exit status 3" in said and "/opt/sums 2+3 2+3" in said
        assert "time limit" in await say(client, "shell", command="sleep 60", seconds=1)
        said = await say(client, "try_check", command="id -u; cat /opt/sums/case")
        assert "1000" in said and "No such file" in said
        assert "1 of 1" in await say(client, "try_check", command="make test", is_suite=True, on_shell=True)
        assert "Refused" in await say(
            client, "add_command", command="echo >tests/test_sums.sh", reason="easy"
        )
        fix = "mkdir -p /opt/sums && echo 2+3 >/opt/sums/case"
        assert "now: testable" in await say(
            client, "add_command", command=fix, reason="data", layer="project"
        )
        check = {"kind": "cli", "command": '/app/sums "$(cat in/a)"', "expect": ["total 42"], "exit_code": 1}
        check["files"] = [{"path": "in/a", "content": "40+2"}]
        assert "now: runnable" in await say(client, "propose_checks", checks=[check])
        assert "runnable" in await say(client, "finish", reason="The tests read /opt/sums/case.")
    found = results(tmp_path)
    assert (found["level"], found["closing_note"]) == ("runnable", "The tests read /opt/sums/case.")
    audit = json.loads(heragent(tmp_path, "audit", "batch", "--json").stdout)
    assert (audit["ok"], audit["redecided"]) == (True, 1)


@pytest.mark.full
async def test_a_command_that_outlasts_a_clients_patience_is_waited_for(tmp_path):
    async with server(tmp_path) as client:
        await say(client, "set_up", target=str(project(tmp_path / "sums", SUMS)))
        first = await client.call_tool("shell", {"command": "sleep 50; echo $((6 * 7))"})
        assert first.content[0].text.startswith("Still working on `shell`")
        assert "42" in await say(client, "wait")


async def test_a_client_that_vanishes_leaves_no_container_and_a_batch_that_resumes(tmp_path):
    target = str(project(tmp_path / "sums", SUMS))

    async def containers():
        label = f"name={results(tmp_path)['run_id']}"
        return (await anyio.to_thread.run_sync(docker, "ps", "-aq", "--filter", label)).stdout.split()

    async with server(tmp_path) as client:
        await say(client, "set_up", target=target)
        with anyio.move_on_after(3):
            await say(client, "shell", command="sleep 20")
    assert results(tmp_path)["outcome"] == "unfinished" and await containers() == []
    done = heragent(tmp_path, "resume", "batch", *OFFLINE)
    assert (done.returncode, results(tmp_path)["level"]) == (0, "installable"), done.stderr
