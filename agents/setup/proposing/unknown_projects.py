"""What can be said of a project whose language no ecosystem knows."""

import posixpath
import re

from ...reading.repository import Repository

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

# Programs and scripts that are not tests are made to fail, in the tree and wherever a build put them.
DISABLE_ANYTHING = r"""find /app /usr/local/bin /usr/local/lib -xdev -name .git -prune -o -type f \
  ! -ipath '*test*' ! -ipath '*/spec/*' ! -ipath '*example*' ! -path '/usr/local/bin/uv*' \
  \( -perm /111 -o -regextype posix-extended \
     -regex '.*\.(sh|bash|awk|py|p[lm]|rb|lua|tcl|php|[cm]?js|ts|[rR]|jl|exs?)' \
  -o -regex '.*\.(erl|hs|ml|scala|clj|cs|swift|zig|nim|d|f90|so|jar)' \) \
  -exec sh -c 'for file; do printf "#!/bin/sh\n) disabled (\n" >"$file"; done' sh {} +"""


def has_source(repo: Repository) -> bool:
    return any(_may_be_source(path.lower()) for path in repo.paths)


def _may_be_source(path: str) -> bool:
    if any(part.startswith(".") for part in path.split("/")):
        return False
    name = posixpath.basename(path)
    suffix = posixpath.splitext(name)[1]
    return not _NOT_SOURCE.fullmatch(suffix) and not (name.startswith(_PROSE) and not suffix)
