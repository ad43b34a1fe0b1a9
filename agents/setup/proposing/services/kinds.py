"""The services we can provide: how each is recognised, installed, and started by an ordinary user.

Each start-up may be run twice, keeps its data in a scratch folder, and listens on loopback only.
"""

import shlex
from collections.abc import Callable

import msgspec

from ..inlining import inlined
from ..plan import Service, Toolchain, command

BROWSER = "a browser"


class Kind(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    packages: tuple[str, ...]
    start: Callable[[Service], str]
    port: int = 0
    image: str = "(?!)"  # A pattern for the last part of an image's name.
    mention: str = "(?!)"  # A pattern for the names and values of its clients' variables.
    in_ci: str = "(?!)"  # A pattern for the CI commands and actions that bring it in.
    toolchains: tuple[Toolchain, ...] = ()


def _postgres(service: Service) -> str:
    user = _given(service, "POSTGRES_USER", "POSTGRESQL_USERNAME", default="postgres")
    database = _given(service, "POSTGRES_DB", "POSTGRESQL_DATABASE", default=user)
    first = [f"createdb -- {shlex.quote(database)}"] * (database != "postgres")
    return _starting("start_postgres.sh", service, first, ROLE=shlex.quote(user))


def _mariadb(service: Service) -> str:
    database = _given(service, "MYSQL_DATABASE", "MARIADB_DATABASE").replace("`", "``")
    user = _given(service, "MYSQL_USER", "MARIADB_USER")
    passwords = {"root": _given(service, "MYSQL_ROOT_PASSWORD", "MARIADB_ROOT_PASSWORD")}
    passwords |= (
        {user: _given(service, "MYSQL_PASSWORD", "MARIADB_PASSWORD")} if user and user != "root" else {}
    )
    statements = [f"CREATE DATABASE `{database}`"] if database else []
    for name, password in passwords.items():
        for host in ("localhost", "127.0.0.1"):
            who = f"{_sql(name)}@{_sql(host)} IDENTIFIED BY {_sql(password)}"
            statements.append(f"GRANT ALL ON *.* TO {who} WITH GRANT OPTION")
    # Where the project states no account, whichever one its settings name is let in.
    options = "--character-set-server=utf8mb4" + " --skip-grant-tables" * (not service.account)
    grants = f"mariadb -S /tmp/mysql.sock -u root -e {shlex.quote('; '.join(statements))}"
    return _starting("start_mariadb.sh", service, [grants] * bool(service.account), OPTIONS=options)


def _starting(name: str, service: Service, first: list[str], **words: str) -> str:
    then = "\n  ".join([*first, *service.then])
    return inlined(__file__, name, PORT=str(service.port), THEN=then, **words).replace("\n  \nfi", "\nfi")


def _redis(service: Service) -> str:
    password = _given(service, "REDIS_PASSWORD")
    guard = f" --requirepass {shlex.quote(password)}" if password else ""
    ping = f"redis-cli -p {service.port} ping > /dev/null 2>&1"
    server = (
        f'redis-server --bind 127.0.0.1 --port {service.port} --dir "$(mktemp -d)" --daemonize yes{guard}'
    )
    return f"if ! {ping}; then\n  {server} > /dev/null\n  {_wait(ping)}\nfi"


def _mongodb(service: Service) -> str:
    """The variables are for mongodb-memory-server, which would download a server of its own."""
    server = f'/opt/mongodb/bin/mongod --bind_ip 127.0.0.1 --port {service.port} --dbpath "$data"'
    return (
        "export MONGOMS_SYSTEM_BINARY=/opt/mongodb/bin/mongod MONGOMS_SYSTEM_BINARY_VERSION_CHECK=false\n"
        f"if ! (: < /dev/tcp/127.0.0.1/{service.port}) 2> /dev/null; then\n"
        '  data="$(mktemp -d)"\n'
        f'  {server} --fork --logpath "$data/log" > /dev/null\n'
        "fi"
    )


def _display(_: Service) -> str:
    return (
        'display="$(mktemp)"\n'
        'Xvfb -displayfd 3 -screen 0 1280x1024x24 -nolisten tcp 3> "$display" > /dev/null 2>&1 &\n'
        + _wait('test -s "$display"')
        + '\nDISPLAY=":$(cat "$display")"\nexport DISPLAY'
    )


def _browser(_: Service) -> str:
    names = ("CHROME_BIN", "CHROMIUM_BIN", "CHROME_PATH", "PUPPETEER_EXECUTABLE_PATH")
    return f"export {' '.join(f'{name}=/usr/bin/chromium' for name in names)} SE_OFFLINE=true"


def _given(service: Service, *names: str, default: str = "") -> str:
    return next(filter(None, map(service.account.get, names)), default)


def _wait(test: str) -> str:
    return f"for _ in $(seq 300); do {test} && break; sleep 0.1; done"


def _sql(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '""') + '"'


POSTGRES = Kind(
    name="PostgreSQL",
    packages=("postgresql",),
    start=_postgres,
    port=5432,
    image=r"postgres|postgis|pgvector|timescaledb",
    mention=r"postgres|psql|pgsql|^PG[A-Z_]",
    in_ci=r"(service|systemctl)( start)? postgres|setup-postgres|postgresql-action",
)
MYSQL = Kind(
    name="MariaDB",
    packages=("mariadb-server",),
    start=_mariadb,
    port=3306,
    image=r"mysql|mariadb|percona",
    mention=r"mysql|mariadb",
    in_ci=r"(service|systemctl)( start)? (mysql|mariadb)|init\.d/mysql start|(setup-mysql|mysql-action)",
)
KINDS = (
    POSTGRES,
    MYSQL,
    Kind(
        name="Redis",
        packages=("redis-server",),
        start=_redis,
        port=6379,
        image=r"redis|valkey",
        mention=r"redis|valkey",
        in_ci=r"(service|systemctl)( start)? redis|setup-redis|redis-github-action",
    ),
    Kind(
        name="MongoDB",
        packages=(),
        start=_mongodb,
        port=27017,
        image=r"mongo(db)?(-community-server)?$",
        mention=r"mongo",
        in_ci=r"(service|systemctl)( start)? mongo|setup-mongodb|mongodb-github-action",
        toolchains=(
            Toolchain(
                name="mongodb",
                why="Debian has no MongoDB",
                conda=("mongodb",),
                env={"PATH": "$PATH:/opt/mongodb/bin"},
            ),
        ),
    ),
    Kind(
        name="a display",
        packages=("xvfb", "xauth"),
        start=_display,
        in_ci=r"xvfb-run|\bXvfb :|setup-xvfb|xvfb-action|headless-(display|gui)",
    ),
    Kind(
        name=BROWSER,
        packages=("chromium", "chromium-driver"),
        start=_browser,
        in_ci=r"setup-chrome",
        toolchains=(
            Toolchain(
                name="browser",
                why="Chromium cannot make its own sandbox inside a container",
                then=(
                    command("mkdir -p /etc/chromium.d"),
                    command(
                        r'echo "CHROMIUM_FLAGS=\"\$CHROMIUM_FLAGS --no-sandbox\"" > /etc/chromium.d/container'
                    ),
                ),
            ),
        ),
    ),
)


BY_NAME = {kind.name: kind for kind in KINDS}


def start_of(service: Service) -> str:
    settings = (f"export {name}={shlex.quote(value)}" for name, value in service.settings.items())
    return "\n".join([f"# Provide {service.name}.", BY_NAME[service.name].start(service), *settings])
