"""This module finds whose fault a failed download is, by asking each index for something that exists."""

import re
from collections.abc import Mapping
from pathlib import Path

from .signs import failed_download

ANSWER_SECONDS = 45
_MAVEN = Path(__file__).with_name("ask_maven.sh").read_text("utf-8")
# It does not read the usual variable for certificates.
MICROMAMBA = 'env MAMBA_SSL_VERIFY="${SSL_CERT_FILE:-true}" /opt/conda/bin/micromamba'
# The index, the programs that use it, and the question that one of them puts to it, past any cache.
_QUESTIONS = (
    ("The apt mirror", r"apt(-get)?", "apt-get download base-files"),
    (
        "The Python package index",
        r"uv|poetry|pdm|pipenv",
        "echo six | uv pip compile --no-cache -p /opt/uv -",
    ),
    ("The Python package index", r"pip3?", "$(ls /opt/uv/bin/pip || echo pip) download --no-cache-dir six"),
    ("The npm registry", r"npm|yarn|pnpm", "npm view --cache . --fetch-retries 0 ms version | grep ^2"),
    ("The crate registry", "cargo", "cargo init --name a . && cargo add tap && cargo fetch"),
    ("The Go module proxy", "go", "GOMODCACHE=$PWD GOFLAGS= go list -m golang.org/x/sync@v0.1.0"),
    ("The Maven repository", "mvn", _MAVEN),
    ("The gem source", r"gem|bundle", "gem fetch rake && ls rake*.gem"),
    ("The Composer repository", "composer", "COMPOSER_CACHE_DIR=$PWD composer show --all psr/log"),
    ("The conda channel", "micromamba", f"{MICROMAMBA} search -r . -c conda-forge tzdata"),
)
_ANSWER = "index-"
_OF_REPOSITORIES = f"{_ANSWER}repositories"
# Maven and Gradle say this whether a repository lacks the thing or cannot be reached.
_NOT_FOUND = re.compile(
    r"(?m)Plugin \[id: .*was not found in any of the following sources:(?:\n.*){0,20}"
    r"|^.*No versions (?:available|are present).*(?:\n.*){0,2}"
)


def questions_after(command: str) -> dict[str, str]:
    """Returns bash for each index that a command may have used, by the name of its answer's file."""
    asked: dict[str, tuple[int, str]] = {}
    for number, (index, programs, question) in enumerate(_QUESTIONS):
        if re.search(rf"(?<![\w.-])({programs}) (?!pip\b(?<!uv pip))", command):
            asked.setdefault(index, (number, question))
    questions = {f"{_ANSWER}{number}": question for number, question in asked.values()}
    if re.search(r"(?<![\w.-])(mvn|gradle)w? ", command):
        questions[_OF_REPOSITORIES] = Path(__file__).with_name("repositories.sh").read_text("utf-8")
    return questions


def unreachable_repository(files: Mapping[str, bytes], output: str) -> str | None:
    """Returns why a plug-in or a version was not found, if a repository that was searched is out of reach."""
    rows = (
        line.partition("\t") for line in files.get("unreachable", b"").decode(errors="replace").split("\n")
    )
    missed = "\n".join(_NOT_FOUND.findall(output))
    return next(
        (f"It needs an outside host: {why[:300]}" for words, _, why in rows if why and words in missed), None
    )


def silent_index(files: Mapping[str, bytes], output: str) -> str | None:
    """Returns the index that a failed download is down to, if one did not answer."""
    line = failed_download(output)
    for number, (index, _, _) in enumerate(_QUESTIONS):
        # A client that is not installed has asked nothing.
        if line and files.get(f"{_ANSWER}{number}", b"0").strip() not in (b"0", b"127"):
            return f"{index} is not answering, even for a package that it is known to have: {line}"
    return None


def was_asked(files: Mapping[str, bytes]) -> bool:
    answers = (files[name] for name in files if name.startswith(_ANSWER) and name != _OF_REPOSITORIES)
    return any(status.strip() != b"127" for status in answers)
