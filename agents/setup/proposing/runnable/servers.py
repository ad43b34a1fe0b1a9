"""Servers: the ways in which a project starts itself, and the check for a call that opens a port."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from .....events.errors import BadInput
from .....events.observations import Launch
from .....events.values import Check, Server, Source
from ....judging.evidence import FIRST_EPHEMERAL_PORT
from ....reading.dockerfiles import dockerfiles
from ....reading.node.manifest import library_entry, scripts
from ....reading.repository import Repository
from ....reading.shell.commands import commands_in
from ....reading.shell.syntax import tokens
from ....reading.transcripts import Line, documented_lines
from ..ecosystem import Program
from .attempts import Attempt
from .authorship import Candidate, is_named
from .helps import HELP
from .invocations import calls_in
from .requests import (
    ANSWERED,
    Request,
    answer_in,
    application_routes,
    documented_requests,
    documented_urls,
    route_request,
    routes_in,
)
from .samples import MARKER

FREE_PORT = 8765
MAX_CANDIDATES = 20
_SERVERS = r"uvicorn|gunicorn|hypercorn|daphne|flask|fastapi|streamlit"
_STARTER = re.compile(rf"python[\d.]*|node|ruby|php|sh|bash|npm|{_SERVERS}")
# An image's paths would be wrong here, and its build tools' settings are beside the point.
_SETTING = re.compile(r"(?!PIP_|POETRY_|UV_|PYTHON|DEBIAN_|NPM_|LANG|LC_|CGO_|GO[A-Z])\w+=[\w.:-]+")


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
        guessed=not request.expect.output and (source.note != "docs" or request.expect.effect == ANSWERED),
    )


def routes_for(repo: Repository, attempt: Attempt) -> list[str]:
    """Returns the routes to ask a server for: those that it was given, the docs' and the code's."""
    own = [route for text in attempt.files.values() for route in routes_in(text)[:1]]
    own += _marked_routes(attempt)
    documented = list(dict.fromkeys(route for _, route in documented_urls(repo)))
    return list(dict.fromkeys([*own, *documented[:5], *application_routes(repo)[:12], "/"]))


def candidates_for(repo: Repository, attempt: Attempt, launch: Launch) -> list[Candidate]:
    """Returns the requests whose answers have to be traced to the project's code before they count."""
    documented = [
        Candidate(port, "", request.command, "documented")
        for port, request in _documented(repo, attempt, launch)
    ]
    answered: list[Candidate] = []
    for answer in launch.answers[:MAX_CANDIDATES]:
        port = _steady(answer.port)
        # Any stock file server returns a sample that lies in its folder, so the docs must offer to take one.
        is_given = answer.shows_input and attempt.source.note in ("docs", HELP)
        basis = (
            "input" if is_given else "named" if answer.shows_input or is_named(repo, answer.route) else "none"
        )
        answered.append(Candidate(port, answer.route, route_request(port, [answer.route]).command, basis))
    return [*documented, *answered]


def _documented(repo: Repository, attempt: Attempt, launch: Launch) -> Iterator[tuple[int, Request]]:
    """Yields the docs' best request for each port, up to the first whose answer they show."""
    for port in launch.ports:
        requests = [*documented_requests(repo, port, attempt.line), *documented_requests(repo, port)]
        stated = [request for request in requests if request.expect.output]
        yield from ((port, request) for request in (stated or requests)[:1])
        if stated:
            return


def _steady(port: int) -> int:
    return port if port < FIRST_EPHEMERAL_PORT else 0


def served_checks(
    repo: Repository, attempt: Attempt, launch: Launch, own: Sequence[Candidate]
) -> Iterator[Check]:
    """Yields a check for the docs' own request, and then one for the best routes, from among `own`."""

    def check(port: int, request: Request) -> Check:
        server = Server(command=attempt.command, port=port)
        found = server_check(attempt.title, server, request, attempt.source, attempt.files, attempt.before)
        return replace(found, guessed=not request.expect.output)

    for port, request in _documented(repo, attempt, launch):
        if any(one.command == request.command for one in own):
            yield check(port, request)
            if request.expect.output:  # Where the docs show an answer, that is the one.
                return
    routed = [one for one in own if one.route]
    marked = {answer.route for answer in launch.answers if answer.shows_input}
    routed = [one for one in routed if one.route in marked] or routed
    for first in routed[:1]:
        routes = [one.route for one in routed if one.port == first.port]
        spelled = next((words for text in reversed(attempt.files.values()) if (words := answer_in(text))), "")
        yield check(
            first.port, route_request(first.port, routes, MARKER if first.route in marked else spelled)
        )


