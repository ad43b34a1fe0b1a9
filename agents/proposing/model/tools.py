"""The tools that a model may call. A class's docstring and field descriptions are what the model reads."""

import inspect
from typing import Annotated, Any, Literal, cast

import msgspec
from msgspec import Meta

from ....events.models import ToolCall
from ....events.values import Layer
from ...ports.graph import QUERY_HELP, QueryKind
from ...ports.model import Tool
from ...reading.repository import table

MAX_ARGUMENT_CHARACTERS = 30_000
_ENV = Meta(description='Variables for this step and all that follows, such as "PATH=/opt/x/bin:$PATH".')
Reason = Annotated[str, Meta(description="One line that names the file or error that calls for this.")]
Command = Annotated[str, Meta(min_length=1, description="Strict-mode bash.")]


class Arguments(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class QueryGraph(Arguments, frozen=True, kw_only=True):
    """Read a file of the repository, or ask its knowledge graph."""

    kind: Annotated[QueryKind, Meta(description=" ".join(f"{k}: {v}" for k, v in QUERY_HELP.items()))]
    text: Annotated[str, Meta(max_length=1000)] = ""


class SearchWeb(Arguments, frozen=True, kw_only=True):
    """Search the web. Use it for what the repository does not say."""

    query: Annotated[str, Meta(min_length=1, max_length=400)]


class Probe(Arguments, frozen=True, kw_only=True):
    """Run a command as root in a throwaway container, made from the steps that work. Nothing is kept."""

    command: Command


class AddCommand(Arguments, frozen=True, kw_only=True):
    """Repair with one command. It is tried first, and joins the script only if it helps."""

    command: Command
    reason: Reason
    layer: Annotated[Layer, Meta(description="`project` if it needs /app, and `toolchain` otherwise.")]
    env: Annotated[tuple[str, ...], _ENV] = ()


class NewStep(Arguments, frozen=True, kw_only=True):
    name: Annotated[str, Meta(pattern=r"^[a-z0-9][a-z0-9._-]{0,39}$")]
    layer: Layer = "project"
    why: Reason = ""
    command: Annotated[str, Meta(description="Leave it out to keep today's step of this name as it is.")] = ""
    env: Annotated[tuple[str, ...], _ENV] = ()


class WriteScript(Arguments, frozen=True, kw_only=True):
    """Replace the whole script. Give every step but `base`, in order."""

    steps: Annotated[tuple[NewStep, ...], Meta(min_length=1, max_length=20)]
    reason: Reason


class CorrectCheck(Arguments, frozen=True, kw_only=True):
    """Correct how the failing check is invoked. It must run the same tests, and expect the same."""

    command: Command
    reason: Reason
    before: Annotated[str, Meta(description="Starts services or makes inputs first.")] = ""


class InputFile(Arguments, frozen=True, kw_only=True):
    path: Annotated[str, Meta(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.-]{0,79}$")]
    content: str


class NewCheck(Arguments, frozen=True, kw_only=True):
    kind: Literal["install", "smoke", "unit", "integration", "cli", "server", "example"]
    command: Command
    source: Annotated[str, Meta(description="The `path:line` or URL that shows it, if one does.")] = ""
    expect: Annotated[tuple[str, ...], Meta(description="Pieces of single lines of its output.")] = ()
    files: Annotated[tuple[InputFile, ...], Meta(description="Inputs, written into its folder.")] = ()
    before: Annotated[str, Meta(description="Starts services or makes inputs first.")] = ""
    server: Annotated[str, Meta(description="For kind `server`: the command that starts it.")] = ""
    port: Annotated[int, Meta(ge=0, le=65535, description="The server's port on 127.0.0.1.")] = 0


class ProposeChecks(Arguments, frozen=True, kw_only=True):
    """Add checks to the pyramid. They are run, and code decides what they show."""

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


class Finish(Arguments, frozen=True, kw_only=True):
    """End this task with no further change."""

    reason: Annotated[str, Meta(description="Why, and what the user could supply, if anything.")]


TOOLS: dict[str, type[Arguments]] = {
    "query_graph": QueryGraph,
    "search_web": SearchWeb,
    "probe": Probe,
    "add_command": AddCommand,
    "write_script": WriteScript,
    "correct_check": CorrectCheck,
    "propose_checks": ProposeChecks,
    "write_test": WriteTest,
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
    description = inspect.cleandoc(TOOLS[name].__doc__ or "")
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
