"""Servers that the docs never show running, started from their options and given something to serve."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence

from ....events.values import Check, Expectation, Server, Source
from ...reading.docs import doc_files
from ...reading.repository import Repository
from ..ecosystem import Program
from .invocations import Invocation
from .requests import Request, route_request
from .samples import MARKER, SAMPLES, readme
from .servers import FREE_PORT, server_check

_ORIGIN_PORT = 8766
# Answers one request. Perl is the one interpreter that every Debian image has.
_ORIGIN = f"""\
perl -MIO::Socket::INET -e '
  $origin = IO::Socket::INET->new(LocalAddr => "127.0.0.1:{_ORIGIN_PORT}", Listen => 1, Reuse => 1) or die;
  exit if fork;
  alarm 120;
  $client = $origin->accept;
  while (<$client>) {{ last if /^\\r?$/ }}
  print $client "HTTP/1.0 200 OK\\r\\n\\r\\n{MARKER}\\n"' > /dev/null"""
_DATABASE = (
    f"python3 -c \"import sqlite3; sqlite3.connect('{MARKER}.db')"
    ".executescript('create table garden (id integer); insert into garden values (1)')\""
)
_PORT_OPTION = re.compile(r"(--port|-p)[ =]\{?(?i:port)\b")
_CONTENT = re.compile(
    r"(?i)\[(--?[\w-]+ )?\{?((?:db|database)\w*|(?:\w+-)?(?:dir|directory|folder|root|path))\b"
    r"\}?(?:\]| \[| ?\.\.\.)"
)
_FOREGROUND = r"foreground|(?:don'?t|not|no) ?-?(?:daemoni[sz]e|detach|fork)"
_NEEDS_INSTALLING = re.compile(r"(?i)^\s*(#|$|(user|group)\b)|@\w+@|/var/|/etc/")


def proxy_checks(repo: Repository, program: Program) -> Iterator[Check]:
    """An HTTP proxy, set up from its own template, must fetch a page from a server of ours."""
    if not re.search(r"(?i)\b(https?|forward|web)\b[\w/ ]{0,12}\bproxy\b", readme(repo)[:1000]):
        return
    name = posixpath.basename(program.name)
    for path in repo.glob(f"{name}.conf*", f"*/{name}.conf*", f"{name}.cfg*", f"*/{name}.cfg*")[:10]:
        rows = [row for row in repo.text(path).split("\n") if not _NEEDS_INSTALLING.search(row)]
        port = re.search(r"(?im)^\s*\w*port[ \t=:]+(\d{4,5})\s*$", "\n".join(rows))
        settings = _option(repo, name, r"config(?:uration)?[ -]file")
        if port and settings and len(rows) < 200:
            words = (program.command, _option(repo, name, _FOREGROUND), settings, '"$PWD/proxy.conf"')
            command = f"curl -fsS --max-time 15 --noproxy '' --proxy 127.0.0.1:{port[1]} http://127.0.0.1:{_ORIGIN_PORT}/"
            yield server_check(
                name,
                Server(command=" ".join(filter(None, words)), port=int(port[1])),
                Request(command, Expectation(output=(MARKER,))),
                Source(path=path, note="settings template"),
                {"proxy.conf": "\n".join(rows) + "\n"},
                _ORIGIN,
            )
            return


def content_checks(repo: Repository, calls: Sequence[Invocation]) -> Iterator[Check]:
    """A server whose synopsis takes a folder or a database. The answer must show what it was given."""
    manual = readme(repo)
    is_server = re.search(r"(?i)\b(static|file|http|web)[ -]server\b", manual[:1500])
    for call in calls:
        synopsis = " ".join(call.line.tokens)
        port = _PORT_OPTION.search(synopsis) or (is_server and re.search(r"(--port)\b", manual))
        content = _CONTENT.search(synopsis)
        if not port or not content:
            continue
        is_database = content[2].lower().startswith(("db", "data"))
        if is_database and "sqlite" not in manual.lower():
            continue
        subcommand = [word for word in call.words[:1] if word.isalpha() and word.islower()]
        anonymous = re.findall(r"\[(--(?:anonymous|no-auth))\]", synopsis)
        method = "-X PROPFIND -H 'Depth: 1'" if is_database and "webdav" in manual[:1500].lower() else ""
        given = [*(content[1] or "").split(), f"{MARKER}.db" if is_database else "site"]
        arguments = shlex.join([*subcommand, port[1], str(FREE_PORT), *anonymous, *given])
        yield server_check(
            call.program.name,
            Server(command=f"{call.program.command} {arguments}", port=FREE_PORT),
            route_request(FREE_PORT, ["/"] if is_database else ["/index.html", "/"], MARKER, method),
            call.line.source,
            {} if is_database else {"site/index.html": SAMPLES["html"]},
            _DATABASE if is_database else "",
        )


def _option(repo: Repository, name: str, meaning: str) -> str:
    """The option that the program's manual describes with these words."""
    pattern = re.compile(
        rf"(?i)(?<![\w-])(--?[a-z][\w-]*)(?:(?![\s<`*]--?[a-z])[\s\S]){{0,80}}?(?:{meaning})"
    )
    for path in sorted(doc_files(repo), key=lambda path: name not in path)[:10]:
        if found := pattern.search(repo.text(path).replace("\\-", "-")):
            return found[1]
    return ""
