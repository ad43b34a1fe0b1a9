"""Reads the addresses of repositories: git's kinds of URL, mirrors, and the URLs of submodules."""

import posixpath
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

GITHUB = "https://github.com"
OWNER_REPO = r"([A-Za-z0-9][A-Za-z0-9_.-]*)/(?!\.\.?(?:\.git)?/?$)([A-Za-z0-9_.-]+?)(?:\.git)?/?"
_ON_GITHUB = re.compile(
    rf"(?:(?:https?|git|ssh)://(?:git@|www\.)?github\.com/|git@github\.com:){OWNER_REPO}", re.IGNORECASE
)
_REMOTE = re.compile(r"(?:https?|git|ssh)://[\w\[][^\s/]*/\S+|\w[\w.-]*@\w[\w.-]*:(?![-:])\S+", re.IGNORECASE)


def is_remote(url: str) -> bool:
    return bool(_REMOTE.fullmatch(url)) and url.isprintable()


def github_name(url: str) -> tuple[str, str] | None:
    match = _ON_GITHUB.fullmatch(url)
    return (match[1], match[2]) if match else None


def has_credentials(url: str) -> bool:
    """Tells whether a URL holds a login.

    An SSH user's name is none, but over HTTP a name is often a token.
    """
    match = re.match(r"([\w+]+)://([^/]*)@", url)
    return bool(match) and (":" in match[2] or "ssh" not in match[1].lower())


def mirrored(url: str, template: str | None) -> str:
    """Returns the address that `url` is really cloned from."""
    name = github_name(url)
    return template.replace("{owner}", name[0]).replace("{repo}", name[1]) if template and name else url


def host_folder(url: str) -> Path | None:
    if url.lower().startswith("file://"):
        return Path(unquote(urlsplit(url).path))
    return Path(url) if url.startswith("/") else None


def submodule_url(url: str, parent: str | None) -> str | None:
    """Returns a submodule's full URL, or None if it is on no server: no host folder may be named."""
    if url.startswith(("./", "../")):
        base = re.fullmatch(r"(\w+://[^/]+/|[^/:]+@[^/:]+:)(.*)", parent or "")
        if not base:
            return None
        url = base[1] + posixpath.normpath(f"/{base[2]}/{url}").lstrip("/")
    url = re.sub(r"(?i)^(https?://)[^/]*@", r"\1", url)
    if name := github_name(url):  # Its author's SSH address needs a key even for a public repository.
        return f"{GITHUB}/{name[0]}/{name[1]}"
    return url if is_remote(url) and not has_credentials(url) else None
