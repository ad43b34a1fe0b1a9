"""From a model's arguments to repairs and checks. The same screens as for the rules come afterwards."""

import re
from collections.abc import Container, Iterable

import msgspec
from msgspec.structs import replace

from ....events.values import (
    LAYERS,
    Check,
    Edit,
    Expectation,
    Insert,
    Repair,
    Replace,
    Rewrite,
    Server,
    Source,
    Step,
)
from ....projections.run import Run
from ....projections.script import digest
from ...model.tools import AddCommand, BadCall, CorrectCheck, NewCheck, NewStep, WriteScript
from ...reading.shell.commands import commands_in
from ..proposing.plan import Toolchain
from ..proposing.rendering import APT_INSTALL, CONDA_STEPS, PACKAGES_STEP, toolchain_step

_APT_INSTALL = re.compile(
    r"(?:apt(?:-get)? update(?: -q+)? && )?apt(?:-get)?(?: -[\w-]+)* install((?: [\w.+:-]+)+)", re.ASCII
)
_PRINTED_LITERAL = re.compile(
    r"(?:print(?:f|ln)?!?|console\.log|puts|echo|write(?:line)?|cout <<)[ (]{1,3}f?([\"'`])(.{0,500}?)\1",
    re.IGNORECASE,
)
_VARIABLE = re.compile(r"([A-Za-z_]\w*)=(?:\"(.*)\"|(.*))", re.ASCII)


def single_command(run: Run, given: AddCommand) -> Repair:
    command, reason, env = given.command.strip(), _one_line(given.reason), _variables(given.env)
    steps = run.script.steps
    failed = next(
        (step for step, shown in run.step_judgements() if shown and shown.verdict != "passed"), None
    )
    earlier = steps[: steps.index(failed)] if failed else steps
    if not earlier:
        raise BadCall("Nothing can go before the first step.")
    edit: Edit
    # Once the project is built, a package for its checks need not make it build again.
    names = _apt_packages(command) if failed or given.layer != "project" else []
    packages = next((step for step in earlier if step.name == PACKAGES_STEP), None)
    if names and not env and packages and (known := _packages_in(packages)):
        joined = _packages_step([*known, *names], f"{packages.why}; {reason}")
        edit = Replace(step=replace(joined, env=packages.env, author="model"))
    else:
        layer = "toolchain" if names else given.layer
        step = Step(name=_free_name(steps), layer=layer, command=command, why=reason, env=env, author="model")
        if failed and LAYERS.index(failed.layer) <= LAYERS.index(layer):
            edit = Insert(step=replace(step, layer=failed.layer), before=failed.name)
        else:
            edit = Insert(step=step)
    return Repair(
        key=f"model:command:{digest(run.script.key, _checks_key(run), command, given.layer, env)}",
        reason=reason,
        # Variables reach later steps only through the script, so a fix that sets any is tried there.
        trial=command if run.settings.repair == "single" and not env else "",
        edits=(edit,),
        author="model",
    )


def _checks_key(run: Run) -> str:
    """Returns a key of the checks, since an edit that did not help may do so once they have changed."""
    return digest(list(run.pyramid.checks.values()))


def whole_script(run: Run, given: WriteScript) -> Repair:
    base = run.script.steps[0]
    known = {step.name: step for step in run.script.steps}
    written = [_step(new, known.get(new.name)) for new in given.steps if new.name != base.name]
    needs = CONDA_STEPS if any(new.conda_forge for new in given.steps) else ()
    first = [known.get(step.name, step) for step in needs]
    steps = (base, *first, *(step for step in written if step not in first))
    key = digest(run.script.key, [(step.layer, step.command, step.env) for step in steps])
    edits = (Rewrite(steps=steps),)
    return Repair(key=f"model:script:{key}", reason=_one_line(given.reason), edits=edits, author="model")


def corrected_check(run: Run, given: CorrectCheck) -> Repair:
    checks = run.pyramid.checks
    failing = (
        name for name, shown in run.judgements().items() if shown.verdict != "passed" and name in checks
    )
    named = (name for name in checks if given.name in (name, name.partition(":")[2]))
    old = checks.get(next(named if given.name else failing, ""))
    if old is None:
        raise BadCall(f"Give the `name` of one of these checks: {', '.join(checks) or 'there is none yet'}.")
    if old.source.author == "user":
        raise BadCall("The user gave this check, so it stays as it is.")
    check = replace(
        old,
        command=given.command.strip(),
        before=given.before or old.before,
        files=old.files | {file.path: file.content for file in given.files},
        # The check is now the model's, so it is no longer taken on trust: it faces the negative control.
        source=replace(old.source, author="model", note="corrected"),
        excluded=tuple(dict.fromkeys(given.excluded or old.excluded)),
        report="auto" if given.other_runner and old.report else old.report,
        listing=msgspec.UNSET,
    )
    _refuse_shortcuts(check)
    if old.kind in ("unit", "integration"):
        check = _answering_for(run, check)
    key = f"model:check:{digest(run.script.key, check)}"
    return Repair(key=key, reason=_one_line(given.reason), check=check, author="model")


