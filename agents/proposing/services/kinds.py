"""The services we can provide: how each is recognised, installed, and started by an ordinary user.

Each start-up may be run twice, keeps its data in a scratch folder, and listens on loopback only.
"""

import shlex
from collections.abc import Callable

import msgspec

from ....events.values import Step


class Account(msgspec.Struct, frozen=True):
    """What a service's image would have been told through its variables."""

    port: int
    env: dict[str, str]

    def get(self, *names: str, default: str = "") -> str:
        return next(filter(None, map(self.env.get, names)), default)


class Kind(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    packages: tuple[str, ...]
    start: Callable[[Account], str]
    absence: str  # A pattern for the output of a program that missed it.
    port: int = 0
    image: str = "(?!)"  # A pattern for the last part of an image's name.
    mention: str = "(?!)"  # A pattern for the names and values of its clients' variables.
    in_ci: str = "(?!)"  # A pattern for the CI commands and actions that bring it in.
    steps: tuple[Step, ...] = ()


def _postgres(account: Account) -> str:
    user = account.get("POSTGRES_USER", "POSTGRESQL_USERNAME", default="postgres")
    database = account.get("POSTGRES_DB", "POSTGRESQL_DATABASE", default=user)
    lines = [
        f"export PGHOST=127.0.0.1 PGPORT={account.port} PGUSER={shlex.quote(user)}",
        'PATH="$PATH:$(echo /usr/lib/postgresql/*/bin)"',
        "if ! pg_isready -q; then",
        '  data="$(mktemp -d)"',
        '  initdb -D "$data" -U "$PGUSER" -A trust -E UTF8 --locale=C.UTF-8 --no-sync > /dev/null',
        '  pg_ctl -D "$data" -l "$data/log" -o "-h 127.0.0.1 -k $data -F" -s -w start',
        *([f"  createdb -- {shlex.quote(database)}"] if database != "postgres" else []),
        "fi",
    ]
    return "\n".join(lines)


def _mariadb(account: Account) -> str:
    database = account.get("MYSQL_DATABASE", "MARIADB_DATABASE").replace("`", "``")
    user = account.get("MYSQL_USER", "MARIADB_USER")
    passwords = {"root": account.get("MYSQL_ROOT_PASSWORD", "MARIADB_ROOT_PASSWORD")}
    passwords |= {user: account.get("MYSQL_PASSWORD", "MARIADB_PASSWORD")} if user and user != "root" else {}
    statements = [f"CREATE DATABASE `{database}`"] if database else []
    for name, password in passwords.items():
        for host in ("localhost", "127.0.0.1"):
            who = f"{_sql(name)}@{_sql(host)} IDENTIFIED BY {_sql(password)}"
            statements.append(f"GRANT ALL ON *.* TO {who} WITH GRANT OPTION")
    # Where the project states no account, whichever one its settings name is let in.
    options = "" if account.env else " --skip-grant-tables"
    lines = [
        f"export MYSQL_TCP_PORT={account.port} MYSQL_UNIX_PORT=/tmp/mysql.sock",
        "if ! mariadb-admin -S /tmp/mysql.sock --silent ping > /dev/null 2>&1; then",
        '  data="$(mktemp -d)"',
        '  mariadb-install-db --no-defaults --datadir="$data" --auth-root-authentication-method=normal \\',
        "    --skip-test-db > /dev/null",
        '  /usr/sbin/mariadbd --no-defaults --datadir="$data" --bind-address=127.0.0.1 \\',
        f'    --character-set-server=utf8mb4{options} > "$data/log" 2>&1 &',
        f"  {_wait('test -S /tmp/mysql.sock')}",
        *(
            [f"  mariadb -S /tmp/mysql.sock -u root -e {shlex.quote('; '.join(statements))}"]
            if account.env
            else []
        ),
        "fi",
    ]
    return "\n".join(lines)


def _redis(account: Account) -> str:
    password = account.get("REDIS_PASSWORD")
    guard = f" --requirepass {shlex.quote(password)}" if password else ""
    ping = f"redis-cli -p {account.port} ping > /dev/null 2>&1"
    server = (
        f'redis-server --bind 127.0.0.1 --port {account.port} --dir "$(mktemp -d)" --daemonize yes{guard}'
    )
    return f"if ! {ping}; then\n  {server} > /dev/null\n  {_wait(ping)}\nfi"


def _display(_: Account) -> str:
    return (
        'display="$(mktemp)"\n'
        'Xvfb -displayfd 3 -screen 0 1280x1024x24 -nolisten tcp 3> "$display" > /dev/null 2>&1 &\n'
        + _wait('test -s "$display"')
        + '\nDISPLAY=":$(cat "$display")"\nexport DISPLAY'
    )


def _browser(_: Account) -> str:
    names = ("CHROME_BIN", "CHROMIUM_BIN", "CHROME_PATH", "PUPPETEER_EXECUTABLE_PATH")
    return f"export {' '.join(f'{name}=/usr/bin/chromium' for name in names)} SE_OFFLINE=true"


def _wait(test: str) -> str:
    return f"for _ in $(seq 300); do {test} && break; sleep 0.1; done"


def _sql(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '""') + '"'


def _refused(port: int) -> str:
    return rf"(?:refused|connect)[^\n]{{0,120}}\b{port}\b|\b{port}\b[^\n]{{0,120}}refused"


POSTGRES = Kind(
    name="PostgreSQL",
    packages=("postgresql",),
    start=_postgres,
    port=5432,
    image=r"postgres|postgis|pgvector|timescaledb",
    mention=r"postgres|psql|pgsql|^PG[A-Z_]",
    in_ci=r"(service|systemctl)( start)? postgres|setup-postgres|postgresql-action",
    absence=_refused(5432) + r"|\.s\.PGSQL\.5432",
)
MYSQL = Kind(
    name="MariaDB",
    packages=("mariadb-server",),
    start=_mariadb,
    port=3306,
    image=r"mysql|mariadb|percona",
    mention=r"mysql|mariadb",
    in_ci=r"(service|systemctl)( start)? (mysql|mariadb)|init\.d/mysql start|(setup-mysql|mysql-action)",
    absence=_refused(3306) + r"|Can't connect to (local )?(MySQL )?server (on|through socket)",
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
        absence=_refused(6379),
    ),
    Kind(
        name="a display",
        packages=("xvfb", "xauth"),
        start=_display,
        in_ci=r"xvfb-run|\bXvfb :|setup-xvfb|xvfb-action|headless-(display|gui)",
        absence=r"(can.?t|cannot|could ?n.t|unable to|failed to) (open|connect to)( X11?| the)? display"
        r"|no \$DISPLAY environment|No X11 DISPLAY variable|Missing X server"
        r"|\bDISPLAY\b.{0,30} (not set|is missing)",
    ),
    Kind(
        name="a browser",
        packages=("chromium", "chromium-driver"),
        start=_browser,
        in_ci=r"setup-chrome",
        absence=r"No binary for Chrom\w+ browser|Could not find (expected browser|Chrom)"
        r"|cannot find Chrome binary|chromedriver.{0,20} needs to be in PATH"
        r"|Unable to (obtain|locate) (driver for chrome|chromedriver)",
        steps=(
            Step(
                name="browser",
                layer="toolchain",
                command="mkdir -p /etc/chromium.d\n"
                r'echo "CHROMIUM_FLAGS=\"\$CHROMIUM_FLAGS --no-sandbox\"" > /etc/chromium.d/container',
                why="Chromium cannot make its own sandbox inside a container",
            ),
        ),
    ),
)
