"""How the project installs for its tests and runs them: in tox, nox, CI, Makefiles and scripts."""

import ast
import posixpath
import re
from collections.abc import Iterator

import msgspec

from .....events.values import Source
from ....reading.ci import ci_commands
from ....reading.python.setup_files import ini, lines_of
from ....reading.python.syntax import calls, dotted, text_of, tree_of
from ....reading.repository import Repository, items, once, strings, table
from ....reading.shell import assignments, simple_commands
from ....reading.snippet import Snippet

_RUNNER = re.compile(r"py\.?test|unittest|nose2|nosetests|django(-admin)?|(\S*/)?(manage|run_?tests?)\.py")
_PASSES_ON = re.compile(
    r"\b(tox|nox|(make|just|poe|task|invoke|run) (\S+ )?\S*(test|cov)\S*)\b|scripts?/\S*test|py\.?test"
)
_SIDE_JOB = re.compile(
    r"lint|docs?\b|release|publish|deploy|bench|typ(e|ing)|mypy|format|fuzz|upstream|nightly", re.I
)
_SCRIPTS = (
    "Makefile",
    "justfile",
    "scripts/test",
    "scripts/test*.sh",
    "run[-_]tests.sh",
    "run[-_]ci.sh",
    "test.sh",
)


class Invocation(msgspec.Struct, frozen=True):
    """A test runner's command, without the `python -m` or `poetry run` in front of it."""

    words: tuple[str, ...]
    env: dict[str, str]
    source: Source


class Installation(msgspec.Struct, frozen=True):
    """What is installed for the tests: requirements, `-r FILE`, `.[extra]` and `--group NAME`."""

    lines: tuple[str, ...]
    path: str


@once
def invocations(repo: Repository) -> list[Invocation]:
    return [
        Invocation(words, snippet.env | assignments(snippet.text), snippet.source)
        for snippet in (*_tox_commands(repo), *_test_jobs(repo), *_scripts(repo))
        for words in map(_runner, simple_commands(snippet.text))
        if words
    ]


@once
def installations(repo: Repository) -> list[Installation]:
    found = [_tox_needs(repo), _nox_needs(repo)]
    jobs: dict[tuple[str, str], list[str]] = {}
    for snippet in _test_jobs(repo):
        asked = [line for words in simple_commands(snippet.text) for line in _installed_by(words)]
        jobs.setdefault((snippet.source.path or "", snippet.job), []).extend(asked)
    # Later jobs try the oldest versions, other back ends and the like.
    found += [Installation(tuple(lines), path) for (path, _), lines in jobs.items() if lines][:1]
    return [one for one in found if one.lines]


def _runner(words: tuple[str, ...]) -> tuple[str, ...]:
    if not words or words[0] in ("echo", "cp", "cd", "cat", "chmod") or {"install", "add"} & set(words):
        return ()
    at = next(
        (at for at, word in enumerate(words) if _RUNNER.fullmatch(word) and words[at - 1] != "--with"), None
    )
    if at is None or (re.search("django|manage", words[at]) and "test" not in words[at:]):
        return ()
    return words[at].replace("py.test", "pytest").removeprefix("./"), *words[at + 1 :]


@once
def _test_jobs(repo: Repository) -> list[Snippet]:
    def job(snippet: Snippet) -> tuple[str | None, str]:
        return snippet.source.path, snippet.job

    snippets = [one for one in ci_commands(repo) if one.directory.strip("./") in ("", repo.root)]
    snippets = [one for one in snippets if not _SIDE_JOB.search(one.job) or "test" in one.job]
    testing = {
        job(one)
        for one in snippets
        if _PASSES_ON.search(one.text) or any(map(_runner, simple_commands(one.text)))
    }
    return sorted((one for one in snippets if job(one) in testing), key=lambda one: "test" not in one.job)


def _scripts(repo: Repository) -> Iterator[Snippet]:
    for path in repo.glob(*_SCRIPTS)[:5]:
        for number, line in enumerate(repo.text(path).replace("\\\n", " ").split("\n")[:2000], 1):
            if re.search(r"test", line) and not re.match(r"[\w.-]+ *(:|[?+]?= )", line):
                text = re.sub(r"\$[({]\w+[)}]", "", line).strip("@-&\t ")
                yield Snippet(text, Source(path=path, line=number, note="test script"))


