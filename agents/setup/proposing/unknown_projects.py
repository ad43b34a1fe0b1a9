"""What can be said of a project whose language no ecosystem knows."""

import posixpath
import re

from ...reading.repository import Repository, once
from .inlining import inlined

# Anything else may be source, in some language.
_NOT_SOURCE = re.compile(
    r"\.(md|markdown|rst|txt|adoc|pdf|docx?|png|jpe?g|gif|svg|ico|webp|mp4|[ct]sv|bib|cff"
    r"|json|ya?ml|toml|ini|cfg|lock|xml|license)"
)
_PROSE = (
    "readme",
    "licen",
    "copying",
    "notice",
    "authors",
    "changelog",
    "contributing",
    "codeowners",
    "cname",
)

DISABLE_ANYTHING = inlined(__file__, "disable_anything.sh", FOLDERS="/app /usr/local/bin /usr/local/lib")


@once
def count_sources(repo: Repository) -> int:
    return sum(_may_be_source(path.lower()) for path in repo.paths)


def _may_be_source(path: str) -> bool:
    if any(part.startswith(".") for part in path.split("/")):
        return False
    name = posixpath.basename(path)
    suffix = posixpath.splitext(name)[1]
    return not _NOT_SOURCE.fullmatch(suffix) and not (name.startswith(_PROSE) and not suffix)
