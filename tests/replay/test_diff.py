import anyio
import pytest
from heragent.events.errors import BadInput
from heragent.events.planning import DraftRequested
from msgspec.structs import replace
from support import scripted
from support.histories import first_row
from support.scripted import Scenario, ScriptedSandbox, commands_in, healthy, play, repaired


def test_times_and_the_order_of_parallel_answers_are_no_difference(cli, tmp_path, monkeypatch):
    play(tmp_path / "a", Scenario())
    slow = Scenario(behave=lambda call: replace(healthy(call), seconds=9))
    roster = scripted.roster_for(slow)
    draft = roster.workers[DraftRequested].work

    @roster.worker(DraftRequested)
    async def late(context, request):
        while len(context.run.open) > 1:
            await anyio.sleep(0.001)
        return await draft(context, request)

    monkeypatch.setattr(scripted, "roster_for", lambda scenario: roster)
    play(tmp_path / "b", slow)
    assert first_row(tmp_path / "a", "draft.finished").seq != first_row(tmp_path / "b", "draft.finished").seq
    assert cli("diff", "a", "b", "--json").data["same"]
    assert "They take the same course." in cli("diff", "a", "b").stdout


def test_snapshots_that_had_to_be_made_again_are_no_difference(cli, tmp_path):
    def lose(call):
        if "do-install" in call.text:
            sandbox.snapshots.clear()
        return healthy(call)

    sandbox = ScriptedSandbox(lose)
    play(tmp_path / "a", Scenario())
    play(tmp_path / "b", Scenario(), sandbox=sandbox)
    assert len(commands_in(tmp_path / "b", "restore")) == 2
    assert cli("diff", "a", "b", "--json").data["same"]


def test_it_names_where_runs_part_and_what_came_of_it(cli, batch, tmp_path):
    play(tmp_path / "at 12:00", repaired(), names=("one",), repair="none")
    found = cli("diff", "batch:one", "at 12:00:one", "--json").data
    opened = first_row(batch, "task.opened")
    assert (found["parting"]["left"]["seq"], found["parting"]["left"]["type"]) == (opened.seq, opened.type)
    assert found["settings"] == [{"field": "repair", "left": "hybrid", "right": "none"}]
    assert found["verdicts"][0] == {"field": "level", "left": "runnable", "right": "none"}
    assert "\n-apt-get install -y libz\n" in cli("diff", "batch:one", "at 12:00").stdout


def test_a_fork_parts_from_its_parent_where_it_was_forked(cli, stage, batch, tmp_path):
    stage(repaired())
    cli("fork", "batch", "one", "--at", 30, "--out", "child")
    right = cli("diff", "batch:one", "child", "--json").data["parting"]["right"]
    assert (right["type"], right["seq"]) == ("run.forked", first_row(tmp_path / "child", "run.forked").seq)


@pytest.mark.parametrize(
    ("run", "message"),
    [("batch", "Name one"), ("batch:onr", "Did you mean one"), ("gone:one", "gone is not a")],
)
def test_a_run_that_cannot_be_found_is_explained(cli, batch, run, message):
    with pytest.raises(BadInput, match=message):
        cli("diff", run, "batch:one")
