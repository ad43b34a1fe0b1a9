"""Other engines than the private one, each in network and mount namespaces of its own.

There an engine makes its bridge and firewall rules as it would on a user's machine, and the host's stay
as they are.
"""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from filelock import lock_descriptor
from heragent.runtime.adapters.docker import bootstrap, host
from heragent.runtime.adapters.docker.private import listens

from . import missing
from .docker import in_own_loop

TOOLS = Path("/var/cache/heragent-tests")  # A rootless engine must be able to read its programs.
NOBODY = 65534
START_SECONDS = 120
_CONDA = """
import asyncio, os, sys, rattler
async def main():
    machine = rattler.VirtualPackage.detect()
    found = await rattler.solve(["conda-forge"], sys.argv[2:], virtual_packages=machine)
    await rattler.install(found, sys.argv[1], show_progress=False)
asyncio.run(main())
os._exit(0)  # Its native threads may still be running, and need not survive the interpreter's shutdown.
"""
_ISOLATED = """
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /dev/shm
mount --make-rshared /
touch "$FOLDER/isolated"
until [ -e /proc/sys/net/ipv4/conf/tap0 ] && grep -q tap0 /proc/net/route; do sleep 0.05; done
"""
_DOCKER = """
containerd --config "$FOLDER/containerd.toml" --root "$FOLDER/containerd" &
until [ -S /run/containerd/containerd.sock ]; do sleep 0.05; done
dockerd --config-file "$FOLDER/daemon.json" --containerd /run/containerd/containerd.sock \\
  --data-root "$FOLDER/data" --host "unix://$FOLDER/engine.sock" --group root
"""
_PODMAN = 'podman system service --time 0 "unix://$FOLDER/engine.sock"'
_AS_NOBODY = f"""
echo nobody:200000:65536 >/run/subids
mount --bind /run/subids /etc/subuid
mount --bind /run/subids /etc/subgid
mknod -m 666 /run/tun c 10 200
mount --bind /run/tun /dev/net/tun
install -d -o {NOBODY} -m 700 /run/user/{NOBODY}
chown -R {NOBODY}:{NOBODY} "$FOLDER"
export XDG_RUNTIME_DIR=/run/user/{NOBODY} USER=nobody
# A change of user would clear the signal that ends the engine with its parent.
setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups --pdeathsig keep """


class Running(NamedTuple):
    kind: str
    folder: Path
    pid: int

    @property
    def url(self):
        return f"unix://{self.folder}/engine.sock"

    @property
    def beside(self):
        """The start of a command that shares the engine's loopback address."""
        return ["nsenter", "--net", "--target", str(self.pid)]


