"""The packages of a repository that holds several."""

import posixpath
import re

from .folders import ASIDE
from .repository import Repository, once

MAX_DEPTH = 3
_MANIFEST = re.compile(
    r"pyproject\.toml|setup\.py|package\.json|go\.mod|Cargo\.toml|pom\.xml|composer\.json|.*\.gemspec"
)
_TEST_FILE = re.compile(
    r"(^|/)(test_[^/]*\.(py|rb)|[^/]*(_test\.(py|go|rb)|_spec\.rb|\.(test|spec)\.[cm]?[jt]sx?|Test\.(java|php)))$"
    r"|(^|/)tests?/[^/]*\.(rs|[cm]?[jt]s)$"
)


@once
def tested_packages(top: Repository) -> dict[str, str]:
    """Returns the manifest of each folder that has tests of its own, by that folder."""
    manifests = {
        posixpath.dirname(path): path
        for path in top.paths
        if _MANIFEST.fullmatch(posixpath.basename(path))
        and path.count("/") <= MAX_DEPTH
        and not ASIDE.search(path)
    }
    found: dict[str, str] = {}
    for folder in (posixpath.dirname(path) for path in top.paths if _TEST_FILE.search(path)):
        while folder and folder not in manifests:
            folder = posixpath.dirname(folder)
        if folder in manifests:
            found[folder] = manifests[folder]
    return found
