"""Recognises the files in which people keep their keys beside a project, by content and by name."""

import os
import re
import stat
from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import Path

from anyio import to_thread

from ....events.masking import is_stand_in
from . import files, history

# These are the shapes that the best-known issuers give their keys.
_ISSUED_KEY = re.compile(
    r"(?<![\w+/-])(?:(?:gh[pousr]|github_pat|hf|npm|[sr]k_live|[sr]k_test)_\w{20,}|(?:AKIA|ASIA)[A-Z0-9]{16}\b"
    r"|(?:sk|glpat|pypi|tvly|xox[abeprs]|GOCSPX|AGE-SECRET-KEY)-[\w-]{20,}|AIza[\w-]{35})",
    re.ASCII,
)
# Code that reads keys holds the first line too, so the key's body must follow, also inside a JSON string.
_PRIVATE_KEY = re.compile(
    r"\A\s*-+ ?BEGIN [A-Z0-9 ]*PRIVATE KEY|\APuTTY-User-Key-File-|client-key-data: *\w{40}"
    r"|BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----(?s:.){0,200}?[A-Za-z0-9+/]{60}"
    r"""|"private_key"\s*:\s*"-----BEGIN"""
)
_VARIABLES = (".env", ".env.*", ".env-*", "*.env", ".envrc", ".envrc.*", ".dev.vars", ".dev.vars.*")
_LOGINS = (".netrc", "_netrc", ".git-credentials", ".pypirc", ".pgpass", ".htpasswd", ".vault-token")
# A key store is binary or encrypted, so only its name tells what it is.
_STORES = ("*.p12", "*.pfx", "*.jks", "*.keystore", "*.kdbx", "*.tfstate", "*.tfstate.backup")
_OTHERS = ("mise.local.toml", ".mise.local.toml", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519")
_NAMED_SECRET = re.compile(
    r"(.*[._-])?(secrets?|credentials?)([._-].*)?\.(json|ya?ml|toml|ini|cfg|conf|properties|txt|xml|tfvars)"
    r"|\.?(secrets?|credentials)"
)
_FOLDERS = (".direnv", ".secrets", ".ssh", ".aws", ".gnupg", ".kube")
_TEMPLATE_WORDS = frozenset({"example", "sample", "template", "dist", "defaults", "schema"})
# Installs need the other settings in these, so they count only when they spell a key out.
_SETTINGS = (".npmrc", ".yarnrc.yml")
_KEY_SETTING = re.compile(r"""(?:_auth|_authToken|_password|npmAuth\w+)["']?[ \t]*[=:][ \t]*["']?[^\s"'$]""")
_PUBLIC = re.compile(r"-----BEGIN (?![A-Z0-9 ]*(PRIVATE|Static key))")
READ_BYTES = 256 << 10


def may_hold_keys(path: Path) -> bool:
    name = path.name.lower()
    if name in _FOLDERS:
        return True
    if os.path.isdir(path):  # A folder named .env is a virtual environment.
        return False
    text = _start_of(path)
    if _PRIVATE_KEY.search(text) or holds_issued_key(text):
        return True
    if name in _SETTINGS:
        return bool(_KEY_SETTING.search(text))
    if not _TEMPLATE_WORDS.isdisjoint(re.split(r"[._-]", name)):
        return False
    if name.endswith((".pem", ".key")):
        return "PRIVATE KEY" in text or not _PUBLIC.search(text)
    patterns = (*_VARIABLES, *_LOGINS, *_STORES, *_OTHERS)
    return bool(_NAMED_SECRET.fullmatch(name)) or any(fnmatchcase(name, pattern) for pattern in patterns)


def holds_issued_key(text: str) -> bool:
    """Tells whether a text holds a service's key. A manual's `ghp_xxxx…` and a long identifier are none."""
    return any(
        re.search(r"(?=.*\d)(?=.*[A-Z])[A-Za-z0-9]{16}|[0-9a-f]{32}", key)
        and len(set(key)) > 10
        and not is_stand_in(key)
        for key in (found[:200] for found in _ISSUED_KEY.findall(text))
    )


async def untracked_keys(folder: Path, is_wanted: Callable[[str], bool]) -> list[str]:
    """Returns the wanted paths under a folder that may hold keys, and that git does not track."""
    git = next(filter(None, map(history.repository_at, (folder, *folder.parents))), None)
    listed = await git.ask("ls-files", "-z", "--", str(folder)) if git and git.work_tree else None
    tracked = (
        {git.work_tree / path for path in listed.split("\0")} if git and git.work_tree and listed else ()
    )
    holders = {parent for path in tracked for parent in path.parents}
    found: list[str] = []

    def skip(path: Path) -> bool:
        relative = str(path.relative_to(folder))
        if not is_wanted(relative):
            return True
        is_in_key_folder = not set(_FOLDERS).isdisjoint(relative.split("/"))
        if path not in tracked and path not in holders and (is_in_key_folder or may_hold_keys(path)):
            found.append(relative)
            return True
        return False

    await to_thread.run_sync(list, files.walk(folder, skip))
    return found


def _start_of(path: Path) -> str:
    """Returns the start of a regular file. A link is not followed, and a pipe is not opened."""
    try:
        if not stat.S_ISREG(path.lstat().st_mode):
            return ""
        with path.open("rb") as file:
            # Keys are ASCII, and without its zero bytes UTF-16 reads as that too.
            return file.read(READ_BYTES).replace(b"\0", b"").decode("ascii", errors="ignore")
    except OSError:
        return ""  # Whoever copies the file reports this.
