"""A project's own Dockerfiles. Paths are relative to the project's folder."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator

import msgspec

from ...events.values import Source
from .repository import Repository, once, strings
from .shell.syntax import plain, tokens
from .snippet import Snippet

MAX_FILES = 20
_NAME = re.compile(r"(^|/)((docker|container)file([.-][\w.-]+)?|[\w.-]+\.dockerfile)$", re.IGNORECASE)
_FOREIGN = re.compile(r"(^|/)(node_modules|vendor|third[_-]?party|fixtures|testdata)/|\.(dockerignore|md)$")
_FLAGS = re.compile(r"^(--[\w-]+=\S+\s+)+")


class Dockerfile(msgspec.Struct, frozen=True):
    path: str
    bases: tuple[str, ...]
    runs: list[Snippet]
    recipe: list[Snippet]  # Those that run once the repository is copied in, each in its folder of the tree.
    env: dict[str, str]
    command: Snippet | None  # The last stage's ENTRYPOINT and CMD, as one line of shell.


@once
def dockerfiles(repo: Repository) -> list[Dockerfile]:
    """Returns the project's Dockerfiles, the shallowest and most plainly named first."""
    paths = [path for path in repo.paths if _NAME.search(path) and not _FOREIGN.search(path)]
    paths.sort(key=lambda path: (path.count("/"), len(path)))
    return [_read(path, repo.text(path)) for path in paths[:MAX_FILES]]


def _read(path: str, text: str) -> Dockerfile:
    bases: list[str] = []
    stages: set[str] = set()
    runs: list[Snippet] = []
    recipe: list[Snippet] = []
    folder, copied_to = "/", ""
    known: dict[str, str] = {}
    env: dict[str, str] = {}
    last: dict[str, Snippet] = {}
    for line, verb, rest in _instructions(text):
        source = Source(path=path, line=line, note="Dockerfile")
        rest = _substituted(_FLAGS.sub("", rest), known)
        if verb == "FROM" and (words := rest.split()):
            if words[0] not in stages:
                bases.append(words[0])
                last.clear()
                folder, copied_to = "/", ""
            stages.update(words[2:])
        elif verb == "RUN":
            runs.append(Snippet(_as_shell(rest), source, dict(env)))
            if copied_to and f"{folder}/".startswith(f"{copied_to.rstrip('/')}/"):
                recipe.append(
                    Snippet(runs[-1].text, source, dict(env), folder.removeprefix(copied_to).strip("/"))
                )
        elif verb == "WORKDIR":
            folder = posixpath.normpath(posixpath.join(folder, rest))
        elif verb in ("COPY", "ADD") and (whole := re.fullmatch(r"\./? +(\S+)", rest)):
            copied_to = posixpath.normpath(posixpath.join(folder, whole[1]))
        elif verb in ("ARG", "ENV"):
            old_form = re.fullmatch(r"(\w+)\s+([^=].*)", rest) if verb == "ENV" else None
            values = {old_form[1]: old_form[2].strip("\"'")} if old_form else _assignments(rest)
            known |= values
            env |= values if verb == "ENV" else {}
        elif verb in ("CMD", "ENTRYPOINT"):
            last[verb] = Snippet(_as_shell(rest), source)
    parts = [last[verb] for verb in ("ENTRYPOINT", "CMD") if verb in last and last[verb].text]
    command = Snippet(" ".join(part.text for part in parts), parts[0].source, env) if parts else None
    return Dockerfile(path, tuple(bases), runs, recipe, env, command)


def _instructions(text: str) -> Iterator[tuple[int, str, str]]:
    lines = (
        (number, line.strip())
        for number, line in enumerate(text.split("\n"), 1)
        if line.strip() and not line.lstrip().startswith("#")
    )
    for number, line in lines:
        while line.endswith("\\"):
            line = f"{line[:-1].rstrip()} {next(lines, (0, ''))[1]}"
        verb, rest = [*line.split(None, 1), "", ""][:2]
        if heredoc := re.search(r"<<-?[\"']?(\w+)[\"']?", rest):
            body: list[str] = []
            while (inner := next(lines, (0, heredoc[1]))[1]) != heredoc[1]:
                body.append(inner)
            is_script = _FLAGS.sub("", rest).startswith("<<")
            rest = "\n".join(body if is_script else [rest, *body, heredoc[1]])
        yield number, verb.upper(), rest


def _assignments(text: str) -> dict[str, str]:
    pairs = (plain(token).partition("=") for token in tokens(text))
    return {name: value for name, equals, value in pairs if equals}


def _substituted(text: str, known: dict[str, str]) -> str:
    def value(found: re.Match[str]) -> str:
        return known.get(found[1] or found[3], found[2] or found[0])[:2000]

    return re.sub(r"\$\{(\w+)(?::-([^}]*))?\}|\$(\w+)", value, text)


def _as_shell(text: str) -> str:
    try:
        words = strings(json.loads(text)) if text.startswith("[") else None
    except (ValueError, RecursionError):
        words = None
    if words is None:
        return text
    return words[2] if len(words) == 3 and words[0].endswith("sh") and words[1] == "-c" else shlex.join(words)
