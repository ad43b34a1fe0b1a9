"""Tasks and grades through the real engine, log and workers, on a sandbox that a function plays."""

import base64
import hashlib
import re

import anyio
from heragent.agents.kinds import built_in
from heragent.agents.ports.graph import Graphs
from heragent.agents.ports.sandbox import Sandbox
from heragent.agents.ports.source import Histories, Sources
from heragent.agents.tasks.status import STATUS_FILE
from heragent.events.reader import LogReader
from heragent.events.run import RunSettings
from heragent.events.values import Checkout, Target
from heragent.replay.audit import audit
from heragent.runtime.inputs.bugs import Bug
from heragent.runtime.operations.grade import grade as prepare_grades
from heragent.runtime.operations.validate import ValidationOptions, validations

from support import scripted
from support.histories import aside
from support.scripted import ScriptedSandbox, healthy, suite

SECRET = "a-token-0123456789abcdef"


class DatedSources(scripted.MemorySources):
    """Each commit is named by its day."""

    async def checkout(self, target):
        commit = hashlib.sha1(target.ref.encode()).hexdigest()
        return Checkout(tree=target.ref.encode().hex(), commit=commit, committed_at=f"{target.ref}T00:00:00Z")

    async def between(self, target, old, new):
        return f"{old.commit}..{new.commit}".encode()


def applied(text):
    """The tests, and then the patch, of the step that lays one over the other."""
    found = (
        re.search(rf"given/{name}\" <<'END-OF-FILE'\n(.*?)END-OF-FILE", text, re.DOTALL)
        for name in ("tests.patch", "patch")
    )
    return b"".join(base64.b64decode(one[1]) for one in found if one)


def ending(word):
    return scripted.ok(files={STATUS_FILE: f"{word} error: broken\n".encode()})


def buggy(call):
    """The tests bring case2, which needs the fix."""
    patches = applied(call.done)
    if STATUS_FILE in call.text:
        return ending("ready")
    if "do-unit" not in call.text:
        return healthy(call)
    return suite(2) if not patches else suite(3) if b"FIX" in patches else suite(2, failed=1)


def ports_for(sandbox, sources=None):
    sources = sources or DatedSources()
    return {Sandbox: sandbox, Sources: sources, Histories: sources, Graphs: scripted.EmptyGraphs()}


def bugs_of(days, harvested=False, url="https://example.invalid/a"):
    return [
        Bug(
            Target(name=day, url=url, ref=day),
            "a.patch",
            b"FIX",
            b"TESTS",
            f"With {SECRET}",
            created_at=f"{day}T00:00:00Z" if harvested else None,
            passed_over={} if harvested else None,
        )
        for day in days
    ]


def host_for(folder):
    return scripted.host_beside(folder, HERAGENT_MAX_WORKERS="1", GITHUB_TOKEN=SECRET)


async def finish(pending, roster, ports):
    """Starts the batch, or resumes it. Every log must pass its audit."""
    async with pending.open() as batch:
        results = await batch.work(None, roster, ports)
    with LogReader(pending.out) as log:
        assert audit(log, built_in()).findings == []
    return list(results.values())


def reproduce(
    folder, scenario, days=("2024-05-01",), sandbox=None, harvested=False, sources=None, bugs=None, **settings
):
    bugs = bugs or bugs_of(days, harvested)
    pending = validations(bugs, folder, host_for(folder), ValidationOptions(), RunSettings(**settings))
    ports = ports_for(sandbox or ScriptedSandbox(scenario.behave), sources)
    return aside(anyio.run, finish, pending, scripted.roster_for(scenario), ports)


def predictions(*pairs):
    return [
        {"instance_id": task, "model_name_or_path": patch or "empty", "model_patch": patch}
        for task, patch in pairs
    ]


def grade(tasks, out, *pairs, sandbox=None, sources=None):
    """Each pair is a task's name and a patch. Returns the results."""

    async def work():
        pending = await prepare_grades(tasks, None, out, host_for(out), predictions=predictions(*pairs))
        return await finish(pending, None, ports_for(sandbox or ScriptedSandbox(buggy), sources))

    return aside(anyio.run, work)
