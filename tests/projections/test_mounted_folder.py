"""`test.sh` under plain `docker run -v`, where /app is the user's own folder."""

import os

import pytest
from heragent.projections.check_script import check_script
from heragent.projections.setup_script import ENV_FILE, HOME
from heragent.runtime.adapters.docker.docker import open_sandbox
from support.cli import docker, project
from support.docker import in_own_loop, shared_options
from support.scripted import check

pytestmark = pytest.mark.docker
SET_UP = f"touch {ENV_FILE}; mkdir -p {HOME} build; echo built >build/made"
COMMAND = "id -u; cat private; test -w .; echo more >>build/made; mkdir cache; touch cache/new ~/own; exit 3"


async def base_image():
    async with open_sandbox(shared_options()) as sandbox:
        return (await sandbox.prepare(None, None)).name


@pytest.mark.parametrize(("owner", "user"), [(0, 1000), pytest.param(1234, 1234, marks=pytest.mark.full)])
def test_a_users_files_keep_their_owners_and_the_checks_are_not_roots(tmp_path, owner, user):
    script = check_script("t", [check("unit", command=COMMAND)], "", as_root=False)
    app = project(tmp_path / "app", {"test.sh": script, "private": "mine\n", "a": "", "b": "", "c": ""})
    owners = {".": owner, "test.sh": owner, "private": owner, "a": 0, "b": 1000, "c": 77}
    for name, uid in owners.items():
        os.chown(app / name, uid, uid)
    (app / "private").chmod(0o600)
    run = ["run", "--rm", "--network=none", "-v", f"{app}:/app", "-w", "/app", in_own_loop(base_image)]
    done = docker(*run, "bash", "-c", f"{SET_UP}; bash test.sh")
    assert (done.returncode, done.stdout, done.stderr) == (3, f"{user}\nmine\n", "")
    owners |= dict.fromkeys(["build", "build/made", "cache", "cache/new"], owner)
    assert {name: (app / name).stat().st_uid for name in owners} == owners
