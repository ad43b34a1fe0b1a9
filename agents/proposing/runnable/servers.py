"""Checks that start a server in the way that the project does, and ask it for something."""

import posixpath
import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ....events.errors import BadInput
from ....events.values import Check, Server, Source
from ...reading.dockerfiles import dockerfiles
from ...reading.docs import code_blocks
from ...reading.repository import Repository, table
from ...reading.shell import unwrapped
from ...reading.transcripts import OPERATOR, Line, documented_lines, tokens, unquoted
from ..ecosystem import Program
from .invocations import Invocation, calls_in
from .requests import (
    LOCAL_URL,
    Request,
    answer_in,
    application_routes,
    documented_requests,
    documented_urls,
    route_request,
    routes_in,
)
from .samples import FILE_NAME, files_before, readme, repository_files

FREE_PORT = 8765
_PORT = re.compile(
    r"(?i)(?:\bport\b|_PORT|\.listen\(|ListenAndServe\(|-p)[^\n\d]{0,32}?\b(\d{4,5})\b|(?:^|[\s\"'=]|\.\d):(\d{4,5})\b"
)
_USUAL_PORTS = {
    "uvicorn": 8000,
    "gunicorn": 8000,
    "hypercorn": 8000,
    "daphne": 8000,
    "runserver": 8000,
    "flask": 5000,
}
_STARTER = re.compile(
    r"python[\d.]*|node|ruby|php|sh|bash|npm|uvicorn|gunicorn|hypercorn|daphne|flask|fastapi"
)
# An image's paths would be wrong here, and its build tools' settings are beside the point.
_SETTING = re.compile(r"(?!PIP_|POETRY_|UV_|PYTHON|DEBIAN_|NPM_|LANG|LC_|CGO_|GO[A-Z])\w+=[\w.:-]+")
_SERVES = re.compile(r"serve|server|runserver|run|dev|start|web")


class _Start(NamedTuple):
    line: Line
    exposed: Sequence[int]
    health_routes: Sequence[str]
    env: dict[str, str]


def server_check(
    name: str,
    server: Server,
    request: Request,
    source: Source,
    files: dict[str, str] | None = None,
    before: str = "",
) -> Check:
    return Check(
        name=f"{name} answers a request",
        kind="server",
        command=request.command,
        source=source,
        expect=request.expect,
        outside=True,
        files=files or {},
        before=before,
        server=server,
    )


def deployed_checks(repo: Repository, programs: Sequence[Program]) -> Iterator[Check]:
    """The application, as its Dockerfile, Procfile, start script or README starts it in its own folder."""
    for line, exposed, routes, env in _start_lines(repo):
        call = next(calls_in(line, programs), None)
        if call and not call.is_work:
            continue
        command = call.text if call else _in_tree(repo, line.tokens)
        if not command:
            continue
        scripts = "\n".join(repo.text(posixpath.normpath(unquoted(word))) for word in tokens(command))
        start = _start_script(repo) if command.startswith("npm") else ""
        scripts += "\n".join([start, *map(repo.text, map(posixpath.normpath, start.split()))])
        usual = [
            port for word, port in _USUAL_PORTS.items() if re.search(rf"\b{word}\b", f"{command} {start}")
        ]
        takes_port = [FREE_PORT] if re.search(r"\$\{?PORT\b", command) else []
        is_app = bool(application_routes(repo))
        stated = [*_ports(scripts), *usual, *_documented_port(repo)] if is_app or usual else []
        for port in [*takes_port, *_ports(command), *exposed, *stated][:1]:
            values = env | ({"PORT": str(port)} if re.search(r"\bPORT\b", command + scripts) else {})
            setting = "".join(f"export {name}={value} && " for name, value in values.items())
            server = Server(command=f"cd {shlex.quote(repo.folder)} && {setting}{command}", port=port)
            name = call.program.name if call else " ".join(command.split()[:3])
            yield server_check(
                name, server, route_request(port, [*_routes(repo, port), *routes]), line.source
            )


def documented_checks(repo: Repository, calls: Sequence[Invocation]) -> Iterator[Check]:
    """A program that the docs start, with the files that they give it, just before they visit it."""
    blocks = code_blocks(repo)
    for call in calls:
        line, words = call.line, call.words
        if (
            not call.is_work
            or call.feed
            or line.block < 0
            or any(re.search(r"[\[{$*~]|^/|:$", word) for word in words)
        ):
            continue
        after = [
            block
            for block in blocks[line.block + 1 : line.block + 3]
            if block.source.path == line.source.path
        ]
        vicinity = "\n".join([blocks[line.block].text, *(f"{block.intro}\n{block.text}" for block in after)])
        ports = _ports(" ".join(words)) or [int(url[1]) for url in LOCAL_URL.finditer(vicinity)]
        if not ports and _SERVES.fullmatch("".join(words[:1])):
            ports = _documented_port(repo)
        files = files_before(repo, line, 4)
        named = [posixpath.normpath(word) for word in words if FILE_NAME.fullmatch(word)]
        files |= {name: text for name in named if name not in files and (text := _served(repo, line, name))}
        if not ports or not set(named) <= set(files):
            continue
        port = ports[0]
        served = next((text for text in reversed(files.values()) if routes_in(text)), "")
        request = next(documented_requests(repo, port, line), None)
        if served and not request:
            request = route_request(port, routes_in(served)[:1], answer_in(served))
        command = " ".join((call.program.command, *call.arguments))
        if not files:
            if not request and not application_routes(repo) and port not in dict(documented_urls(repo)):
                continue  # Nothing says that it speaks HTTP.
            command = f"cd {shlex.quote(repo.folder)} && {command}"
        request = (
            request or next(documented_requests(repo, port), None) or route_request(port, _routes(repo, port))
        )
        yield server_check(call.program.name, Server(command=command, port=port), request, line.source, files)


