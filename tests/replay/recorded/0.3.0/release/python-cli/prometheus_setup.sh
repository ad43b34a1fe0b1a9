#!/usr/bin/env bash
# Sets up python-cli. Run it as root, with the repository at /app.
set -euo pipefail
export DEBIAN_FRONTEND=noninteractive HOME=/home/tester
remember() { export "${@?}" && printf 'export %q\n' "$@" >>/etc/profile.d/heragent.sh; }
: >/etc/profile.d/heragent.sh
cd /app
unset VIRTUAL_ENV UV_NO_CACHE UV_COMPILE_BYTECODE

# [system] base: common tools, and a user for the checks
apt-get update
apt-get install -y --no-install-recommends ca-certificates curl git passwd procps xz-utils
id tester 2>/dev/null || useradd --non-unique --uid 1000 --create-home --shell /bin/bash tester
git config --system safe.directory '*'

# [system] uv: uv installs Python packages and tools
apt-get install -y --no-install-recommends python3-venv
python3 -m venv /opt/uv
/opt/uv/bin/pip install --quiet --no-cache-dir 'uv==0.13.*'
ln -sf /opt/uv/bin/uv /usr/local/bin/uv

# [toolchain] python: Python 3.13: pyproject.toml requires >=3.10
remember VIRTUAL_ENV=/opt/venv PATH="/opt/venv/bin:$PATH" UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1
python3.13 -m venv /opt/venv

# [project] python-install: Python packages for pyproject.toml
uv pip install -e '.[test]' pytest-timeout

# [project] python-undeclared: imported, and not installed so far
uv pip install PyYAML
