"""Reads the names of repositories, refs and images, and says what is wrong with a bad one."""

import re
from typing import NamedTuple

from ...events.errors import BadInput
from ..adapters.git.addresses import GITHUB, OWNER_REPO, github_name, has_credentials, host_folder, is_remote
from .text import shown

_PAGE = re.compile(r"(https?://(?:www\.)?github\.com/[^/]+/[^/]+)/(?:tree|commit|releases/tag)/(.+?)/?")
# git-check-ref-format's rules, and nothing that git could take for an option or a revision expression.
_BAD_REF = re.compile(r"""[\s~^:?*\[\\"]|\.\.|@\{|//|^[-/.]|[/.]$|/\.|\.lock$""")
_SPREADSHEET_NUMBER = re.compile(
    r"\d([.,]\d+)?[Ee][+-]\d+|\d[.,]\d+E\d+|\d{1,3}(,\d{3})+|\d{6,}[.,]0+|#[A-Z/0]+[!?]?|inf"
)
_IMAGE = re.compile(r"([A-Za-z0-9.-]+(:\d+)?/)?[a-z0-9][a-z0-9._/-]*(:\w[\w.-]*)?(@sha256:[0-9a-f]{64})?")


class Address(NamedTuple):
    name: str
    url: str
    ref: str


def address(text: str) -> Address | None:
    """Reads `owner/repo` or a git URL, with an optional `@ref`, and returns None for anything else."""
    text = re.sub(r"^git\+(?=\w+://)", "", text)
    if has_credentials(text) or re.match(r"https?://[^/@]*:(?!\d+/)[^@\]]*@", text):
        raise BadInput(
            f"{shown(re.sub(r'(?<=://).*@', '***@', text))} holds a login. Take it out: "
            "give a GitHub token with --github_token, and any other through git's credential helper."
        )
    if re.match(r"(www\.)?(github\.com|gitlab\.com|bitbucket\.org|codeberg\.org)/", text):
        text = f"https://{text}"
    parts = re.fullmatch(r"(\w+://[^/]*/[^@]*|[\w.-]+@[\w.-]+:[^@]*|[^@:]*)(?:@(.+))?", text)
    if not parts:
        return None
    url, ref = parts[1], parts[2] or ""
    if url.lower().startswith("http"):
        url = re.sub(r"[?#].*", "", url)
    if page := _PAGE.fullmatch(url):
        url, ref = page[1], ref or page[2]
    if short := re.fullmatch(OWNER_REPO, url):
        return Address(f"{short[1]}/{short[2]}", f"{GITHUB}/{short[1]}/{short[2]}", ref)
    if name := github_name(url):
        over_ssh = url.startswith(("git@", "ssh:"))
        return Address("/".join(name), url if over_ssh else f"{GITHUB}/{name[0]}/{name[1]}", ref)
    segments = re.sub(r"^\w+://[^/]*|^[^/]*:|(/?\.git)?/*$", "", url).strip("/").split("/")
    if url.lower().startswith("file:///") and host_folder(url):
        return Address(segments[-1], url, ref)
    if re.match(r"https?://(www\.)?github\.com/", url) or not is_remote(url):
        return None
    return Address("/".join(segments[-2:]), url, ref)


def checked_ref(ref: str) -> str | None:
    if _SPREADSHEET_NUMBER.fullmatch(ref):
        raise BadInput(
            f"the ref {shown(ref)} looks like a commit that a spreadsheet turned into a number. "
            "Format that column as text and enter it again."
        )
    if _BAD_REF.search(ref) or not ref.isprintable() or len(ref) > 255:
        raise BadInput(f"{shown(ref)} is not a ref. Give a branch, a tag or a commit.")
    return ref or None


def checked_image(image: str) -> str | None:
    if image and not _IMAGE.fullmatch(image):
        raise BadInput(f"{shown(image)} is not an image name. Write it like debian:trixie.")
    return image or None
