"""A session through the real engine, log and SDK. The rules, the model and the containers are scripted."""

import contextlib

from heragent.agents.kinds import built_in
from heragent.agents.model.display import describe
from heragent.agents.ports.graph import Graphs, Hit
from heragent.agents.ports.sandbox import Sandbox
from heragent.agents.ports.source import Sources
from heragent.agents.setup.session.shell import STATUS_FILE
from heragent.events.run import RunSettings
from heragent.events.values import Target
from heragent.projections.run import Run
from heragent.replay.audit import audit
from heragent.runtime.adapters.models.setup import model_settings
from heragent.runtime.batch.batch import Batch
from msgspec.structs import replace

from support import scripted
from support.model_server import call, in_turn
from support.trees import MemoryTree

STEPS = (scripted.step("base", layer="system"), scripted.step("build"))
CHECKS = (scripted.check("install"), scripted.check("unit"))
FIX = call("add_command", command="make-data", reason="the suite needs data", layer="project")
FINISH = call("finish", reason="no more ideas")
USAGE = {"kind": "cli", "command": "/app/app 2 3", "expect": ["sum=5"], "source": "README.md:1"}


class World(scripted.MemorySources, scripted.EmptyGraphs):
    """A project whose suite passes once `make-data` has run. Every run in it is audited."""

    def __init__(self, folder, server):
        scripted.EmptyGraphs.__init__(self)
        self.folder, self.server = folder, server
        self.files = {"README.md": "Run `app 2 3` to add."}
        self.printed = "error: data is missing"
        self.scenario = scripted.Scenario(steps=STEPS, checks=CHECKS)
        self.sandbox = scripted.ScriptedSandbox(self.behave)

    async def open(self, target, checkout):
        return MemoryTree(self.files)

    async def query(self, key, kind, text, limit):
        assert key in self.indexed
        return [Hit(path="docs/data.md", line=3, kind="chunk", name="", text=f"{kind} found for {text}")]

    def behave(self, job):
        if STATUS_FILE in job.text:
            return scripted.ok("the shell said this", files={STATUS_FILE: b"7\n"})
        if job.control and "othertool" not in job.text:
            return scripted.failed("error: disabled")
        if "do-unit" in job.text:
            broken = replace(scripted.suite(0, failed=2), output=self.printed.encode())
            return scripted.suite(2) if "make-data" in job.done else broken
        return scripted.failed("no such option", 2) if "--wrong" in job.text else scripted.ok("sum=5")

    async def run(
        self, *answers, sdk="openai", mode="hybrid", seconds=None, name="batch", roster=None, **variables
    ):
        """Starts the run, or resumes it."""
        self.server.script = in_turn(*answers) if answers else self.server.script
        host = scripted.host_beside(self.folder / name, **self.server.variables(sdk) | variables)
        ports = {Sandbox: self.sandbox, Sources: self, Graphs: self}
        with contextlib.closing(Batch(self.folder / name, host)) as batch:
            log = batch.reader
            if not log.run_ids():
                settings = RunSettings(
                    model=model_settings(host.settings, None),
                    repair=mode,
                    run_seconds=seconds,
                    reuse=host.settings.reuse,
                )
                await batch.start([Target(name="demo", url="https://example.invalid/demo")], settings)
            await batch.work(roster=roster or scripted.roster_for(self.scenario), ports=ports)
            assert audit(log, built_in()).findings == []
            self.events = [record.event for record in log.records()]
            self.shown = "\n".join(filter(None, (describe(event, log.load) for event in self.events)))
            return Run.of(log.records())

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]
