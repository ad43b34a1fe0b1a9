"""The log's SQL views say what the projections say."""

import hashlib
import json
import re

from heragent.events.errors import InfrastructureError
from heragent.events.wire import kinds
from support.cli import TOP
from support.histories import query
from support.scripted import Scenario, play

MANUAL = (TOP / "docs/log.md").read_text()


def test_runs_and_verdicts_agree_with_the_results(batch):
    results = json.loads((batch / "project_results.json").read_text())
    keys = ("run_id", "level", "outcome", "error", "repairs", "log_head")
    assert query(batch, f"SELECT project, {', '.join(keys)} FROM runs") == [
        {"project": name} | {key: result[key] for key in keys} for name, result in results.items()
    ]
    verdicts = query(batch, "SELECT level, verdict, reason FROM verdicts WHERE project = 'two'")
    assert verdicts == [
        {"level": level, "verdict": found["verdict"], "reason": found["reason"]}
        for level, found in results["two"]["levels"].items()
    ]


def test_commands_stand_with_their_outcomes_and_edits_with_their_reasons(batch):
    commands = query(
        batch, "SELECT purpose, name, exit_code FROM commands WHERE project = 'one' ORDER BY seq"
    )
    assert [tuple(row.values()) for row in commands[:6]] == [
        ("step", "tools", 0),
        ("step", "build", 1),
        ("trial", "build", 0),
        ("proof", "build", 1),
        ("trial", "build", 0),
        ("proof", "build", 0),
    ]
    edits = query(batch, "SELECT version, reason FROM script_edits WHERE project = 'one' AND version > 1")
    assert [tuple(row.values()) for row in edits] == [(2, "libz is missing"), (3, "tzdata is missing")]


def test_a_suspended_run_and_its_open_command_are_listed(tmp_path):
    def behave(call):
        raise InfrastructureError("the disk is full")

    play(batch := tmp_path / "batch", Scenario(behave=behave))
    assert query(batch, "SELECT level, outcome FROM runs") == [
        {"level": "none", "outcome": "infrastructure_error"}
    ]
    assert query(batch, "SELECT name, outcome FROM commands") == [{"name": "tools", "outcome": None}]


def test_the_manual_has_every_event_type_and_every_column_of_every_view(batch):
    own = [name for name, kind in kinds().items() if kind.__module__.startswith("heragent.")]
    assert [name for name in own if f"`{name}`" not in MANUAL] == []
    for view in query(batch, "SELECT name FROM sqlite_master WHERE type = 'view'"):
        listed = re.findall(r"`(\w+)`", re.search(rf"^\| `{view['name']}` \|(.*)", MANUAL, re.MULTILINE)[1])
        columns = query(batch, "SELECT name FROM pragma_table_info(?)", view["name"])
        assert [column["name"] for column in columns] == ["run_id", "project", *listed]


def test_the_manuals_queries_work(batch):
    errors, times = (query(batch, sql) for sql in re.findall(r"```sql\n(.*?)```", MANUAL, re.DOTALL))
    assert [("zlib.h" in row["headline"], row["projects"]) for row in errors] == [(True, 2)]
    assert {"purpose": "control", "seconds": 2} in times


def test_the_manuals_recipe_gives_each_hash(batch):
    previous = ""
    for row in query(batch, "SELECT * FROM events WHERE run_id = (SELECT run_id FROM runs) ORDER BY seq"):
        fields = [previous, *(row[key] or "" for key in ("run_id", "seq", "type", "version", "cause", "at"))]
        previous = hashlib.sha256("\n".join(map(str, [*fields, row["payload"]])).encode()).hexdigest()
        assert row["hash"] == previous
    assert previous == query(batch, "SELECT log_head FROM runs")[0]["log_head"]
