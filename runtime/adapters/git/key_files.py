"""The files in which people keep their keys beside a project."""

import os
import re
from fnmatch import fnmatchcase
from pathlib import Path

_FILES = (
    *(".env", ".env.*", ".env-*", "*.env", ".envrc", ".envrc.*", ".dev.vars", ".dev.vars.*", ".secrets"),
    *("mise.local.toml", ".mise.local.toml", ".netrc", "_netrc", ".git-credentials", ".pypirc", ".pgpass"),
)
_FOLDERS = (".direnv", ".secrets", ".ssh", ".aws", ".gnupg")
_TEMPLATE_WORDS = frozenset({"example", "sample", "template", "dist", "defaults"})
# Installs need the other settings in these, so they count only when they spell a key out.
_SETTINGS = (".npmrc", ".yarnrc.yml")
_KEY_SETTING = re.compile(rb"""(?:_auth|_authToken|_password|npmAuth\w+)["']?[ \t]*[=:][ \t]*["']?[^\s"'$]""")
_SETTINGS_BYTES = 1 << 20


def may_hold_keys(path: Path) -> bool:
    name = path.name
    if name in _SETTINGS and os.path.isfile(path) and not path.is_symlink():
        with path.open("rb") as file:
            return bool(_KEY_SETTING.search(file.read(_SETTINGS_BYTES)))
    if name in _FOLDERS:
        return True
    return (
        any(fnmatchcase(name, pattern) for pattern in _FILES)
        and _TEMPLATE_WORDS.isdisjoint(re.split(r"[.-]", name))
        and not os.path.isdir(path)  # A folder named .env is a virtual environment.
    )
