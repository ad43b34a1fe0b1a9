from heragent.agents.setup.proposing.offers import carried_over
from heragent.events.offers import ScriptOffered
from support.scripted import step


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
