"""What a project's continuous integration does on Linux. Paths are relative to the tree's top."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from ...events.values import Source
from .repository import Repository, items, once, strings, table
from .snippet import Snippet
from .workflows import OTHER_SYSTEM, linux_jobs

MAX_SNIPPETS = 1500
MAX_MAPPINGS = 5000
_OTHER_FILES = (
    ".gitlab-ci.yml",
    ".travis.yml",
    ".circleci/config.yml",
    "azure-pipelines*.yml",
    ".azure-pipelines/*.yml",
    ".cirrus.yml",
)
_COMPOSE_FILE = re.compile(r"([^/]+/){0,2}(docker-)?compose[\w.-]*\.ya?ml")
_COMMAND_KEYS = ("before_install", "install", "before_script", "script", "run", "command", "bash")
_ENV_KEYS = ("variables", "environment", "env")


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
    job: str = ""  # Empty in a compose file.
    client_env: dict[str, str] = msgspec.field(default_factory=dict[str, str])  # What its users are given.


@once
def ci_commands(repo: Repository) -> list[Snippet]:
    top = repo.top
    found: dict[tuple[str, str, str], Snippet] = {}
    for job in linux_jobs(top):
        for step in job.steps:
            if step.run.strip() and (key := (job.path, job.name, step.run)) not in found:
                source = _source(top, step.path, step.anchor)
                found[key] = Snippet(step.run, source, step.env, step.directory, job.name)
    for path, name, mapping, env in _other_mappings(top):
        for text in (text for key in _COMMAND_KEYS for text in strings(mapping.get(key))):
            source = _source(top, path, text.strip().partition("\n")[0])
            found.setdefault((path, name, text), Snippet(text, source, env, job=name))
    return list(found.values())[:MAX_SNIPPETS]


@once
def ci_inputs(repo: Repository) -> list[ActionInput]:
    top = repo.top
    values: dict[tuple[str, str, str], dict[str, None]] = {}
    for step in (step for job in linux_jobs(top) for step in job.steps):
        for name, value in step.inputs.items():
            if value:
                values.setdefault((step.path, step.uses.partition("@")[0], name), {})[value] = None
    travis = top.yaml(".travis.yml")
    settings = {name: travis.get(name) for name in ("python", "node_js", "jdk", "go", "rust", "rvm", "php")}
    for name, value in (settings | {"packages": table(travis, "addons", "apt").get("packages")}).items():
        if strings(value):
            values[".travis.yml", "travis", name] = dict.fromkeys(strings(value))
    return [
        ActionInput(action, name, tuple(seen), _source(top, path, f"{name}:"))
        for (path, action, name), seen in values.items()
    ]


@once
def ci_services(repo: Repository) -> list[Service]:
    """Containers that CI jobs run beside, and then those of compose files."""
    top = repo.top
    found: list[Service] = []
    for job in linux_jobs(top):
        env = {name: value for step in job.steps for name, value in step.env.items()}
        found += [_service(top, job.path, name, spec, job.name, env) for name, spec in job.services.items()]
    for path, job, mapping, env in _other_mappings(top):
        # CircleCI runs the job itself in its first image.
        for spec in items(mapping.get("services")) + items(mapping.get("docker"))[1:]:
            found.append(_service(top, path, "", spec, job or "all", env))
    for path in [path for path in top.paths if _COMPOSE_FILE.fullmatch(path)][:20]:
        specs = table(top.yaml(path), "services")
        own = [spec for spec in map(table, specs.values()) if "build" in spec]
        env = {name: value for spec in own for name, value in _env(spec).items()}
        found += [_service(top, path, name, spec, "", env) for name, spec in specs.items()]
    return list({(one.source.path, one.job, one.image): one for one in found if one.image}.values())


def _service(top: Repository, path: str, name: str, spec: object, job: str, env: dict[str, str]) -> Service:
    details = table(spec)
    image = _defaulted(spec if isinstance(spec, str) else str(details.get("image", details.get("name", ""))))
    name = name or str(details.get("alias", "")) or image.partition(":")[0].rpartition("/")[2]
    ports = tuple(map(_defaulted, strings(details.get("ports"))))
    return Service(image, _env(details), ports, _source(top, path, image.partition(":")[0]), name, job, env)


def _other_mappings(top: Repository) -> Iterator[tuple[str, str, dict[str, Any], dict[str, str]]]:
    """Each mapping of the other systems' files, with its job's name and the variables in force."""
    for path in top.glob(*_OTHER_FILES)[:20]:
        waiting: list[tuple[str, dict[str, Any], dict[str, str]]] = [("", top.yaml(path), {})]
        for _ in range(MAX_MAPPINGS):
            if not waiting:
                break
            name, mapping, env = waiting.pop()
            systems = strings(mapping.get("os")) + strings(table(mapping, "pool").get("vmImage"))
            if all(map(OTHER_SYSTEM.search, systems or [name])):
                continue
            for primary in items(mapping.get("docker"))[:1]:
                env = env | _env(table(primary))
            env = env | _env(mapping)
            yield path, name, mapping, env
            for key, value in reversed(mapping.items()):
                if key not in ("services", "docker", "deploy", *_ENV_KEYS):
                    job = name or ("" if key in ("jobs", "matrix", "stages") else key)
                    waiting += [(job, table(item), env) for item in reversed(items(value)) if table(item)]


def _env(holder: dict[str, Any]) -> dict[str, str]:
    env: dict[str, str] = {}
    for given in map(holder.get, _ENV_KEYS):
        env |= {name: value for name, value in table(given).items() if isinstance(value, str)}
        for line in strings(given) + strings(table(given).get("global")):
            name, equals, value = line.partition("=")
            if equals:
                env[name] = value.strip("\"'")
    return {name: _defaulted(value) for name, value in env.items() if name.isidentifier()}


def _defaulted(text: str) -> str:
    return re.sub(r"\$\{\w+:?-([^}]*)\}", r"\1", text)


def _source(top: Repository, path: str, anchor: str) -> Source:
    before, found, _ = _text(top, path).partition(anchor or "\0")
    return Source(path=path, line=before.count("\n") + 1 if found else None, note="CI")


@once
def _text(top: Repository, path: str) -> str:
    return top.text(path)
