"""Repositories held in memory."""

import textwrap
from pathlib import Path

from heragent.agents.reading.repository import Repository
from heragent.events.values import Checkout


class MemoryTree:
    folder = Path("/nonexistent")

    def __init__(self, files):
        self.files = {
            path: textwrap.dedent(content).lstrip("\n").encode() if isinstance(content, str) else content
            for path, content in files.items()
        }
        self.paths = sorted(self.files)

    def read(self, path, limit):
        return self.files.get(path, b"")[:limit]


def repository(files, **checkout):
    return Repository(MemoryTree(files), Checkout(**{"tree": "0" * 64} | checkout))


def repository_at(folder, **checkout):
    paths = (path for path in Path(folder).rglob("*") if path.is_file() and ".git" not in path.parts)
    return repository({str(path.relative_to(folder)): path.read_bytes() for path in paths}, **checkout)
