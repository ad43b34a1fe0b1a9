"""Which Node.js to install.

It always comes from conda-forge. Debian's npm brings hundreds of modules that its Node.js then
finds for every project, which would hide a missing dependency.
"""

import re

from .....reading.node.manifest import MANIFEST
from .....reading.repository import Repository, once, table
from .....reading.versions import Asked, commit_day, npm_allows, numbers, pinned, tested
from ...plan import Toolchain, command

PREFIX = "/opt/node"
# Series with long-term support and the day it began, in order of preference.
_SERIES = {
    22: "2024-10-29",
    20: "2023-10-24",
    24: "2025-10-28",
    18: "2022-10-25",
    16: "2021-10-26",
    14: "2020-10-27",
    12: "2019-10-21",
    10: "0",
}
_CODE_NAMES = {
    "dubnium": 10, "erbium": 12, "fermium": 14, "gallium": 16, "hydrogen": 18, "iron": 20,
    "jod": 22, "krypton": 24,
}  # fmt: skip


@once
def node_version(repo: Repository) -> Asked:
    manifest = repo.json(MANIFEST)
    engines = str(table(manifest, "engines").get("node", ""))
    volta = numbers(str(table(manifest, "volta").get("node", "")))
    pin = pinned(repo, "node|nodejs", ".nvmrc", ".node-version") or (Asked(volta, "volta") if volta else None)
    alias = re.match(r"\s*lts/([a-z]+)", repo.text(".nvmrc") or repo.top.text(".nvmrc"), re.IGNORECASE)
    if alias:  # An unknown name is one of the oldest.
        pin = Asked((_CODE_NAMES.get(alias[1].lower(), 0),), ".nvmrc")
    if pin:
        major = max(pin.version[0], min(_SERIES))
        return Asked((major + major % 2,), pin.why)
    allowed = [major for major in _SERIES if npm_allows(engines, (major,))]
    in_ci = {asked.version[0]: asked.why for asked in tested(repo, "node-version", "node_version", "node_js")}
    for major in allowed:
        if major in in_ci:
            return Asked((major,), in_ci[major])
    of_its_time = [major for major in allowed if _SERIES[major] <= commit_day(repo)]
    major = (of_its_time or sorted(allowed) or [*numbers(engines), 22])[0]
    return Asked((max(major, min(_SERIES)),), "engines in package.json" if engines else "the commit's date")


def toolchain(asked: Asked) -> Toolchain:
    major = asked.version[0]
    # Native add-ons take their headers from here rather than from the network.
    env = {"npm_config_nodedir": PREFIX} | ({"npm_config_unsafe_perm": "true"} if major < 15 else {})
    why = f"{asked.why}: Node.js {major}"
    then = (command("npm install --global npm@6"),) * (major < 10)  # Its own has neither `ci` nor `--before`.
    # conda-forge also builds old series against OpenSSL 3, which lacks the hashes that their bundlers use.
    conda = (*["openssl<3"] * (major <= 16), f"nodejs={major}")
    return Toolchain(name="node", why=why, version=str(major), conda=conda, then=then, env=env)


def for_add_ons(major: int) -> list[Toolchain]:
    """Returns the Python for an old Node.js, whose node-gyp does not run under today's."""
    version, name = "2.7" if major < 12 else "3.10", "gyp-python"
    env = {"PATH": "$PATH", "npm_config_python": f"/opt/{name}/bin/python"}
    why = f"node-gyp of Node.js {major} needs Python {version}"
    return [Toolchain(name=name, why=why, conda=(f"python={version}",), env=env)] * (major < 20)
