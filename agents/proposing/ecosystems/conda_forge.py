"""Toolchains in versions that Debian does not carry, from the conda-forge channel."""

import json
from collections.abc import Iterable

from ....events.values import Step
from ..ecosystem import APT_INSTALL

# Worded alike for every project, so that all of them share its snapshot.
UV_STEP = Step(
    name="uv",
    layer="system",
    why="uv installs Python packages, and starts the conda-forge installer",
    command=f"{APT_INSTALL} python3-venv\n"
    "python3 -m venv /opt/uv\n"
    "/opt/uv/bin/pip install --quiet --no-cache-dir 'uv==0.13.*'\n"
    "ln -sf /opt/uv/bin/uv /usr/local/bin/uv",
)

# The cache stays out of the home folder, which changes owner before the checks. Starting in / keeps
# the project's own uv settings and modules out of it. The installer's threads can outlive its work and
# crash an interpreter that shuts down in the usual way.
_INSTALL = """\
XDG_CACHE_HOME=/var/cache uv run -q --directory / --no-cache -p /opt/uv --with 'py-rattler==0.30.*' - <<'PY'
import asyncio, os, rattler
found = rattler.solve(["conda-forge"], {specs}, virtual_packages=rattler.VirtualPackage.detect())
asyncio.run(rattler.install(asyncio.run(found), {prefix}, execute_link_scripts=True, show_progress=False))
os._exit(0)
PY"""


def install_command(specs: Iterable[str], prefix: str) -> str:
    """Make `prefix` hold exactly these conda packages and what they need. Needs `UV_STEP`."""
    return _INSTALL.format(specs=json.dumps(list(specs)), prefix=json.dumps(prefix))


def toolchain_step(name: str, specs: Iterable[str], why: str, prefix: str) -> tuple[Step, ...]:
    """Steps that install match specs such as `nodejs=18` into `prefix`, and put it first on PATH.

    `UV_STEP` comes first, and the toolchain's own step last.
    """
    env = {"PATH": f"{prefix}/bin:$PATH"}
    return UV_STEP, Step(
        name=name, layer="toolchain", command=install_command(specs, prefix), why=why, env=env
    )
