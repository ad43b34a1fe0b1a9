"""The short tables of Debian names."""

import fnmatch
import functools
import re
from pathlib import Path

from .....events.values import Cause


@functools.cache
def rows(table: str) -> dict[str, list[str]]:
    lines = Path(__file__).with_name(f"{table}.txt").read_text(encoding="utf-8").splitlines()
    return {words[0]: words[1:] for line in lines if (words := line.partition("#")[0].split())}


def usual_package(cause: Cause) -> str | None:
    name = cause.name.lower()
    for package, names in rows("usual").items():
        # The program `curl` is not its development package.
        fits = cause.kind != "program" or not package.endswith("-dev") or name.endswith("config")
        if fits and any(fnmatch.fnmatchcase(name, pattern) for pattern in names):
            return package
    return None


def is_package_name(word: str) -> bool:
    # A trailing "-" would ask apt to remove the package.
    return re.fullmatch(r"[a-z0-9][a-z0-9+.-]{0,80}[a-z0-9+]", word) is not None
