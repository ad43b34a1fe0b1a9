import json

import pytest
from heragent import agents
from heragent.agents.judging.verdicts import judge_step
from heragent.agents.setup.deciders import judging
from heragent.events.errors import BadInput, InfrastructureError, Interrupted
from heragent.replay import audit as auditing
from heragent.replay.integrity import blobs_in
from heragent.replay.release import fingerprint
from heragent.runtime import api
from msgspec.structs import replace
from support.histories import first_row, forge, query, rows_of, tamper
from support.scripted import Scenario, healthy, play, repaired

RESULTS = "project_results.json"


def findings(cli, *words):
    done = cli("audit", "batch", "--json", *words)
    assert done.code == int(not done.data["ok"])
    return [(found["kind"], found["project"], found["seq"]) for found in done.data["findings"]]


def test_an_untouched_batch_passes_and_says_how_much_was_checked(cli, batch):
    found = cli("audit", "batch", "--json").data
    assert (found["ok"], found["runs"], found["heads"], found["redecided"]) == (True, 2, 2, 2)
    assert found["events"] == len(query(batch, "SELECT 1 FROM events"))
    assert found["blobs"] == len(query(batch, "SELECT 1 FROM blobs"))


def test_a_run_that_was_interrupted_suspended_and_resumed_passes(cli, tmp_path):
    faults = [Interrupted("gone")] * 5 + [InfrastructureError("the disk is full")]

    def behave(call):
        if "do-build" in call.text and faults:
            raise faults.pop(0)
        return healthy(call)

    for outcome in ("infrastructure_error", "infrastructure_error", "finished"):
        play(tmp_path / "batch", Scenario(behave=behave))
        assert cli("status", "batch", "--json").data["demo"]["outcome"] == outcome
        assert findings(cli) == []


def test_a_run_that_was_stopped_from_outside_passes(cli, tmp_path):
    run = play(tmp_path / "batch", repaired(), environ={"HERAGENT_BATCH_SECONDS": "0.000001"})
    assert run.finished.outcome == "budget_spent"
    assert findings(cli) == []


@pytest.mark.parametrize(
    "change",
    [
        """payload = replace(payload, '"exit_code":1', '"exit_code":0')""",
        "payload = CAST(payload AS BLOB)",
        "payload = 'not JSON'",
        "at = '2001-01-01T00:00:00.000Z'",
        "cause = 3",
        "type = 'step.judged'",
        "version = 7",
        "hash = ''",
        "seq = 5000",
    ],
)
def test_an_edited_row_is_named_by_run_and_seq(cli, batch, change):
    row = first_row(batch, "command.finished", '"exit_code":1', number=1)
    tamper(batch, f"UPDATE events SET {change} WHERE position = ?", row.position)
    assert findings(cli) == [("altered", "two", row.seq)]
    assert f"altered: two, run {row.run_id}, seq {row.seq}:" in cli("audit", "batch").stdout


@pytest.mark.parametrize("seq", [1, 20])
def test_a_removed_row_is_named_and_leaves_a_gap(cli, batch, seq):
    run_id = rows_of(batch)[0].run_id
    tamper(batch, "DELETE FROM events WHERE run_id = ? AND seq = ?", run_id, seq)
    found = cli("audit", "batch", "--json").data["findings"]
    assert [(one["kind"], one["run_id"], one["seq"]) for one in found] == [
        ("altered", run_id, seq),
        ("altered", None, None),
    ]


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM blobs",
        "UPDATE blobs SET codec = 'raw', data = zeroblob(length(data))",
        "UPDATE blobs SET codec = 'zlib', data = 'text'",
    ],
)
def test_a_missing_or_changed_blob_is_named_in_each_run_that_needs_it(cli, batch, statement):
    rows = [first_row(batch, "command.finished", "zlib.h", number) for number in (0, 1)]
    tamper(batch, f"{statement} WHERE hash = ?", blobs_in(rows[0])[0].blob)
    assert findings(cli) == [("altered", "one", rows[0].seq), ("altered", "two", rows[1].seq)]


def test_a_tail_that_was_cut_off_is_missed_by_the_published_head(cli, tmp_path):
    play(batch := tmp_path / "batch", repaired())
    cut = [row for row in rows_of(batch) if row.type == "command.finished"][-1]
    tamper(batch, "DELETE FROM events WHERE seq >= ?", cut.seq)
    assert findings(cli) == [("altered", "demo", cut.seq)]
    # Without the results, it is a run that has not got further yet.
    (batch / RESULTS).unlink()
    assert findings(cli) == []
    assert "pinned by a published head: 0 of 1" in cli("audit", "batch").stdout


