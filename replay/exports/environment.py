"""The environment as a Docker build context, a dev container, or a script for EnvBench."""

import json
import os
import re
import shlex
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from ...events.environment import Environment
from ...events.values import Target
from ...projections.check_script import HAND_OVER
from ...projections.setup_script import ENV_FILE, HOME, SCRIPT_NAME, comment, folder_of, whole_script

Files = dict[str, bytes]
REPOSITORY = "repository"  # The folder of a build context that holds the checkout.
OURS = "/opt/heragent"
_LINK = 'mkdir -p "${2%/*}" && ln -s -- "$1" "$2"'


def public_base(environment: Environment) -> str:
    """Returns a public name for the base image, since our own Debian exists only where it was made."""
    return environment.image.name.replace("heragent-base:", "debian:")


def installed(environment: Environment) -> dict[str, list[tuple[str, str]]]:
    """Returns names and versions, by the ecosystem that installed them."""
    found: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
    section = ""
    for line in environment.pins.splitlines():
        if line.startswith("# "):
            section = line[2:]
        elif pin := re.fullmatch(r"(\w[\w.+-]*)==(\w[\w.+:~!-]*)", line):
            found[section].append((pin[1], pin[2]))
    return found


def scripts_of(environment: Environment) -> Files:
    return {name: text.encode() for name, text in environment.scripts.items()}


def variables_of(environment: Environment) -> list[str]:
    """Returns Dockerfile lines for the script's variables, but for those that need a shell."""
    # The set-up left its caches in this home, and later variables may be made from it.
    lines = [f"RUN echo '. {ENV_FILE}' >>/etc/bash.bashrc", f"ENV HOME={HOME}"]
    for step in environment.steps:
        plain = {name: value for name, value in step.env.items() if not re.search(r"\$\(|[`\n]", value)}
        lines += [f"ENV {name}={json.dumps(value, ensure_ascii=False)}" for name, value in plain.items()]
    return [*lines, f"WORKDIR {json.dumps(shlex.split(folder_of(environment.root))[0], ensure_ascii=False)}"]


def build_context(
    environment: Environment, *more_lines: str, links: Mapping[str, str] | None = None
) -> Files:
    """Returns every file but the checkout, which belongs in REPOSITORY.

    `links` are the paths and targets of the symbolic links that the checkout comes without.
    """
    pins = installed(environment)
    preferences = (
        f"Package: {name}\nPin: version {number}\nPin-Priority: 1001\n" for name, number in pins["debian"]
    )
    ours = scripts_of(environment) | {"debian.pins": "\n".join(preferences).encode()}
    if links:
        ours["links"] = b"".join(os.fsencode(f"{target}\0/app/{path}\0") for path, target in links.items())
    lines = [
        comment(f"{environment.name}, certified {environment.level} by HerAgent."),
        f"ARG BASE={public_base(environment)}",
        "FROM $BASE",
        f"COPY heragent {OURS}",
        "# A version that Debian's archive has dropped gives way to its successor.",
        "COPY heragent/debian.pins /etc/apt/preferences.d/heragent",
        """RUN echo 'APT::Get::allow-downgrades "true";' >/etc/apt/apt.conf.d/90heragent""",
        f"COPY {REPOSITORY} /app",
        *([f"RUN xargs -0 -n 2 sh -c '{_LINK}' sh <{OURS}/links"] if links else []),
        "# Packaging may have lost an empty folder that git needs.",
        "RUN find /app -name .git -type d -prune -exec mkdir -p {}/refs ';'",
        f"RUN bash {OURS}/{SCRIPT_NAME}",
    ]
    if pins["python"]:
        ours["python.pins"] = "".join(f"{name}=={number}\n" for name, number in pins["python"]).encode()
        ours["repin.sh"] = Path(__file__).with_name("repin.sh").read_bytes()
        lines.append(f"RUN bash {OURS}/repin.sh {ENV_FILE}")
    lines += [*more_lines, *variables_of(environment), f'CMD ["bash", "{OURS}/test.sh"]']
    return {"Dockerfile": "\n".join([*lines, ""]).encode()} | {
        f"heragent/{n}": data for n, data in ours.items()
    }


def devcontainer(environment: Environment) -> Files:
    """Returns .devcontainer's files. The image has the toolchain, and other steps run on the live folder."""
    toolchain = whole_script(
        environment.name, [step for step in environment.steps if step.layer != "project"], ""
    )
    dockerfile = [
        f"ARG BASE={public_base(environment)}",
        "FROM $BASE",
        f"COPY . {OURS}",
        "WORKDIR /app",
        f"RUN bash {OURS}/toolchain.sh",
        *variables_of(environment),
    ]
    settings = {
        "name": environment.name,
        "build": {"dockerfile": "Dockerfile", "context": "."},
        "workspaceMount": "source=${localWorkspaceFolder},target=/app,type=bind",
        "workspaceFolder": "/app",
        "postCreateCommand": f"bash {OURS}/{SCRIPT_NAME} && bash {OURS}/hand_over.sh",
    }
    return scripts_of(environment) | {
        "toolchain.sh": toolchain.encode(),
        "hand_over.sh": f"{HAND_OVER}\nhand_over 0 /app\n".encode(),
        "Dockerfile": "\n".join([*dockerfile, ""]).encode(),
        "devcontainer.json": (json.dumps(settings, indent=2) + "\n").encode(),
    }


def envbench_row(environment: Environment) -> dict[str, object]:
    """EnvBench sources the script in the checkout, so ours runs in a shell of its own, through a link."""
    script = f"""\
if [ "$(pwd -P)" != "$(realpath -m /app)" ]; then
  if [ -d /app ] && [ ! -L /app ]; then rmdir /app; fi
  ln -sfnT "$PWD" /app
fi
bash -c {shlex.quote(environment.scripts[SCRIPT_NAME])} </dev/null
. {ENV_FILE}
"""
    return {
        "repository": repository_name(environment.target),
        "revision": environment.checkout.commit,
        "script": script,
    }


def repository_name(target: Target) -> str:
    """Returns owner/repo where there is one, and otherwise the project's name."""
    found = re.search(r"[:/]([^/:]+/[^/]+?)(?:\.git)?/?$", target.url or "")
    return found[1] if found and not (target.url or "").startswith(("/", "file:")) else target.name
