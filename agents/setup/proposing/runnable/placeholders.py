"""Turns a documented call into one that can run, by giving its placeholders a real input."""

import posixpath
import re
import shlex

import msgspec

from ....reading.repository import Repository
from ....reading.shell.syntax import plain
from .invocations import Invocation
from .samples import FILE_NAME, MARKER, SAMPLES, extension, files_before, marked, repository_files

_OUTPUT_OPTION = re.compile(r"-o|--?(out|dest|target|log)[\w-]*")
_INPUT_WORDS = r"(in|input|source|src|file|filename|filepath|path|document|script)s?"
_INPUT = re.compile(rf"(?i)(^|[^a-z]){_INPUT_WORDS}(file)?\d?($|[^a-z])")
_FOLDER = re.compile(r"(?i)(^|[^a-z])(dir|directory|directories|folder|project)s?($|[^a-z])|/$|^\.$")
_OUTPUT = re.compile(r"(?i)(^|[^a-z])(out|output|outfile|dest|destination|target|result)($|[^a-z])")
_PLACEHOLDER = re.compile(
    r"\{[\w|./-]+\}|[A-Z][A-Z_-]+\d?|(.*/)?path/to/.*|(file(name)?|input|output|dir(ectory)?)\d?"
)
_OPTIONS = re.compile(r"(?i)\{?(options?|flags?|args?)\}?")
_SEARCHED = re.compile(r"(?i)\{?(pattern|regexp?|query|word|term)\}?")
_SETTINGS = re.compile(r"(?i)conf|settings|rules|ignore|exclude")


class Filled(msgspec.Struct, frozen=True, kw_only=True):
    arguments: str  # Shell words, with a redirection if the input is piped.
    path: str  # The input, whose text holds the marker.
    text: str
    others: dict[str, str]


def filled(repo: Repository, call: Invocation, kind: str) -> Filled | None:
    """Returns the call with a sample for its placeholder, of the extension `kind` if it leaves that open."""
    documented = files_before(repo, call.line)
    inputs: dict[str, str] = {}
    words: list[str] = []
    given = _without_brackets(call.arguments)
    for previous, token in zip(["", *given], given, strict=False):
        option, word = split_option(plain(token).removesuffix("..."))
        owner = option.rstrip("=") or previous
        is_open = bool(_PLACEHOLDER.fullmatch(word))
        if _OPTIONS.fullmatch(word) and (is_open or word.startswith("option")):
            continue
        if re.search(r"^[^']*[$`]", token):
            return None
        if _OUTPUT_OPTION.fullmatch(owner) or (
            _OUTPUT.search(word) and (is_open or FILE_NAME.fullmatch(word))
        ):
            word = "result" if is_open else posixpath.basename(word.rstrip("/"))
        elif is_open and _SEARCHED.fullmatch(word):
            word = "garden"
        elif not word.startswith("-") and (is_open or _is_path(word)):
            name = posixpath.normpath(word)
            if _SETTINGS.search(f"{owner} {word}") and name not in documented:
                return None
            if not (found := _input(repo, word, kind, documented)):
                return None
            word, path, text = found
            if path in inputs:
                continue
            inputs[path] = text
        words.append(option + word)
    arguments = shlex.join(filter(None, words))
    if not inputs and (piped := _piped(call)) is not None:
        if not (found := _input(repo, piped if extension(piped) in SAMPLES else "FILE", kind, documented)):
            return None
        inputs[found[1]] = found[2]
        arguments = f"{arguments} < {shlex.quote(found[1])}".strip()
    if not inputs:
        return None
    path = next((path for path in inputs if not _SETTINGS.search(path)), next(iter(inputs)))
    text = inputs.pop(path)
    if extension(path) in ("txt", "md") and MARKER in text:
        # A word of the command may be what the program searches for.
        text = text.replace(" in it", " ".join([" in it", *filter(str.isalpha, words)]))
    text = text if MARKER in text else marked(text)
    return Filled(arguments=arguments, path=path, text=text, others=inputs) if text else None


def split_option(word: str) -> tuple[str, str]:
    found = re.fullmatch(r"(--[\w-]+=)(.*)", word, re.DOTALL)
    return (found[1], found[2]) if found else ("", word)


def _is_path(word: str) -> bool:
    is_file = FILE_NAME.fullmatch(posixpath.basename(word).replace("*", "x"))
    return bool(is_file or re.fullmatch(r"\.|[\w.~/-]+/|[.~]/[\w./-]+", word)) and not re.search(
        r"[\s=]", word
    )


def _input(repo: Repository, word: str, kind: str, documented: dict[str, str]) -> tuple[str, str, str] | None:
    """Returns the operand to give in place of the word, and the path and text of the file behind it."""
    path = posixpath.normpath(word)
    if path in documented:
        return path, path, documented[path]
    name = posixpath.basename(word.strip("{}")).replace("*", "sample")
    if FILE_NAME.fullmatch(name):
        if "/" in path and repo.has(path) and repository_files(repo, path):
            return path, path, repo.text(path)
        if extension(name) in SAMPLES:
            return name, name, SAMPLES[extension(name)]
        paths = repository_files(repo, name)
        return (name, name, repo.text(paths[0])) if paths else None
    named = [part for part in re.findall(r"[a-z]+", name.lower()) if part in SAMPLES]
    kind = named[0] if named else kind
    text = next((text for file, text in documented.items() if extension(file) == kind), SAMPLES[kind])
    if _FOLDER.search(word) and not re.search(r"(?i)file", name):
        return "folder", f"folder/sample.{kind}", text
    return (f"sample.{kind}", f"sample.{kind}", text) if _INPUT.search(word) or named else None


def _piped(call: Invocation) -> str | None:
    """Returns the name of the file on standard input, or nothing if something else is there, and None if
    nothing is.
    """
    if call.rest[:1] == ("<",) and len(call.rest) > 1:
        return plain(call.rest[1])
    if call.feed[:1] == ("cat",):
        return plain(call.feed[-1])
    return "" if call.feed or call.line.typed else None


def _without_brackets(tokens: tuple[str, ...]) -> list[str]:
    """Returns a synopsis without its optional parts, except for the first of them that is an input."""
    kept: list[str] = []
    group: list[str] = []
    has_input = False
    for token in tokens:
        if not group and not token.startswith("["):
            kept += [token] if token != "..." else []
            has_input = has_input or bool(_INPUT.search(token))
            continue
        group.append(token)
        text = " ".join(group)
        if text.count("[") <= text.count("]"):
            name = text.strip("[]{}. ").partition(" ")[0].strip("[]{}.")
            if (
                not has_input
                and re.fullmatch(r"[\w/.-]+", name)
                and name[0] != "-"
                and (_INPUT.search(name) or _FOLDER.search(name))
            ):
                kept.append(f"{{{name}}}")
                has_input = True
            group = []
    return kept
