"""A real scheduler and two Dask workers, each with an engine of its own, all on loopback."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from heragent.events.commands import CommandRequested
from heragent.events.errors import BadInput
from heragent.events.reader import LogReader
from heragent.events.run import RequestInterrupted
from heragent.replay.outputs import runs_in
from heragent.runtime.adapters import choosing
from heragent.runtime.adapters.cluster import sandbox as cluster_sandbox
from heragent.runtime.inputs.settings import load_settings
from support.cli import HERAGENT, OFFLINE, TOP, environment, heragent, project, set_up
from support.docker import own_engine
from support.sandbox_contract import harness_on
from support.scripted import events_in
from support.shell_contract import ShellContract

DASK = str(Path(sys.executable).with_name("dask"))
CHECKS = [
    "--test-command",
    "sleep 8 && ./greet.sh test | grep -q hello",
    "--run-command",
    "./greet.sh you | grep hello",
]
LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--no-nanny"]
GREETINGS = {"one": "hello", "two": "hello", "three": "goodbye"}


def until(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.1)
    raise AssertionError("it never happened")


@contextlib.contextmanager
def process(*words, **options):
    with subprocess.Popen(list(map(str, words)), stdout=subprocess.DEVNULL, **options) as started:
        try:
            yield started
        finally:
            started.kill()


def certificates(folder):
    subprocess.run([TOP / "scripts/cluster-certificates", folder], check=True)
    files = {"CA_FILE": "ca.pem", "CERT": "cert.pem", "KEY": "key.pem"}
    return {f"HERAGENT_CLUSTER_{name}": str(folder / file) for name, file in files.items()}


def tls_flags(folder):
    return [
        "--tls-ca-file",
        folder / "ca.pem",
        "--tls-cert",
        folder / "cert.pem",
        "--tls-key",
        folder / "key.pem",
    ]


@pytest.fixture
def scheduler(tmp_path):
    with scheduling(tmp_path) as found:
        yield found


@contextlib.contextmanager
def scheduling(tmp_path):
    """Yields a scheduler's address, and the settings of one who may use it."""
    settings = certificates(tmp_path / "tls")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"tls://127.0.0.1:{free.getsockname()[1]}"
    quiet = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", tmp_path / "up.json"]
    with process(DASK, "scheduler", "--host", address, *tls_flags(tmp_path / "tls"), *quiet, cwd=tmp_path):
        until((tmp_path / "up.json").exists)
        yield address, settings


def suites_in_flight(batch):
    with contextlib.suppress(BadInput), LogReader(batch) as log:
        requests = [request for run in runs_in(log) for request in run.open.values()]
        return [
            one
            for one in requests
            if isinstance(one, CommandRequested) and one.check and one.check.kind == "unit"
        ]
    return []


def verdicts(results):
    return {
        name: [level["verdict"] for level in result["levels"].values()] for name, result in results.items()
    }


@pytest.mark.docker
def test_a_batch_survives_the_loss_of_a_machine_and_then_of_the_coordinator(tmp_path, scheduler):
    address, settings = scheduler
    for name, word in GREETINGS.items():
        project(tmp_path / name, {"greet.sh": f'#!/bin/sh\necho "{word}, $1, from {name}"\n'})
    batch, common = tmp_path / "spread", [*OFFLINE, "--cluster", address, "-w", "2", "--require", "none"]
    with contextlib.ExitStack() as stack:
        homes = [stack.enter_context(own_engine()).home for _ in range(2)]
        workers = [
            stack.enter_context(
                process(
                    DASK,
                    "worker",
                    address,
                    *tls_flags(tmp_path / "tls"),
                    *LOCAL,
                    env=os.environ | {"HERAGENT_HOME": str(home)},
                )
            )
            for home in homes
        ]
        until(lambda: machines_of(address, settings) == 2)
        words = [*HERAGENT, "run", *GREETINGS, *CHECKS, *common, "--out", batch]
        with process(*words, cwd=tmp_path, env=environment(tmp_path, **settings)) as coordinator:
            # The first two runs go one to each machine, and a machine is sent the tree for the first check.
            until(
                lambda: (
                    coordinator.poll() is not None
                    or all(any(home.glob("parcels/*/*/whole")) for home in homes)
                )
            )
            workers[0].kill()

            def loss_is_logged():
                return any("was lost" in one.reason for one in events_in(batch, RequestInterrupted))

            until(lambda: coordinator.poll() is not None or loss_is_logged())
            assert loss_is_logged()
            until(lambda: coordinator.poll() is not None or suites_in_flight(batch))
            assert coordinator.poll() is None
        resumed = heragent(tmp_path, "resume", batch, *common, "--json", **settings)
        assert resumed.returncode == 0, resumed.stderr
    alone = set_up(tmp_path, *GREETINGS, *CHECKS)
    assert verdicts(json.loads(resumed.stdout)) == verdicts(alone)
    assert [result["level"] for result in alone.values()] == ["runnable", "runnable", "none"]
    assert heragent(tmp_path, "audit", batch).returncode == 0


def machines_of(address, settings):
    from distributed import Client, Security

    ca, cert, key = settings.values()
    security = Security(tls_ca_file=ca, tls_client_cert=cert, tls_client_key=key, require_encryption=True)
    with Client(address, security=security, set_as_default=False) as client:
        return len(client.nthreads())


def test_a_cluster_without_mutual_tls_is_refused_before_any_work(tmp_path):
    for address, cause in [
        ("tcp://127.0.0.1:1", "tls://"),
        ("tls://127.0.0.1:1", "HERAGENT_CLUSTER_CA_FILE"),
    ]:
        done = heragent(tmp_path, "run", "a/b", "--cluster", address)
        assert (done.returncode, cause in done.stderr) == (2, True)


@pytest.mark.full
def test_a_certificate_from_another_authority_is_not_let_in(tmp_path, scheduler):
    address, settings = scheduler
    stranger = certificates(tmp_path / "other") | {
        "HERAGENT_CLUSTER_CA_FILE": settings["HERAGENT_CLUSTER_CA_FILE"]
    }
    project(tmp_path / "one", {"greet.sh": "#!/bin/sh\n"})
    done = heragent(tmp_path, "run", "one", "--cluster", address, **stranger)
    assert (done.returncode, "cannot connect to the scheduler" in done.stderr) == (3, True)


@pytest.fixture(scope="module")
def one_machine(tmp_path_factory):
    """The host of a cluster whose one Dask worker uses the tests' shared engine."""
    folder = tmp_path_factory.mktemp("cluster")
    with (
        scheduling(folder) as (address, settings),
        process(DASK, "worker", address, *tls_flags(folder / "tls"), *LOCAL),
    ):
        until(lambda: machines_of(address, settings) == 1)
        yield choosing.Host(
            settings=load_settings({}, settings, folder), cluster=address, pull=False, install_engine=True
        )


@pytest.mark.docker
@pytest.mark.full
@pytest.mark.anyio
class TestLastingContainers(ShellContract):
    @pytest.fixture
    def open_sandbox(self, one_machine, monkeypatch):
        monkeypatch.setattr(cluster_sandbox, "LEASE_SECONDS", 4)
        return lambda: choosing._open_sandbox(one_machine, "docker")

    @pytest.fixture
    async def harness(self, open_sandbox):
        async with harness_on(open_sandbox()) as harness:
            yield harness

    @pytest.fixture
    def limited(self):
        """The shared engine has limits."""
