"""Which services a project's checks need, by its CI and compose files or by how a check failed."""

import re
import shlex
from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from ....events.values import Edit, Insert, Remedy, Step
from ...reading.ci import Service, ci_commands, ci_services
from ...reading.repository import Repository
from ...reading.workflows import linux_jobs
from ..ecosystem import PACKAGES_STEP, Failure, Package, change_check, install_packages, packages_in
from .kinds import KINDS, MYSQL, POSTGRES, Account, Kind

_RUNS_TESTS = re.compile(
    r"test|\b(tox|nox|check|verify|r?spec|jest|mocha|phpunit|rake|coverage|gradlew|mvnw?)\b"
)
_DATABASE_SETTING = re.compile(r"(?i)(^|_)(DB|DATABASE|SQL)(_|$)")
# What a server answers once it is up, and the statement that supplies what it lacks.
_LACKS = (
    (POSTGRES, r'role "([\w-]+)" does not exist', "createuser --superuser -- {}"),
    (POSTGRES, r'database "([\w-]+)" does not exist', "createdb -- {}"),
    (MYSQL, r"Unknown database '([\w-]+)'", "mariadb -S /tmp/mysql.sock -u root -e 'CREATE DATABASE `{}`'"),
)


class Need(msgspec.Struct, frozen=True):
    packages: tuple[Package, ...]
    steps: tuple[Step, ...]
    start: str  # Bash for the checks' user, to run in the same shell as the check: it exports variables.


def services(repo: Repository) -> list[Need]:
    """Those that CI runs its tests beside, or that a compose file hands to the project's own container."""
    needs: list[Need] = []
    has_database = False
    for kind in KINDS:
        stated = next((service for service in _stated(repo, kind) if _is_used(repo, kind, service)), None)
        why = stated.source.path if stated else _brought_in_by(repo, kind)
        # Two SQL servers are alternatives in a matrix, and their variables would clash.
        if why and not (kind is MYSQL and has_database):
            needs.append(_need(kind, stated, why))
            has_database = has_database or kind is POSTGRES
    return needs


def remedies(repo: Repository, failure: Failure) -> Iterator[Remedy]:
    check = failure.check
    if check is None:
        return
    output = failure.said
    for kind in KINDS:
        is_started = _heading(kind) in check.before
        if not is_started and re.search(kind.absence, output, re.IGNORECASE):
            reason = f"{check.name} needs {kind.name}"
            need = _need(kind, next(_stated(repo, kind), None), reason)
            changed = replace(check, before=f"{need.start}\n{check.before}".rstrip())
            yield replace(change_check(changed, reason), edits=tuple(_edits(failure, need, reason)))
    for kind, pattern, command in _LACKS:
        found = re.search(pattern, output)
        head, heading, rest = check.before.partition(_heading(kind))
        if found and heading:
            rest = re.sub(r"(?m)^fi$", f"  {command.format(found[1])}\nfi", rest, count=1)
            yield change_check(replace(check, before=head + heading + rest), f"{kind.name} says: {found[0]}")


def _edits(failure: Failure, need: Need, reason: str) -> Iterator[Edit]:
    installed = packages_in(failure.step_named(PACKAGES_STEP))
    if names := [package.name for package in need.packages if package.name not in installed]:
        yield from install_packages(failure, names, reason).edits
    yield from (Insert(step=step) for step in need.steps if not failure.step_named(step.name))


def _stated(repo: Repository, kind: Kind) -> Iterator[Service]:
    return (
        one for one in ci_services(repo) if re.match(kind.image, one.image.partition(":")[0].split("/")[-1])
    )


def _is_used(repo: Repository, kind: Kind, service: Service) -> bool:
    if not service.job:
        return any(_names_host(value, service) for value in service.client_env.values())
    own = [one for one in ci_commands(repo) if one.source.path == service.source.path]
    return any(_RUNS_TESTS.search(one.text) for one in own if service.job in (one.job, "all"))


def _brought_in_by(repo: Repository, kind: Kind) -> str | None:
    for job in linux_jobs(repo.top):
        text = "\n".join(f"{step.uses} {step.run} {step.inputs.get('run', '')}" for step in job.steps)
        if re.search(kind.in_ci, text) and _RUNS_TESTS.search(text):
            return job.path
    return None


def _need(kind: Kind, service: Service | None, why: str) -> Need:
    port = _port(kind, service) if service else kind.port
    settings = _client_settings(kind, service, port) if service else {}
    lines = [_heading(kind), kind.start(Account(port, service.env if service else {}))]
    lines += [f"export {name}={shlex.quote(value)}" for name, value in settings.items()]
    return Need(tuple(Package(name, why) for name in kind.packages), kind.steps, "\n".join(lines))


def _heading(kind: Kind) -> str:
    return f"# Provide {kind.name}."


def _port(kind: Kind, service: Service) -> int:
    """The published port, unless its clients reach the container by name."""
    published = re.search(rf"\b(\d{{4,5}}):{kind.port}\b", " ".join(service.ports))
    is_by_name = any(
        _names_host(value, service) for name, value in service.client_env.items() if _is_address(name, value)
    )
    return int(published[1]) if published and not is_by_name else kind.port


def _client_settings(kind: Kind, service: Service, port: int) -> dict[str, str]:
    """The variables through which the project finds the service, pointed at loopback."""
    settings: dict[str, str] = {}
    for name, value in service.client_env.items():
        is_mentioned = re.search(kind.mention, name, re.IGNORECASE) or re.search(kind.mention, value)
        is_sql = kind in (POSTGRES, MYSQL) and _DATABASE_SETTING.search(name)
        is_other = any(re.match(rf"(jdbc:)?({other.mention})", value) for other in KINDS if other is not kind)
        if (
            not name.isidentifier()
            or is_other
            or not (is_mentioned or is_sql)
            or name.endswith("PATH")
            or "$" in value
        ):
            continue
        if _is_address(name, value):
            value = re.sub(_host_pattern(service), "127.0.0.1", value)
        # CI fills in a port that it chose at run time.
        value = re.sub(r"(?<=localhost:)(?=/|$)|(?<=127\.0\.0\.1:)(?=/|$)", str(port), value)
        if value := value or (str(port) if name.endswith("PORT") else ""):
            settings[name] = value
    return settings


def _is_address(name: str, value: str) -> bool:
    return "://" in value or bool(re.search(r"HOST|SERVER|ADDR", name))


def _names_host(value: str, service: Service) -> bool:
    return re.search(_host_pattern(service), value) is not None


def _host_pattern(service: Service) -> str:
    return rf"(?:^|(?<=@)|(?<=//)){re.escape(service.name)}(?=$|/|:\d+(?:$|[/?]))"
