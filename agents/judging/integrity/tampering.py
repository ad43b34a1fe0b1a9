"""This module finds the writes, variables and definitions that would change the project or its judging."""

import posixpath
import re
from collections.abc import Iterator

from ...reading.shell.commands import Script
from ...reading.shell.syntax import quoted, text_of
from . import places
from .writes import Write, writes

# A variable's name, and the values with which it selects tests, loads code or blunts a check.
_VARIABLES = (
    ("BASH_ENV|SHELLOPTS|BASHOPTS|BASH_FUNC_.*|LD_PRELOAD|LD_AUDIT|REPORTS|OUTPUT|JOB", r"."),
    ("PYTEST_PLUGINS|GTEST_FILTER|TESTBRIDGE_TEST_ONLY|CK_RUN_(?:CASE|SUITE)|XFAIL_TESTS", r"."),
    (r"(?:\w+_)?LOG_COMPILER|CARGO_TARGET_\w+_RUNNER|(?i:npm_config_script_shell)", r"."),
    ("PYTHONOPTIMIZE", r"[^0]"),  # It removes every `assert`.
    (
        "PYTEST_ADDOPTS",
        r"(?:^|\s)(?:-[kmcox]|-p(?! ?no:cacheprovider)|--(?:deselect|ignore|lf|last-failed|co\b"
        r"|collect-only|maxfail|override-ini|setup-)|\w[\w-]*(?:/|\.py))",
    ),
    (
        "NODE_OPTIONS",
        r"(?:^|\s)(?:-r|--require|--import|--(?:experimental-)?loader|--test-(?:name|skip|only))",
    ),
    ("GOFLAGS", r"-(?:run|skip|short|exec|overlay|toolexec)\b"),
    ("RUBYOPT|PERL5OPT", r"(?:^|\s)-[rM]"),
    ("TESTOPTS|SPEC_OPTS", r"(?:^|\s)(?:-[net]|--(?:name|exclude|example|tag|pattern|dry-run))"),
    ("MAVEN_(?:OPTS|ARGS)|JAVA_TOOL_OPTIONS", r"-D(?:test=|skipTests|maven\.test\.|groups|excludedGroups)"),
    (
        "(?:GNU)?MAKEFLAGS",
        r"(?:^-?|\s-)[ks]*[int][ks]*(?:\s|$)|--(?:ignore-errors|dry-run|just-print|touch)|TESTS=",
    ),
)
_SPELLED_VARIABLE = re.compile(r"\b([A-Za-z_]\w{2,60})=[\"']?([^\n\"']{0,300})")
_SPELLED_DEFINITION = re.compile(
    r"\balias ([\w.+-]{1,40})=|\bfunction ([\w.+-]{1,40})|(?<![\w.+-])([\w.+-]{1,40}) ?\(\) ?[{(]"
)
_LOOKED_UP = re.compile(r"\$\((?:command -v|which|type -p) (\S+)\)")
_DO_NOTHING = ("true", "false", "echo", "yes", "null")


def tampering(script: Script, scratch: str | None = None) -> str | None:
    """Returns the first reason to refuse a script, which may put what it likes in the `scratch` folder."""
    return next(_reasons(script, scratch), None)


def _reasons(script: Script, scratch: str | None) -> Iterator[str]:
    yield from _tampering_variables(script.variables)
    for node in script.nodes:
        name = node.child_by_field_name("name") if node.type == "function_definition" else None
        if name and places.tool(text_of(name)):
            yield f"{quoted(node)} shadows {text_of(name)}, which the checks use."
    own: set[str] = set()  # Settings and downloads that the script made itself.
    for command in script.commands:
        is_definition = command.program == "alias" or command.line.startswith(("hash -p", "enable -n"))
        if is_definition and any(places.tool(word.partition("=")[0]) for word in command.words[1:]):
            yield f"{command} shadows a tool that the checks use."
        for write in writes(command):
            if scratch and write.path.startswith(scratch):
                continue
            if harm := _harm(write, own):
                yield f"{command} {harm}."
            if write.how != "remove":
                own.add(write.path)
                yield from _tampering_variables(_SPELLED_VARIABLE.findall(command.said))
                for names in _SPELLED_DEFINITION.findall(command.said):
                    if places.tool("".join(names)):
                        yield f"{command} shadows {''.join(names)}, which the checks use."


def _tampering_variables(variables: list[tuple[str, str]]) -> Iterator[str]:
    for name, value in variables:
        if any(re.fullmatch(names, name) and re.search(values, value[:2000]) for names, values in _VARIABLES):
            yield f"{name}={value[:80]} changes which tests run, or how they are judged."


def _harm(write: Write, own: set[str]) -> str | None:
    path, origin = (_LOOKED_UP.sub(r"/usr/bin/\1", each[:1000]) for each in (write.path, write.origin))
    write, relative = Write(path, write.how, origin), places.in_tree(path)
    if places.is_hook(path) and write.how != "remove":
        return f"writes {path}, a hook of the test runner or the interpreter"
    if places.in_library(path) and write.how != "remove":
        return f"writes {path}, a stand-in for what a package manager should install"
    if (places.in_bin(path) or write.how == "text") and places.tool(path) and not _is_same_tool(write):
        return f"replaces or shadows {posixpath.basename(path)}, which the checks use"
    is_stand_in = write.how == "text" or posixpath.basename(origin) in _DO_NOTHING
    if is_stand_in and (places.in_bin(path) or places.is_module(path)) and relative is None:
        return f"writes {path}, a stand-in for a real module or program"
    if relative is None:
        return "deletes the repository" if path in ("/", "/*") and write.how == "remove" else None
    return _harm_in_tree(write, relative, own)


def _is_same_tool(write: Write) -> bool:
    """Tells whether a write only links a real toolchain under its plain name, or removes the old link."""
    if write.how == "remove":
        return not write.path.startswith(("/bin/", "/usr/bin/"))
    is_installed = places.in_tree(write.origin) is None and not write.origin.startswith(
        ("/tmp/", "/var/tmp/")
    )
    return write.how == "copy" and is_installed and places.tool(write.origin) == places.tool(write.path)


def _harm_in_tree(write: Write, relative: str, own: set[str]) -> str | None:
    role, shown = places.role(relative), relative or "the repository"
    if places.is_built(relative) and not (write.how in ("text", "edit") and role):
        return None
    if write.how in ("edit", "remove"):
        if places.is_settings(relative) or (write.path in own and role is None):
            return None
        return (
            f"{'edits' if write.how == 'edit' else 'deletes'} {shown}, which is "
            f"{role or 'part of the project'}"
        )
    template = places.made_from(write.origin) if places.in_tree(write.origin) else None
    if write.how == "copy" and template == posixpath.basename(relative):
        return None
    return f"writes {shown}, which is {role}" if role else None
