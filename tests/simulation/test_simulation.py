import asyncio
import itertools
from collections import Counter

import pytest
from heragent.agents.kinds import built_in
from heragent.agents.roster import Worker
from heragent.agents.tasks import patching
from heragent.events.commands import CommandRequested
from heragent.events.errors import Interrupted
from heragent.events.reader import LogReader
from heragent.runtime.batch.recovery import Recovery
from heragent.runtime.engine import Engine
from simulation.trial import (
    Broken,
    GradeTrial,
    HarvestTrial,
    Trial,
    as_each_run_finishes,
    at_every_commit,
    kills,
    once_at,
    scratch,
    simulate,
)
from support.scripted import repaired


@pytest.fixture
def folder():
    with scratch() as path:
        yield path


def test_a_kill_before_or_after_each_commit_in_turn_changes_nothing(folder):
    trial = Trial(folder, 1, repaired())
    for point in itertools.count():
        seen = trial.run(once_at(point))
        if not kills(seen):
            break
        assert (seen["level runnable"], seen["remedy.kept"]) == (1, 2)
    assert point > 2 * seen["command.requested"] > 20


def test_seeded_batches_survive_every_kind_of_stop(folder):
    seen = simulate(folder, 300)
    stops = ["kill before a commit", "kill after a commit", "kill between commits", "ctrl-c", "full disk"]
    turns = ["remedy.kept", "remedy.undone", "remedy.failed", "rebuilt snapshot", "request.interrupted"]
    turns += ["snapshot.missing", "fallback.ended"]
    assert [name for name in stops + turns if not seen[name]] == []


@pytest.mark.parametrize(("kind", "event"), [(HarvestTrial, "task.stored"), (GradeTrial, "grade.finished")])
def test_harvests_and_grades_survive_every_kind_of_stop(folder, kind, event):
    seen = sum((kind(folder, seed).run() for seed in range(8)), Counter())
    stops = ["kill before a commit", "kill after a commit", "kill between commits"]
    turns = [
        event,
        "environment.opened",
        "rebuilt snapshot",
        "request.interrupted",
        "succeeded",
        "fell short",
    ]
    assert [name for name in stops + turns if not seen[name]] == []


def types_in(folder):
    with LogReader(folder / "batch") as log:
        return [row.type for row in log.rows()]


def test_a_seed_repeats_exactly(folder):
    histories = []
    for _ in range(2):
        Trial(folder, 3).run()
        histories.append(types_in(folder))
    assert histories[0] == histories[1]


def test_parallel_requests_may_finish_in_either_order_after_a_resume(folder):
    orders = set()
    for seed in range(1, 9):
        Trial(folder, seed, repaired()).run(once_at(3))
        types = types_in(folder)
        assert types[types.index("mining.requested") + 1] == "run.resumed"
        orders.add(types.index("draft.finished") < types.index("mining.finished"))
    assert orders == {True, False}


def engine_writes_through(monkeypatch, append):
    class Writer:
        def __init__(self, real):
            self.append = lambda rows, blobs=(): append(real, rows, blobs)

    usual = Engine.__init__
    monkeypatch.setattr(Engine, "__init__", lambda self, real, *rest: usual(self, Writer(real), *rest))


def starts_a_request_before_its_commit(monkeypatch):
    async def append(real, rows, blobs):
        committed = asyncio.gather(real.append(rows, blobs), return_exceptions=True)
        if not rows or not rows[-1].type.endswith(".requested"):
            await committed

    engine_writes_through(monkeypatch, append)


def commits_an_outcome_apart_from_what_it_causes(monkeypatch):
    async def append(real, rows, blobs):
        cut = 1 if rows and rows[0].type == "command.finished" else len(rows)
        await real.append(rows[:cut], blobs)
        await real.append(rows[cut:])

    engine_writes_through(monkeypatch, append)


def removes_a_container_before_its_outcome_is_committed(monkeypatch):
    usual = built_in().workers[CommandRequested]

    async def hasty(context, request):
        outcome = await usual.work(context, request)
        await context.after_commit.pop()()
        return outcome

    monkeypatch.setitem(built_in().workers, CommandRequested, Worker(hasty, True))


def picks_up_no_container(monkeypatch):
    usual = built_in().workers[CommandRequested]
    monkeypatch.setitem(built_in().workers, CommandRequested, Worker(usual.work, False))


def forgets_the_containers_of_finished_runs(monkeypatch):
    monkeypatch.setattr(Recovery, "_sweep", lambda *_: asyncio.sleep(0))


@pytest.mark.parametrize(
    ("plant", "symptom"),
    [
        (starts_a_request_before_its_commit, "while not open in the log"),
        (commits_an_outcome_apart_from_what_it_causes, "an answered request was made again"),
        (removes_a_container_before_its_outcome_is_committed, "no container was lost"),
        (picks_up_no_container, "no container was lost"),
        (forgets_the_containers_of_finished_runs, "left behind"),
    ],
)
def test_a_planted_bug_is_found(folder, monkeypatch, plant, symptom):
    plant(monkeypatch)
    with pytest.raises(Broken, match=symptom):
        for seed in range(5):
            Trial(folder, seed).run(at_every_commit)
            Trial(folder, seed).run(as_each_run_finishes)


@pytest.mark.parametrize("kind", [HarvestTrial, GradeTrial])
def test_a_planted_bug_is_found_in_a_tasks_commands_too(folder, monkeypatch, kind):
    usual = patching.take_up

    async def never_picks_up(context, jobs, step):
        if context.resumed:
            raise Interrupted("planted")
        await usual(context, jobs, step)

    monkeypatch.setattr(patching, "take_up", never_picks_up)
    with pytest.raises(Broken, match="no container was lost"):
        kind(folder, 0).run(at_every_commit)
