"""Which services a project's checks need, by its CI or by how a check failed."""

import posixpath
import re
from collections.abc import Iterator

from msgspec.structs import replace

from .....events.values import Cause
from ....reading.ci import Service as Container
from ....reading.ci import ci_commands, ci_services, linux_jobs
from ....reading.repository import Repository
from ..plan import Plan, Service, Stage, command
from .kinds import BROWSER, BY_NAME, KINDS, MYSQL, POSTGRES, Kind
from .variables import settings_for

_PLAYWRIGHT = "playwright-browser"
_RUNS_TESTS = re.compile(
    r"test|\b(tox|nox|check|verify|r?spec|jest|mocha|phpunit|rake|coverage|gradlew|mvnw?)\b"
)
_DATABASE_SETTING = re.compile(r"(?i)(^|_)(DB|DATABASE|SQL)(_|$)")
# What a server lacks once it is up, and the statement that supplies it.
_SUPPLIES = {
    "PostgreSQL role": "createuser --superuser -- {}",
    "PostgreSQL database": "createdb -- {}",
    "MariaDB database": "mariadb -S /tmp/mysql.sock -u root -e 'CREATE DATABASE `{}`'",
}


def with_services(repo: Repository, plan: Plan) -> Plan:
    """Those that CI runs its tests beside, and the browser that a runner drives."""
    for kind in KINDS:
        stated = next((service for service in _stated(repo, kind) if _is_used(repo, service)), None)
        why = stated.source.path if stated else _brought_in_by(repo, kind)
        # Two SQL servers are alternatives in a matrix, and their variables would clash.
        if why and not (kind is MYSQL and any(one.name == POSTGRES.name for one in plan.services)):
            plan = _providing(plan, kind, stated, why, for_checks=False)
    # Found by a failure, it would cost the whole installation a second time.
    if (suite := next((one for one in plan.suites if one.needs_browser), None)) and not any(
        one.name == BROWSER for one in plan.services
    ):
        plan = _providing(plan, BY_NAME[BROWSER], None, f"{suite.name} needs a browser", for_checks=True)
    return plan


def supply(repo: Repository, plan: Plan, cause: Cause) -> Plan | None:
    started = {service.name: service for service in plan.services}
    if cause.kind == "service" and cause.name not in started:
        kind = BY_NAME[cause.name]
        return _providing(
            plan, kind, next(_stated(repo, kind), None), f"the checks need {kind.name}", for_checks=True
        )
    if cause.kind == "service variable" and (found := settings_for(repo, cause.name)):
        kind, settings = found
        if kind.name not in started:
            plan = _providing(plan, kind, None, f"the checks ask for {cause.name}", for_checks=True)
        service = next(one for one in plan.services if one.name == kind.name)
        # The values are those of a server with its usual port and account, and not of one that CI describes.
        is_usual = service.port == kind.port and not service.account
        return plan.using(replace(service, settings=settings | service.settings)) if is_usual else None
    if cause.kind == "browser at":  # Playwright takes no variable for this.
        stage = plan.stage(_PLAYWRIGHT) or Stage(
            name=_PLAYWRIGHT, why="Debian's Chromium stands in for its own"
        )
        link = (
            command(f"mkdir -p {posixpath.dirname(cause.name)}"),
            command("ln -sf /usr/bin/chromium", cause.name),
        )
        return plan.using(replace(stage, commands=(*stage.commands, *link)))
    if cause.kind in _SUPPLIES and (service := started.get(cause.kind.split()[0])):
        then = dict.fromkeys([*service.then, _SUPPLIES[cause.kind].format(cause.name)])
        return plan.using(replace(service, then=tuple(then)))
    return None


def _providing(plan: Plan, kind: Kind, container: Container | None, why: str, for_checks: bool) -> Plan:
    service = Service(name=kind.name, port=kind.port)
    if container:
        port = _port(kind, container)
        service = replace(
            service, port=port, account=container.env, settings=_client_settings(kind, container, port)
        )
    for part in (service, *kind.toolchains):
        plan = plan.using(part)
    for suite in plan.suites:  # The recipe's own values name a host that is not there.
        env = {name: value for name, value in suite.runner.env.items() if name not in service.settings}
        plan = plan.using(replace(suite, runner=replace(suite.runner, env=env)))
    return plan.installing(kind.packages, why, for_checks)


def _stated(repo: Repository, kind: Kind) -> Iterator[Container]:
    return (
        one for one in ci_services(repo) if re.match(kind.image, one.image.partition(":")[0].split("/")[-1])
    )


def _is_used(repo: Repository, service: Container) -> bool:
    own = [one for one in ci_commands(repo) if one.source.path == service.source.path]
    return any(_RUNS_TESTS.search(one.text) for one in own if service.job == one.job)


def _brought_in_by(repo: Repository, kind: Kind) -> str | None:
    for job in linux_jobs(repo.top):
        text = "\n".join(f"{step.uses} {step.run} {step.inputs.get('run', '')}" for step in job.steps)
        if re.search(kind.in_ci, text) and _RUNS_TESTS.search(text):
            return job.path
    return None


def _port(kind: Kind, service: Container) -> int:
    """The published port, unless its clients reach the container by name."""
    published = re.search(rf"\b(\d{{4,5}}):{kind.port}\b", " ".join(service.ports))
    is_by_name = any(
        _names_host(value, service) for name, value in service.client_env.items() if _is_address(name, value)
    )
    return int(published[1]) if published and not is_by_name else kind.port


def _client_settings(kind: Kind, service: Container, port: int) -> dict[str, str]:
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


def _names_host(value: str, service: Container) -> bool:
    return re.search(_host_pattern(service), value) is not None


def _host_pattern(service: Container) -> str:
    return rf"(?:^|(?<=@)|(?<=//)){re.escape(service.name)}(?=$|/|:\d+(?:$|[/?]))"
