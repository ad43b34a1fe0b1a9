"""Shell text as a syntax tree, and one line of it as the words and operators that were typed."""

import functools
import re
import shlex

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

OPERATOR = re.compile(r"\d?>>?(?:&\d)?|&>|\|\|?|&&?|;|<<?")
_WHOLE = (
    "string",
    "raw_string",
    "ansi_c_string",
    "command_substitution",
    "expansion",
    "process_substitution",
)


@functools.cache
def bash_language() -> Language:
    return Language(tree_sitter_bash.language())


def unquoted(node: Node) -> str:
    text = (node.text or b"").decode(errors="replace")
    match node.type:
        case "command_name" | "concatenation" | "variable_assignment":
            return "".join(map(unquoted, node.children))
        case "array":
            items = (text_of(item) for item in node.named_children if item.type != "comment")
            return f"({' '.join(items)})"
        case "raw_string":
            return text[1:-1]
        case "string":
            return re.sub(r'\\(["\\$`])', r"\1", text[1:-1].replace("\\\n", ""))
        case "word":
            return re.sub(r"\\(.)", r"\1", text).strip("\n")
        case _:
            return text


def tree_of(text: str) -> Node:
    return Parser(bash_language()).parse(f"{text}\n".encode(errors="replace")).root_node


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def quoted(node: Node) -> str:
    text = " ".join(text_of(node).split())
    return f"`{text if len(text) <= 120 else text[:119] + '…'}`"


def tokens(line: str) -> tuple[str, ...]:
    """Returns words, still quoted, and operators. The result is empty if a quotation is left open."""
    found: list[str] = []
    waiting, end = [tree_of(line)], -1
    while waiting:
        node = waiting.pop()
        if node.children and node.type not in _WHOLE:
            waiting.extend(reversed(node.children))
        elif node.type != "comment" and (text := text_of(node).strip()):
            is_joined = node.start_byte == end and (
                not (OPERATOR.fullmatch(text) or OPERATOR.fullmatch(found[-1]))
                or re.fullmatch(r"\d>>?|\d?>&\d?", found[-1] + text)
            )
            found.append(found.pop() + text if is_joined else text)
            end = node.end_byte
    try:
        shlex.split(" ".join(found))
    except ValueError:
        return ()
    return tuple(found)


def plain(token: str) -> str:
    """Returns a token without its quotation marks."""
    return "".join(shlex.split(token))