def bare_checks(repo: Repository, program: Program) -> Iterator[Check]:
    """A program that needs no arguments to serve the address that the docs tell their reader to visit."""
    for port in _documented_port(repo):
        request = next(documented_requests(repo, port), None)
        if request or (application_routes(repo) and f":{port}" in readme(repo)):
            server = Server(command=f"cd {shlex.quote(repo.folder)} && {program.command}", port=port)
            yield server_check(
                program.name, server, request or route_request(port, _routes(repo, port)), program.source
            )


def _start_lines(repo: Repository) -> Iterator[_Start]:

    for file in dockerfiles(repo)[:3]:
        if file.command:
            urls = list(LOCAL_URL.finditer(file.healthcheck.text if file.healthcheck else ""))
            ports = [*(int(url[1]) for url in urls), *file.ports]
            line = Line(tokens=tokens(file.command.text), source=file.command.source)

            env = {name: value for name, value in file.env.items() if _SETTING.fullmatch(f"{name}={value}")}
            yield _Start(line, ports, [url[2] or "/" for url in urls], env)
    if web := re.search(r"(?m)^web: *(.+)", repo.text("Procfile")):
        source = Source(path="Procfile", line=repo.line_of("Procfile", web[0]), note="web process")
        yield _Start(Line(tokens=tokens(web[1]), source=source), (), (), {})
    if _start_script(repo):
        source = Source(
            path="package.json", line=repo.line_of("package.json", '"start"'), note="start script"
        )
        yield _Start(Line(tokens=("npm", "start"), source=source), (), (), {})
    for line in documented_lines(repo):
        is_start = _STARTER.fullmatch(line.tokens[0]) and line.tokens[0] not in ("npm", "sh", "bash")
        if is_start and "/" not in (line.source.path or "") and _starts_application(repo, line.tokens):
            yield _Start(line, (), (), {})


def _starts_application(repo: Repository, words: Sequence[str]) -> bool:
    texts = [repo.text(path) for word in words for path in _files_named(repo, word)]
    return (bool(texts) and any(word in _USUAL_PORTS for word in words)) or any(map(routes_in, texts))


def _files_named(repo: Repository, word: str) -> list[str]:
    module = word.strip("'\"").partition(":")[0].replace(".", "/")
    choices = (
        posixpath.normpath(word),
        f"{module}.py",
        f"{module}/__init__.py",
        f"{module}/__main__.py",
        f"src/{module}.py",
    )
    return [path for path in choices if repo.has(path)]


def _in_tree(repo: Repository, line: tuple[str, ...]) -> str:
    """A start command with the checkout's paths for the image's; empty unless it runs one of them."""
    cut = max((at + 1 for at, token in enumerate(line) if token in (";", "&&")), default=0)
    preparation, words = line[:cut], list(unwrapped(line[cut:]))
    while words and posixpath.basename(words[0]) in (
        "tini",
        "dumb-init",
        "--",
        "uv",
        "poetry",
        "pipenv",
        "pdm",
        "run",
    ):
        words.pop(0)
    if not words or any(OPERATOR.fullmatch(word) for word in words):
        return ""
    for at, word in enumerate(words):
        tails = (
            [word.split("/", depth)[-1] for depth in range(1, word.count("/") + 1)] if word[0] == "/" else []
        )
        words[at] = next(filter(repo.has, tails), posixpath.basename(word) if at == 0 and tails else word)
    if repo.has(posixpath.normpath(words[0])) and words[0].endswith(".sh"):
        words.insert(0, "bash")
    is_ours = words[0] in ("npm", "flask") or any(_files_named(repo, word) for word in words[1:])
    if words[1:3] == ["manage.py", "runserver"] and not preparation:
        preparation = (*words[:2], "migrate", "&&")
    return " ".join((*preparation, *words)) if _STARTER.fullmatch(words[0]) and is_ours else ""


def _start_script(repo: Repository) -> str:
    try:
        return str(table(repo.json("package.json"), "scripts").get("start", ""))
    except BadInput:  # Its own ecosystem reports that.
        return ""


def _served(repo: Repository, line: Line, name: str) -> str:
    """A file that the docs serve: from earlier on the page, or else the repository's of that name."""
    texts = (repo.text(path) for path in repository_files(repo, name))
    return files_before(repo, line).get(name) or next((text for text in texts if answer_in(text)), "")


def _ports(text: str) -> list[int]:
    ports = (int(after_name or after_host) for after_name, after_host in _PORT.findall(text))
    return [port for port in ports if 1024 <= port <= 65535]


def _documented_port(repo: Repository) -> list[int]:
    return [port for port, _ in Counter(port for port, _ in documented_urls(repo)).most_common(1)]


def _routes(repo: Repository, port: int) -> list[str]:
    documented = [route for stated, route in documented_urls(repo) if stated == port]
    return [*documented[:2], *application_routes(repo)[:40], "/"]
