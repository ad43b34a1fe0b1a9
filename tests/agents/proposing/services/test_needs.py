import pytest
from heragent.agents.judging.integrity.checks import refuse_revision
from heragent.agents.proposing.ecosystem import Failure, packages_step
from heragent.agents.proposing.services.needs import remedies, services
from heragent.events.values import Check, Source
from support.trees import repository

UNIT = Check(name="pytest", kind="unit", command="pytest", report="pytest", source=Source())


def workflow(text):
    return repository({".github/workflows/ci.yml": f"jobs:\n  one:\n    {text}"})


def packages(repo):
    return [need.packages[0].name for need in services(repo)]


def repairs(output, check=UNIT, steps=()):
    return list(remedies(repository({}), Failure(steps=steps, check=check, output=output)))


@pytest.mark.parametrize(
    ("job", "expected"),
    [
        (
            "{services: {a: {image: 'postgres:16'}, b: redis}, steps: [run: pytest]}",
            ["postgresql", "redis-server"],
        ),
        ("{services: {a: mysql, b: postgres}, steps: [run: tox]}", ["postgresql"]),
        ("{services: {a: bitnami/mariadb}, steps: [run: npm test]}", ["mariadb-server"]),
        ("{services: {a: postgres}, steps: [run: ./deploy.sh]}", []),
        ("{services: {a: rabbitmq}, steps: [run: pytest]}", []),
        ("{steps: [run: xvfb-run pytest]}", ["xvfb"]),
        ("{steps: [run: sudo systemctl start mysql, run: make check]}", ["mariadb-server"]),
        ("{steps: [uses: browser-actions/setup-chrome@v1, run: npm test]}", ["chromium"]),
    ],
)
def test_what_ci_runs_its_tests_beside_is_needed(job, expected):
    assert packages(workflow(job)) == expected


def test_a_compose_service_is_needed_only_if_the_projects_container_is_pointed_at_it():
    compose = "services:\n  db: {image: postgres, ports: ['5999:5432']}\n"
    assert services(repository({"compose.yml": compose})) == []
    compose += "  web: {build: ., environment: {DATABASE_URL: 'postgres://db:db@db:5432/db', DEBUG: 1}}"
    [need] = services(repository({"compose.yml": compose}))
    assert "export DATABASE_URL=postgres://db:db@127.0.0.1:5432/db" in need.start
    assert "PGPORT=5432" in need.start
    assert "DEBUG" not in need.start


def test_only_addresses_are_pointed_at_loopback_and_a_port_chosen_by_ci_is_filled_in():
    env = "{DB_HOST: postgres, DB_USER: postgres, DB_PORT: '${{ job.services.postgres.ports[5432] }}'}"
    [need] = services(workflow(f"{{services: {{postgres: postgres}}, env: {env}, steps: [run: pytest]}}"))
    assert need.start.endswith("export DB_HOST=127.0.0.1\nexport DB_USER=postgres\nexport DB_PORT=5432")


@pytest.mark.parametrize(
    ("output", "package"),
    [
        ('connection to server at "localhost" (::1), port 5432 failed: Connection refused', "postgresql"),
        ("Error: connect ECONNREFUSED 127.0.0.1:3306", "mariadb-server"),
        ("Error 111 connecting to localhost:6379. Connection refused.", "redis-server"),
        ("TclError: no display name and no $DISPLAY environment variable", "xvfb"),
        ("No binary for ChromeHeadless browser on your platform.", "chromium"),
    ],
)
def test_a_missed_service_is_installed_and_started_once(output, package):
    [remedy] = repairs(output)
    assert package in remedy.edits[0].step.command.split()
    assert refuse_revision(UNIT, remedy.check) is None
    assert repairs(output, remedy.check) == []


def test_other_failures_call_for_nothing():
    assert repairs("assert 5432 == 5433\nConnection refused on port 8080") == []


def test_a_second_check_reuses_the_installed_server():
    [remedy] = repairs("connect ECONNREFUSED ::1:6379", steps=(packages_step(["redis-server"], "tests"),))
    assert remedy.edits == ()
    assert "redis-server" in remedy.check.before


def test_a_database_that_the_project_names_is_created():
    [started] = repairs("port 5432 failed: Connection refused")
    [remedy] = repairs('FATAL:  database "shop" does not exist', started.check)
    assert remedy.check.before.endswith("  createdb -- shop\nfi")