def test_a_removed_run_is_missed_even_if_the_positions_are_closed_up(cli, batch):
    tamper(batch, "DELETE FROM events WHERE run_id = ?", rows_of(batch, 1)[0].run_id)
    tamper(batch, "UPDATE events SET position = seq")
    assert findings(cli) == [("altered", "two", None)]


def test_a_rewritten_chain_does_not_end_in_the_published_head(cli, batch, tmp_path):
    (published := tmp_path / "published.json").write_bytes(b"\xef\xbb\xbf" + (batch / RESULTS).read_bytes())
    forge(batch, first_row(batch, "checkout.finished"), "c" * 40, "d" * 40)
    cli("replay", "batch")
    assert findings(cli) == []  # What a chain without a key cannot prove.
    assert findings(cli, "--results", published) == [("altered", "one", rows_of(batch)[-1].seq)]


def test_a_forged_verdict_does_not_follow_from_its_evidence(cli, batch):
    row = first_row(batch, "check.judged", '"verdict":"failed"')
    forge(batch, row, '"verdict":"failed"', '"verdict":"passed"')
    (batch / RESULTS).unlink()
    assert findings(cli) == [("diverged", "one", row.seq)]
    assert findings(cli, "--no-deciders") == []


@pytest.mark.parametrize("edit", [{"level": "testable"}, {"log_head": None}])
def test_an_edited_result_is_not_what_the_log_says(cli, batch, edit):
    results = json.loads((batch / RESULTS).read_text())
    results["two"] |= edit
    (batch / RESULTS).write_text(json.dumps(results))
    assert [found[:2] for found in findings(cli)] == [("altered", "two")]


def test_other_code_is_told_from_an_altered_log_by_its_first_difference(cli, batch, monkeypatch):
    judge = judging.judge_step
    monkeypatch.setattr(judging, "judge_step", lambda *given: replace(judge(*given), reason="reworded"))
    done = cli("audit", "batch")
    row = first_row(batch, "step.judged")
    assert done.code == 1
    assert done.stdout.splitlines()[:4] == [
        f"diverged: one, run {row.run_id}, seq {row.seq}: today's deciders would add another step.judged",
        "  judgement.reason:",
        '    log:   "exit 0"',
        '    today: "reworded"',
    ]
    assert "The log is intact" in done.stdout


def test_a_decider_that_now_fails_is_a_finding(cli, batch, monkeypatch):
    monkeypatch.setattr(judging, "judge_step", lambda *given: 1 / 0)
    assert "ZeroDivisionError" in cli("audit", "batch").stdout


def test_an_unknown_agents_event_ends_the_check_of_the_deciders_and_says_so(cli, batch):
    row = first_row(batch, "remedy.kept")
    tamper(batch, "UPDATE events SET type = 'licence.read' WHERE position = ?", row.position)
    forge(batch, row, "key", "key")
    (batch / RESULTS).unlink()
    assert findings(cli) == [("unchecked", "one", row.seq)]
    assert "exactly as recorded: 1 of 2" in cli("audit", "batch").stdout


def test_results_that_cannot_be_read_are_bad_input(cli, batch):
    (batch / RESULTS).write_text("[1, 2")
    with pytest.raises(BadInput, match="cannot be read as a batch's results"):
        cli("audit", "batch")
    with pytest.raises(BadInput, match=r"absent\.json"):
        cli("audit", "batch", "--results", "absent.json")


@pytest.mark.parametrize(("is_other_code", "kinds"), [(False, ["diverged"]), (True, ["unchecked"])])
def test_a_difference_counts_only_against_a_log_that_this_very_code_decided(
    batch, monkeypatch, is_other_code, kinds
):
    if is_other_code:
        monkeypatch.setattr(auditing, "fingerprint", lambda: "another")
        assert api.audit(batch).redecided == 2  # Other code that decides alike still vouches for the log.
    monkeypatch.setattr(judging, "judge_step", lambda *given: replace(judge_step(*given), reason="reworded"))
    assert [found.kind for found in api.audit(batch).findings] == kinds * 2


def test_the_fingerprint_changes_with_any_file_that_decides(tmp_path, monkeypatch):
    monkeypatch.setattr(agents, "__path__", [str(tmp_path)])
    seen = set()
    for text in ("LIMIT = 1", "LIMIT = 2", "LIMIT = 2"):
        (tmp_path / "rule.py").write_text(text)
        seen.add(fingerprint.__wrapped__())
    assert len(seen) == 2
