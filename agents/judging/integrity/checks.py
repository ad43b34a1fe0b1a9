"""This module refuses checks that could pass without showing anything, and revisions that ask for less."""

import ast
import re
import sys
from collections.abc import Iterator

from ....events.values import Check, Expectation
from ...ports.sandbox import TREE
from ...reading.python.syntax import parse as parse_python
from ...reading.shell.commands import Command, Script, Unreadable, parse
from . import places
from .hiding import hidden_failure
from .programs import inline_code, is_idle, is_question
from .selection import choices, unnamed_choice
from .tampering import tampering
from .writes import writes

_SCRATCH = "/scratch"
_ASKS_FOR_HELP = re.compile(
    r"(?:.* )?(?:--help|--version|--usage|-help|-version)(?: .*)?|\S+(?: -m \S+| \S+\.\w+)? (?:-h|-V"
    r"|help|version)",
    re.S,
)
_IDLE_STATEMENT = re.compile(
    r"import [\w., ]+|from [\w.]+ import [\w., *]+"
    r"|(?:(?:const|let|var) \w+ ?= ?)?require ?\(?['\"][^'\"]+['\"]\)?|pass|#.*|"
    r"|(?:print|console\.log|puts) ?\(?(?:['\"][^'\"{]*['\"]|[\w.]*(?:__\w+__|version|VERSION))\)?"
)
_REPORT_LINE = re.compile(
    r"(?:^|\s)(?:ok \d|1\.\.\d|PASS: |Ran \d+ test|test result: |\d+ runs, |<testsuite|\{\"Action\")", re.M
)
_MATCHES_ANYTHING = re.compile(r"\^?(?:\.[*+?]?)?\$?")


def refuse_check(check: Check) -> str | None:
    """Returns why a check would not be evidence, whatever it printed."""
    try:
        return next((reason for reason in _faults(check) if reason), None)
    except Unreadable as error:
        return str(error)


def _script(check: Check, text: str) -> Script:
    return parse(text, _SCRATCH if check.outside else TREE)


def _faults(check: Check) -> Iterator[str | None]:
    script = _script(check, check.command)
    server = check.server.command if check.server else ""
    others = [_script(check, text) for text in (check.before, server, check.expect.effect) if text]
    is_runnable = check.level == "runnable"
    yield hidden_failure(script, "expectation" if is_runnable and check.expect else "status")
    for part in (script, *others):
        yield tampering(part, (_SCRATCH if check.outside else "/tmp/") if is_runnable else None)
    yield _own_report(check, [command for part in (*others, script) for command in part.commands])
    if check.kind == "unit" and any(places.role(path) for path in check.files):
        yield "It brings tests of its own, and only the project's tests count."
    work = [command for command in script.commands if not is_idle(command)]
    if check.kind != "install" and not check.server:
        work = [command for command in work if command.program not in ("test", "[", "grep")]
    if not work:
        yield "It runs nothing of the project."
    if check.kind not in ("smoke", "install") and all(map(_is_smoke, work)):
        yield "It only asks for help or a version, or imports a module, which makes it a smoke check."
    if is_runnable and check.kind != "integration" and _is_empty(check):
        yield "It does not say what output or effect it expects."
    if is_runnable and _echoes(script, check.expect):
        yield "It prints the expected output itself."
    if is_runnable and check.source.author in ("model", "web") and not check.server:
        programs = [inline_code(command) for command in work if command.program.startswith("python")]
        programs += [
            text
            for name, text in check.files.items()
            if name.endswith(".py") and f"python {name}" in check.command.replace("python3", "python")
        ]
        if any(map(_only_imports, programs)):
            yield "It imports the project but uses nothing of it, so its output is not the project's work."


def _only_imports(code: str) -> bool:
    """Tells whether a check only imports the project.

    The negative control cannot tell, since a bare import is enough to fail it.
    """
    nodes = list(ast.walk(parse_python(code) or ast.Module([], [])))
    imported = {
        alias.asname or alias.name.partition(".")[0]
        for node in nodes
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
        if (getattr(node, "module", None) or alias.name).partition(".")[0] not in sys.stdlib_module_names
    }
    used = {node.id for node in nodes if isinstance(node, ast.Name)}
    return bool(imported) and "*" not in imported and not imported & used


