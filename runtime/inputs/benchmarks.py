"""Downloads the published benchmarks' project lists from a pinned commit of their source."""

import hashlib
import tempfile
from pathlib import Path
from typing import NamedTuple

from ...events.errors import BadInput, InfrastructureError
from .download import download
from .text import shown

SOURCE = "https://raw.githubusercontent.com/EuniAI/HerAgent/a30b370dca0d821ce2254d74e77b0c85de6a601c/projects"
MAX_BYTES = 1 << 20


class Published(NamedTuple):
    file: str
    sha256: str


BENCHMARKS = {
    "envbench": Published(
        "envbench-python.txt", "ceebdec4208ae720a8342ef5899309f42d118c66a9cd3ca6589021a629dcd637"
    ),
    "envbench-test": Published(
        "piper-envbench-test.txt", "757909ed6f3cc10619628e4db8fab9e1c5cdeab1c575904af7150449eb7e5ec2"
    ),
    "executionagent": Published(
        "executionAgent.txt", "82046ee426ef689b03f0306913f8626758b7c807b0fb3da84ecae20285d79709"
    ),
    "installamatic": Published(
        "installamatic_dataset.txt", "4da9c919b3e3eeed242dbf0721d338f07bda130a208b6ef2c4a06ad229d0db49"
    ),
    "repo2run": Published("repo2run.txt", "7a9597cef629cd8489f25e7ef43cac008908a6e294e2fa6566828b0626878741"),
}


async def benchmark_list(name: str, home: Path, source: str = SOURCE) -> Path:
    """Returns the list's file in the cache, downloaded unless it is already there with the right hash."""
    published = BENCHMARKS.get(name.lower())
    if not published:
        raise BadInput(f"There is no benchmark {shown(name)}. Choose one of: {', '.join(BENCHMARKS)}.")
    path = home / "benchmarks" / published.file
    url = f"{source}/{published.file}"
    try:
        if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == published.sha256:
            return path
        data = await download(url, MAX_BYTES)
        if (found := hashlib.sha256(data).hexdigest()) != published.sha256:
            raise InfrastructureError(f"{url} has the SHA-256 {found}, not {published.sha256}.")
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as partial:
            partial.write(data)
        Path(partial.name).replace(path)
    except (BadInput, InfrastructureError, OSError) as error:
        raise InfrastructureError(f"{error} You can also save that file as {path} yourself.") from None
    return path
