"""The private engine's network. Link-local addresses are judged by their routes, and are sent nothing."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import threading

import anyio
import pytest
from heragent.events.errors import Interrupted
from heragent.runtime.adapters.docker import endpoints, host
from heragent.runtime.adapters.docker.docker import open_sandbox
from heragent.runtime.adapters.docker.endpoints import Endpoint
from heragent.runtime.adapters.docker.network import reach_registry
from heragent.runtime.adapters.docker.passthrough import read_passthrough
from heragent.runtime.adapters.docker.private import PrivateEngine
from support.cli import project
from support.engine_contract import container_when, route_to
from support.sandbox_contract import harness_on, new_key

pytestmark = pytest.mark.anyio
docker = pytest.mark.docker
GATEWAY = "198.51.100.2"  # This is the address that slirp4netns would otherwise give the host's loopback.


@contextlib.contextmanager
def greeter():
    """Yields the port of a server on the host's loopback, which says hello to each client."""

    def greet(server):
        with contextlib.suppress(OSError):
            while True:
                with server.accept()[0] as client:
                    client.sendall(b"hello\n")

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=greet, args=(server,), daemon=True).start()
        yield server.getsockname()[1]
        server.shutdown(socket.SHUT_RDWR)


def hear(port, address="127.0.0.1"):
    return f"timeout 5 bash -c 'cat </dev/tcp/{address}/{port}' 2>/dev/null | grep . || echo nothing"


async def heard(harness, *commands, **job):
    return (await harness.run("\n".join(commands), network=True, **job)).output.decode().split()


async def test_only_the_ports_of_proxies_and_indexes_on_local_addresses_are_relayed(tmp_path):
    settings = {
        "http_proxy": "127.0.0.1:3128",
        "all_proxy": "socks5h://127.0.0.2",
        "https_proxy": "http://me:word@127.0.0.1:1",
        "no_proxy": "localhost,127.0.0.1,169.254.169.254",
        "PIP_TRUSTED_HOST": "127.0.0.1",
        "PIP_EXTRA_INDEX_URL": "https://127.0.0.1/simple http://203.0.113.1:81 file:///a http://127.0.0.1:x",
        "GOPROXY": "http://0.0.0.0:3000|http://localhost:3001,direct",
    }
    found = await endpoints.unreachable(read_passthrough(settings, tmp_path).endpoints())
    assert found - {("::1", 3001)} == {
        ("127.0.0.2", 1080),
        *(("127.0.0.1", port) for port in (3128, 443, 3000, 3001)),
    }


def test_a_resolver_is_relayed_only_if_it_has_no_route(tmp_path, monkeypatch):
    monkeypatch.setattr(endpoints, "RESOLVER_SETTINGS", settings := tmp_path / "resolv.conf")
    settings.write_text(
        "nameserver 127.0.0.53\nnameserver 10.0.0.2\nnameserver 169.254.0.9\n#nameserver 127.0.0.2"
    )
    assert endpoints.unreachable_resolvers() == {Endpoint("127.0.0.53", 53), Endpoint("169.254.0.9", 53)}


@docker
async def test_a_step_reaches_the_mirror_and_of_loopback_only_the_users_index(own, own_options, monkeypatch):
    with greeter() as index, greeter() as other:
        assert await heard(own, hear(index), hear(index, GATEWAY)) == ["nothing"] * 2
        with monkeypatch.context() as patch:
            patch.setenv("PIP_INDEX_URL", f"http://localhost:{index}/simple")
            async with harness_on(open_sandbox(own_options)) as named:
                assert await heard(named, hear(index, "localhost"), hear(other)) == ["hello", "nothing"]
                assert (await named.run(hear(index), network=False)).output == b"nothing\n"
        async with harness_on(open_sandbox(own_options)) as later:
            await reach_registry(later.sandbox.engine_url, f"127.0.0.1:{other}/image")
            assert await heard(later, hear(index), hear(other)) == ["nothing"] * 2
    fetched = await own.run("apt-get update --error-on=any", network=True)
    assert fetched.exit_code == 0, fetched.output


