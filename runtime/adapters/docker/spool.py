"""The spool is the folder through which a job gets its script and leaves its result. See supervisor.sh."""

import base64
import gzip
import io
import re
import shlex
import tarfile
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, cast, get_args

from ....agents.ports.sandbox import Ending, Job, JobResult
from .archives import END, file_entry, folder_entry
from .passthrough import Passthrough

MOUNT = "/heragent"
CONTROL = f"{MOUNT}/control"
RESULT = f"{CONTROL}/result"
CACHE = f"{MOUNT}/cache"
CANNOT_SPOOL = 74  # The supervisor exits with this code when it cannot write.

LATEST_BYTES = 8 << 10
SPOKEN_BYTES = 4 << 20
_LONGEST_ARGUMENT = 120 << 10  # Linux takes 128 KiB.
LARGEST_FILE_BYTES = 32 << 20
ALL_FILES_BYTES = 128 << 20
# `nproc` answers with the first.
_PARALLEL_JOBS = ("OMP_NUM_THREADS", "CARGO_BUILD_JOBS", "GOMAXPROCS", "PYTEST_XDIST_AUTO_NUM_WORKERS")
_FULL_DISK_BYTES = 32 << 20
_LOW_DISK_BYTES = 2 << 30


@dataclass(frozen=True)
class Spooled:
    result: JobResult
    free_bytes: int | None  # It is measured after a failure, and is 0 if the disk was full at any time.

    @property
    def filled_the_disk(self) -> bool:
        """Returns whether the disk filled up. The message alone is no proof, and installers tidy up."""
        if self.free_bytes is None:
            return False
        complained = b"no space left on device" in self.result.output.lower()
        return self.free_bytes < (_LOW_DISK_BYTES if complained else _FULL_DISK_BYTES)


def supervisor_command(job: Job) -> list[str]:
    head = job.limits.output_bytes // 2
    limits = (round(job.limits.seconds * 100), head, job.limits.output_bytes - head, LARGEST_FILE_BYTES)
    return ["bash", f"{CONTROL}/supervisor", *map(str, limits)]


def fenced(command: list[str], passthrough: Passthrough) -> list[str]:
    """Wraps a command so that it starts with link-local addresses closed, and cannot open them."""
    # Podman's names for the host end in ".internal", and may stand for a link-local address.
    allowed = [one for one in passthrough.endpoints() if re.search(r"^169\.254\.|\.internal$", one.host)]
    confined = ["setpriv", "--bounding-set", "-net_admin", "--inh-caps", "-net_admin", *command]
    return [
        "perl",
        f"{CONTROL}/routes",
        "fence",
        *(f"{host}:{port}" for host, port in allowed),
        "--",
        *confined,
    ]


def self_contained_command(job: Job, packed: bytes) -> list[str] | None:
    """Returns a command that carries the spool in and the result out, which saves two slow copies.

    The job must be cut off: then no image keeps its command, and it cannot open its supervisor's output.
    """
    if not is_cut_off(job) or len(packed) > 8 * _LONGEST_ARGUMENT:
        return None
    given = base64.b64encode(gzip.compress(packed, 1)).decode()
    start = f'base64 -d <<<"$0" | tar -xzpC {MOUNT} || exit {CANNOT_SPOOL}; exec "$@" {SPOKEN_BYTES}'
    return ["bash", "-c", start, given, *supervisor_command(job)] if len(given) < _LONGEST_ARGUMENT else None


def unpack_spoken(line: bytes) -> Spooled | None:
    """Returns the result that the supervisor printed, or None if it was too long to be printed."""
    try:
        archive = base64.b64decode(line)
    except ValueError:
        return None
    return unpack(io.BytesIO(archive), whole=True) if len(archive) < SPOKEN_BYTES else None


def job_variables(job: Job, passthrough: Passthrough) -> dict[str, str]:
    return {"JOB": f"{MOUNT}/job"} | (passthrough.environment(f"{MOUNT}/host") if job.network else {})


def pack(job: Job, passthrough: Passthrough, cores: int | None = None) -> bytes:
    variables = job_variables(job, passthrough) | dict.fromkeys(_PARALLEL_JOBS if cores else (), str(cores))
    variables |= {"JOB_CACHE": CACHE} if job.cache else {}
    exports = (f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
    host_files = passthrough.files() if job.network else {}
    return b"".join(
        [
            folder_entry("control", 0o700),
            file_entry("control/supervisor", _beside("supervisor.sh")),
            *[file_entry("control/routes", _beside("routes.pl"))] * (job.network or is_cut_off(job)),
            *[file_entry("control/cut-off", b"")] * is_cut_off(job),
            file_entry("control/environment", "".join(exports).encode(errors="surrogateescape")),
            file_entry("control/script", job.script.encode(errors="surrogateescape")),
            folder_entry("host"),
            *(file_entry(f"host/{name}", content) for name, content in host_files.items()),
            folder_entry("job"),
            folder_entry("job/out", 0o777),
            *(file_entry(f"job/{name}", content, 0o755) for name, content in job.files.items()),
            END,
        ]
    )


def unpack(archive: IO[bytes], whole: bool) -> Spooled | None:
    """Reads the result folder, which the job could write to. Returns None if it is unfinished."""
    files = _regular_files(archive)
    status = re.fullmatch(rb"(\d{1,3}) (\w+) (\d{1,12})\n", files.get("ending", b""))
    if not status or status[2].decode() not in get_args(Ending):
        return None
    head, tail = files.get("head", b""), files.get("last", b"")
    counted = re.search(rb"^(\d{1,18}) byte", files.get("count", b""), re.MULTILINE)
    total = max(int(counted[1]) if counted else 0, len(head) + len(tail))
    cut = total - len(head) - len(tail)
    result = JobResult(
        exit_code=int(status[1]),
        ended_by=cast(Ending, status[2].decode()),
        output=head + (b"\n[... %d bytes of output left out ...]\n" % cut if cut else b"") + tail,
        output_bytes=total,
        files={name.removeprefix("out/"): data for name, data in files.items() if name.startswith("out/")},
        files_cut=not whole or bool(files.get("dropped")),
        seconds=int(status[3]) / 100,
    )
    disk = re.fullmatch(rb"(\d{1,18}) (\d{1,18})\n", files.get("disk", b""))
    return Spooled(result, int(disk[1]) * int(disk[2]) if disk else None)


def unpack_latest(archive: IO[bytes], limit: int) -> bytes:
    """Returns the end of a running job's `head` file. Once that is full, it lacks the latest output."""
    with suppress(tarfile.ReadError), tarfile.open(fileobj=archive, mode="r|", errors="replace") as tar:
        if (
            (entry := tar.next())
            and entry.isreg()
            and entry.size < limit
            and (head := tar.extractfile(entry))
        ):
            return head.read()[-LATEST_BYTES:]
    return b""


def _regular_files(archive: IO[bytes]) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    # An archive that was cut at the size limit still gives the files before the cut.
    with suppress(tarfile.ReadError), tarfile.open(fileobj=archive, mode="r|", errors="replace") as tar:
        for entry in tar:
            if entry.isreg() and (content := tar.extractfile(entry)):
                files[entry.name.partition("/")[2]] = content.read()
    return files


def is_cut_off(job: Job) -> bool:
    """Returns whether a job has no network, and leaves no snapshot that could inherit its settings."""
    return not job.network and not job.snapshot


@cache
def _beside(name: str) -> bytes:
    return Path(__file__).with_name(name).read_bytes()
