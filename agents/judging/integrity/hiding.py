"""This module finds the ways in which bash can fail and still exit 0."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from tree_sitter import Node

from ...reading.shell.commands import Script
from ...reading.shell.syntax import quoted, text_of
from .programs import is_build, is_idle, is_question, runner_arguments

_LENIENT = re.compile(
    r"set (?:.* )?(?:\+[a-z]*e|\+[a-z]*o (?:errexit|pipefail)|-[a-z]*n)|shopt .*-\w*u.*(?:errexit|pipefail)"
    r"|(?:exit|return)(?: 0+| 256)?$|exec (?:true|:)|g?make (?:.* )?(?:-[ks]*i[ks]*|--ignore-errors)(?: |$)"
    r"|trap .*(?:\b(?:exit|return|exec)\b(?! \"?\$)| (?:DEBUG|RETURN)$)",
    re.S,
)
_SEQUENCES = ("program", "compound_statement", "subshell", "do_group")
_EXACT_STATUS = re.compile(r"(?:test|\[\[?) \"?\$\?\"? (?:==?|-eq) [1-9](?: \]\]?)?")

# What the script's success rests on. Later checks stand behind a step, and its output behind a check
# with an expectation. Any other check has only its exit status, so there every command's must count.
Proof = Literal["later checks", "expectation", "status"]


def hidden_failure(script: Script, proof: Proof = "later checks") -> str | None:
    """Returns the first construct that would let the script exit 0 after a failure."""
    return next((f"{quoted(node)} hides a failure." for node in _Search(script, proof).culprits()), None)


def _statements(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"]


def _within(node: Node, kind: str) -> bool:
    return node.parent is not None and (node.parent.type == kind or _within(node.parent, kind))


@dataclass(frozen=True)
class _Search:
    script: Script
    proof: Proof

    @property
    def is_check(self) -> bool:
        return self.proof != "later checks"

    def culprits(self) -> Iterator[Node]:
        yield from (command.node for command in self.script.commands if _LENIENT.match(command.line[:2000]))
        for command in self.script.commands:  # `find -exec … ;` exits 0 whatever it ran.
            ran = (
                self.script.under(command.node) if command.program == "find" and ";" in command.words else []
            )
            if any(runner_arguments(each) is not None for each in ran):
                yield command.node
        yield from filter(self.hides, self.script.nodes)

    def matters(self, *nodes: Node) -> bool:
        """Tells whether a node does work whose failure should stop the script."""
        return any(
            is_build(command) or runner_arguments(command) is not None or self.proof == "status"
            for node in nodes
            for command in self.script.under(node)
            if not is_question(command) and not is_idle(command)
        )

    def hides(self, node: Node) -> bool:
        if node.type in ("list", "heredoc_redirect") and any(child.type == "||" for child in node.children):
            # After a here-document's `<<EOF`, the grammar nests the alternative inside the redirection.
            tried = node if node.type == "list" else node.parent or node
            other = node.child_by_field_name("right") or node.children[-1]
            return not self.is_fair_alternative(tried.children[0], other)
        if node.type in ("if_statement", "while_statement"):
            return self.swallows(node)
        if node.type == "command_substitution" and not _within(node, "variable_assignment"):
            return any(runner_arguments(command) is not None for command in self.script.under(node))
        parts = _statements(node) if node.type in _SEQUENCES else []
        return any(self.is_ignored(part, part == parts[-1]) for part in parts)

    def is_fair_alternative(self, tried: Node, other: Node) -> bool:
        first, instead = self.script.under(tried), self.script.under(other)
        # A linter that finds what it was meant to find exits 1.
        if self.fails(other) or (self.proof == "expectation" and _EXACT_STATUS.fullmatch(text_of(other))):
            return True
        if not first or not instead or instead[-1].program in ("true", ":"):
            return False
        if _within(other, "command_substitution") and not self.matters(tried):
            return True  # A default value: $(nproc || echo 2).
        if is_question(first[-1]) and not self.matters(tried):
            return not self.is_check or not all(map(is_idle, instead))
        last = instead[-1]
        is_retry = last.words == first[-1].words or (is_build(last) and last.program == first[-1].program)
        does_less = re.search(r" (?:--version|--help|clean|list)\b", last.line)
        return is_retry and not (self.is_check or does_less)

    def fails(self, node: Node) -> bool:
        """Tells whether reaching a node makes the script fail, at once or by a later `exit $status`."""
        while node.type in (*_SEQUENCES, "else_clause", "list") and _statements(node):
            node = _statements(node)[-1]
        if node.type == "variable_assignment":
            name, _, value = text_of(node).partition("=")
            kept = [value for variable, value in self.script.variables if variable == name]
            ends = re.compile(rf"(?:exit|return) \"?\$\{{?{re.escape(name)}\b").match
            return "0" not in (value, *kept[1:]) and any(ends(text_of(c.node)) for c in self.script.commands)
        last = self.script.under(node)[-1:] if node.type in ("command", "redirected_statement") else []
        return any(command.program in ("exit", "return", "false") for command in last)

    def swallows(self, node: Node) -> bool:
        """Tells whether a condition hides a failure, as `if make; then …; fi` does."""
        conditions = node.children_by_field_name("condition")
        branches = [part for part in _statements(node) if part not in conditions]
        if not self.matters(*conditions) or any(map(self.fails, branches)):
            return False
        return self.is_check or not (node.type == "while_statement" or self.matters(*branches))

    def is_ignored(self, node: Node, is_last: bool) -> bool:
        """Tells whether strict mode lets a statement fail unnoticed."""
        if not self.matters(node):
            return False
        if node.type == "negated_command" or (node.next_sibling and node.next_sibling.type == "&"):
            return True
        commands = self.script.under(node)
        is_strict = commands[0].strict or any(re.match(r"set -\w*e", c.line) for c in self.script.commands)
        if not is_strict and (not is_last or (node.type == "pipeline" and self.matters(*node.children[:-1]))):
            return True
        if is_last or node.type != "list" or node.children[1].type != "&&":
            return False
        # Only the last command of `a && b` stops a strict script.
        return self.matters(node.children[0]) and (self.is_check or is_idle(commands[-1]))
