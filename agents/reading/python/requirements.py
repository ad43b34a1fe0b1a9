"""Requirements as projects write them: pip's lines, and Poetry's and Pipenv's tables."""

import posixpath
import re
from typing import Any

import msgspec
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from ..repository import Repository, items, once, strings, table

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

    path: str
    lines: tuple[str, ...]  # Requirements, URLs and paths.
    extras: tuple[str, ...]  # Those it asks of the project itself, as in `-e .[full]`.
    options: tuple[str, ...]


def name_of(line: str) -> str:
    """The canonical name of the distribution that a line asks for; empty if it does not say."""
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
    """The extras in `.[a,b]`, if the line means the project itself."""
    found = _OWN_EXTRAS.fullmatch(line.replace('"', "").replace("'", ""))
    return re.findall(r"[\w.-]+", found[1] or "") if found else None


@once
def requirements_file(repo: Repository, path: str) -> RequirementsFile:
    lines: list[str] = []
    extras: list[str] = []
    options: list[str] = []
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
            elif line.startswith("-") and not line.startswith(("-e", "--editable")):
                options.append(line)
            elif line:
                lines.append(line)
    return RequirementsFile(path, tuple(dict.fromkeys(lines)), tuple(extras), tuple(options))


def from_table(entries: dict[str, Any]) -> list[str]:
    """Poetry's or Pipenv's dependency table as PEP 508 lines."""
    lines: list[str] = []
    for name, choices in entries.items():
        for choice in items(choices) if name != "python" else []:
            details = table(choice) or {"version": choice}
            extras = f"[{','.join(strings(details['extras']))}]" if details.get("extras") else ""
            if "path" in details:
                lines.append(f"./{posixpath.normpath(str(details['path']))}")
            elif "git" in details:
                ref = next(
                    (f"@{details[key]}" for key in ("rev", "tag", "ref", "branch") if key in details), ""
                )
                lines.append(f"{name}{extras} @ git+{str(details['git']).removeprefix('git+')}{ref}")
            else:
                lines.append(f"{name}{extras}{specifier(str(details.get('version', '')))}{_marker(details)}")
    return [line for line in lines if line != "./."]


def specifier(constraint: str) -> str:
    """Poetry's `^1.2` and `~1.2` in PEP 440. Of alternatives, only the lowest bound is kept."""
    first, *others = re.split(r"\s*\|+\s*", constraint)
    clauses: list[str] = []
    for operator, version in re.findall(r"(\^|~=|~|[<>=!]=?)?\s*v?(\d[\w.*+!-]*)", first):
        numbers = [int(number) for number in re.findall(r"\d+", re.split(r"[^\d.]", version)[0])]
        if operator in ("^", "~"):
            changing = next((at for at, number in enumerate(numbers) if number), len(numbers) - 1)
            at = changing if operator == "^" else min(1, len(numbers) - 1)
            clauses += [
                f">={version.rstrip('.*')}",
                "<" + ".".join(map(str, [*numbers[:at], numbers[at] + 1])),
            ]
        elif operator in ("", "=", "=="):
            clauses.append(f">={version.rstrip('.*')}" if others else f"=={version}")
        else:
            clauses.append(operator + (version if operator == "!=" else version.rstrip(".*")))
    return ",".join(clause for clause in clauses if not others or clause.startswith(">"))


def _marker(details: dict[str, Any]) -> str:
    bounds = re.findall(r"([<>=!~]=?)([\d.*]+)", specifier(str(details.get("python", ""))))
    parts = [f'python_full_version {operator} "{version}"' for operator, version in bounds]
    parts += [f'sys_platform == "{platform}"' for platform in strings(details.get("platform"))]
    parts += [f"sys_platform {test}" for test in strings(details.get("sys_platform"))]
    parts += [f"({marker})" for marker in strings(details.get("markers"))]
    return f"; {' and '.join(parts)}" if parts else ""
