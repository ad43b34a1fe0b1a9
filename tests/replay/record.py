"""What scripts/record-logs runs: a set-up, a harvest and its grades, as this release writes them."""

import contextlib
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

from heragent.events.masking import Masker
from heragent.events.reader import LOG_NAME, LogReader
from heragent.replay.integrity import blobs_in
from heragent.replay.release import code_version
from heragent.runtime import api

TOP = Path(__file__).resolve().parents[2]
HOSTS = re.compile(
    rb"(?<=://)(?!127\.0\.0\.1|localhost)[\w.:@-]+|\b(?:[a-z0-9-]+\.)+(?:org|com|net|io|dev)\b"
)


def without_hosts(masker, data):
    """Which mirror a machine uses is its own affair."""
    return HOSTS.sub(b"[host]", data) if HOSTS.search(data) else data


def record():
    """Works on copies in the current folder, so that no log holds the path or the commit of this checkout."""
    shutil.copytree(TOP / "examples/python-cli", "python-cli", ignore=shutil.ignore_patterns("__py*"))
    subprocess.run([TOP / "examples/make-history", "slugs"], check=True)
    engine = {"install_engine": True, "pull": False}
    api.run("./python-cli", "recorded/release", require="runnable", model="none", **engine)
    found = api.harvest("./slugs", "recorded/harvest", repeats=2, model="none", **engine)
    rows = [
        {"instance_id": name, "model_name_or_path": model, "model_patch": patch}
        for name in found
        if found[name]["success"]
        for model, patch in (("fix", Path(f"recorded/harvest/{name}/fix.patch").read_text()), ("empty", ""))
    ]
    grades = api.grade("recorded/harvest", "recorded/grades", predictions=rows, **engine)
    if [grade["resolved"] for grade in grades] != [True, False] * 2:
        sys.exit(f"The grades are wrong, so nothing was kept: {grades}")


def tidy(batch):
    with LogReader(batch) as log:
        for row in log.rows():
            content = b"\n".join([row.payload.encode(), *map(log.load, blobs_in(row))])
            if any(f"{path}/".encode() in content for path in (TOP, Path.home() / ".cache")):
                sys.exit(f"Event {row.seq} of {batch} holds a path of this machine, so nothing was kept.")
    with contextlib.closing(sqlite3.connect(batch / LOG_NAME)) as db:
        db.executescript("PRAGMA page_size = 1024; VACUUM")


def main():
    place = TOP / "tests/replay/recorded" / code_version()
    if place.exists():
        sys.exit(f"{place} exists. A release's logs are recorded once, and never again.")
    Masker.mask = without_hosts
    with tempfile.TemporaryDirectory(prefix="examples-", dir="/tmp") as folder:
        os.chdir(folder)
        record()
        for batch in Path("recorded").iterdir():
            tidy(batch)
        shutil.copytree("recorded", place)
    for page in ("python-api", "tasks"):
        blocks = re.findall(r"```python\n(.*?)```", (TOP / f"docs/{page}.md").read_text(), re.DOTALL)
        (place / f"{page}.py.txt").write_text("\n".join(blocks))
    print(f"Recorded {place}")


if __name__ == "__main__":
    main()