def _installed_by(words: tuple[str, ...]) -> list[str]:
    """The requirements of a pip command, or the extras and groups of a project manager's."""
    verb = next((at for at, word in enumerate(words) if word in ("install", "sync")), 0)
    tool = posixpath.basename(words[verb - 1]).rstrip("3.") if verb else ""
    rest = [
        part
        for word in words[verb + 1 :]
        for part in (word.split("=", 1) if word.startswith("--") else [word])
    ]
    found: list[str] = []
    for before, word in zip(["", *rest], rest, strict=False):
        if "$" in word or tool not in ("pip", "uv", "poetry", "pdm"):
            continue
        if before in ("-r", "--requirement"):
            found.append(f"-r {word}")
        elif before in ("-E", "--extra", "--extras"):
            found.append(f".[{word.replace(' ', ',')}]")
        elif before in ("--group", "--with", "--only", "-G", "-dG"):
            found += [f"--group {name}" for name in word.split(",")]
        elif (
            tool == "pip"
            and not word.startswith("-")
            and not re.fullmatch(
                r"-[cfit]|--(\S*(url|binary|links|python|constraint|strategy|resolution))", before
            )
        ):
            found.append(word)
    return found


def _tox_value(repo: Repository, key: str) -> list[str]:
    """The lines of a setting of the default environment that hold whatever its factors are."""
    sections = ini(repo, "tox.ini") or ini(repo, "setup.cfg")
    value = sections.get("testenv", {}).get(key, "")
    for _ in range(3):
        value = re.sub(r"\{\[([^\]]+)\](\w+)\}", lambda to: sections.get(to[1], {}).get(to[2], ""), value)[
            :20_000
        ]
    value = re.sub(r"\{(toxinidir|tox_root)\}", ".", value)
    value = re.sub(r"\{posargs:?([^{}]*)\}", r"\1", re.sub(r"\{(envpython|env_python)\}", "python", value))
    lines = (re.sub(r"^(tests?|unit|py3?): ", "", line) for line in lines_of(value))
    return [line for line in lines if not re.match(r"[\w!,{}.-]+: ", line)]


def _tox_table(repo: Repository) -> dict[str, object]:
    return table(repo.toml("tox.toml") or table(repo.toml("pyproject.toml"), "tool", "tox"), "env_run_base")


def _tox_commands(repo: Repository) -> Iterator[Snippet]:
    pairs = (line.partition("=") for line in _tox_value(repo, "setenv") + _tox_value(repo, "set_env"))
    env = {name.strip(): value.strip() for name, _, value in pairs}
    if commands := _tox_value(repo, "commands"):
        path = repo.first("tox.ini") or "setup.cfg"
        yield Snippet(
            "\n".join(commands), Source(path=path, line=repo.line_of(path, "[testenv]"), note="tox"), env
        )
    for command in items(_tox_table(repo).get("commands")):
        yield Snippet(
            " ".join(strings(command)), Source(path=repo.first("tox.toml", "pyproject.toml"), note="tox")
        )


def _tox_needs(repo: Repository) -> Installation:
    def named(key: str) -> list[str]:
        return re.findall(r"[\w.-]+", " ".join(_tox_value(repo, key) + strings(_tox_table(repo).get(key))))

    lines = _tox_value(repo, "deps") + strings(_tox_table(repo).get("deps"))
    lines += [f".[{name}]" for name in named("extras")] + [
        f"--group {name}" for name in named("dependency_groups")
    ]
    for words in simple_commands(
        "\n".join(_tox_value(repo, "commands") + _tox_value(repo, "install_command"))
    ):
        lines += _installed_by(words)
    return Installation(tuple(lines), repo.first("tox.ini", "tox.toml") or "pyproject.toml")


def _nox_needs(repo: Repository) -> Installation:
    tree = tree_of(repo, "noxfile.py") or ast.Module([], [])
    sessions = [
        node
        for node in tree.body
        if isinstance(node, ast.FunctionDef) and re.match(r"(unit_?)?tests?$|unit$|pytest$", node.name)
    ]
    installs = [
        call for session in sessions[:1] for call in calls(session) if dotted(call.func).endswith(".install")
    ]
    commands = [("pip", "install", *(text_of(word) or "$" for word in call.args)) for call in installs]
    return Installation(tuple(line for words in commands for line in _installed_by(words)), "noxfile.py")
