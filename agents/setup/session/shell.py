"""The session's shell and rehearsals: the requests, and what the session is told of them."""

import shlex

from ....events.base import Event
from ....events.commands import CommandFinished, CommandRequested
from ....events.models import Note
from ....events.values import Check, Source, Step
from ....projections.run import Run
from ....projections.script import prefix_keys
from ....projections.shell import Shell
from ...judging.verdicts import judge_check
from ...model import tools
from ..proposing.inlining import inlined
from ..proposing.requests import image_request, step_request

MAX_COMMANDS = 60  # Each command is a layer of an image, and an image can have only so many.
STATUS_FILE = "shell.status"
_STOPPED = 124  # `timeout` exits with this status.
_FOLDER = "/var/lib/heragent-shell"


def shell_script(command: str, seconds: int, folder: str = _FOLDER) -> str:
    """Returns the text of the step that runs `command` in the shell whose state is kept in `folder`."""
    return inlined(
        __file__,
        "shell_step.sh",
        FOLDER=folder,
        COMMAND=shlex.quote(command),
        TIME_LIMIT=str(seconds),
        SESSION=shlex.quote(inlined(__file__, "shell_session.sh", FOLDER=folder)),
        STATUS_FILE=STATUS_FILE,
    )


def shell_request(run: Run, given: tools.Shell) -> Event:
    """Returns the request for a shell command, or for what must happen before it can run.

    The model's call stays open until the command has run.
    """
    shell = run.view(Shell)
    # The command is stopped before its step would be, so that its files are kept.
    seconds = min(given.seconds, max(round(run.settings.limits.seconds) - 10, 1))
    text = shell_script(given.command, seconds)
    step = Step(name="shell", layer="project", command=text, why="", author="model")
    goes_on = 0 < len(shell.commands) < MAX_COMMANDS and not given.fresh
    after = shell.after if goes_on else _passed_steps(run)
    if isinstance(after, Event):
        return after
    return CommandRequested(
        purpose="shell",
        command=given.command,
        version=shell.version if goes_on else run.script.version,
        after=after,
        step=step,
        extra=shell.commands if goes_on else (),
    )


def rehearsal_request(run: Run, given: tools.TryCheck) -> Event:
    shell = run.view(Shell)
    goes_on = given.on_shell and shell.commands
    after = shell.after if goes_on else _passed_steps(run)
    if isinstance(after, Event):
        return after
    check = Check(
        name="rehearsal",
        kind="unit" if given.is_suite else "smoke",
        command=given.command,
        source=Source(author="model"),
        report="auto" * given.is_suite,
        outside=not given.is_suite,
        before=given.before,
    )
    return CommandRequested(
        purpose="rehearsal",
        command=given.command,
        version=shell.version if goes_on else run.script.version,
        after=after,
        check=check,
        extra=shell.commands if goes_on else (),
    )


def _passed_steps(run: Run) -> int | Event:
    if run.image is None:
        return image_request(run)
    for after, (_, judgement) in enumerate(run.step_judgements()):
        if judgement is None:
            return step_request(run, after)
        if judgement.verdict != "passed":
            return after
    return len(run.script.steps)


def account_of(run: Run, request: CommandRequested, result: CommandFinished) -> Note:
    remarks = [f"Exit status {result.exit_code}."]
    if result.ended_by != "exit":
        remarks = [f"It was stopped at the limit on {result.ended_by}."]
    elif request.purpose == "shell" and result.exit_code == _STOPPED:
        remarks.append("That is the status of a command that was stopped at its time limit.")
    if not result.prepared:
        remarks.append("What it changed is lost, and the shell is as it was before it.")
    if request.check and request.check.kind == "unit":
        remarks.append(f"As a suite: {judge_check(request.check, result, run.settings.pass_ratio).reason}.")
    steps = run.script.versions[request.version]
    if prefix_keys(steps) != run.script.keys:
        remarks.append("This shell began before the script's last edit. `fresh` starts from today's script.")
    elif request.after < len(steps) and not request.extra:
        remarks.append(f"The script has run up to, but not including, the step {steps[request.after].name}.")
    if request.purpose == "shell" and len(request.extra) + 1 == MAX_COMMANDS:
        remarks.append(
            f"A shell holds {MAX_COMMANDS} commands, so the next one starts from the script again."
        )
    blobs = {name: blob for name, blob in (("printed", result.output), ("tests", result.tests)) if blob}
    return Note(template="ran", values={"remarks": " ".join(remarks)}, blobs=blobs)
