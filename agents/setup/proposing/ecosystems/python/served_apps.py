"""Runnable checks for a web framework: an application from its docs is served and asked."""

import re
import shlex
from collections.abc import Iterator

from ......events.values import Check, Server
from .....reading.python.doc_code import pieces
from .....reading.python.layout import is_packaged
from .....reading.repository import Repository, once
from ...runnable.requests import answer_in, route_request
from ...runnable.servers import FREE_PORT, server_check

_ASGI = re.compile(r"\b(FastAPI|Starlette|Quart|Litestar)\(")
_APPLICATION = re.compile(r"^(app|application)(?:: *\w+)? *= *[\w.]+\(", re.MULTILINE)
_PATH = re.compile(r"""\(\s*["'](/[\w./-]*)["']""")
_RETURNED = re.compile(r"""(?m)return .*["']([\w ,.!-]{4,})["']\W*$""")
_SERVE_WSGI = (
    "import example, wsgiref.simple_server as wsgi; "
    f'wsgi.make_server("127.0.0.1", {FREE_PORT}, example.{{}}).serve_forever()'
)


@once
def served_checks(repo: Repository) -> list[Check]:
    return list(_documented(repo))[:2]


def server_needs(repo: Repository) -> list[str]:
    servers = (check.server.command for check in served_checks(repo) if check.server)
    return ["uvicorn"] if any("-m uvicorn" in command for command in servers) else []


def _documented(repo: Repository) -> Iterator[Check]:
    """Yields a check for each application that the docs build with the package, and give a route."""
    for piece in pieces(repo) if is_packaged(repo) else []:
        code, source = piece.prelude_text + piece.block.text, piece.block.source
        found = _APPLICATION.search(code)
        if not found or piece.transcript or re.search(r"(?m)^\S*\.run\(", code):
            continue
        words = _RETURNED.findall(code)
        if route := "".join(_PATH.findall(code)[:1]):
            is_asgi = _ASGI.search(code) or re.search(r"uvicorn|hypercorn", repo.text(source.path or ""))
            asgi = f"python -m uvicorn example:{found[1]} --port {FREE_PORT}"
            wsgi = f"python -c {shlex.quote(_SERVE_WSGI.format(found[1]))}"
            server = Server(command=asgi if is_asgi else wsgi, port=FREE_PORT)
            name, request = (
                f"the application at {source.place}",
                route_request(FREE_PORT, [route], answer_in(code) or (words[0] if len(words) == 1 else "")),
            )
            yield server_check(name, server, request, source, {"example.py": code})
