import pytest
from heragent.agents.observing.causes import causes_in
from heragent.agents.setup.proposing.plan import Plan
from heragent.agents.setup.proposing.rendering import services_of
from heragent.agents.setup.proposing.services.kinds import BY_NAME
from heragent.agents.setup.proposing.services.needs import supply, with_services
from support.python_projects import planned, project
from support.trees import repository


def workflow(text):
    return repository({".github/workflows/ci.yml": f"jobs:\n  one:\n    {text}"})


def packages(repo):
    """The first of each service's."""
    plan = with_services(repo, Plan())
    wanted = [BY_NAME[service.name].packages for service in plan.services]
    assert [one.name for one in plan.packages] == [name for names in wanted for name in names]
    return [names[0] for names in wanted]


def start(repo):
    return services_of(with_services(repo, Plan()))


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


def test_only_addresses_are_pointed_at_loopback_and_a_port_chosen_by_ci_is_filled_in():
    env = "{DB_HOST: postgres, DB_USER: postgres, DB_PORT: '${{ job.services.postgres.ports[5432] }}'}"
    text = start(workflow(f"{{services: {{postgres: postgres}}, env: {env}, steps: [run: pytest]}}"))
    assert text.endswith("export DB_HOST=127.0.0.1\nexport DB_USER=postgres\nexport DB_PORT=5432")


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
    [(repaired, repair)] = planned(project()).offers("unit", output)
    assert package in repair.edits[-1].step.command.split()
    assert repair.check.before == services_of(repaired.plan) != ""
    assert planned(project()).following(repaired.plan).proposals("unit", output) == []


@pytest.mark.parametrize(
    "output",
    ["connect ECONNREFUSED 127.0.0.1:27017", 'Could NOT download "https://a.test/mongodb-linux-x86_64.tgz"'],
)
def test_mongodb_comes_from_conda_forge(output):
    [(repaired, repair)] = planned(project()).offers("unit", output)
    assert repaired.plan.toolchain("mongodb").conda == ("mongodb",) and "mongod " in repair.check.before


def test_other_failures_call_for_nothing():
    assert planned(project()).proposals("unit", "assert 5432 == 5433\nConnection refused on port 8080") == []


def test_a_server_that_is_installed_already_is_only_started():
    [repair] = planned(project({"apt.txt": "redis-server"})).proposals(
        "unit", "connect ECONNREFUSED ::1:6379"
    )
    assert repair.edits == ()
    assert "redis-server" in repair.check.before


def test_a_database_that_the_project_names_is_created():
    started = planned(project()).after("unit", "port 5432 failed: Connection refused")
    [repair] = started.proposals("unit", 'FATAL:  database "shop" does not exist')
    assert repair.check.before.endswith("  createdb -- shop\nfi")


READS = "import os\nos.getenv('POSTGRES_PORT')\nos.environ.get('POSTGRES_DBNAME')\nos.getenv('POSTGRES_POOL')"


@pytest.mark.parametrize(
    ("output", "dependency", "exported"),
    [
        (
            "ValueError: please set a valid POSTGRES_USER environment variable",
            "",
            ["POSTGRES_DBNAME=postgres", "POSTGRES_PORT=5432", "POSTGRES_USER=postgres"],
        ),
        ("KeyError: 'REDIS_URL'", "", ["REDIS_URL=redis://127.0.0.1:6379/0"]),
        ("Error: DATABASE_URL is not set", "pymysql", ["DATABASE_URL=mysql://root@127.0.0.1:3306/test"]),
        ("Error: DATABASE_URL is not set", "aiosqlite", None),
        ("AssertionError: assert POSTGRES_USER == 'ann'", "", None),
    ],
)
def test_a_variable_that_is_not_set_brings_its_service_and_its_family(output, dependency, exported):
    repo = project({"gadget/db.py": READS, "requirements.txt": dependency})
    plans = [supply(repo, Plan(), cause) for cause in causes_in([output])]
    found = [
        [f"{name}={value}" for name, value in plan.services[0].settings.items()] for plan in plans if plan
    ]
    assert found == ([exported] if exported else [])
