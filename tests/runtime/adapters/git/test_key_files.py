"""Keys that git does not track reach neither a checkout nor the context of a `-t` build."""

import io
import json
import tarfile

import pytest
from heragent.runtime.adapters.docker.templates import SCREENED, Template
from support.git_repositories import commit, write

pytestmark = pytest.mark.anyio


def pem(kind):
    return f"-----BEGIN {kind}-----\n{'bWFkZSB1cCBmb3IgdGVzdHMh' * 3}\n-----END {kind}-----\n"


KEYS = {
    "id_rsa": pem("OPENSSH PRIVATE KEY"),
    "server.pem": pem("CERTIFICATE") + pem("RSA PRIVATE KEY"),
    "credentials.json": '{"user": "ann", "pin": "1"}',
    "config/secrets.yaml": "db: moonlight\n",
    "config/master.key": "0a1b2c",
    "deploy": pem("EC PRIVATE KEY").encode("utf-16"),
    "shop-4f2a.json": json.dumps({"type": "service_account", "private_key": pem("PRIVATE KEY")}),
    "notes.txt": "my token is ghp_" + "a1B2c3D4e5F6" * 3,
    "key.pem.example": pem("PRIVATE KEY"),
    "Release.P12": b"\x30\x82\x00",
    ".envrc": "",
}
OTHERS = {
    "ca.pem": pem("CERTIFICATE"),
    "id_rsa.pub": "ssh-rsa AAAA",
    "secrets.py": 'HEADER = "-----BEGIN RSA PRIVATE KEY-----"\nhf_hub_download_with_retries_v2 = 1\n',
    "secrets.example.yaml": "db: changeme\n",
    "README.md": f"Set ghp_{'x' * 36} or AKIAIOSFODNN7EXAMPLE.",
}
COMMITTED = {"tests/server.key": pem("PRIVATE KEY"), "tests/.ssh/id_rsa": pem("PRIVATE KEY")}


@pytest.fixture(params=["with git", "without git"])
def kept(request, tmp_path):
    write(tmp_path / "shop", KEYS | OTHERS)
    if request.param == "without git":
        return set(OTHERS)
    commit(tmp_path / "shop", COMMITTED)
    return {*OTHERS, *COMMITTED}


async def test_a_checkout_is_without_untracked_keys_and_names_them(tmp_path, take, kept):
    checkout, tree = await take(tmp_path / "shop")
    assert set(tree.paths) == kept
    assert {warning.rpartition(": ")[2][:-1] for warning in checkout.warnings} == set(KEYS)


async def test_a_build_gets_an_untracked_key_only_by_copying_it_by_name(tmp_path, kept):
    text = "FROM debian\nCOPY . /src\nCOPY build.env /\nRUN chmod 600 /src/server.pem\n"
    folder, notices = write(tmp_path / "shop", {"Dockerfile": text, "build.env": ""}), []
    template = await Template.read(folder / "Dockerfile").screened(notices.append)
    with tarfile.open(fileobj=io.BytesIO(b"".join(template.context()) + bytes(1024))) as context:
        sent = {entry.name.removeprefix("./") for entry in context if entry.isfile()}
    assert sent == {*kept, "Dockerfile", "build.env"}
    assert {notice.split("'")[1] for notice in notices} == set(KEYS)


async def test_a_context_that_a_cluster_received_keeps_the_keys_that_were_committed(tmp_path):
    write(tmp_path, COMMITTED | {"Dockerfile": "FROM debian\nCOPY . /src\n", SCREENED: ""})
    sent = b"".join((await Template.read(tmp_path / "Dockerfile").screened(pytest.fail)).context())
    assert b"tests/server.key" in sent and SCREENED.encode() not in sent
