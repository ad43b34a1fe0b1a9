"""The real engine, log, deciders and command worker, on a sandbox that a function plays."""

import contextlib
from dataclasses import dataclass, field
from xml.sax.saxutils import quoteattr

import anyio
from heragent.agents.execution.jobs import DISABLED_MARK
from heragent.agents.kinds import built_in
from heragent.agents.ports.graph import Graphs, GraphSize
from heragent.agents.ports.sandbox import JobResult, Sandbox, SnapshotMissing
from heragent.agents.ports.source import Sources
from heragent.agents.tasks.one_container import STEP_OUTPUT, STEP_TIME
from heragent.agents.tasks.status import STATUS_FILE
from heragent.events.commands import CommandRequested
from heragent.events.planning import DraftFinished, DraftRequested, Fallback, MiningFinished, MiningRequested
from heragent.events.reader import LogReader
from heragent.events.repair import DiagnosisFinished, DiagnosisRequested
from heragent.events.run import RunSettings
from heragent.events.values import Check, Checkout, Expectation, Image, Insert, Repair, Source, Step, Target
from heragent.projections.run import Run
from heragent.runtime.adapters.choosing import Host
from heragent.runtime.batch.batch import Batch
from heragent.runtime.inputs.settings import load_settings
from msgspec.structs import replace

from support.trees import MemoryTree


def step(name, command=None, layer="project", **more):
    return Step(name=name, layer=layer, command=command or f"do-{name}", why="the scenario", **more)


def check(kind, name=None, **more):
    defaults = {"unit": {"report": "junit"}, "cli": {"expect": Expectation(output=("3 words",))}}
    fields = {"command": f"do-{name or kind}", "source": Source(note="the scenario")} | defaults.get(kind, {})
    return Check(name=name or kind, kind=kind, **fields | more)


def installing(package, **more):
    """A repair that tries a command, and folds it in as a step of its own."""
    command = f"apt-get install -y {package}"
    edits = (Insert(step=step(package, command, "toolchain")),)
    return Repair(
        **{"key": package, "reason": f"{package} is missing", "trial": command, "edits": edits} | more
    )


def ok(output="", **more):
    return JobResult(exit_code=0, output=output.encode(), output_bytes=len(output), seconds=1, **more)


def failed(output, exit_code=1, **more):
    return replace(ok(output, **more), exit_code=exit_code)


def suite(passed, failed=0, skipped=0, exit_code=None, message="boom"):
    bodies = [""] * passed + [f"<failure message={quoteattr(message)}/>"] * failed + ["<skipped/>"] * skipped
    cases = "".join(
        f'<testcase classname="t" name="case{n}">{body}</testcase>' for n, body in enumerate(bodies)
    )
    result = ok(
        f"error: {message}" if failed else "", files={"r.xml": f"<testsuite>{cases}</testsuite>".encode()}
    )
    return replace(result, exit_code=int(failed > 0) if exit_code is None else exit_code)


@dataclass(frozen=True)
class Call:
    """One job, as a scenario sees it."""

    text: str  # The step's or check's bash.
    done: str  # The bash of every step that its container has been through.
    control: bool


def healthy(call):
    """Everything works, and nothing works without the project's code."""
    if call.control:
        return failed("error: disabled")
    return suite(5) if "do-unit" in call.text else ok("3 words")


def needs_two_repairs(call):
    if "do-build" in call.text and "install -y libz" not in call.done:
        return failed("fatal error: zlib.h: No such file or directory")
    if "do-unit" in call.text and "install -y tzdata" not in call.done:
        return suite(1, failed=4, message="no time zones")
    return healthy(call)


@dataclass
class Scenario:
    behave: object = healthy
    steps: tuple = (step("tools", layer="system"), step("build"))
    checks: tuple = (check("install"), check("unit"), check("cli"))
    repairs: dict = field(default_factory=dict)  # By the name of the step or check that fails.
    stock: tuple = ()  # The steps and the checks of a fallback.
    question: Check | None = None  # Runnable checks are mined only once this has been asked.


@dataclass
class Project:
    """A repository that the real rules read, plan and repair. Only its containers are played."""

    files: dict
    behave: object = healthy


def repaired():
    """Reaches Runnable through a trial that does not help and two that do."""
    repairs = {"build": [installing("libfoo"), installing("libz")], "unit:unit": [installing("tzdata")]}
    return Scenario(behave=needs_two_repairs, repairs=repairs)


