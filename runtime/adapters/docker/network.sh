#!/bin/bash
# Makes the private engine's two network namespaces on the host, and changes nothing in the host's own.
#
#   engine (eth0) -- (inside) router (tap0) -- slirp4netns -- the host's sockets
#
# The routes that matter are the router's, where no container runs. They therefore also hold against an image
# build, whose commands may write raw packets. The router has no IPv6, and forwards nothing to a loopback address.
#
# Usage: network.sh ENGINE_FILE ROUTER_FILE SUBNET
# The namespaces are mounted on the two files. SUBNET is the first three numbers of a /24.
set -euo pipefail
engine=$1 router=$2 subnet=$3

# Sets a kernel parameter under /proc/sys/net in one namespace.
set_in() { nsenter --net="$1" tee "/proc/sys/net/$2" <<<"$3" >/dev/null; }

for namespace in "$engine" "$router"; do
  touch "$namespace"
  unshare --net="$namespace" ip link set lo up
  [[ ! -d /proc/sys/net/ipv6 ]] || set_in "$namespace" ipv6/conf/default/disable_ipv6 1
done

# The tap device is persistent, so that a new slirp4netns can take the place of one that died. The rules
# are for older versions of it, which pass any port of the address .3 on to the machine of the host's resolver.
nsenter --net="$router" ip -batch - <<END
route add prohibit 169.254.0.0/16
tuntap add tap0 mode tap
link set tap0 mtu 65520 up
address add $subnet.100/24 dev tap0
route add default via $subnet.2
rule add priority 100 to $subnet.3 dport 53 table main
rule add priority 101 to $subnet.3 prohibit
link add inside mtu 65520 up type veth peer name eth0 mtu 65520 netns $engine
address add $subnet.129/30 dev inside
END
set_in "$router" ipv4/ip_forward 1
set_in "$router" ipv4/conf/tap0/proxy_arp 1
set_in "$router" ipv4/neigh/tap0/proxy_delay 0

# The prohibition is repeated here so that an ordinary program is refused at once.
nsenter --net="$engine" ip -batch - <<END
route add prohibit 169.254.0.0/16
link set eth0 up
address add $subnet.130/30 dev eth0
route add default via $subnet.129
END
