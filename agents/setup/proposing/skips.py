"""This module reads why a test was skipped. A reason is free text, so the repository confirms its names."""

import re
import shlex
from collections.abc import Iterator

from ....events.values import Cause, Fault
from ...observing.causes import causes_in
from ...observing.signs import blocked_by
from ...reading.makefiles import makefile_in
from ...reading.python.distributions import NOT_INSTALLABLE, STANDARD
from ...reading.repository import Repository, once, table
from .ecosystems.python.supplying import optional_modules

MAX_FILES = 3000
MAX_REASON_CHARACTERS = 400
_LACKS = re.compile(
    r"(?i)\b(requir|need|missing|unavailable|install|depends on|without\b|no\b(?! longer)|lack)"
    r"|(not|n't|cannot|unable to|failed to) (\w+ )?"
    r"(avail|found|find|present|import|load|run\w|connect|reach|built|compiled"
    r"|exist|in \W?path|on \W?path|set\b)"
)
# A failure's message may quote anything, so only the name that such words are said of counts.
_ABSENT = re.compile(
    r"(?i)\b([a-z][\w+.-]*)\W? (?:package |module |library )?"
    r"(?:(?:is|was) (?:not (?:installed|available|found)|required|missing)|not installed|must be installed)"
    r"|\b(?:please|must|need to) install (?:the )?\W?([a-z][\w+-]*)"
)
_BY_CHOICE = re.compile(
    r"(?i)\b(windows|win32|mac ?os|os ?x|darwin|\w*bsd|solaris|pypy|jruby|platform)\b"
    r"|\b(\d+.?bit|slow|flaky|todo|option|manual\w*|(as|be|requires?|needs?) root|absent|uninstalled)\b"
    r"|(?<!\w)--\w|\b(only|when|if) .{0,30}\b(not installed|missing)|\bnot be installed"
    r"|[<>]=? ?v?\d|\b\d+\.\d+\b|\b(newer|older|too old)\b"
)
_OUTSIDE = re.compile(
    r"(?i)\b(network|internet|online|offline|download\w*|remote|gpus?|cuda|tpus?|rocm|mps|hardware|device|docker"
    r"|credentials?|aws)\b|(\b|_)(api.?key|token|secret|password)s?\b"
)
_RUNNING = r"(?=.*(server|service|running|connect|reach|database|instance)).*"
# What a reason that says something is lacking may mention, and what supplies it.
_MENTIONED = (
    (r"\blocales?\b", "package", "locales-all"),
    (r"time.?zone|tz ?data", "package", "tzdata tzdata-legacy"),
    (r"\bfonts?\b", "package", "fontconfig fonts-dejavu-core"),
    (r"\b(c|c\+\+|native|compiled|cython) (extension|compiler)|speedups", "package", "build-essential"),
    (r"\b(display|x server|x11|xvfb)\b", "service", "a display"),
    (r"\bchrom(e|ium)", "service", "a browser"),
    (rf"^{_RUNNING}postgres", "service", "PostgreSQL"),
    (rf"^{_RUNNING}(mysql|mariadb)", "service", "MariaDB"),
    (rf"^{_RUNNING}redis", "service", "Redis"),
    (rf"^{_RUNNING}mongo", "service", "MongoDB"),
)
_SOURCE = re.compile(r"\.(py|go|rs|rb|php|java|kt|[cm]?[jt]sx?|sh|bats)$")
_LOOKS_FOR = re.compile(
    r"""(?i)(?:which|look_?path|executable|program|command|binary|tool)\w*"""
    r"""(?:::new|\.sync)?\((?:t, *)?["']([\w+.-]+)"""
    r"|\b(?:command -v|which) ([\w+.-]+) *[>&|]"
)
_STARTS = re.compile(
    r"""(?:\b(?:run|call|check_\w+|Popen)\(\s*\[|\b(?:exec|spawn)\w*\()["']([\w+.-]+)[ "']"""
)
_ORDERS = re.compile(r"(?i)\b(run|generate|build|compile|create)\b")
# A command that writes down what the tests expect would make them pass whatever the code does.
_BLESSES = re.compile(r"(?i)golden|snapshot|expected|baseline|reference|record|bless|accept|update|regenerat")


