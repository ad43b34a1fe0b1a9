"""routes.pl, in a network namespace that leads nowhere. The kernel is only asked for routes."""

import subprocess

import pytest
from heragent.runtime.adapters.docker import host
from support import missing
from support.cli import TOP

PROGRAM = TOP / "runtime/adapters/docker/routes.pl"
BRIDGED = """
ip link add eth0 up type veth peer name other && ip link set other up
ip address add 203.0.113.2/24 dev eth0 && ip route add default via 203.0.113.1
"""


@pytest.fixture
def routed(tmp_path):
    if not host.is_linux_root() or not host.program("ip"):
        missing("iproute2 with root on Linux")
    (tmp_path / "resolv.conf").write_text("nameserver 169.254.0.53\n")

    def run(start, *destinations):
        """Returns the destinations that have a route."""
        lines = [f"mount --bind {tmp_path}/resolv.conf /etc/resolv.conf; ip link set lo up", start]
        lines += [f"! ip route get {one} &>/dev/null || echo {one}" for one in destinations]
        command = ["unshare", "--net", "--mount", "bash", "-ec", "\n".join(lines)]
        return subprocess.check_output(command, env=host.environment(), text=True).splitlines()

    return run


def test_the_fence_closes_link_local_addresses_but_for_the_resolver_and_a_named_port(routed):
    kept = ["198.51.100.7", "169.254.0.53 ipproto udp dport 53", "169.254.1.2 ipproto tcp dport 3128"]
    closed = [
        "169.254.9.9",
        "169.254.0.53 ipproto tcp dport 80",
        "169.254.1.2 ipproto tcp dport 80",
        "fe80::7 oif eth0 ipproto tcp",
    ]
    assert routed(BRIDGED, *kept, *closed) == kept + closed
    fence = f"{BRIDGED}perl {PROGRAM} fence 169.254.1.2:3128 -- echo 'it ran' -- on"
    assert routed(fence, *kept, *closed) == ["it ran -- on", *kept]


def test_nowhere_gives_only_udp_a_route_and_leaves_a_real_network_alone(routed):
    udp, tcp = "198.51.100.7 ipproto udp", "198.51.100.7 ipproto tcp"
    assert routed(f"perl {PROGRAM} nowhere", udp, tcp) == [udp]
    assert routed(f"{BRIDGED}perl {PROGRAM} nowhere", udp, tcp) == [udp, tcp]
