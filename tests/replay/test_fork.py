import pytest
from heragent.agents.kinds import built_in
from heragent.events.commands import CommandRequested, StepJudged
from heragent.events.errors import BadInput
from heragent.events.models import ModelRequested
from heragent.events.planning import ImageRequested
from heragent.events.reader import LogReader
from heragent.events.run import RunForked
from heragent.replay.audit import audit
from heragent.replay.fork import Prefix
from support.histories import files_in, first_row, forge, query, rows_of, tamper
from support.model_server import ModelServer, call, in_turn
from support.scripted import Scenario, events_in, failed, healthy, play, repaired, suite

END = 10_000


@pytest.fixture
def fork(cli, tmp_path):
    """Forks, and returns the result. Whatever a fork leaves must pass its audit."""

    def go(*words, parent="batch", at=END, out="child"):
        (result,) = cli("fork", parent, *words, "--at", at, "--out", out, "--json").data.values()
        with LogReader(tmp_path / out) as log:
            found = audit(log, built_in())
        assert (found.findings, found.redecided) == ([], 1)
        return result

    return go


def since_fork(folder, kind):
    events = events_in(folder)
    start = max(index for index, event in enumerate(events) if isinstance(event, RunForked))
    return [event for event in events[start:] if isinstance(event, kind)]


def purposes(folder):
    return [request.purpose for request in since_fork(folder, CommandRequested)]


def cuts(batch):
    with LogReader(batch) as log:
        rows = rows_of(batch)
        return sorted({Prefix(log, rows[0].run_id, row.seq).seq for row in rows})


def seven_of_ten(call):
    return suite(7, failed=3) if "do-unit" in call.text and not call.control else healthy(call)


def test_a_fork_at_any_point_ends_as_its_parent_did_and_leaves_it_untouched(fork, stage, batch, tmp_path):
    before = files_in(batch, log=True)
    assert len(cuts(batch)) > 20
    for at in cuts(batch):
        stage(repaired())
        result = fork("one", at=at, out=f"child{at}")
        assert (result["level"], result["repairs"]) == ("runnable", 2)
        for name in ("one/prometheus_setup.sh", "one/test.sh", "one/tests.json"):
            assert (tmp_path / f"child{at}" / name).read_bytes() == before[name]
        assert not query(tmp_path / f"child{at}", "SELECT 1 FROM events WHERE type = 'request.interrupted'")
    assert files_in(batch, log=True) == before


@pytest.mark.parametrize(
    "words",
    [
        ["-i", "other"],
        ["--test-command", "do-unit --mine"],
        pytest.param(["--repair", "whole"], marks=pytest.mark.full),
    ],
    ids=str,
)
def test_a_fork_at_any_point_with_a_new_setting_reaches_the_top(fork, stage, batch, words):
    scenario = repaired()
    scenario.repairs["unit:user"] = scenario.repairs["unit:unit"]
    for at in cuts(batch):
        stage(scenario)
        result = fork("one", *words, at=at, out=f"child{at}")
        assert result["level"] == "runnable", at
        assert result["base_image"] == ("other" if "-i" in words else "scripted")
        (suite_run,) = result["levels"]["testable"]["checks"]
        assert suite_run["command"] == ("do-unit --mine" if "--test-command" in words else "do-unit")


def test_it_says_how_the_point_was_rounded(cli, stage, batch):
    stage(repaired())
    judged = first_row(batch, "step.judged").seq
    assert f"event {judged} was committed together" in cli("fork", "batch", "one", "--at", judged).stderr
    assert "the run finishes in the transaction after" in cli("fork", "batch", "one", "--at", END).stderr


def test_a_new_image_makes_every_result_stale(fork, stage, batch, tmp_path):
    stage(
        Scenario(
            behave=lambda call: failed("error: no such libc") if "do-build" in call.text else healthy(call)
        )
    )
    result = fork("one", "-i", "other")
    assert (result["level"], result["levels"]["installable"]["verdict"]) == ("none", "failed")
    assert [request.name for request in since_fork(tmp_path / "child", ImageRequested)] == ["other"]


