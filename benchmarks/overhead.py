"""A cold `heragent run` beside its own script and checks under plain Docker: medians of three turns.

Usage: python benchmarks/overhead.py TARGET [OPTIONS OF run]. It needs the docker client.
"""

import json
import os
import random
import shutil
import ssl
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import anyio
from heragent.runtime.adapters.docker.docker import SandboxOptions, open_sandbox

HERAGENT = str(Path(sys.executable).with_name("heragent"))
TURNS = 3
SCRIPTS = {"installable": "prometheus_setup.sh", "testable": "test.sh", "runnable": "run.sh"}
CERTIFICATES = ("SSL_CERT_FILE", "PIP_CERT", "NODE_EXTRA_CA_CERTS", "CARGO_HTTP_CAINFO")


async def engine_and_base() -> tuple[str, str]:
    async with open_sandbox(SandboxOptions(pull="--no-pull" not in sys.argv)) as sandbox:
        image = await sandbox.prepare(None, None)
        return sandbox.engine_url or "", image.name


def timed(*command: str | Path) -> tuple[float, str]:
    began = time.perf_counter()
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, errors="replace")
    return time.perf_counter() - began, done.stdout


def plain_docker(docker: tuple[str, ...], image: str, batch: Path, passed: list[str]) -> float:
    context = batch.with_name("context")
    timed(HERAGENT, "export", batch, "--format", "dockerfile", "--out", context)
    shutil.copy(os.path.realpath(ssl.get_default_verify_paths().cafile), context / "ca.crt")
    trust = [word for name in CERTIFICATES for word in ("-e", f"{name}=/given/ca.crt")]
    scripts = [f"bash /given/heragent/{SCRIPTS[level]}" for level in passed]
    inside = "; ".join(["cp -a /given/repository /app", *scripts])
    options = ("--rm", "--network=host", "-v", f"{context}:/given:ro", *trust)
    return timed(*docker, "run", *options, image, "bash", "-ec", inside)[0]


def one_turn(docker: tuple[str, ...], base: str) -> dict[str, float]:
    # An image id and a chunk size of its own, so that no snapshot and no graph is reused.
    container, image = timed(*docker, "create", base)[1].strip(), f"heragent-cold:{uuid.uuid4().hex}"
    timed(*docker, "commit", container, image)
    timed(*docker, "rm", container)
    os.environ["PROMETHEUS_KNOWLEDGE_GRAPH_CHUNK_SIZE"] = str(random.randrange(1_800, 2_200))
    with tempfile.TemporaryDirectory() as scratch:
        batch = Path(scratch, "batch")
        options = ("-i", image, "--out", batch, "--model", "none", "--json")
        ours, printed = timed(HERAGENT, "run", *sys.argv[1:], *options)
        (result,) = json.loads(printed).values()
        passed = [level for level in SCRIPTS if result["levels"][level]["verdict"] == "passed"]
        plain = plain_docker(docker, image, batch, passed)
    timed(*docker, "rmi", image)
    return {
        "heragent_seconds": ours,
        "plain_seconds": plain,
        "ratio": ours / plain,
        "repairs": result["repairs"],
    }


def main() -> None:
    url, base = anyio.run(engine_and_base)
    turns = [one_turn(("env", f"DOCKER_HOST={url}", "docker"), base) for _ in range(TURNS)]
    print(json.dumps({name: round(statistics.median(turn[name] for turn in turns), 2) for name in turns[0]}))


main()
