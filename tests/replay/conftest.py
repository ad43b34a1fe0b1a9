import json
import shutil

import pytest
from click.testing import CliRunner
from heragent.agents.ports.graph import Graphs
from heragent.agents.ports.sandbox import Sandbox
from heragent.agents.ports.source import Sources
from heragent.runtime.batch.batch import Batch
from heragent.runtime.cli.main import heragent
from support.histories import aside
from support.scripted import EmptyGraphs, MemorySources, ScriptedSandbox, play, repaired, roster_for


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """The command line in this process, in `tmp_path`. With --json, `.data` is what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PROMETHEUS_WORKING_DIRECTORY", str(tmp_path / "working"))
    monkeypatch.setenv("HERAGENT_HOME", str(tmp_path / "home"))

    def invoke(*words):
        done = CliRunner().invoke(heragent, [*map(str, words)], catch_exceptions=False, standalone_mode=False)
        done.code = done.return_value or 0
        done.data = json.loads(done.stdout) if "--json" in words else None
        return done

    return invoke


@pytest.fixture
def stage(monkeypatch):
    """Has the command line and the API play a scenario instead of using Docker. Returns the sandbox."""
    work = Batch.work

    def use(scenario):
        sandbox = ScriptedSandbox(scenario.behave)
        scripted = {Sandbox: sandbox, Sources: MemorySources(), Graphs: EmptyGraphs()}

        async def scripted_work(batch, observe=None, roster=None, ports=None):
            roster = (roster or roster_for(scenario)).copy()
            roster.workers |= roster_for(scenario).workers
            return await work(batch, observe, roster, scripted | dict(ports or {}))

        monkeypatch.setattr(Batch, "work", scripted_work)
        return sandbox

    return use


@pytest.fixture(scope="session")
def _played(tmp_path_factory):
    folder = tmp_path_factory.mktemp("played") / "batch"
    aside(play, folder, repaired(), names=("one", "two"))
    return folder


@pytest.fixture
def batch(_played, tmp_path):
    """Two projects that reached Runnable after two repairs each."""
    return shutil.copytree(_played, tmp_path / "batch")
