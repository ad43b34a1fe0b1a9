#!/usr/bin/env bash
# Sets up slugs. Run it as root, with the repository at /app.
set -euo pipefail
export DEBIAN_FRONTEND=noninteractive HOME=/home/tester
remember() { export "${@?}" && printf 'export %q\n' "$@" >>/etc/profile.d/heragent.sh; }
: >/etc/profile.d/heragent.sh
cd /app
unset VIRTUAL_ENV UV_NO_CACHE UV_COMPILE_BYTECODE UV_EXCLUDE_NEWER

# [system] base: common tools, and a user for the checks
apt-get update
apt-get install -y --no-install-recommends ca-certificates curl git passwd procps xz-utils
id tester 2>/dev/null || useradd --non-unique --uid 1000 --create-home --shell /bin/bash tester
git config --system safe.directory '*'

# [system] uv: uv installs Python packages, and starts the conda-forge installer
apt-get install -y --no-install-recommends python3-venv
python3 -m venv /opt/uv
/opt/uv/bin/pip install --quiet --no-cache-dir 'uv==0.13.*'
ln -sf /opt/uv/bin/uv /usr/local/bin/uv

# [toolchain] python: Python 3.11: no version is named
remember VIRTUAL_ENV=/opt/venv PATH="/opt/venv/bin:$PATH" UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1
(
XDG_CACHE_HOME=/var/cache uv run -q --directory / --no-cache -p /opt/uv --with 'py-rattler==0.30.*' - <<'PY'
import asyncio, os, rattler
found = rattler.solve(["conda-forge"], ["python=3.11"], virtual_packages=rattler.VirtualPackage.detect())
asyncio.run(rattler.install(asyncio.run(found), "/opt/python", execute_link_scripts=True, show_progress=False))
os._exit(0)
PY
/opt/python/bin/python -m venv /opt/venv
)

# [project] python-install: Python packages for pyproject.toml, as of the commit's date
remember UV_EXCLUDE_NEWER=2025-03-04T00:00:00Z
uv pip install -e . pytest pytest-timeout
