"""An exported script that the user has edited, read back into steps by its comments."""

import re
import shlex
import textwrap
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple, cast

from msgspec.structs import replace

from ..agents.reading.shell.syntax import bash_language
from ..events.errors import BadInput
from ..events.values import LAYERS, Layer, Step
from ..projections.setup_script import LOAD_ENV, folder_of, subshell, whole_script

_HEADING = re.compile(r"#[ \t]*\[(system|toolchain|project)\][ \t]*([^:\s][^:]*)(?::(.*))?")
_REMEMBER = re.compile(r"\s*remember\s")
_UNSET = re.compile(r"unset [\w ]+")  # This line is written anew from the steps' variables.
_WHY = "the user's own"


class _Block(NamedTuple):
    layer: Layer
    name: str
    why: str
    body: str
    line: int


def read_steps(text: str, known: Sequence[Step], root: str, file: str) -> tuple[Step, ...]:
    """Returns the steps of an edited script.

    A step whose text is that of one in `known` is that step, and any other is the user's.
    """
    preamble, blocks = _split(text, root)
    if not blocks:
        if not any(_code(text.split("\n"))):
            raise BadInput(f"{file} holds no command. Start from the project's prometheus_setup.sh.")
        # Checks need the user that the base step makes.
        base = [step for step in known if step.name == "base"][:1]
        return (
            *base,
            Step(name="script", layer="project", command=text.strip("\n"), why=_WHY, author="user"),
        )
    usual = set(whole_script("", (), "").split("\n")) | {f"cd {folder_of(root)}"}
    if strays := [line for line in _code(preamble) if line not in usual and not _UNSET.fullmatch(line)]:
        raise BadInput(
            f"{file}, line {preamble.index(strays[0]) + 1}: {strays[0][:80]!r} stands before the first step. "
            "Move it under a comment such as `# [system] my-step: why`."
        )
    for earlier, block in pairwise(blocks):
        if LAYERS.index(block.layer) < LAYERS.index(earlier.layer):
            raise BadInput(
                f"{file}, line {block.line}: the {block.layer} step {block.name} follows a {earlier.layer} "
                f"step. The layers come in the order {', '.join(LAYERS)}."
            )
    written = {step_key: step for step in known for step_key in _keys(step)}
    return tuple(written.get((b.layer, b.name, b.body)) or _users_step(b, file) for b in blocks)


def _code(lines: Iterable[str]) -> list[str]:
    return [line for line in lines if line.strip() and not line.lstrip().startswith("#")]


def _keys(step: Step) -> list[tuple[str, str, str]]:
    return [
        (block.layer, block.name, block.body) for block in _split(whole_script("", [step], ""), "")[1][:1]
    ]


def _split(text: str, root: str) -> tuple[list[str], list[_Block]]:
    lines = text.split("\n")
    starts = [(number, found) for number, line in enumerate(lines) if (found := _HEADING.fullmatch(line))]
    ends = [number for number, _ in starts] + [len(lines)]
    blocks: list[_Block] = []
    for (number, found), end in zip(starts, ends[1:], strict=True):
        layer, body = cast("Layer", found[1]), "\n".join(lines[number + 1 : end]).strip()
        if root and layer != "project":  # The line that enters the project's folder belongs to no step.
            body = body.removesuffix(f"\n\ncd {folder_of(root)}").strip()
        blocks.append(_Block(layer, found[2].strip(), (found[3] or "").strip(), body, number + 1))
    return lines[: ends[0]], blocks


def _users_step(block: _Block, file: str) -> Step:
    step = Step(name=block.name, layer=block.layer, command="", why=block.why or _WHY, author="user")
    lines, env = block.body.split("\n"), dict[str, str]()
    while lines and _REMEMBER.match(lines[0]) and (variables := _variables(lines[0])):
        if env.keys() & variables.keys():
            break
        env |= variables
        del lines[0]
    # Among commands, such a line would hold for later steps when they run one by one, but not in the whole
    # script.
    if stray := next(filter(_REMEMBER.match, lines), None):
        raise BadInput(
            f"{file}, step {block.name} at line {block.line}: cannot use {stray.strip()[:80]!r}. "
            "Write `remember NAME=value` right under the step's comment, once for each name."
        )
    return replace(step, env=env, command=_unbracketed("\n".join(lines).removesuffix(LOAD_ENV).strip()))


def _variables(line: str) -> dict[str, str] | None:
    """Returns a line's variables as `Step.env` holds them, to be expanded as if in double quotes."""
    from tree_sitter import Parser

    program = Parser(bash_language()).parse(line.encode()).root_node
    commands = [node for node in program.children if node.type != "comment"]
    if program.has_error or [node.type for node in commands] != ["command"]:
        return None
    variables: dict[str, str] = {}
    for word in commands[0].children_by_field_name("argument"):
        name, equals, value = (word.text or b"").decode().partition("=")
        if not equals:
            return None
        if "$" not in value:
            value = "".join(shlex.split(value))
        elif re.fullmatch(r"'[^']*'", value):
            value = value[1:-1].replace("$", r"\$")
        elif value[0] == value[-1] == '"':
            value = value[1:-1] if "$(" in value else re.sub(r'\\(["`])', r"\1", value[1:-1])
        elif re.search("[\"']", value) and "$(" not in value:
            return None
        variables[name] = value
    return variables


def _unbracketed(command: str) -> str:
    """Returns a command without its brackets. The export puts them back if the command needs them."""
    inner = "\n".join(command.split("\n")[1:-1])
    if re.search(r"^\)", inner, re.MULTILINE):
        return command
    return next((form for form in (textwrap.dedent(inner), inner) if subshell(form) == command), command)