def _own_report(check: Check, commands: list[Command]) -> str | None:
    spelled: set[str] = set()
    for command in commands:
        if check.report and _REPORT_LINE.search(command.said or inline_code(command)):
            return f"{command} prints test results of its own."
        for write in writes(command):
            is_fixture = re.search(r"/(?:fixtures|testdata|samples?)/", write.origin)
            if write.how in ("text", "edit") or write.origin in spelled or is_fixture:
                if re.match(r"\$\{?REPORTS\b", write.path):
                    return f"{command} writes the test report, which only the runner may do."
                spelled.add(write.path)
    return None


def _is_smoke(command: Command) -> bool:
    if code := inline_code(command):
        return all(_IDLE_STATEMENT.fullmatch(each.strip()[:500]) for each in re.split(r"[;\n]", code))
    return bool(_ASKS_FOR_HELP.fullmatch(command.line[:2000]))


def _is_empty(check: Check) -> bool:
    expect = check.expect
    effect = _script(check, expect.effect)
    tests_something = not all(map(is_idle, effect.commands)) and not hidden_failure(effect, "status")
    return not (
        "".join(expect.output).strip() or not _MATCHES_ANYTHING.fullmatch(expect.pattern) or tests_something
    )


def _echoes(script: Script, expect: Expectation) -> bool:
    """Tells whether a check prints its own expected text. Text that is piped or saved is an input."""
    said = "\n".join(command.said for command in script.commands if not command.piped and not command.outputs)
    # Patterns are not run here: one from a model or a repository could take for ever.
    pieces = [
        *expect.output,
        *re.findall(r"[A-Za-z ]{2,}", re.sub(r"\[.*?\]+|\\.", "", expect.pattern[:500])),
    ]
    return bool(said.strip() and pieces) and not expect.effect and all(piece in said for piece in pieces)


def refuse_revision(old: Check, new: Check) -> str | None:
    """Returns why `new` asks for less than `old`, or is no check at all."""
    try:
        return refuse_check(new) or next(_lowerings(old, new), None)
    except Unreadable as error:
        return str(error)


def _lowerings(old: Check, new: Check) -> Iterator[str]:
    if new.kind != old.kind:
        yield f"It changes the check's kind from {old.kind} to {new.kind}."
    if old.report and new.report != old.report and not new.report:
        yield f"It gives up the {old.report} report, which names each test."
    for piece in old.expect.output:
        if not any(piece in kept for kept in new.expect.output):
            yield f"It no longer expects {piece!r}."
    for was, now in ((old.expect.pattern, new.expect.pattern), (old.expect.effect, new.expect.effect)):
        if was and now != was:
            yield f"It no longer expects {was!r}."
    if old.outside and not new.outside and old.kind in ("install", "example"):
        yield "It moves into the repository, where the project is found without being installed."
    if old.server and not new.server:
        yield "It no longer starts the server."
    before, after = _script(old, old.command), _script(new, new.command)
    if old.kind == "install" and _demands(after) < _demands(before):
        yield "It looks for fewer modules or targets than before."
    # Where its tests are known, those that it no longer runs are counted instead.
    if old.kind in ("unit", "integration") and (new.at_least or 0) <= 1:
        yield from _fewer_tests(old, new, before, after)


def _demands(script: Script) -> int:
    imports = re.findall(r"\bimport ([\w., ]+)", "\n".join(map(inline_code, script.commands)))
    questions = sum(is_question(command) and not inline_code(command) for command in script.commands)
    return questions + sum(len(names.split(",")) for names in imports)


def _fewer_tests(old: Check, new: Check, before: Script, after: Script) -> Iterator[str]:
    was, now = choices(before), choices(after)
    if now is None:
        if was is not None and not new.report:
            yield "It no longer runs the test runner."
        return
    if choice := unnamed_choice(was or set(), now, new.excluded):
        yield (
            f"It leaves tests out ({choice}) without naming them. Run the whole suite, less only what an "
            "option such as --ignore or --deselect names, and list the same in `excluded`."
        )
    if not set(old.excluded) <= set(new.excluded) and now >= (was or set()):
        yield "It still leaves out tests that it no longer names in `excluded`."
