"""Requirements as projects write them: pip's lines, and Poetry's and Pipenv's tables."""

import posixpath
import re
from typing import Any

import msgspec
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from ..repository import Repository, items, once, table

MAX_INCLUDES = 30
_INCLUDE = re.compile(r"(?:-r|--requirement)[ =]*(\S+)")
_OWN_EXTRAS = re.compile(r"(?:(?:-e|--editable)[ =]*)?(?:file:)?\./?(?:\[([\w\s,.-]*)\])?")
# Tools for docs, lint, release and the developer's desk, which no test needs.
_SIDE_TOOL = re.compile(
    r".*sphinx.*|mk(docs|autodoc).*|myst-.*|furo|pdoc3?|numpydoc|doc8|mike|griffe.*|jupyter-book|towncrier"
    r"|scriv"
    r"|(.*-)?(?<!pytest-)(flake8|pylint)(-.*)?|ruff(-lsp)?|black|isort|yapf|autopep8|autoflake|pyupgrade"
    r"|bandit"
    r"|py(codestyle|docstyle|flakes|lama|right|re-check|type|roma)|basedpyright|ty|mypy|types-.*|.*-stubs"
    r"|safety"
    r"|pep8.*|pre-commit.*|prek|codespell|vulture|radon|interrogate|deptry|docformatter|darglint|yamllint"
    r"|tox(-.*)?|nox(-.*)?|twine|bump.*version|commitizen|python-semantic-release|check-manifest"
    r"|pip-(tools|audit)"
    r"|coveralls|codecov|codacy-coverage|python-coveralls|ipdb|pudb|pdbpp|debugpy|jupyter(lab)?|notebook"
    r"|pyinstaller|py2(app|exe)|poetry|pdm|hatch|pipenv|uv|pip|pytest-(sugar|watch|watcher|clarity|pretty)"
    r"|pytest-github-actions-annotate-failures"
)


class RequirementsFile(msgspec.Struct, frozen=True):
    """A requirements file, with the files that it includes."""

    lines: tuple[str, ...]  # Requirements, URLs and paths.
    extras: tuple[str, ...]  # Those it asks of the project itself, as in `-e .[full]`.


def name_of(line: str) -> str:
    """Returns the canonical name of the distribution that a line asks for, or nothing if it does not say."""
    found = re.search(r"[#&]egg=([\w.-]+)", line) or re.match(
        r"([A-Za-z0-9][\w.-]*)\s*($|[\[(<>=!~;@])", line
    )
    return canonicalize_name(found[1]) if found else ""


def parsed(line: str) -> Requirement | None:
    try:
        return Requirement(line)
    except InvalidRequirement:
        return None


def from_registry(line: str) -> bool:
    requirement = parsed(line)
    return requirement is not None and not requirement.url and not line.endswith((".whl", ".tar.gz", ".txt"))


def is_side_tool(line: str) -> bool:
    return bool(_SIDE_TOOL.fullmatch(name_of(line)))


def own_extras(line: str) -> list[str] | None:
    """Returns the extras in `.[a,b]`, if the line means the project itself."""
    found = _OWN_EXTRAS.fullmatch(line.replace('"', "").replace("'", ""))
    return re.findall(r"[\w.-]+", found[1] or "") if found else None


@once
def requirements_file(repo: Repository, path: str) -> RequirementsFile:
    lines: list[str] = []
    extras: list[str] = []
    files = [path]
    for current in files:
        for raw in repo.text(current).replace("\\\n", " ").split("\n"):
            line = re.sub(r"(^|\s)#.*|\s--hash[= ]\S+", "", raw).strip()
            if included := _INCLUDE.fullmatch(line):
                other = posixpath.normpath(posixpath.join(posixpath.dirname(current), included[1]))
                if other not in files and len(files) < MAX_INCLUDES:
                    files.append(other)
            elif (asked := own_extras(line)) is not None:
                extras += asked
            elif line and (not line.startswith("-") or line.startswith(("-e", "--editable"))):
                lines.append(line)
    return RequirementsFile(tuple(dict.fromkeys(lines)), tuple(extras))


def from_table(entries: dict[str, Any]) -> list[str]:
    """Returns Poetry's or Pipenv's dependency table as PEP 508 lines."""
    choices = ((name, choice) for name in entries if name != "python" for choice in items(entries[name]))
    return [line for name, choice in choices if (line := _line(name, choice)) != "./."]


def _line(name: str, choice: Any) -> str:
    from poetry.core.factory import Factory

    if path := table(choice).get("path") or table(choice).get(
        "file"
    ):  # Poetry would look for it on the host.
        return f"./{posixpath.normpath(str(path))}"
    try:
        line = Factory.create_dependency(name, choice).to_pep_508()
    except (ValueError, TypeError, AttributeError):
        return name
    # PEP 508 has no alternatives, so of those only the lowest bound is kept.
    return re.sub(r" \((?:(>=?[^,|)]+)[^)]*\|\|[^)]*|[^)]*\|\|[^)]*|([^)]*))\)", r"\1\2", line, count=1)
