"""Runnable checks that serve a web application: a documented one, the project's own, or a Django site."""

import ast
import posixpath
import re
import shlex
from collections.abc import Iterator

from msgspec.structs import replace

from .....events.values import Check, Server, Source
from ....reading.python.dataflow import definitions
from ....reading.python.doc_code import pieces
from ....reading.python.imports import MAX_FILES
from ....reading.python.layout import is_packaged, own_files
from ....reading.python.syntax import calls, dotted, last_name, text_of, texts_in, tree_of
from ....reading.repository import Repository, once
from ...runnable.requests import answer_in, application_routes, route_request, routes_in
from ...runnable.servers import FREE_PORT, server_check

_ASGI = re.compile(r"\b(FastAPI|Starlette|Quart|Litestar)\(")
_WSGI = re.compile(r"\b(Flask|Bottle|create_app)\(")
_APPLICATION = re.compile(r"^(app|application)(?:: *\w+)? *= *[\w.]+\(", re.MULTILINE)
_SERVE_WSGI = (
    "import {module} as site, wsgiref.simple_server as wsgi; "
    f'wsgi.make_server("127.0.0.1", {FREE_PORT}, site.{{name}}).serve_forever()'
)


@once
def served_checks(repo: Repository) -> list[Check]:
    return [*_django_site(repo), *list(_own_applications(repo))[:1], *list(_documented(repo))[:2]]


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
            server = Server(command=_serve("example", found[1], bool(is_asgi)), port=FREE_PORT)
            name, request = (
                f"the application at {source.path}:{source.line}",
                route_request(FREE_PORT, [route], answer),
            )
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


def _own_applications(repo: Repository) -> Iterator[Check]:
    for path in own_files(repo)[:MAX_FILES]:
        text = repo.text(path)
        found = _APPLICATION.search(text)
        if found and (_ASGI.search(text) or _WSGI.search(text)) and (routes := _routes(repo, text)):
            folder, module = _importable(repo, path)
            serve = _serve(module, found[1], bool(_ASGI.search(text) or "uvicorn" in text))
            server = Server(command=f"{_into(repo, folder)} && {serve}", port=FREE_PORT)
            source = Source(path=path, line=repo.line_of(path, found[0]), note="web application")
            yield server_check(f"{module}:{found[1]}", server, route_request(FREE_PORT, routes), source)


def _routes(repo: Repository, text: str) -> list[str]:
    """The application's own routes, or else its routers', under the prefixes that it gives them."""
    prefixes = re.findall(r"""prefix *= *["'](/[\w/.-]+)["']""", text)[:2]
    others = application_routes(repo)
    return routes_in(text) + [prefix + route for route in others[:2] for prefix in prefixes] + others


def _importable(repo: Repository, path: str) -> tuple[str, str]:
    """The folder from which a file is imported, and its module's name there."""
    parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
    named = set(re.findall(r"(?m)^(?:from|import) +(\w+)", repo.text(path)))
    start = next((at for at, part in enumerate(parts[:-1]) if part in named), len(parts) - 1)
    while start and parts[start - 1] != "src" and repo.has("/".join([*parts[:start], "__init__.py"])):
        start -= 1
    return "/".join(parts[:start]), ".".join(parts[start:])


def _django_site(repo: Repository) -> Iterator[Check]:
    """Django's admin pages would answer for any site, so only the project's own routes are asked for."""
    named = [(posixpath.basename(path), path) for path in own_files(repo)]
    scripts = [path for name, path in named if name == "manage.py" and "django" in repo.text(path)]
    lists = [tree_of(repo, path) for name, path in named if name == "urls.py" and scripts]
    routes = [route for tree in lists[:3] if tree for route in _django_routes(tree)]
    if routes:
        manage = f"{_into(repo, posixpath.dirname(scripts[0]))} && python manage.py"
        server = Server(command=f"{manage} runserver --noreload {FREE_PORT}", port=FREE_PORT)
        source, request = Source(path=scripts[0], note="Django site"), route_request(FREE_PORT, routes)
        settings = "".join(repo.text(path) for _, path in named if "settings" in path)
        if re.search(r"ALLOWED_HOSTS *= *\[[^\]]*127\.0\.0\.1", settings):
            request = replace(request, command=request.command.replace("//localhost:", "//127.0.0.1:"))
        yield server_check("the Django site", server, request, source, before=f"({manage} migrate --noinput)")


def _django_routes(tree: ast.Module) -> Iterator[str]:
    for call in calls(tree):
        route = text_of(call.args[0]) if call.args and last_name(call) in ("path", "re_path", "url") else None
        is_borrowed = re.search(r"admin|static|schema|swagger|django\.contrib", ast.dump(call))
        if route is not None and not is_borrowed and re.fullmatch(r"\^?[\w/-]*\$?", route):
            yield "/" + route.strip("^$")


def _into(repo: Repository, folder: str) -> str:
    return f"cd {shlex.quote(posixpath.join(repo.folder, folder).rstrip('/'))}"


def _serve(module: str, name: str, is_asgi: bool) -> str:
    if is_asgi:
        return f"python -m uvicorn {shlex.quote(f'{module}:{name}')} --port {FREE_PORT}"
    return f"python -c {shlex.quote(_SERVE_WSGI.format(module=module, name=name))}"
