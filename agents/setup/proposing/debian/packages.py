"""The Debian packages that a repository names in its CI, Dockerfiles and scripts."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from ....reading.ci import ci_commands, ci_inputs
from ....reading.dockerfiles import dockerfiles
from ....reading.repository import Repository
from ....reading.shell.commands import commands_in
from ..plan import Package
from ..recipe.choosing import Recipe, is_side_file
from .catalogue import is_package_name, rows
from .unwanted import is_for_another_job, is_own_copy

MAX_PACKAGES = 60
MAX_FILES = 40
_APT = ("apt", "apt-get", "aptitude", "apt-fast")
_TAKES_A_VALUE = {"-o", "-t", "-c", "--option", "--target-release"}
_SCRIPTS = ("ci/*.sh", ".ci/*.sh", ".github/*.sh", ".travis/*.sh", "*install*dep*.sh", "*prereq*.sh")
_LISTS = ("apt.txt", "binder/apt.txt", ".binder/apt.txt", "Aptfile", "apt-packages.txt", "packages.txt")
_Mention = tuple[Iterable[str], str]  # Names, and the file that gives them.


def named_packages(repo: Repository, recipe: Recipe | None) -> list[Package]:
    """The test job is believed before other jobs. What neither names, a failure will."""
    own = [(_installed_by(call.words), call.source.path or "") for call in recipe.calls] if recipe else []
    for mentions in (own, _in_automation(repo.top)):
        if found := _wanted(repo, mentions):
            return found[:MAX_PACKAGES]
    return []


def _wanted(repo: Repository, mentions: Iterable[_Mention]) -> list[Package]:
    is_python = repo.first("pyproject.toml", "setup.py", "requirements.txt") is not None
    found: dict[str, Package] = {}
    for words, path in mentions:
        for word in (re.split(r"[=/]", word)[0] for word in words):
            names = rows("renamed").get(word) or [re.sub(r"^(libboost.*?)-?1\.\d+(\.\d+)?", r"\1", word)]
            if is_python and word.startswith("python"):
                continue  # A virtual environment cannot see Debian's Python packages.
            for name in names:
                if is_package_name(name) and not is_for_another_job(name) and not is_own_copy(repo, name):
                    found.setdefault(name, Package(name=name, why=path))
    return list(found.values())


def _in_automation(repo: Repository) -> Iterator[_Mention]:
    for path in filter(repo.has, _LISTS):
        yield re.sub(r"#.*", "", repo.text(path)).split(), path
    for given in ci_inputs(repo):
        is_list = re.search(r"\b(apt|travis)\b", f"{given.action} {given.name}".replace("_", "-"))
        if is_list and re.search(r"apt|packages|deps", given.name) and not is_side_file(given.source.path):
            yield " ".join(given.values).replace(",", " ").split(), given.source.path or "CI"
    snippets = [*ci_commands(repo), *(run for file in dockerfiles(repo) for run in file.runs)]
    texts = [(each.text, each.env, each.source.path or "CI") for each in snippets]
    texts += [(repo.text(path), dict[str, str](), path) for path in repo.glob(*_SCRIPTS)[:MAX_FILES]]
    for text, env, path in texts:
        if "install" in text and not is_side_file(path):
            yield from ((_installed_by(command.words), path) for command in commands_in(text, env=env))
    for field in re.findall(r"(?m)^Build-Depends:(.*(?:\n[ \t].*)*)", repo.text("debian/control")):
        yield re.findall(r"(?:^|,)\s*([a-z0-9][\w+.-]+)", field), "debian/control"


def _installed_by(words: Sequence[str]) -> list[str]:
    if words[0] not in _APT or "install" not in words:
        return []
    rest = words[words.index("install") :]
    operands = (word for before, word in pairwise(rest) if before not in _TAKES_A_VALUE)
    return [name for word in operands for name in word.strip("()").split()]
