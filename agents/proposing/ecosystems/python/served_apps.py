"""Runnable checks for a web framework: an application from its docs is served and asked."""

import ast
import re
import shlex
from collections.abc import Iterator

from .....events.values import Check, Server
from ....reading.python.dataflow import definitions
from ....reading.python.doc_code import pieces
from ....reading.python.layout import is_packaged
from ....reading.python.syntax import calls, dotted, last_name, text_of, texts_in
from ....reading.repository import Repository, once
from ...runnable.requests import answer_in, route_request, routes_in
from ...runnable.servers import FREE_PORT, server_check

_ASGI = re.compile(r"\b(FastAPI|Starlette|Quart|Litestar)\(")
_APPLICATION = re.compile(r"^(app|application)(?:: *\w+)? *= *[\w.]+\(", re.MULTILINE)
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
    """An application that the docs build with the project's package, and whose answer they spell out."""
    for piece in pieces(repo) if is_packaged(repo) else []:
        code, source = piece.prelude_text + piece.block.text, piece.block.source
        found = _APPLICATION.search(code)
        if not found or piece.transcript or re.search(r"(?m)^\S*\.run\(", code):
            continue
        route, answer = _listed_route(piece.statements) or ("".join(routes_in(code)[:1]), answer_in(code))
        if route and answer:
            is_asgi = _ASGI.search(code) or re.search(r"uvicorn|hypercorn", repo.text(source.path or ""))
            asgi = f"python -m uvicorn example:{found[1]} --port {FREE_PORT}"
            wsgi = f"python -c {shlex.quote(_SERVE_WSGI.format(found[1]))}"
            server = Server(command=asgi if is_asgi else wsgi, port=FREE_PORT)
            name, request = f"the application at {source.place}", route_request(FREE_PORT, [route], answer)
            yield server_check(name, server, request, source, {"example.py": code})


def _listed_route(statements: list[ast.stmt]) -> tuple[str, str] | None:
    """A route given as `Route("/", handler)`, and the last words in what the handler returns."""
    handlers = definitions(statements)
    for call in calls(ast.Module(statements, [])):
        route = text_of(call.args[0]) if call.args and "route" in last_name(call).lower() else None
        names = map(dotted, [*call.args, *(keyword.value for keyword in call.keywords)])
        nodes = (node for name in names if name in handlers for node in ast.walk(handlers[name]))
        words = "".join(
            [text for node in nodes if isinstance(node, ast.Return) for text in texts_in(node)][-1:]
        )
        if route and re.fullmatch(r"/[\w./-]*", route) and re.fullmatch(r"[\w ,.!-]{4,}", words):
            return route, words
    return None