def _answering_for(run: Run, check: Check) -> Check:
    """Returns a check that answers for the widest run of the suite under any script.

    That way, breaking the suite first does not lower the bar.
    """
    runs = [one for one in run.pyramid.judgements.values() if one.name == check.name and one.tests]
    widest = max(reversed(runs), key=lambda one: one.counts.found if one.counts else 0, default=None)
    if widest is None or widest.counts is None or widest.counts.found <= (check.at_least or 0):
        return check
    return replace(check, at_least=widest.counts.found, stands_for=widest.tests or msgspec.UNSET)


def new_check(given: NewCheck, model: str, seen: Container[str]) -> Check:
    if (given.kind == "server") != bool(given.server and given.port):
        raise BadCall("A check of kind `server`, and no other, needs both `server` and `port`.")
    if any("\n" in piece.strip() for piece in given.expect):
        raise BadCall("Each piece of `expect` must lie within one line.")
    if given.exit_code and given.kind != "cli":
        raise BadCall("Only a check of kind `cli` may have an `exit_code`.")
    is_suite = given.kind in ("unit", "integration")
    check = Check(
        name=f"{given.kind}:model",
        kind=given.kind,
        command=given.command.strip(),
        source=_source(given.source, model, seen),
        report="auto" if is_suite else "",
        expect=Expectation(
            output=tuple(piece.strip() for piece in given.expect if piece.strip()),
            status=given.exit_code or msgspec.UNSET,
        ),
        outside=not is_suite,
        files={file.path: file.content for file in given.files},
        before=given.before,
        server=Server(command=given.server, port=given.port) if given.kind == "server" else None,
    )
    _refuse_shortcuts(check)
    # If such a check fails, that says nothing of the project.
    return replace(check, guessed=True) if check.level == "runnable" else check


def _refuse_shortcuts(given: Check) -> None:
    """Refuses two ways, beyond the common screen's, to pass the control while the project does no work."""
    if given.kind not in ("cli", "example", "server"):
        return
    commands = [command.words for command in commands_in(f"{given.before}\n{given.command}")]
    if any(word in ("--help", "--version") for words in commands for word in words):
        raise BadCall("A Runnable check may not ask for help or a version: that is a smoke check.")
    code = "\n".join([*(word for words in commands for word in words[1:]), *given.files.values()])
    literals = "\n".join(found[2] for found in _PRINTED_LITERAL.finditer(code))
    if given.expect.output and all(piece in literals for piece in given.expect.output):
        raise BadCall(
            "The check prints the expected text itself. Expect something that the project computes."
        )


def _source(cited: str, model: str, seen: Container[str]) -> Source:
    """Returns a check's source. A citation is kept only if the model was shown that file or page."""
    if cited in seen and re.match(r"https?://", cited):
        return Source(author="web", path=cited, note=model)
    place = re.fullmatch(r"(?:/app/)?(.+?)(?::([1-9][0-9]{0,6}))?", cited)
    if place and place[1] in seen:
        return Source(author="model", path=place[1], line=int(place[2]) if place[2] else None, note=model)
    return Source(author="model", note=model)


def _step(new: NewStep, old: Step | None) -> Step:
    command, env = new.command.strip(), _variables(new.env)
    if new.conda_forge:
        if command:
            raise BadCall(f"Give the step {new.name!r} either a `command` or `conda_forge`.")
        toolchain = Toolchain(name=new.name, why=_one_line(new.why), conda=new.conda_forge, env=env)
        return replace(toolchain_step(toolchain), author="model")
    if old and not command:
        return replace(old, env=old.env | env, author="model") if env.items() - old.env.items() else old
    if not command:
        raise BadCall(f"The step {new.name!r} is new, so it needs a command.")
    if old and (old.layer, old.command, old.env) == (new.layer, command, env):
        return old
    return Step(
        name=new.name, layer=new.layer, command=command, why=_one_line(new.why), env=env, author="model"
    )


def _variables(assignments: tuple[str, ...]) -> dict[str, str]:
    found = [_VARIABLE.fullmatch(assignment) for assignment in assignments]
    if not all(found):
        raise BadCall("Each item of `env` is one line of the form NAME=value.")
    return {each[1]: each[2] or each[3] or "" for each in found if each}


def _apt_packages(command: str) -> list[str]:
    """Returns the packages that a command installs, if it does nothing else."""
    found = _APT_INSTALL.fullmatch(command)
    words = found[1].split() if found else []
    plain = all(
        word in ("-y", "-q", "-qq", "--yes", "--no-install-recommends") for word in words if word[0] == "-"
    )
    return [word for word in words if word[0] != "-"] if plain else []


def _free_name(steps: tuple[Step, ...]) -> str:
    taken = {step.name for step in steps}
    return next(name for number in range(1, len(steps) + 2) if (name := f"fix-{number}") not in taken)


def _one_line(text: str) -> str:
    """Returns a text as one line, since it becomes a comment in the script."""
    return (
        " ".join("".join(c if c.isprintable() else " " for c in text).split())[:200] or "the model's choice"
    )


def _packages_step(names: Iterable[str], why: str) -> Step:
    return Step(
        name=PACKAGES_STEP, layer="toolchain", command=" ".join([APT_INSTALL, *dict.fromkeys(names)]), why=why
    )


def _packages_in(step: Step | None) -> list[str]:
    found = re.fullmatch(rf"{APT_INSTALL} ([\w.+: -]+)", step.command.replace("\\\n", "")) if step else None
    return found[1].split() if found else []
