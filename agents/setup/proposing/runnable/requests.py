"""What to ask of a server, and what shows that the application answered."""

import re
import shlex
from collections.abc import Iterable, Iterator

import msgspec

from .....events.values import Expectation
from ....reading.docs import doc_files
from ....reading.folders import own_sources
from ....reading.repository import Repository, once
from ....reading.shell.syntax import OPERATOR, plain
from ....reading.transcripts import Line, documented_lines
from .shown import expectation

MAX_ROUTES = 6
MAX_SOURCE_FILES = 400
LOCAL_URL = re.compile(r"(?:localhost|127\.0\.0\.1|0\.0\.0\.0):(\d{4,5})(/[\w./?=&%-]*)?")
_ROUTE = re.compile(
    r"""(?:@\w+\.(?:route|get|page)|\b(?:app|router|server|r|e|mux|http)\.(?:get|GET|Get|Handle|HandleFunc|route)"""
    r"""|@(?:Get|Request)Mapping|#\[get|^ {0,8}get)"""
    r"""[( ]\s*(?:value *= *|path *= *)?["'](?:GET )?(/[\w./-]*)["']""",
    re.MULTILINE,
)
SIGN_OF_LIFE = re.compile(r"health|ping|ready|live|status|version|metrics|favicon|robots")
# An error that is sent with status 200 is no answer.
ANSWERED = """test -s answer && ! grep -aEq '"error" *: *[{"]|^Traceback' answer"""
CURL = "curl -fsSL --max-time 15 -o answer -w '%{http_code} %{url_effective}\\n'"


class Request(msgspec.Struct, frozen=True):
    command: str
    expect: Expectation


def route_request(port: int, routes: Iterable[str], holding: str = "", options: str = "") -> Request:
    """Returns a request that tries each route until one answers, with `holding` in the body if given."""
    chosen = sorted(dict.fromkeys(routes), key=lambda route: bool(SIGN_OF_LIFE.search(route)))
    chosen = chosen if len(chosen) <= MAX_ROUTES else [*chosen[: MAX_ROUTES - 1], chosen[-1]]
    good = f"grep -aqF -- {shlex.quote(holding)} answer" if holding else "test -s answer"
    curl = f"{CURL} {options}".rstrip()
    address = f"http://localhost:{port}" if port else 'http://localhost:"$PORT"'
    if len(chosen) == 1:
        command = f"{curl} {address}{shlex.quote(chosen[0])}"
    else:
        command = (
            f"for route in {shlex.join(chosen)}; do\n"
            f'  if {curl} {address}"$route" && {good}; then break; fi\n'
            "  rm -f answer\ndone"
        )
    effect = f"{ANSWERED} && {good}" if holding else ANSWERED
    return Request(f"{command}\nhead -c 600 answer", Expectation(effect=effect))


def documented_requests(repo: Repository, port: int, near: Line | None = None) -> Iterator[Request]:
    """Yields the docs' own curl commands for that port: those that follow `near`, or else any."""
    for line in documented_lines(repo):
        if line.tokens[0] != "curl" or (near and not 0 <= line.block - near.block <= 4):
            continue
        end = next(
            (at for at, token in enumerate(line.tokens) if OPERATOR.fullmatch(token)), len(line.tokens)
        )
        arguments = [token for token in line.tokens[1:end] if token not in ("-i", "-v", "-s")]
        url = LOCAL_URL.search(" ".join(arguments))
        needs_more = any(
            re.search(r"(?i)^-[IoOuTF]$|^@|=@|\$|authorization|/[{:]", plain(a)) for a in arguments
        )
        if url and int(url[1]) == port and not needs_more and not SIGN_OF_LIFE.search(url[2] or ""):
            # Servers lay JSON out as they please, so only its strings are expected.
            shown = re.findall(r': *("[^"]+")', "\n".join(line.shown)) or line.shown
            pieces = () if "-i" in line.tokens or "-v" in line.tokens else expectation(shown, "").output
            command = f"{CURL} {' '.join(arguments)}\nhead -c 4000 answer"
            yield Request(command, Expectation(output=pieces, effect=ANSWERED))


def routes_in(text: str) -> list[str]:
    return _ROUTE.findall(text)


def answer_in(text: str) -> str:
    """Returns the words that a small application's first route answers with, if they are spelled out."""
    route = _ROUTE.search(text)
    body = _ROUTE.split(text[route.end() :])[0] if route else ""
    found = re.search(
        r"""(?:return|\.send\(|\.end\(|\.json\("""
        r"""|\[\]byte\(|Fprint\w*\(w,|String\((?:[\w.]+,)?|JSON\([\w.]+, [\w.]+)"""
        r""" *(?:\{\s*["']?\w+["']?: *)?(["'])([^"'\\{}\n]{4,})\1""",
        body,
    )
    return found[2] if found else ""


@once
def documented_urls(repo: Repository) -> list[tuple[int, str]]:
    """Returns the port and route of each loopback address in the docs, in order."""
    found = (url for path in doc_files(repo) for url in LOCAL_URL.finditer(repo.text(path)))
    return [(int(url[1]), (url[2] or "/").rstrip(".") or "/") for url in found]


def server_sources(repo: Repository) -> list[str]:
    """Returns the files in which a server's routes are looked for."""
    paths = own_sources(repo, ".py", ".js", ".mjs", ".ts", ".go", ".rs", ".rb", ".php", ".c", ".cc", ".cpp")
    return [*paths, *repo.glob("*src/main/*.java", "*src/main/*.kt")][:MAX_SOURCE_FILES]


@once
def application_routes(repo: Repository) -> list[str]:
    routes = {route for path in server_sources(repo) for route in routes_in(repo.text(path))}
    return sorted(routes, key=lambda route: (route.count("/"), len(route), route))