def ignores_its_input(attempt: Attempt, launch: Launch) -> bool:
    """Says whether a server that is documented to take a file answers for it without its content."""
    routes = promised_routes(attempt)
    return any(answer.route in routes and not answer.shows_input for answer in launch.answers)


def promised_routes(attempt: Attempt) -> list[str]:
    """Returns the routes that must show the attempt's input, should the program turn out to be a server."""
    return _marked_routes(attempt) if attempt.source.note in ("docs", HELP) else []


def _marked_routes(attempt: Attempt) -> list[str]:
    return [f"/{path.removeprefix('folder/')}" for path, text in attempt.files.items() if MARKER in text]


def deployed_attempts(repo: Repository, programs: Sequence[Program]) -> Iterator[Attempt]:
    """Yields the application, as its Dockerfile, Procfile, start script or README starts it in its own
    folder.
    """
    for line, env in _start_lines(repo):
        call = next(calls_in(line, programs), None)
        if command := call.text * call.is_work if call else _in_tree(repo, line.tokens):
            values = {"PORT": str(FREE_PORT)} | env if re.search(r"\$\{?PORT\b", command) else env
            setting = "".join(f"export {name}={value} && " for name, value in values.items())
            title = call.program.name if call else " ".join(command.split()[:3])
            start = f"cd {shlex.quote(repo.folder)} && {setting}{command}"
            yield Attempt(title=title, command=start, source=line.source, is_slow=True)


def _start_lines(repo: Repository) -> Iterator[tuple[Line, dict[str, str]]]:
    """Yields each command that starts the application, with its variables."""
    for file in dockerfiles(repo)[:3]:
        if file.command:
            line = Line(tokens=tokens(file.command.text), source=file.command.source)
            env = {name: value for name, value in file.env.items() if _SETTING.fullmatch(f"{name}={value}")}
            yield line, env
    if web := re.search(r"(?m)^web: *(.+)", repo.text("Procfile")):
        source = Source(path="Procfile", line=repo.line_of("Procfile", web[0]), note="web process")
        yield Line(tokens=tokens(web[1]), source=source), {}
    if _is_node_application(repo):
        source = Source(
            path="package.json", line=repo.line_of("package.json", '"start"'), note="start script"
        )
        yield Line(tokens=("npm", "start"), source=source), {}
    if "django" in repo.text("manage.py"):
        yield Line(tokens=("python", "manage.py", "runserver"), source=Source(path="manage.py")), {}
    for line in documented_lines(repo):
        is_start = _STARTER.fullmatch(line.tokens[0]) and line.tokens[0] not in ("npm", "sh", "bash")
        texts = [repo.text(path) for word in line.tokens if is_start for path in _files_named(repo, word)]
        is_served = any(map(routes_in, texts)) or (
            texts and re.search(rf"{_SERVERS}|runserver", " ".join(line.tokens))
        )
        if is_served and "/" not in (line.source.path or ""):
            yield line, {}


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
    """Returns a start command with the checkout's paths for the image's, or nothing unless it runs one of
    them.
    """
    commands = commands_in(" ".join(line))
    if not commands or any(command.piped or command.outputs for command in commands):
        return ""
    *preparation, words = [list(command.words) for command in commands]
    while words and posixpath.basename(words[0]) in ("tini", "dumb-init", "--"):
        words.pop(0)
    for at, word in enumerate(words):
        tails = (
            [word.split("/", depth)[-1] for depth in range(1, word.count("/") + 1)] if word[:1] == "/" else []
        )
        words[at] = next(filter(repo.has, tails), posixpath.basename(word) if at == 0 and tails else word)
    if words and words[0].endswith(".sh") and repo.has(posixpath.normpath(words[0])):
        words.insert(0, "bash")
    if words[1:3] == ["manage.py", "runserver"] and not preparation:
        preparation = [[*words[:2], "migrate"]]
    is_ours = words[:1] in (["npm"], ["flask"]) or any(_files_named(repo, word) for word in words[1:])
    typed = (
        " ".join(f'"{word}"' if "$" in word else shlex.quote(word) for word in each)
        for each in (*preparation, words)
    )
    return " && ".join(typed) if is_ours and _STARTER.fullmatch(words[0]) else ""


def _is_node_application(repo: Repository) -> bool:
    """Says whether `npm start` starts the project. A library's only serves a demonstration."""
    try:
        return "start" in scripts(repo) and not library_entry(repo)
    except BadInput:  # Its own ecosystem reports that.
        return False