def test_an_image_that_is_named_again_is_prepared_again(fork, stage, tmp_path):
    play(tmp_path / "batch", Scenario(), image="moving")
    stage(Scenario())
    fork("-i", "moving")
    assert since_fork(tmp_path / "child", ImageRequested)


def test_another_sandbox_is_recorded_and_every_step_runs_again_in_it(fork, stage, batch, tmp_path):
    stage(repaired())
    fork("one", "--sandbox", "local")
    (parting,) = events_in(tmp_path / "child", RunForked)
    assert (parting.changed, parting.settings.sandbox) == (("sandbox",), "local")
    assert purposes(tmp_path / "child").count("step") == 4


def test_a_new_image_beats_the_one_that_the_list_named(fork, stage, batch):
    forge(batch, rows_of(batch)[0], '"image":null,"mirror"', '"image":"listed","mirror"')
    stage(repaired())
    assert fork("one", "-i", "other", at=1)["base_image"] == "other"
    assert fork("one", at=1, out="second")["base_image"] == "listed"


@pytest.mark.parametrize(("old", "new", "level"), [(0.8, "0.7", "runnable"), (0.7, "0.8", "installable")])
def test_a_new_pass_ratio_has_the_checks_judged_again_but_not_the_steps(
    fork, stage, tmp_path, monkeypatch, old, new, level
):
    assert play(tmp_path / "batch", Scenario(behave=seven_of_ten), pass_ratio=old).standing.level != level
    stage(Scenario(behave=seven_of_ten))
    monkeypatch.setenv("HERAGENT_PASS_RATIO", new)
    assert fork()["level"] == level
    assert "step" not in purposes(tmp_path / "child")


def test_a_new_test_command_alone_is_run_and_may_lower_the_level(fork, stage, batch, tmp_path):
    stage(Scenario(behave=lambda call: suite(0, failed=2) if "do-other" in call.text else healthy(call)))
    assert fork("one", "--test-command", "do-other")["level"] == "installable"
    # The fork's sandbox has no snapshots, so the check is asked for again once they are made.
    assert purposes(tmp_path / "child") == ["check", *["restore"] * 4, "check", "inventory"]


def test_settings_that_are_not_given_stay_the_parents(fork, stage, tmp_path, monkeypatch):
    parent = play(tmp_path / "batch", Scenario(), pass_ratio=0.5, test_command="do-unit -q", repair="single")
    stage(Scenario())
    monkeypatch.setenv("HERAGENT_STEP_SECONDS", "60")
    with ModelServer(in_turn(call("finish", reason="done"))) as server:
        for name, value in server.variables("openai").items():
            monkeypatch.setenv(name, value)
        fork()
    (parting,) = events_in(tmp_path / "child", RunForked)
    assert (parting.changed, parting.settings.limits.seconds, parting.settings.model) == (
        ("limits",),
        60,
        None,
    )
    assert (parting.parent, parting.settings.pass_ratio) == (parent.run_id, 0.5)


def test_another_model_gets_a_turn_at_what_was_given_up_or_left_open(fork, stage, tmp_path, monkeypatch):
    scenario = Scenario(behave=repaired().behave, repairs={"build": repaired().repairs["build"]})
    assert play(tmp_path / "batch", scenario).standing.level == "installable"
    stage(scenario)
    fix = call("add_command", command="apt-get install -y tzdata", reason="time zones", layer="system")
    with ModelServer(
        lambda seen: fix if seen.body["model"] == "able" else call("finish", reason="no")
    ) as server:
        for name, value in server.variables("openai").items():
            monkeypatch.setenv(name, value)
        assert fork("--model", "openai:weak", out="weak")["level"] == "installable"
        for at in (END, first_row(tmp_path / "weak", "model.requested").seq):
            assert (
                fork("--model", "openai:able", parent="weak", at=at, out=f"able{at}")["level"] == "runnable"
            )
            assert {asked.model.name for asked in since_fork(tmp_path / f"able{at}", ModelRequested)} == {
                "able"
            }
        fork("--model", "none", parent="weak", at=at, out="alone")
    assert not since_fork(tmp_path / "alone", ModelRequested)
    calls = query(tmp_path / f"able{END}", "SELECT model, outcome, input_tokens FROM model_calls")
    assert calls[-1] == {"model": "able", "outcome": "model.answered", "input_tokens": 1000}