@docker
async def test_the_router_has_no_way_to_a_link_local_address_even_for_raw_packets(own, own_options):
    router = PrivateEngine(own_options.home).network.router
    forwarded = "{} from 198.51.100.130 iif inside".format
    assert "dev tap0" in route_to(forwarded("203.0.113.7"), router)
    assert "dev tap0" in route_to(forwarded("198.51.100.3") + " ipproto udp dport 53", router)
    for address in ("169.254.1.7", "127.0.0.1", "0.0.0.0", "198.51.100.3 ipproto tcp dport 80"):
        assert "tap0" not in route_to(forwarded(address), router), address
    listing = ["nsenter", f"--net={router}", "ip", "-6", "route", "show", "table", "all"]
    assert b"tap0" not in subprocess.check_output(listing, env=host.environment())


@docker
@pytest.mark.full
@pytest.mark.parametrize("flag", ["", "--mount=type=tmpfs,target=/scratch"], ids=["classic", "buildkit"])
async def test_a_build_reaches_the_mirror_and_not_loopback(own, tmp_path, flag):
    with greeter() as port:
        text = f"FROM debian:trixie\nRUN {flag} apt-get update --error-on=any && ({hear(port)}) >/heard\n"
        image = await own.sandbox.prepare(None, str(project(tmp_path, {"Dockerfile": text}) / "Dockerfile"))
    assert await heard(own, "cat /heard", image=image.id) == ["nothing"]


@docker
@pytest.mark.full
async def test_the_documented_docker_run_reaches_the_mirror_and_not_loopback(own):
    with greeter() as port:
        script = f"apt-get update -qq --error-on=any && {hear(port)}"
        run = ["docker", "run", "--rm", "--network", "host", "heragent-base:trixie", "bash", "-c", script]
        done = await anyio.run_process(run, env=os.environ | {"DOCKER_HOST": own.sandbox.engine_url})
    assert done.stdout == b"nothing\n"


@docker
async def test_a_step_that_loses_the_network_is_not_believed_and_the_network_comes_back(own, own_options):
    job = own.job("until [ -e /go ]; do sleep 0.1; done", network=True, snapshot=new_key())

    async def cut():
        container = await container_when(own, job, "running")
        os.kill(PrivateEngine(own_options.home).pid("slirp4netns"), signal.SIGKILL)
        await (await container.api.containers.container(container.name).exec(["touch", "/go"])).start(
            detach=True
        )

    async with anyio.create_task_group() as group:
        group.start_soon(cut)
        with pytest.raises(Interrupted, match="network failed"):
            await own.sandbox.run(job)
    assert not await own.sandbox.has(job.snapshot)
    again = await own.run("apt-get update --error-on=any", name=job.name, network=True)
    assert again.exit_code == 0, again.output


ON_A_HOST_WITH_A_LOCAL_RESOLVER = """
import anyio, socket, sys, threading
from heragent.runtime.adapters.docker.docker import open_sandbox
from support.docker import own_engine
from support.sandbox_contract import harness_on

resolver = socket.socket(type=socket.SOCK_DGRAM)
resolver.bind(("127.0.0.53", 53))

def answer():
    while True:
        question, asker = resolver.recvfrom(512)
        is_ours = b"mirror" in question and question[-3] == 1
        record = bytes.fromhex("c00c 0001 0001 0000003c 0004 cb007107") * is_ours
        head = question[:2] + bytes([0x81, 0x80, 0, 1, 0, is_ours, 0, 0, 0, 0])
        resolver.sendto(head + question[12:] + record, asker)

async def main(options):
    async with harness_on(open_sandbox(options)) as harness:
        in_step = await harness.run("getent hosts mirror.test", network=True)
        inside = (await harness.sandbox.engine()).private_network.inside
        for_engine = await anyio.run_process([*inside, "getent", "hosts", "mirror.test"])
        print(in_step.output.split()[0].decode(), for_engine.stdout.split()[0].decode())

threading.Thread(target=answer, daemon=True).start()
with own_engine() as options:
    anyio.run(main, options)
"""


@docker
@pytest.mark.full
def test_names_resolve_through_a_resolver_on_the_hosts_loopback(tmp_path, own_options):
    (tmp_path / "resolv.conf").write_text("nameserver 127.0.0.53\n")
    start = f'ip link set lo up && mount --bind {tmp_path}/resolv.conf /etc/resolv.conf && exec "$@"'
    program = [sys.executable, "-c", ON_A_HOST_WITH_A_LOCAL_RESOLVER]
    done = subprocess.run(
        ["unshare", "--net", "--mount", "sh", "-c", start, "sh", *program],
        env=host.environment() | {"PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        text=True,
    )
    assert done.stdout.split() == ["203.0.113.7"] * 2, done.stderr
