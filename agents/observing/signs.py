"""A sign is a line in a command's output that changes what its exit status means.

Each function answers with a reason that quotes the line. Patterns are matched in lower case.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from .text import clipped_lines


class Sign(NamedTuple):
    meaning: str
    pattern: str
    nearby: str = ""  # Must also match, on this line or one of the next few.
    unless: str = ""  # Must not match there.
    reach: int = 1  # How many lines "there" is.


_UNREACHABLE = (
    r"(?:could not|couldn't|failed to|unable to) (?:resolve|connect|reach)"
    r"|temporary failure (?:in name|resolving)"
    r"|name or service not known|network is unreachable|no route to host|no such host|dns error|unknown host"
    r"|connection (?:refused|reset|failed|aborted|closed|broken)|[ (]timed? ?out|etimedout|eai_again"
    r"|enotfound|econn|enetunreach|too many requests|hash sum mismatch|unexpected eof"
    r"| (?:429|50[0234]) {1,2}[a-z(]|(?:status|code|error|got|http)[ :(]{1,3}(?:429|50[0234])\b"
)
_ABSENT = r"\b40[134] {1,2}(?:not found|forbidden|unauthorized)|\be404\b"


def _registry(name: str, pattern: str, reach: int = 1) -> Sign:
    return Sign(f"{name} is not answering", pattern, _UNREACHABLE, rf"^\[warning\]|{_ABSENT}", reach)


# A registry is known by its client's words and the shape of its paths, since users have mirrors.
_INFRASTRUCTURE = (
    Sign(
        "The disk is full",
        r"no space left on device|disk quota exceeded|enough free space in",
        unless="/dev/full|watch",
    ),
    _registry("The apt mirror", r"failed to fetch \w+://[^/ ]+/(?:debian|ubuntu)[\w-]*/"),
    _registry("The Python package index", r"retry\(total=0,.*: /(?:\S*/)?(?:simple|packages)/"),
    _registry(
        "The Python package index",
        r"(?:fetch:?|url:?|while getting|│) +[(`]?\S{0,200}/(?:simple/|packages/\w\w/\w\w/)",
        reach=6,
    ),
    _registry("The Python package index", r"^pip\._vendor\.urllib3\.exceptions\.(?:readtimeout|protocol)"),
    _registry(
        "The npm registry",
        r"^(?:npm (?:err!|error)|error| ?err_pnpm\w+) .{0,80}https?://"
        r"(?:registry\.|\S{1,200}/-/\S{1,100}\.tgz|[^/ ]+/[^/ ]+ failed)",
    ),
    Sign("The npm registry is not answering", r"^npm (?:err!|error) code e(?:429|50[0234])$"),
    _registry(
        "The crate registry",
        r"^(?:error: | {2})(?:failed to download from|download of \S+ failed|failed to update registry)",
        reach=10,
    ),
    _registry("The Go module proxy", r"\S/(?:@v/|@latest|sumdb/)"),
    _registry("The Maven repository", r"from/to central \(|could not (?:get|head) '\S+/maven2/", reach=3),
    Sign("The gem source is not answering", r"^could not fetch specs from", unless=_ABSENT),
    _registry("The conda channel", r"/conda-forge/(?:linux-\w+|noarch)/", reach=4),
)
_INFRASTRUCTURE_CUES = "/|space|quota|err|failed|fetch|exceptions"

_DOWNLOADS = (
    Sign("", f"{_UNREACHABLE}|{_ABSENT}"),
    Sign(
        "",
        r"failed to (?:fetch|download|get|load source)|could not (?:transfer|fetch|find a version)"
        r"|no matching (?:distribution|package)|not found in the (?:package )?registry"
        r"|unable to locate package|could not find artifact"
        r"|no versions available"
        r"|there (?:is no version|are no versions) of|\be40[13]\b|invalid json|not valid json|libmamba"
        r"|non-(?:parseable|resolvable)|/@v/|(?:hash|checksum) (?:mismatch|validation)|is not signed",
    ),
)
_DEAD_ADDRESS = Sign("It needs an address of its own that does not answer", r"\w://", _UNREACHABLE, reach=6)
_LOOPBACK = r"localhost|127\.\d+\.\d+\.\d+|\[::1\]|'::1'|0\.0\.0\.0"
_SECRET = (
    r"(?:api[_ -]?key|access[_ -]key|(?:access|auth|api|bot|github|gitlab|hf|slack)[_ -]token"
    r"|client[_ -]secret|credentials)"
)
_BLOCKS = (
    Sign(
        "It needs an outside host",
        r"temporary failure in name resolution|name or service not known|could(?: not|n't) resolve host"
        r"|network is unreachable|no address associated with hostname|getaddrinfo (?:enotfound|eai_again)"
        r"|unknownhostexception|nameresolutionerror|dial tcp: lookup |failed to lookup address|enetunreach"
        r"|unable to resolve host address|cannot resolve host",
        unless=f"{_LOOPBACK}|^sudo:",
    ),
    Sign(
        "It needs credentials",
        r"(?:missing|\bno|unable to lo(?:cate|ad)|(?:please|must) (?:set|provide)"
        r"|did(?: not|n't) find|keyerror:) "
        rf"[\w '\"`]{{0,40}}{_SECRET}"
        rf"|{_SECRET}[\w '\"`]{{0,40}} (?:not (?:set|found|provided)|is (?:required|missing)|must be set)"
        r"|could not read username for|permission denied \(publickey|(?:default|no)credentialserror",
        unless=r"assert|module|attribute|argument|^ *(?:raise|def|if|with) |^> ",
    ),
    Sign(
        "It needs a device",
        r"no nvidia driver|no cuda[- ](?:capable device|gpus)|cuda driver version is insufficient"
        r"|cuda_home environment variable is not set"
        r"|cuda is not available|libcuda\.so[.\d]*: cannot open|communicate with the nvidia driver"
        r"|cannot connect to the docker daemon|no default (?:input|output) device|no soundcards found"
        r"|could not find a (?:working container runtime|valid docker environment)|no docker client strategy"
        r"|error while fetching server api version"
        r"|could not open port '?/dev/|no (?:usb|bluetooth) (?:device|adapter)"
        r"|(?:open|access|directory:) ['\"]?/dev/(?:kvm|video|snd|dri|tty(?:usb|acm)|nvidia|fuse|i2c|gpio)",
        unless=r"warning|^ *raise ",
    ),
)

_TESTS = r"(?:(?:unit|regression|integration)[ -]?)?(?:tests|test[ -]?suites?|testing)(?![\w/])"
_FRAMEWORKS = (
    r"(?:gtest|gmock|google ?test|catch2|cmocka|cunit|cppunit|cpputest|criterion|doctest|libcheck|dejagnu"
    r"|bats|unit_test_framework|unittest\+\+)"
)
_COMMANDS = r"^\s*(?:(?:gcc|g\+\+|cc|c\+\+|clang|libtool:|echo|if|copying|creating) |\d+ \||\[ *\d+[%/])"
_PROBES = rf"{_COMMANDS}|^checking |^-- (?:looking for|performing test)|: +(?:yes|on|true)\b|fetch|fallback"
_WARNINGS = tuple(
    Sign("", pattern, unless=_PROBES)
    for pattern in (
        rf"\b{_TESTS}.{{0,40}}\b(?:disabled|skipped"
        r"|(?:not|won't|cannot|can't) (?:be )?(?:built|run|compiled|available|enabled))",
        r"\b(?:disabling|skipping|not (?:building|compiling|running)"
        rf"|(?:not|won't|cannot|unable to) (?:build|run))\b[\w -]{{0,30}}\b{_TESTS}",
        rf"\b(?:required|needed) (?:for|to (?:build|run)) [\w ]{{0,20}}{_TESTS}",
        rf"^[ *-]{{0,8}}(?:(?:build|enable|with)(?:ing)?[ _])?{_TESTS}[ .]{{0,60}}[:.] +(?:no|off|false)\b",
        rf"(?:could not find|no package|not found:) '?(?:{_FRAMEWORKS}|check\b)",
        rf"\b{_FRAMEWORKS}\b.{{0,40}}(?:not found|found: no)",
    )
)
MAX_WARNINGS = 10


def _found(signs: tuple[Sign, ...], cues: str, text: str) -> Iterator[tuple[Sign, str]]:
    """Yields each sign with its line. Only lines that hold one of the `cues` are searched, for speed."""
    lines = clipped_lines(text)
    lowered = [line.lower() for line in lines]
    cue = re.compile(cues).search
    different = {line: at for at, line in enumerate(lowered) if len(line) > 8 and cue(line)}
    for sign in signs:
        search = re.compile(sign.pattern).search
        for at in (at for line, at in different.items() if search(line)):
            there = " ".join(lowered[at : at + sign.reach])
            if re.search(sign.nearby, there) and not (sign.unless and re.search(sign.unless, there)):
                yield sign, " ".join(lines[at].split())[:300]


def _first(signs: tuple[Sign, ...], cues: str, text: str) -> str | None:
    return next((f"{sign.meaning}: {line}" for sign, line in _found(signs, cues, text)), None)


def infrastructure_fault(text: str) -> str | None:
    """Returns why a failed step is no fault of the repository. Checks are offline, so it is not for them."""
    return _first(_INFRASTRUCTURE, _INFRASTRUCTURE_CUES, text)


def full_disk(text: str) -> str | None:
    return _first(_INFRASTRUCTURE[:1], _INFRASTRUCTURE_CUES, text)


def failed_download(text: str) -> str | None:
    """Returns a line that an index in trouble could have caused, even one about a missing package."""
    return next((line for _, line in _found(_DOWNLOADS, "", text)), None)


def dead_address(text: str) -> str | None:
    return _first((_DEAD_ADDRESS,), "://", text)


def blocked_by(text: str) -> str | None:
    """Returns what a failed command needs that no script can supply."""
    return _first(_BLOCKS, "", text)


def build_warnings(text: str) -> list[str]:
    """Returns the lines in which a build that succeeded says that it left its tests out."""
    return list(dict.fromkeys(line for _, line in _found(_WARNINGS, f"test|check|{_FRAMEWORKS}", text)))[
        :MAX_WARNINGS
    ]