def read_skip(repo: Repository, test: str, reason: str) -> tuple[Fault, tuple[Cause, ...]]:
    """Returns whose fault a skip is, and what the script could supply so that the test runs."""
    reason = reason[:MAX_REASON_CHARACTERS]
    if reason.startswith("Expected to fail"):
        return "project", ()
    stated = [one for one in causes_in([f"Error: {reason}"]) if one.kind != "variable"]
    if possible := tuple(one for one in stated if not _is_of_another_system(one)):
        return "ours", possible
    if blocked_by(reason) or _OUTSIDE.search(reason):
        return "outside", ()
    if asked := tuple(commands_asked_for(repo, reason)):
        return "ours", asked
    if stated or _BY_CHOICE.search(reason) or not _LACKS.search(reason):
        return "project", ()
    named = tuple(dict.fromkeys(_named(repo, reason))) or _sought_by(repo, test)
    return ("ours" if named else "unknown"), named


def said_to_be_absent(repo: Repository, message: str) -> Iterator[Cause]:
    """Yields the programs and optional modules that an error calls absent in the project's own words."""
    for found in _ABSENT.finditer(message[:MAX_REASON_CHARACTERS]):
        yield from _borne_out(repo, found[1] or found[2])


def _is_of_another_system(cause: Cause) -> bool:
    top = cause.name.partition(".")[0]
    return cause.kind == "Python module" and bool(top in STANDARD or NOT_INSTALLABLE.fullmatch(top))


def _named(repo: Repository, reason: str) -> Iterator[Cause]:
    lowered = reason.lower()
    for word in re.findall(r"[a-z][\w+-]*(?:\.\w+)*", lowered):
        yield from _borne_out(repo, word)
    yield from (Cause(kind=kind, name=name) for sign, kind, name in _MENTIONED if re.search(sign, lowered))


def _borne_out(repo: Repository, word: str) -> Iterator[Cause]:
    if module := optional_modules(repo).get(word.lower().partition(".")[0].replace("_", "-")):
        yield Cause(kind="Python module", name=module)
    if program := _programs(repo).get(word.lower()):
        yield Cause(kind="program", name=program)


def _sought_by(repo: Repository, test: str) -> tuple[Cause, ...]:
    """Returns the one program that the test's file looks for, as `dot` is where the reason says Graphviz."""
    names = {"".join(found) for found in _LOOKS_FOR.findall(repo.text(test.partition("::")[0]))}
    return tuple(Cause(kind="program", name=name) for name in names if len(names) == 1)


@once
def _programs(repo: Repository) -> dict[str, str]:
    """Returns the programs that the repository's code looks for or starts, by their names in lower case."""
    paths = sorted(filter(_SOURCE.search, repo.paths), key=lambda path: "test" not in path)[:MAX_FILES]
    texts = map(repo.text, paths)
    names = ("".join(found) for text in texts for found in _LOOKS_FOR.findall(text) + _STARTS.findall(text))
    return {name.lower(): name for name in names}


def commands_asked_for(repo: Repository, message: str) -> Iterator[Cause]:
    """Yields each script, make target or npm script of the repository's that a message says to run."""
    for line in message.splitlines():
        if _ORDERS.search(line) and not _BLESSES.search(line):
            yield from (Cause(kind="command", name=text) for text in _commands_in(repo, line))


def _commands_in(repo: Repository, line: str) -> Iterator[str]:
    for python, path in re.findall(r"(python3? +)?(?:\./)?([\w./-]+\.(?:sh|py))\b", line):
        if path == "setup.py" and "build_ext" in line and repo.has(path):
            yield "python setup.py build_ext --inplace"
        elif repo.has(path) and (path.endswith(".sh") or (python and path != "setup.py")):
            yield f"{'bash' if path.endswith('.sh') else 'python'} {shlex.quote(f'./{path}')}"
    for goal in re.findall(r"\bmake +(\w[\w.-]*\w)", line):
        if (makefile := makefile_in(repo, "")) and goal in makefile.rules:
            yield f"make {goal}"
    for name in re.findall(r"\b(?:npm run|pnpm(?: run)?|yarn(?: run)?) +(\w[\w:.-]*\w)", line):
        if name in table(repo.json("package.json"), "scripts"):
            yield f"npm run {name}"
