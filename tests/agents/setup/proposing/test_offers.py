from heragent.agents.setup.proposing.offers import carried_over, offer_of
from heragent.events.offers import ScriptOffered
from heragent.events.planning import SetupBegun
from heragent.events.reader import LogReader
from heragent.replay.outputs import runs_in
from msgspec.structs import replace
from support.scripted import Scenario, play, step


def test_only_what_the_other_run_changed_is_carried_over_and_it_gets_this_commits_date():
    draft = (step("python", "get 3.9"), step("old-tool"), step("install", "install --as-of 2020-03-02"))
    repaired = (*draft[:2], step("install", "install more --as-of 2020-03-02", author="model"), step("data"))
    offer = ScriptOffered(
        name="a", level="runnable", steps=repaired, draft=draft, committed_at="2020-03-01T09:00:00Z"
    )
    own = (step("python", "get 3.11"), step("new-tool"), step("install", "install --as-of 2023-06-01"))
    assert [one.command for one in carried_over(offer, own, "2023-05-31T10:00:00Z")] == [
        "get 3.11",
        "do-new-tool",
        "install more --as-of 2023-06-01",
        "do-data",
    ]


def test_a_repaired_suite_is_offered_unless_it_is_narrowed_to_one_fixs_files(tmp_path):
    play(tmp_path / "batch", Scenario())
    with LogReader(tmp_path / "batch") as log:
        [run] = runs_in(log)
    drafted = run.pyramid.rounds[0]
    run.pyramid.rounds[0] = [
        replace(one, command="unrepaired") if one.kind == "unit" else one for one in drafted
    ]
    assert [check.kind for check in offer_of(run).checks] == ["unit"]
    run.purpose = SetupBegun(goal="testable", scope=("tests/test_a.py",))
    assert (offer_of(run).checks, offer_of(run).dropped) == ((), ())
