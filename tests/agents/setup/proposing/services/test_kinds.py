import hashlib
import shlex
import uuid

import pytest
from heragent.agents.ports.sandbox import Job
from heragent.agents.setup.proposing.plan import Plan, Service
from heragent.agents.setup.proposing.rendering import APT_INSTALL, BASE_STEP, steps_of
from heragent.agents.setup.proposing.services.kinds import BY_NAME
from heragent.runtime.adapters.docker.docker import open_sandbox
from support.docker import shared_options

pytestmark = [pytest.mark.docker, pytest.mark.full, pytest.mark.anyio]
ODD = 'it\'s "$(odd)"'


@pytest.mark.parametrize(
    ("name", "env", "use"),
    [
        (
            "PostgreSQL",
            {"POSTGRES_USER": "ann", "POSTGRES_DB": ODD},
            f"psql -d {shlex.quote(ODD)} -c 'select 6*7'",
        ),
        ("MariaDB", {}, "mariadb -h 127.0.0.1 -u anyone -panything -e 'select 6*7'"),
        (
            "MariaDB",
            {
                "MYSQL_ROOT_PASSWORD": "r",
                "MYSQL_USER": "ann",
                "MYSQL_PASSWORD": ODD,
                "MYSQL_DATABASE": "shop",
            },
            f"mariadb -h 127.0.0.1 -u ann -p{shlex.quote(ODD)} shop -e 'select 6*7'",
        ),
        ("Redis", {"REDIS_PASSWORD": ODD}, f"redis-cli -a {shlex.quote(ODD)} eval 'return 6*7' 0"),
        ("MongoDB", {}, '"$MONGOMS_SYSTEM_BINARY" --version >&2; : </dev/tcp/127.0.0.1/27017; echo $((6*7))'),
        ("a display", {}, 'grep -q "X11-unix/X${DISPLAY#:}" /proc/net/unix; echo $((6*7))'),
        (
            "a browser",
            {},
            "$CHROME_BIN --headless --dump-dom 'data:text/html,<script>document.write(6*7)</script>'",
        ),
    ],
)
async def test_a_service_starts_twice_offline_as_an_ordinary_user_and_answers(name, env, use):
    kind = BY_NAME[name]
    install = "\n".join(
        [
            "set -e; export DEBIAN_FRONTEND=noninteractive; apt-get update",
            f"{APT_INSTALL} passwd {' '.join(kind.packages)}",
            "useradd -m -u 1000 tester",
            *(step.command for step in steps_of(Plan(toolchains=kind.toolchains)) if step != BASE_STEP),
        ]
    )
    start = kind.start(Service(name=name, port=kind.port, account=env))
    as_tester = "HOME=/home/tester setpriv --reuid 1000 --regid 1000 --clear-groups bash -euo pipefail -c "
    script = as_tester + shlex.quote(f"{{\n{start}\n{start}\n}} > /tmp/log 2>&1\n{use} 2> /tmp/log")
    async with open_sandbox(shared_options()) as sandbox:
        image = await sandbox.prepare(None, None)
        key, batch = hashlib.sha256(f"{image.id}{install}".encode()).hexdigest(), uuid.uuid4().hex
        common = {"batch": batch, "run": batch, "image": image.id}
        try:
            await sandbox.run(Job(name=f"{batch}-1", script=install, snapshot=key, **common))
            result = await sandbox.run(
                Job(name=f"{batch}-2", script=script, parent=key, network=False, **common)
            )
        finally:
            await sandbox.release(batch, batch)
    assert (result.exit_code, b"42" in result.output) == (0, True), result.output