class ScriptedSandbox:
    def __init__(self, behave):
        self.behave = behave
        self.containers = {}
        self.snapshots = {}
        self.executed = []

    async def prepare(self, name, dockerfile):
        return Image(name=name or "scripted", id="sha256:" + "1" * 64)

    async def run(self, job):
        await anyio.lowlevel.checkpoint()
        if job.name in self.containers:
            return self.containers[job.name][1]
        if job.snapshot in self.snapshots:
            return replace(self.snapshots[job.snapshot][1], cached=True)
        if job.parent and job.parent not in self.snapshots:
            raise SnapshotMissing(job.parent)
        done = self.snapshots[job.parent][0] if job.parent else ""
        self.executed.append(job)
        if "start.sh" in job.files:
            self.containers[job.name] = job.run, self._build_and_check(job, done)
            return self.containers[job.name][1]
        text = (job.files.get("check.sh") or job.files["step.sh"]).decode()
        call = Call(text, done, control={"check.sh", "step.sh"} <= job.files.keys())
        result = self.behave(call)
        # An empty record of changes, and a control whose disabling went well, unless the scenario says so.
        marks = {"watch.done": b""} | (
            {DISABLED_MARK: b""} if call.control and result.exit_code != 99 else {}
        )
        result = replace(result, files=marks | result.files)
        self.containers[job.name] = job.run, result
        if job.snapshot and result.exit_code == 0:
            self.snapshots[job.snapshot] = done + text, result
        return result

    def _build_and_check(self, job, done):
        step = job.files["step.sh"].decode()
        built = self.behave(Call(step, done, control=False))
        if built.exit_code or not built.files.get(STATUS_FILE, b"").startswith(b"ready"):
            return built
        checked = self.behave(Call(job.files["check.sh"].decode(), done + step, control=False))
        files = checked.files | built.files | {STEP_TIME: b"1000\n", STEP_OUTPUT: built.output}
        return replace(checked, files=files, seconds=checked.seconds + 1)

    async def knows(self, name):
        return name in self.containers

    async def has(self, snapshot):
        return snapshot in self.snapshots

    async def forget(self, name):
        self.containers.pop(name, None)

    async def occupants(self, batch):
        return {run for run, _ in self.containers.values()}

    async def release(self, batch, run):
        self.containers = {name: held for name, held in self.containers.items() if held[0] != run}


class MemorySources:
    def __init__(self, files=None):
        self.files = files or {"main.c": "int main;"}
        self.kept = set()

    async def checkout(self, target):
        return Checkout(tree=target.name.encode().hex(), commit="c" * 40)

    async def open(self, target, checkout):
        return MemoryTree(self.files)

    async def keep(self, target, checkout):
        self.kept.add(checkout.tree)

    async def between(self, target, start, end):
        return b""


class EmptyGraphs:
    def __init__(self):
        self.indexed = set()

    async def index(self, key, tree):
        self.indexed.add(key)
        return GraphSize(files=1, nodes=1, edges=0)

    async def query(self, key, kind, text, limit):
        assert key in self.indexed
        return []


def roster_for(scenario):
    """The built-in agents, with the scenario in place of the ecosystems' knowledge."""
    roster = built_in().copy()
    if isinstance(scenario, Project):
        return roster

    @roster.worker(DraftRequested)
    async def draft(context, request):
        drafted = DraftFinished(
            ecosystems=("scripted",), steps=scenario.steps, disable="do-disable", inventory="do-list"
        )
        if not scenario.stock:
            return drafted
        steps, checks = scenario.stock
        fallback = Fallback(plan=context.store(b'"stock"'), steps=steps, checks=checks)
        return replace(drafted, plan=context.store(b'"recipe"'), recipe="its CI", fallback=fallback)

    @roster.worker(MiningRequested)
    async def mine(context, request):
        if scenario.question is None:
            return MiningFinished(checks=scenario.checks)
        is_answered = bool(context.run.observations.answers)
        checks = tuple(one for one in scenario.checks if (one.level == "runnable") == is_answered)
        return MiningFinished(checks=checks, question=None if is_answered else scenario.question)

    @roster.worker(DiagnosisRequested)
    async def diagnose(context, request):
        return DiagnosisFinished(repairs=tuple(scenario.repairs.get(request.name, ())))

    return roster


def host_beside(folder, **environ):
    places = {
        "HERAGENT_HOME": str(folder.parent / "home"),
        "PROMETHEUS_WORKING_DIRECTORY": str(folder.parent / "work"),
    }
    return Host(settings=load_settings({}, places | environ, folder.parent), pull=False)


async def work(folder, scenario, sandbox=None, names=("demo",), environ=None, graphs=None, **settings):
    """Start a batch in `folder`, or resume the one that is there. Returns its results."""
    sandbox = sandbox or ScriptedSandbox(scenario.behave)
    sources = MemorySources(scenario.files if isinstance(scenario, Project) else None)
    ports = {Sandbox: sandbox, Sources: sources, Graphs: graphs or EmptyGraphs()}
    with contextlib.closing(Batch(folder, host_beside(folder, **environ or {}))) as batch:
        if not batch.reader.run_ids():
            targets = [Target(name=name, url=f"https://example.invalid/{n}") for n, name in enumerate(names)]
            await batch.start(targets, RunSettings(**settings))
        return await batch.work(roster=roster_for(scenario), ports=ports)


def play(folder, scenario, **options):
    """`work`, for synchronous tests. Returns the first run."""
    anyio.run(lambda: work(folder, scenario, **options))
    with LogReader(folder) as log:
        return Run.of(log.records(log.run_ids()[0]))


def events_in(folder, kind=None):
    with LogReader(folder) as log:
        return [record.event for record in log.records() if kind is None or isinstance(record.event, kind)]


def commands_in(folder, *purposes):
    return [one for one in events_in(folder, CommandRequested) if not purposes or one.purpose in purposes]
