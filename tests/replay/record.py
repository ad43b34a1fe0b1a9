"""What scripts/record-logs runs: two examples with their output files, and one log that was altered."""

import contextlib
import os
import re
import shutil
import sqlite3
import sys
import tempfile
from pathlib import Path

import anyio
from heragent.events.masking import Masker
from heragent.events.reader import LOG_NAME, LogReader
from heragent.events.run import RunSettings
from heragent.events.values import Target
from heragent.replay.integrity import blobs_in
from heragent.runtime.adapters.choosing import Host
from heragent.runtime.batch import Batch, code_version
from heragent.runtime.inputs.settings import load_settings

TOP = Path(__file__).resolve().parents[2]
EXAMPLES = ("c-make", "python-cli")
HOSTS = re.compile(
    rb"(?<=://)(?!127\.0\.0\.1|localhost)[\w.:@-]+|\b(?:[a-z0-9-]+\.)+(?:org|com|net|io|dev)\b"
)


class HostMasker(Masker):
    """Which mirror a machine uses is its own affair."""

    def mask(self, data):
        return HOSTS.sub(b"[host]", data) if HOSTS.search(data) else data


async def record(name, scratch):
    # A copy, so that the log holds neither the path nor the commit of this checkout.
    project = shutil.copytree(TOP / "examples" / name, scratch / name, ignore=shutil.ignore_patterns("__py*"))
    places = {name: os.environ[name] for name in ("HOME", "HERAGENT_HOME") if name in os.environ}
    host = Host(settings=load_settings({}, places, scratch), install_engine=True, pull=False)
    with contextlib.closing(Batch(scratch / "recorded" / name, host)) as batch:
        batch.masker = HostMasker()
        await batch.start([Target(name=name, path=str(project))], RunSettings())
        result = (await batch.work())[name]
    if not result["success"]:
        sys.exit(f"{name} ended at level {result['level']} ({result['error']}), so nothing was replaced.")
    with LogReader(batch.folder) as log:
        for row in log.rows():
            content = b"\n".join([row.payload.encode(), *map(log.load, blobs_in(row))])
            if any(f"{path}/".encode() in content for path in (TOP, host.settings.home)):
                sys.exit(f"event {row.seq} of {name} holds a path of this machine, so nothing was replaced.")
    execute(batch.folder, "PRAGMA page_size = 1024; VACUUM")


def execute(batch, statements):
    with contextlib.closing(sqlite3.connect(batch / LOG_NAME)) as db:
        db.executescript(statements)


def alter(original, folder):
    """The first negative control is made to look as if it had passed."""
    folder.mkdir()
    shutil.copy(original / LOG_NAME, folder)
    execute(
        folder,
        """DROP TRIGGER events_no_update;
        UPDATE events SET payload = json_set(payload, '$.exit_code', 0)
        WHERE type = 'command.finished'
        AND cause = (SELECT min(seq) FROM commands WHERE purpose = 'control')""",
    )


def main():
    with tempfile.TemporaryDirectory(prefix="examples-", dir="/tmp") as folder:
        scratch = Path(folder)
        for name in EXAMPLES:
            anyio.run(record, name, scratch)
        alter(scratch / "recorded" / EXAMPLES[0], scratch / "recorded" / "altered")
        place = Path(__file__).with_name("recorded") / code_version()
        shutil.rmtree(place, ignore_errors=True)
        shutil.copytree(scratch / "recorded", place)
    print(f"Recorded {place}")


if __name__ == "__main__":
    main()
