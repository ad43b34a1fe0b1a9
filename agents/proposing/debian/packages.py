"""The Debian packages that a repository names in its CI, Dockerfiles, scripts and install notes."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ...reading.ci import ci_commands, ci_inputs
from ...reading.dockerfiles import dockerfiles
from ...reading.repository import Repository, once
from ...reading.shell import simple_commands
from ..ecosystem import Package
from .catalogue import is_package_name, library_called, rows
from .unwanted import is_for_another_job, is_own_copy

MAX_PACKAGES = 60
MAX_FILES = 40

_APT = ("apt", "apt-get", "aptitude", "apt-fast")
_INSTALLERS = (*_APT, "apk", "dnf", "yum", "microdnf", "zypper")
_TAKES_A_VALUE = {"-o", "-t", "-c", "--option", "--target-release", "--virtual", "--repository"}
_SIDE_JOB = re.compile(
    r"(?<![a-z])(release|publish|deploy|docs?|documentation|doxygen|pages|website|codeql|coverity|sonar\w*"
    r"|lint\w*|\w*fuzz\w*|bench\w*|cross|android|windows|mingw|wasm|packag\w+|examples?|samples?|demos?"
    r"|contrib|fixtures?|testdata|vendor|third.?party|node_modules)(?![a-z])",
    re.IGNORECASE,
)
_NOTES = re.compile(
    r"(docs?/(.*/)?|\.github/)?(readme|install|build|compil|contribut|hacking|develop)[\w-]*"
    r"(/[\w-]+)?(\.(md|rst|txt|adoc|markdown))?",
    re.IGNORECASE,
)
_SCRIPTS = ("ci/*.sh", ".ci/*.sh", ".github/*.sh", ".travis/*.sh", "*install*dep*.sh", "*prereq*.sh")
_LISTS = ("apt.txt", "binder/apt.txt", ".binder/apt.txt", "Aptfile", "apt-packages.txt", "packages.txt")
# A virtual environment cannot see Debian's Python packages. It needs what pip builds these ones from.
_BEHIND_PYTHON_PACKAGES = {
    "python3-gi": ("libgirepository1.0-dev", "libgirepository-2.0-dev", "libcairo2-dev"),
    "python3-gst-1.0": ("gir1.2-gstreamer-1.0", "gir1.2-gst-plugins-base-1.0"),
    "python3-cairo": ("libcairo2-dev",),
    "python3-dbus": ("libdbus-1-dev", "libglib2.0-dev"),
}


class _Mention(NamedTuple):
    words: Iterable[str]
    path: str
    debian: bool = True


@once
def named_packages(repo: Repository) -> list[Package]:
    """What runs is believed before what is written, and Debian's names before translated ones."""
    run, written = list(_in_automation(repo.top)), list(_in_notes(repo))
    for debian in (True, False):
        for mentions in (run, written):
            if found := _wanted(repo, [mention for mention in mentions if mention.debian == debian]):
                return found[:MAX_PACKAGES]
    return []


def _wanted(repo: Repository, mentions: list[_Mention]) -> list[Package]:
    is_python = repo.first("pyproject.toml", "setup.py", "requirements.txt") is not None
    found: dict[str, Package] = {}
    for mention in mentions:
        for word in mention.words:
            names = _debian_names(re.split(r"[=/]", word)[0], mention.debian)
            if is_python and word.startswith("python"):
                names = _BEHIND_PYTHON_PACKAGES.get(word, ())
            for name in names:
                if is_package_name(name) and not is_for_another_job(name) and not is_own_copy(repo, name):
                    found.setdefault(name, Package(name, mention.path))
    return list(found.values())


def _debian_names(name: str, debian: bool) -> Iterable[str]:
    if name in rows("renamed"):
        return rows("renamed")[name]
    if debian:
        return [re.sub(r"^(libboost.*?)-?1\.\d+(\.\d+)?", r"\1", name)]
    if library := re.fullmatch(r"(.+)-dev(el)?", name):
        return filter(None, [library_called(library[1])])
    return [name] if name in rows("programs") else []


def _in_automation(repo: Repository) -> Iterator[_Mention]:
    for path in filter(repo.has, _LISTS):
        yield _Mention(re.sub(r"#.*", "", repo.text(path)).split(), path)
    for given in ci_inputs(repo):
        is_list = re.search(r"\b(apt|travis)\b", f"{given.action} {given.name}".replace("_", "-"))
        if is_list and re.search(r"apt|packages|deps", given.name) and not _is_side_job(given.source.path):
            yield _Mention(" ".join(given.values).replace(",", " ").split(), given.source.path or "CI")
    snippets = [*ci_commands(repo), *(run for file in dockerfiles(repo) for run in file.runs)]
    texts = [(_with_lists_expanded(each.text, each.env), each.source.path or "CI") for each in snippets]
    texts += [(repo.text(path), path) for path in repo.glob(*_SCRIPTS)[:MAX_FILES]]
    for text, path in texts:
        if not _is_side_job(path):
            yield from _in_shell(text, path)
    for field in re.findall(r"(?m)^Build-Depends:(.*(?:\n[ \t].*)*)", repo.text("debian/control")):
        yield _Mention(re.findall(r"(?:^|,)\s*([a-z0-9][\w+.-]+)", field), "debian/control")


def _in_notes(repo: Repository) -> Iterator[_Mention]:
    command = rf"\b(?:{'|'.join(_INSTALLERS)}) +(?:-\S+ +)*(?:install|add) (?:\\\n|[^\n`#])+"
    for path in list(filter(_NOTES.fullmatch, repo.paths))[:MAX_FILES]:
        for text in re.findall(command, repo.text(path)):
            for mention in _in_shell(text, path):
                # A line that installs the project itself is for its users, not for building it.
                if not any(is_own_copy(repo, word) for word in mention.words):
                    yield mention


def _in_shell(text: str, path: str) -> Iterator[_Mention]:
    if not re.search(r"\b(install|add)\b", text):
        return
    for command in simple_commands(_with_lists_expanded(text, {})):
        manager = next((word for word in command[:3] if word in _INSTALLERS), None)
        verb = next((at for at, word in enumerate(command) if word in ("install", "add")), None)
        if manager and verb:
            pairs = zip(command[verb:], command[verb + 1 :], strict=False)
            words = [word for before, word in pairs if before not in _TAKES_A_VALUE]
            yield _Mention(words, path, manager in _APT)


def _with_lists_expanded(text: str, env: dict[str, str]) -> str:
    """Names often come in a variable of the job or the script: deps="a b", then apt-get install $deps."""
    lists = {name: list(filter(is_package_name, value.split())) for name, value in env.items()}
    for name, value in re.findall(r"\b(\w+)\+?=[\"'(]([^\"'()]{1,4000})[\"')]", text):
        lists.setdefault(name, []).extend(filter(is_package_name, value.split()))
    use = r"(?<=\s)\"?\$\{?(\w+)(?:\[@\])?\}?\"?(?=\s|$)"
    return re.sub(use, lambda found: " ".join(lists.get(found[1], [])) or found[0], text)


def _is_side_job(path: str | None) -> bool:
    return bool(path and _SIDE_JOB.search(path) and not re.search(r"(?<![a-z])tests?\W[^/]*$", path))