def _call(*words, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert done.returncode == 0, f"exit status {done.returncode}\n{done.stdout}{done.stderr}"


def _unpack_debian(folder, *packages):
    """Debian 13's builds, whatever this machine's release is. Nothing is installed."""
    state = folder / "apt"
    (state / "lists/partial").mkdir(parents=True)
    [mirror] = in_own_loop(bootstrap.host_mirror)
    keys = "/usr/share/keyrings/debian-archive-keyring.gpg"
    (state / "sources.list").write_text(f"deb [signed-by={keys}] {mirror} trixie main\n")
    (state / "status").touch()
    settings = {
        "Etc::SourceList": state / "sources.list",
        "Etc::SourceParts": "-",
        "State::Lists": state / "lists",
        "State::Status": state / "status",
        "Cache": state,
    }
    apt = ["apt-get", *(f"-oDir::{name}={value}" for name, value in settings.items())]
    _call(*apt, "update")
    _call(*apt, "download", *packages, cwd=state)
    for package in state.glob("*.deb"):
        _call("dpkg", "-x", package, folder)
    shutil.rmtree(state)


def _unpack_conda(folder, *packages):
    with tempfile.TemporaryDirectory() as library:
        _call(sys.executable, "-m", "pip", "install", "--target", library, "py-rattler")
        _call(sys.executable, "-c", _CONDA, folder, *packages, env=os.environ | {"PYTHONPATH": library})


def _make_certificate(folder):
    folder.mkdir()
    subject = ("-subj", "/CN=tests", "-addext", "subjectAltName=IP:127.0.0.1", "-days", 3650)
    files = ("-keyout", folder / "key.pem", "-out", folder / "cert.pem")
    _call("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject, *files)


_TOOLS = {
    "docker": lambda folder: _unpack_debian(folder, "docker.io", "containerd", "docker-cli", "docker-buildx"),
    "registry": lambda folder: _unpack_debian(folder, "docker-registry"),
    "podman": lambda folder: _unpack_conda(folder, "podman 5.*"),
    # Harbor needs a newer Python and a newer Compose than Debian 12 has.
    "harbor": lambda folder: _unpack_conda(folder, "python 3.12.*", "docker-cli", "docker-compose"),
    "certificate": _make_certificate,
}


def tool(name):
    """Its folder, which is filled once."""
    folder = TOOLS / name
    TOOLS.mkdir(exist_ok=True)
    with (TOOLS / f"{name}.lock").open("w") as lock:
        lock_descriptor(lock.fileno())
        if not (folder / "whole").exists():
            shutil.rmtree(folder, ignore_errors=True)
            _TOOLS[name](folder)
            (folder / "whole").touch()
    return folder


def _docker(folder, kind):
    features = {"containerd-snapshotter": kind == "docker-containerd"}
    (folder / "daemon.json").write_text(json.dumps({"features": features}))
    (folder / "containerd.toml").write_text('version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri"]\n')
    programs = tool("docker") / "usr"
    return _DOCKER, {"PATH": f"{programs}/sbin:{programs}/bin:/usr/sbin:/usr/bin"}


def _podman(folder, kind):
    programs, settings = tool("podman"), folder / ".config/containers"
    settings.mkdir(parents=True)
    helpers = [str(programs / place) for place in ("bin", "lib/podman", "libexec/podman")]
    (settings / "policy.json").write_text('{"default": [{"type": "insecureAcceptAnything"}]}')
    (settings / "storage.conf").write_text(
        f'[storage]\ndriver = "overlay"\ngraphroot = "{folder}/data"\nrunroot = "{folder}/run"\n'
    )
    # As root, a build asks for a million open files, and root cannot raise its limits on every machine.
    (settings / "containers.conf").write_text(f"""\
[containers]
default_ulimits = ["nofile=4096:4096", "nproc=8192:8192"]
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
runtime = "runc"
helper_binaries_dir = {json.dumps(helpers)}
conmon_path = ["{programs}/bin/conmon"]
[network]
network_config_dir = "{folder}/networks"
default_rootless_network_cmd = "slirp4netns"
""")
    variables = {
        "PATH": f"{programs}/bin:/usr/sbin:/usr/bin",
        "CONTAINERS_CONF": str(settings / "containers.conf"),
        "CONTAINERS_STORAGE_CONF": str(settings / "storage.conf"),
        "SSL_CERT_FILE": str(tool("certificate") / "cert.pem"),
    }
    return _AS_NOBODY * (kind == "podman-rootless") + _PODMAN, variables


def wait_for(condition, log):
    deadline = time.monotonic() + START_SECONDS
    while not condition():
        assert time.monotonic() < deadline, log.read_text()
        time.sleep(0.05)


@contextlib.contextmanager
def running(kind):
    """`kind` is "docker", "docker-containerd", "podman" or "podman-rootless"."""
    for need in ("slirp4netns", "iptables", "newuidmap"):
        if not host.is_linux_root() or not host.program(need):
            missing(f"{need} with root on Linux, which another engine needs,")
    folder = Path(tempfile.mkdtemp(prefix="heragent-"))
    script, variables = (_docker if kind.startswith("docker") else _podman)(folder, kind)
    variables |= {"FOLDER": str(folder), "HOME": str(folder)}
    log = folder / "log"
    with log.open("w") as said, contextlib.ExitStack() as stack:
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        # With process ids of their own, all of an engine's helpers and containers end when it does.
        alone = ["unshare", "--net", "--mount", "--pid", "--mount-proc", "--kill-child", "bash", "-ec"]
        engine = subprocess.Popen(
            [*alone, _ISOLATED + script], env=variables, cwd=folder, stdout=said, stderr=said
        )
        stack.callback(_end, engine)
        wait_for((folder / "isolated").exists, log)
        link = [
            "slirp4netns",
            "--configure",
            "--mtu=65520",
            "--disable-host-loopback",
            str(engine.pid),
            "tap0",
        ]
        stack.callback(_end, subprocess.Popen(link, stdout=said, stderr=said))
        wait_for(lambda: listens(folder / "engine.sock") or engine.poll() is not None, log)
        assert engine.poll() is None, log.read_text()
        yield Running(kind, folder, engine.pid)


def _end(process):
    process.send_signal(signal.SIGKILL)
    process.wait()
