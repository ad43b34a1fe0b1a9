import shutil
import subprocess
import sys

import pytest
from heragent.events.errors import BadInput
from heragent.events.reader import LogReader
from heragent.events.writer import LogWriter
from heragent.replay.outputs import write_batch
from support.histories import files_in, first_row, forge, rows_of
from support.scripted import play, repaired


def test_the_log_alone_gives_the_same_bytes(cli, batch, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    shutil.copy(batch / "events.db", tmp_path / "elsewhere")
    cli("replay", "elsewhere")
    assert "one/prometheus_setup.sh" in files_in(batch)
    assert files_in(tmp_path / "elsewhere", log=True) == files_in(batch, log=True)


def test_a_file_that_the_user_edited_is_set_aside_and_never_lost(cli, batch):
    script, before = batch / "one/prometheus_setup.sh", files_in(batch)
    for text in ("mine", "mine again"):
        script.write_text(text)
        cli("replay", "batch")
    edits = {"one/prometheus_setup.sh.edited": b"mine", "one/prometheus_setup.sh.edited1": b"mine again"}
    assert files_in(batch) == before | edits


def test_it_loads_no_engine_client_and_no_sdk(batch, tmp_path):
    program = (
        "import sys; from heragent.runtime.cli.main import heragent\n"
        "heragent.main(['replay', 'batch'], standalone_mode=False)\n"
        "print({'aiodocker', 'aiohttp', 'httpx', 'openai', 'anthropic', 'neo4j'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.splitlines() == ["Rebuilt 2 projects in batch", "set()"], done.stderr


def test_until_shows_an_earlier_moment_in_a_folder_of_its_own(cli, batch, tmp_path):
    before, position = files_in(batch), first_row(batch, "remedy.kept").position
    result = cli("replay", "batch", "--until", position, "--json").data["one"]
    script = (tmp_path / f"batch-until-{position}/one/prometheus_setup.sh").read_text()
    assert (result["outcome"], result["repairs"], result["log_head"]) == ("unfinished", 1, None)
    assert "libz" in script and "tzdata" not in script
    assert files_in(batch) == before


def test_every_position_can_be_replayed(tmp_path):
    play(tmp_path / "batch", repaired())
    with LogReader(tmp_path / "batch") as log:
        positions = range(len(rows_of(tmp_path / "batch")) + 1)
        results = [write_batch(log, tmp_path / "out", until) for until in positions]
    assert results[0] == {}
    assert [result["demo"]["outcome"] for result in results[-2:]] == ["unfinished", "finished"]
    assert files_in(tmp_path / "out") == files_in(tmp_path / "batch")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--until", 5, "--out", "batch"], "older files"),
        (["--out", "other"], "holds another log"),
        (["--out", "batch/project_results.json"], "cannot write"),
    ],
)
def test_it_overwrites_nothing_that_it_should_not(cli, batch, tmp_path, words, message):
    shutil.copytree(batch, tmp_path / "other")
    before = files_in(tmp_path)
    with pytest.raises(BadInput, match=message):
        cli("replay", "batch", *words)
    assert files_in(tmp_path) == before


def test_a_batch_at_work_is_replayed_only_elsewhere(cli, batch, tmp_path):
    with LogWriter(batch / "events.db"):
        with pytest.raises(BadInput, match="still at work"):
            cli("replay", "batch")
        cli("replay", "batch", "--out", "copy")
    assert files_in(tmp_path / "copy") == files_in(batch)


def test_a_log_cannot_choose_where_files_are_written(cli, batch, tmp_path):
    forge(batch, rows_of(batch)[0], '"folder":"one"', '"folder":"../escaped"')
    with pytest.raises(BadInput, match="not a plain name"):
        cli("replay", "batch")
    assert not (tmp_path / "escaped").exists()
