#!/usr/bin/env bash
# Sets up c-make. Run it as root, with the repository at /app.
set -euo pipefail
export DEBIAN_FRONTEND=noninteractive HOME=/home/tester
remember() { export "${@?}" && printf 'export %q\n' "$@" >>/etc/profile.d/heragent.sh; }
: >/etc/profile.d/heragent.sh
cd /app

# [system] base: common tools, and a user for the checks
apt-get update
apt-get install -y --no-install-recommends ca-certificates curl git passwd procps xz-utils
id tester 2>/dev/null || useradd --non-unique --uid 1000 --create-home --shell /bin/bash tester
git config --system safe.directory '*'

# [system] compilers: C and C++ sources
apt-get install -y --no-install-recommends build-essential pkgconf

# [project] compile: Makefile
make -j"$(nproc)"

# [project] install-build: Makefile
make install
ldconfig
