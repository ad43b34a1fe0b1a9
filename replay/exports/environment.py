"""The environment as a Docker build context, a dev container, or a script for EnvBench."""

import json
import re
import shlex
from collections import defaultdict

from ...events.reader import LogReader
from ...projections.check_script import HAND_OVER
from ...projections.exported import exported_scripts
from ...projections.run import Run
from ...projections.setup_script import ENV_FILE, SCRIPT_NAME, comment, folder_of, whole_script

Files = dict[str, bytes]
REPOSITORY = "repository"  # The folder of a build context that holds the checkout.
OURS = "/opt/heragent"

_REPIN_PYTHON = f"""\
#!/usr/bin/env bash
# Puts back the certified version of any Python package that has since been resolved otherwise.
set -euo pipefail
# shellcheck source=/dev/null
. {ENV_FILE}
python -m pip list --format=freeze --exclude-editable 2>/dev/null |
  awk -F== 'NR == FNR {{ pin[$1] = $2; next }} $1 in pin && pin[$1] != $2 {{ print $1 "==" pin[$1] }}' \\
    {OURS}/python.pins - |
  xargs -r python -m pip install --no-deps
"""


def public_base(run: Run) -> str:
    """Our bootstrapped Debian exists only in the engine that made it."""
    name = run.image.name if run.image else ""
    return name.replace("heragent-base:", "debian:")


def installed(run: Run, log: LogReader) -> dict[str, list[tuple[str, str]]]:
    """Names and versions, by the ecosystem that installed them."""
    found: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
    section = ""
    for line in log.load(run.inventory).decode(errors="replace").splitlines() if run.inventory else ():
        if line.startswith("# "):
            section = line[2:]
        elif pin := re.fullmatch(r"(\w[\w.+-]*)==(\w[\w.+:~!-]*)", line):
            found[section].append((pin[1], pin[2]))
    return found


def scripts_of(run: Run) -> Files:
    return {name: text.encode() for name, text in exported_scripts(run).items()}


def variables_of(run: Run) -> list[str]:
    """Dockerfile lines for the script's variables. Those that need a shell stay in the profile alone."""
    lines = [f"RUN echo '. {ENV_FILE}' >>/etc/bash.bashrc"]
    for step in run.script.steps:
        plain = {name: value for name, value in step.env.items() if not re.search(r"\$\(|[`\n]", value)}
        lines += [f"ENV {name}={json.dumps(value, ensure_ascii=False)}" for name, value in plain.items()]
    return [*lines, f"WORKDIR {json.dumps(shlex.split(folder_of(run.root))[0], ensure_ascii=False)}"]


def build_context(run: Run, log: LogReader, *more_lines: str) -> Files:
    """All but the checkout, which belongs in REPOSITORY."""
    pins = installed(run, log)
    preferences = (
        f"Package: {name}\nPin: version {number}\nPin-Priority: 1001\n" for name, number in pins["debian"]
    )
    ours = scripts_of(run) | {"debian.pins": "\n".join(preferences).encode()}
    lines = [
        comment(f"{run.name}, certified {run.standing.level} by HerAgent."),
        f"ARG BASE={public_base(run)}",
        "FROM $BASE",
        f"COPY heragent {OURS}",
        "# A version that Debian's archive has dropped gives way to its successor.",
        "COPY heragent/debian.pins /etc/apt/preferences.d/heragent",
        """RUN echo 'APT::Get::allow-downgrades "true";' >/etc/apt/apt.conf.d/90heragent""",
        f"COPY {REPOSITORY} /app",
        "# Packaging may have lost an empty folder that git needs.",
        "RUN find /app -name .git -type d -prune -exec mkdir -p {}/refs ';'",
        f"RUN bash {OURS}/{SCRIPT_NAME}",
    ]
    if pins["python"]:
        ours["python.pins"] = "".join(f"{name}=={number}\n" for name, number in pins["python"]).encode()
        ours["repin.sh"] = _REPIN_PYTHON.encode()
        lines.append(f"RUN bash {OURS}/repin.sh")
    lines += [*more_lines, *variables_of(run), f'CMD ["bash", "{OURS}/test.sh"]']
    return {"Dockerfile": "\n".join([*lines, ""]).encode()} | {
        f"heragent/{n}": data for n, data in ours.items()
    }


def devcontainer(run: Run) -> Files:
    """The image holds the toolchain. The project's own steps run on the live folder."""
    toolchain = whole_script(run.name, [step for step in run.script.steps if step.layer != "project"], "")
    dockerfile = [
        f"ARG BASE={public_base(run)}",
        "FROM $BASE",
        f"COPY . {OURS}",
        "WORKDIR /app",
        f"RUN bash {OURS}/toolchain.sh",
        *variables_of(run),
    ]
    settings = {
        "name": run.name,
        "build": {"dockerfile": "Dockerfile", "context": "."},
        "workspaceMount": "source=${localWorkspaceFolder},target=/app,type=bind",
        "workspaceFolder": "/app",
        "postCreateCommand": f"bash {OURS}/{SCRIPT_NAME} && bash {OURS}/hand_over.sh",
    }
    files = scripts_of(run) | {
        "toolchain.sh": toolchain.encode(),
        "hand_over.sh": f"{HAND_OVER}\nhand_over 0 /app\n".encode(),
        "Dockerfile": "\n".join([*dockerfile, ""]).encode(),
        "devcontainer.json": (json.dumps(settings, indent=2) + "\n").encode(),
    }
    return {f".devcontainer/{name}": data for name, data in files.items()}


def envbench_row(run: Run) -> dict[str, object]:
    """EnvBench sources the script in the checkout, so ours runs in a shell of its own, through a link."""
    script = f"""\
if [ "$(pwd -P)" != "$(realpath -m /app)" ]; then
  if [ -d /app ] && [ ! -L /app ]; then rmdir /app; fi
  ln -sfnT "$PWD" /app
fi
bash -c {shlex.quote(exported_scripts(run)[SCRIPT_NAME])} </dev/null
. {ENV_FILE}
"""
    return {
        "repository": repository_name(run),
        "revision": run.checkout and run.checkout.commit,
        "script": script,
    }


def repository_name(run: Run) -> str:
    """owner/repo, where there is one."""
    found = re.search(r"[:/]([^/:]+/[^/]+?)(?:\.git)?/?$", run.target.url or "")
    return found[1] if found and not (run.target.url or "").startswith(("/", "file:")) else run.name
