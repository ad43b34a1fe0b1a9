"""The order of a run's moves, and where a user's own deciders come among them."""

import anyio
import pytest
from heragent.agents.roster import Idle
from heragent.agents.setup import policy
from heragent.events.run import PhaseOpened
from support import scripted
from support.scripted import (
    EmptyGraphs,
    Scenario,
    check,
    commands_in,
    events_in,
    failed,
    healthy,
    installing,
    play,
    suite,
)


@pytest.fixture
def batch(tmp_path):
    return tmp_path / "batch"


def commands_run(batch):
    return [(one.purpose, one.command) for one in commands_in(batch)]


def test_the_list_of_moves_is_the_order_in_which_they_are_heard():
    orders = [order for order, _ in policy.MOVES]
    assert orders == sorted(orders)


def test_a_run_builds_then_tests_then_looks_for_work_whatever_the_order_of_its_checks(batch):
    checks = (check("cli"), check("smoke"), check("unit", listing="do-collect"), check("install"))
    play(batch, Scenario(checks=checks, question=check("integration", "look")))
    assert commands_run(batch) == [
        ("step", "do-tools"),
        ("step", "do-build"),
        ("check", "do-install"),
        ("listing", "do-collect"),
        ("check", "do-unit"),
        ("observation", "do-look"),
        ("check", "do-cli"),
        ("control", "do-disable"),
        ("inventory", "do-list"),
    ]


def test_a_failed_suite_is_repaired_before_any_runnable_check_runs(batch):
    def behave(call):
        return suite(0, failed=5) if "do-unit" in call.text and "tzdata" not in call.done else healthy(call)

    play(batch, Scenario(behave=behave, repairs={"unit:unit": [installing("tzdata")]}))
    checks = [request.command for request in commands_in(batch, "check")]
    assert checks == ["do-install", "do-unit", "do-install", "do-unit", "do-cli"]


def test_every_runnable_check_is_tried_before_one_is_repaired(batch):
    def behave(call):
        return failed("error: no") if "do-first" in call.text else healthy(call)

    checks = (check("install"), check("cli", "first"), check("cli", "second"))
    assert play(batch, Scenario(behave=behave, checks=checks)).standing.level == "runnable"
    assert not events_in(batch, PhaseOpened)


def test_a_run_that_never_asks_the_graph_does_not_build_it(batch):
    graphs = EmptyGraphs()
    assert play(batch, scripted.repaired(), graphs=graphs).standing.level == "runnable"
    assert not graphs.indexed


def first_heard_at(order, batch, monkeypatch):
    """What a decider of the user's finds when its turn first comes."""
    heard = []
    roster = scripted.roster_for(Scenario())

    @roster.decider(Idle, order=order)
    def listen(run, _):
        heard.append((run.checkout is not None, run.standing.level, run.inventory is not None))
        return ()

    monkeypatch.setattr(scripted, "roster_for", lambda _: roster)
    anyio.run(scripted.work, batch, Scenario())
    return heard[0] if heard else None


@pytest.mark.parametrize(
    ("order", "found"),
    [
        (-1, (False, "none", False)),
        (29, (True, "none", False)),
        (31, (True, "runnable", False)),
        (89, (True, "runnable", False)),
        (95, (True, "runnable", True)),
        (101, None),
    ],
)
def test_a_users_idle_decider_is_heard_at_the_place_that_its_number_had_in_the_first_release(
    batch, monkeypatch, order, found
):
    assert first_heard_at(order, batch, monkeypatch) == found
