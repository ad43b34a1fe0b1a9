"""The tools that a model may call. A class's docstring and field descriptions are what the model reads."""

from typing import Annotated, Any, Literal, cast

import msgspec
from msgspec import Meta

from ...events.models import ToolCall
from ...events.values import Layer
from ..ports.graph import QUERY_HELP, QueryKind
from ..ports.model import Tool
from ..reading.repository import table

MAX_ARGUMENT_CHARACTERS = 30_000
_ENV = Meta(description='Variables for this step and all that follows, such as "PATH=/opt/x/bin:$PATH".')
Reason = Annotated[str, Meta(description="One line that names the file or error that calls for this.")]
Command = Annotated[str, Meta(min_length=1, description="Strict-mode bash.")]
Before = Annotated[str, Meta(description="Starts services or makes inputs first.")]


class Arguments(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class QueryGraph(Arguments, frozen=True, kw_only=True):
    """Read a file of the repository, or ask its knowledge graph."""

    kind: Annotated[QueryKind, Meta(description=" ".join(f"{k}: {v}" for k, v in QUERY_HELP.items()))]
    text: Annotated[str, Meta(max_length=1000)] = ""


class SearchWeb(Arguments, frozen=True, kw_only=True):
    """Search the web. Use it for what the repository does not say."""

    query: Annotated[str, Meta(min_length=1, max_length=400)]


class Shell(Arguments, frozen=True, kw_only=True):
    """Run bash as root, with the network, in a copy of the environment. Nothing done here is certified.

    Files, the folder, variables and functions last from call to call. Processes do not.
    """

    command: Annotated[str, Meta(min_length=1)]
    fresh: Annotated[bool, Meta(description="First start again from today's script.")] = False
    seconds: Annotated[int, Meta(ge=1, description="Its time limit, 300 if left out.")] = 300


class TryCheck(Arguments, frozen=True, kw_only=True):
    """Run a command exactly as a check would: offline, as `tester`, in a new container. No verdict."""

    command: Command
    before: Before = ""
    is_suite: Annotated[
        bool, Meta(description="Start in the project's folder, not an empty one, and count its tests.")
    ] = False
    on_shell: Annotated[
        bool, Meta(description="Start from the shell's files, to try a fix that is not in the script yet.")
    ] = False


class AddCommand(Arguments, frozen=True, kw_only=True):
    """Add a command to the script: before the step that fails, or else at the end of its layer.

    The script and checks run again, and you get the verdicts. It is taken out again if it breaks something,
    or if a step or suite was failing and none gets further.
    """

    command: Command
    reason: Reason
    layer: Annotated[
        Layer,
        Meta(description="`toolchain` runs before the project is copied in and built; `project` after."),
    ] = "project"
    env: Annotated[tuple[str, ...], _ENV] = ()


class NewStep(Arguments, frozen=True, kw_only=True):
    name: Annotated[str, Meta(pattern=r"^[a-z0-9][a-z0-9._-]{0,39}$")]
    layer: Layer = "project"
    why: Reason = ""
    command: Annotated[str, Meta(description="Leave it out to keep today's step of this name as it is.")] = ""
    env: Annotated[tuple[str, ...], _ENV] = ()
    conda_forge: Annotated[
        tuple[str, ...],
        Meta(
            description='Instead of a command: packages for /opt/NAME, which joins PATH, as in ["nodejs=18"].'
        ),
    ] = ()


class WriteScript(Arguments, frozen=True, kw_only=True):
    """Replace the whole script. Give every step but `base`, in order. You get the new verdicts."""

    steps: Annotated[tuple[NewStep, ...], Meta(min_length=1, max_length=40)]
    reason: Reason


class InputFile(Arguments, frozen=True, kw_only=True):
    path: Annotated[str, Meta(max_length=200, description="Relative, and without `..`, as in src/a.txt.")]
    content: str


class CorrectCheck(Arguments, frozen=True, kw_only=True):
    """Change how a check is invoked, or replace a badly chosen suite. You get the new verdicts.

    It must expect the same. Tests that the suite had, and no longer runs, count as failed.
    """

    command: Command
    reason: Reason
    name: Annotated[str, Meta(description="The check's name. Left out, it is the first that fails.")] = ""
    before: Annotated[str, Meta(description="Replaces what starts services or makes inputs first.")] = ""
    files: Annotated[tuple[InputFile, ...], Meta(description="Inputs to add or replace.")] = ()
    excluded: Annotated[
        tuple[str, ...], Meta(description="Tests that the command leaves out. They count as failed.")
    ] = ()
    other_runner: Annotated[
        bool,
        Meta(description="The command no longer writes the same report, so its format is to be detected."),
    ] = False


class NewCheck(Arguments, frozen=True, kw_only=True):
    kind: Literal["install", "smoke", "unit", "integration", "cli", "server", "example"]
    command: Command
    source: Annotated[str, Meta(description="The `path:line` or URL that shows it, if one does.")] = ""
    expect: Annotated[tuple[str, ...], Meta(description="Pieces of single lines of its output.")] = ()
    exit_code: Annotated[
        int, Meta(ge=0, le=125, description="For `cli`: the status that it should end with, as a linter's 1.")
    ] = 0
    files: Annotated[tuple[InputFile, ...], Meta(description="Inputs, written into its folder.")] = ()
    before: Before = ""
    server: Annotated[str, Meta(description="For kind `server`: the command that starts it.")] = ""
    port: Annotated[int, Meta(ge=0, le=65535, description="The server's port on 127.0.0.1.")] = 0


class ProposeChecks(Arguments, frozen=True, kw_only=True):
    """Add checks to the pyramid, and get the new verdicts. Runnable checks are run until one passes."""

    checks: Annotated[tuple[NewCheck, ...], Meta(min_length=1, max_length=6)]


class NewFile(Arguments, frozen=True, kw_only=True):
    path: Annotated[str, Meta(description="From the top of the repository.")]
    content: str


class WriteTest(Arguments, frozen=True, kw_only=True):
    """Add a test that fails because of the bug. It is run, and code decides what it shows."""

    files: Annotated[tuple[NewFile, ...], Meta(min_length=1, max_length=6)]
    symptom: Annotated[
        str, Meta(max_length=200, description="Text in its failure's message that shows the reported bug.")
    ]
    command: Annotated[str, Meta(description="Builds and runs it. Leave it out if the suite will.")] = ""


class Excerpt(Arguments, frozen=True, kw_only=True):
    source: Literal["statement", "tests", "fix"]
    text: Annotated[str, Meta(max_length=1000, description="One short unbroken piece, copied exactly.")]


class Answer(Arguments, frozen=True, kw_only=True):
    reason: Annotated[str, Meta(min_length=1, description="A sentence or two.")]
    quotes: Annotated[tuple[Excerpt, ...], Meta(max_length=5, description="Needed for a 2 or a 3.")] = ()
    score: Annotated[int, Meta(ge=0, le=3, description="From 0, which is best, to 3.")]


class ScoreTask(Arguments, frozen=True, kw_only=True):
    """Score the task on both questions, with your evidence."""

    underspecified: Answer
    tests_too_narrow: Answer


class WriteStatement(Arguments, frozen=True, kw_only=True):
    """Give the issue's whole text."""

    text: Annotated[str, Meta(min_length=1, description="Markdown. Its first line is the title.")]


class Finish(Arguments, frozen=True, kw_only=True):
    """End the run with the best version that it has had."""

    reason: Annotated[
        str, Meta(description="Your closing note to the user: what you found, and what is still missing.")
    ]


class SetUp(Arguments, frozen=True, kw_only=True):
    """Start setting a repository up, or go on with it. Fixed rules do what they can; you get the briefing."""

    target: Annotated[
        str, Meta(min_length=1, description="A folder, a git URL or owner/repo, with an optional @ref.")
    ]


TOOLS: dict[str, type[Arguments]] = {
    "set_up": SetUp,
    "query_graph": QueryGraph,
    "search_web": SearchWeb,
    "shell": Shell,
    "try_check": TryCheck,
    "add_command": AddCommand,
    "write_script": WriteScript,
    "correct_check": CorrectCheck,
    "propose_checks": ProposeChecks,
    "write_test": WriteTest,
    "score_task": ScoreTask,
    "write_statement": WriteStatement,
    "finish": Finish,
}


class BadCall(Exception):
    """The call cannot be carried out. The message is for the model."""


def parse(call: ToolCall, offered: tuple[str, ...]) -> Arguments:
    if call.name not in offered:
        raise BadCall(f"There is no tool {call.name[:60]!r} here. Use one of: {', '.join(offered)}.")
    if len(call.arguments) > MAX_ARGUMENT_CHARACTERS:
        raise BadCall(f"The arguments are longer than {MAX_ARGUMENT_CHARACTERS} characters.")
    try:
        fields = _with_unix_text(msgspec.json.decode(call.arguments or "{}"))
        return msgspec.convert(fields, TOOLS[call.name], strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadCall(f"The arguments of {call.name} are not valid: {error}") from None


def _with_unix_text(value: Any) -> Any:
    """Scripts are LF whatever the model writes, and a null stands for an argument that is left out."""
    if isinstance(value, str):
        if "\0" in value:
            raise BadCall("The arguments hold a NUL character.")
        return value.replace("\r\n", "\n").replace("\r", "\n")
    if fields := table(value):
        return {key: _with_unix_text(item) for key, item in fields.items() if item is not None}
    if isinstance(value, list):
        return list(map(_with_unix_text, cast("list[Any]", value)))
    return value


def definition(name: str) -> Tool:
    schema = msgspec.json.schema(TOOLS[name])
    description = " ".join((TOOLS[name].__doc__ or "").split())
    parameters = _portable(schema, schema["$defs"])
    parameters.pop("description", None)
    return Tool(name=name, description=description, parameters=parameters)


def _portable(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Only the part of JSON Schema that every provider takes. `parse` enforces the rest."""
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    kept = {"type": "string"} | {
        k: schema[k] for k in ("type", "description", "enum", "required") if k in schema
    }
    if "items" in schema:
        return kept | {"items": _portable(schema["items"], definitions)}
    if "properties" in schema:
        return kept | {"properties": {k: _portable(v, definitions) for k, v in schema["properties"].items()}}
    return kept
