"""The logs that releases recorded on real Docker. Each must open whole for ever, and none is recorded again.

Of 0.1.0, `reproduce` was written by its commit, a6a530a. Of 0.2.0, `release`, `harvest` and `grades` were
written by its commit, 7a589d3. The others come from earlier commits that bore the same version.
From 0.3.0 on, scripts/record-logs wrote each release's.
"""

import json
import shutil
from pathlib import Path

import pytest
from heragent.events import wire
from heragent.events.errors import BadInput
from heragent.events.reader import LogReader
from heragent.events.run import PhaseOpened
from heragent.projections.check_script import without_change_of_user
from heragent.replay.outputs import RESULTS_NAME
from heragent.runtime import api
from support.histories import files_in, first_row, forge

RECORDED = Path(__file__).with_name("recorded")
HONEST = sorted(results.parent for results in RECORDED.glob(f"*/*/{RESULTS_NAME}"))


def name(batch):
    return str(batch.relative_to(RECORDED))


def as_far_as(published, replayed):
    """A later release may add keys, at any depth."""
    if not isinstance(published, dict):
        return replayed
    return {key: as_far_as(value, replayed[key]) for key, value in published.items()}


@pytest.mark.parametrize("batch", HONEST, ids=name)
def test_it_opens_whole_and_replays_to_the_same_results_and_files(cli, batch, tmp_path):
    with LogReader(batch) as log:
        assert not [record for record in log.records() if type(record.event) is wire.Foreign]
    replayed = cli("replay", batch, "--out", "out", "--json").data
    published = json.loads((batch / RESULTS_NAME).read_text())
    assert list(replayed) == list(published)
    for project, result in published.items():
        if "grade" in result:  # A grade no longer has the keys of a set-up.
            result = {key: result[key] for key in replayed[project] if key in result}
        if "grade" in result or result["reproduction"]:
            found = result.get("grade") or result["reproduction"]
            result["success"] = found.get("resolved", found.get("reproduced"))
        assert as_far_as(result, replayed[project]) == result
    files, recorded = files_in(tmp_path / "out"), files_in(batch)
    del files[RESULTS_NAME], recorded[RESULTS_NAME]
    # The tasks' sources are stored beside the log, and are not made from it.
    recorded = {path: data for path, data in recorded.items() if not path.startswith("task-sources/")}
    assert files == recorded or batch.name.startswith("at-")  # Those were kept without their files.


@pytest.mark.parametrize("batch", HONEST, ids=name)
def test_it_passes_its_audit_with_every_head_pinned(cli, batch):
    done = cli("audit", batch, "--json")
    assert (done.code, done.data["intact"], done.data["heads"]) == (0, True, done.data["runs"])
    assert {finding["kind"] for finding in done.data["findings"]} <= {"unchecked"}


@pytest.mark.parametrize("batch", HONEST, ids=name)
def test_every_command_that_reads_a_log_takes_it(cli, batch, tmp_path):
    assert cli("status", batch).stdout and cli("log", batch, "--full").stdout
    assert cli("report", batch, "--out", "page.html", "--json").data["runs"]
    assert api.export(batch, tmp_path / "rows.jsonl", format="jsonl")


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_an_altered_log_still_fails_its_audit(cli, release):
    done = cli("audit", RECORDED / release / "altered", "--json")
    assert (done.code, [found["kind"] for found in done.data["findings"]]) == (1, ["altered"])


@pytest.mark.parametrize(
    ("batch", "old", "new"),
    [
        ("grades", '"resolved": false', '"resolved": true'),
        ("harvest", '"reproduced": false', '"reproduced": true'),
        ("harvest", '"success": false', '"success": true'),
    ],
)
def test_a_published_grade_or_task_that_the_log_does_not_bear_out_is_found(tmp_path, batch, old, new):
    results = shutil.copytree(RECORDED / "0.2.0" / batch, tmp_path / "batch") / RESULTS_NAME
    results.write_text(results.read_text().replace(old, new))
    assert not api.audit(results.parent).intact


def test_what_only_the_model_of_release_0_1_0_did_is_read_as_todays_events():
    probe = {"purpose": "probe", "command": "ls", "version": 1, "after": 0}
    assert wire.decode("command.requested", 1, json.dumps(probe)).purpose == "shell"
    opened = wire.decode(
        "task.opened", 1, json.dumps({"topic": "pyramid", "helper": "model", "trouble": None})
    )
    assert opened == PhaseOpened(topic="repair", helper="model")


def test_an_old_event_that_cannot_be_converted_is_called_damaged(tmp_path):
    batch = shutil.copytree(RECORDED / "0.2.0/harvest", tmp_path / "batch")
    forge(batch, first_row(batch, "bench.offered", number=1), '{"bench":', '{"desk":')
    with pytest.raises(BadInput, match="is damaged"):
        api.status(batch)


def test_an_old_releases_checks_do_not_take_over_a_mounted_folder_either():
    script = api.environment(RECORDED / "0.2.0/release").scripts["test.sh"]
    assert "chown" in script and "chown" not in without_change_of_user(script)
    assert "pytest" in without_change_of_user(script)
