"""What a project's continuous integration does on Linux. Paths are relative to the tree's top."""

import msgspec

from ....events.values import Source
from ..repository import Repository, once, strings, table
from ..snippet import Snippet
from . import github, others
from .jobs import UNKNOWN, Job, variables_of

MAX_JOBS = 600
MAX_SNIPPETS = 1500


class ActionInput(msgspec.Struct, frozen=True):
    """A `with:` entry of a workflow step, or a Travis setting (whose action is "travis")."""

    action: str  # Without its version: "actions/setup-python".
    name: str
    values: tuple[str, ...]
    source: Source


class Service(msgspec.Struct, frozen=True):
    image: str
    env: dict[str, str]
    ports: tuple[str, ...]  # As written: "5432", "5433:5432".
    source: Source
    name: str = ""  # The host name by which other containers reach it.
    job: str = ""
    client_env: dict[str, str] = msgspec.field(default_factory=dict[str, str])  # What its users are given.


@once
def linux_jobs(top: Repository) -> list[Job]:
    return [*github.jobs(top), *others.jobs(top)][:MAX_JOBS]


def snippets_of(top: Repository, job: Job) -> list[Snippet]:
    return [
        Snippet(step.run, _source(top, step.path, step.anchor), step.env, step.directory, job.name)
        for step in job.steps
        if step.run.strip()
    ]


@once
def ci_commands(repo: Repository) -> list[Snippet]:
    found: dict[tuple[str, str, str], Snippet] = {}
    for job in linux_jobs(repo.top):
        for snippet in snippets_of(repo.top, job):
            found.setdefault((job.path, job.name, snippet.text), snippet)
    return list(found.values())[:MAX_SNIPPETS]


@once
def ci_inputs(repo: Repository) -> list[ActionInput]:
    top = repo.top
    values: dict[tuple[str, str, str], dict[str, None]] = {}
    for step in (step for job in linux_jobs(top) for step in job.steps):
        for name, value in step.inputs.items():
            if value and value != UNKNOWN:
                values.setdefault((step.path, step.uses.partition("@")[0], name), {})[value] = None
    return [
        ActionInput(action, name, tuple(seen), _source(top, path, f"{name}:"))
        for (path, action, name), seen in values.items()
    ]


@once
def ci_services(repo: Repository) -> list[Service]:
    """Containers that CI jobs run beside."""
    top = repo.top
    found: list[Service] = []
    for job in linux_jobs(top):
        env = {name: value.replace(UNKNOWN, "") for step in job.steps for name, value in step.env.items()}
        found += [_service(top, job.path, name, spec, job.name, env) for name, spec in job.services]
    return list({(one.source.path, one.job, one.image): one for one in found if one.image}.values())


def _service(top: Repository, path: str, name: str, spec: object, job: str, env: dict[str, str]) -> Service:
    details = table(spec)
    image = spec if isinstance(spec, str) else str(details.get("image", details.get("name", "")))
    name = name or str(details.get("alias", "")) or image.partition(":")[0].rpartition("/")[2]
    ports = tuple(strings(details.get("ports")))
    own = {key: value for key, value in variables_of(details).items() if UNKNOWN not in value}
    return Service(image, own, ports, _source(top, path, image.partition(":")[0]), name, job, env)


@once
def _source(top: Repository, path: str, anchor: str) -> Source:
    return Source(path=path, line=top.line_of(path, anchor or "\0"), note="CI")