def test_the_users_edit_is_kept_and_only_what_follows_it_runs_again(fork, stage, batch, tmp_path):
    text = (batch / "one/prometheus_setup.sh").read_text().replace("do-build", "do-build --fast")
    (tmp_path / "mine.sh").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    stage(repaired())
    assert fork("one", "--script", "mine.sh")["level"] == "runnable"
    assert (tmp_path / "child/one/prometheus_setup.sh").read_text() == text
    steps = [asked for asked in since_fork(tmp_path / "child", CommandRequested) if asked.purpose == "step"]
    assert {(asked.step.name, asked.step.author) for asked in steps} == {("build", "user")}
    assert [event.judgement.name for event in since_fork(tmp_path / "child", StepJudged)] == ["build"]


def test_an_edit_that_breaks_the_script_is_not_certified_by_the_parents_results(fork, stage, batch, tmp_path):
    (tmp_path / "mine.sh").write_text("do-build\n")
    stage(Scenario(behave=repaired().behave))
    assert fork("one", "--script", "mine.sh")["level"] == "none"


@pytest.mark.parametrize(
    ("text", "at", "message"),
    [
        ("do-build || true", END, "step script: "),
        ("do-build", 1, "no script yet"),
        ("# nothing", END, "no command"),
    ],
)
def test_a_script_that_may_not_run_is_refused_before_any_work(fork, batch, tmp_path, text, at, message):
    (tmp_path / "mine.sh").write_text(text)
    with pytest.raises(BadInput, match=message):
        fork("one", "--script", "mine.sh", at=at)
    assert not (tmp_path / "child").exists()


def test_a_fork_of_a_fork_at_its_parting_still_asks_what_was_open(fork, stage, batch, tmp_path):
    stage(repaired())
    fork("one", at=first_row(batch, "mining.requested").seq)
    at = first_row(tmp_path / "child", "run.forked").seq
    assert fork(parent="child", at=at, out="grandchild")["level"] == "runnable"


def test_an_altered_parent_is_not_given_fresh_hashes(fork, batch):
    tamper(batch, "UPDATE events SET at = '2001-01-01T00:00:00.000Z' WHERE seq = 4")
    with pytest.raises(BadInput, match=r"event 4 of run \w+ was altered"):
        fork("one")


def test_a_fork_whose_copy_was_rewritten_no_longer_matches_its_parent(fork, cli, stage, batch, tmp_path):
    stage(repaired())
    fork("one")
    forge(tmp_path / "child", first_row(tmp_path / "child", "checkout.finished"), "c" * 40, "d" * 40)
    cli("replay", "child")
    assert "not those of the parent" in cli("audit", "child").stdout


def test_it_needs_a_new_folder_and_one_project(fork, batch):
    with pytest.raises(BadInput, match="needs a new folder"):
        fork("one", out="batch")
    with pytest.raises(BadInput, match="holds 2 projects"):
        fork()


def test_without_at_a_fork_goes_on_from_the_end(cli, batch, stage, tmp_path):
    stage(repaired())
    done = cli("fork", "batch", "one", "--out", "child", "--json")
    cli("fork", "batch", "one", "--at", END, "--out", "last")
    assert (done.code, done.data["one"]["level"]) == (0, "runnable")
    assert first_row(tmp_path / "child", "run.forked").seq == first_row(tmp_path / "last", "run.forked").seq
