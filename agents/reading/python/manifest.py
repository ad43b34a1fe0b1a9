"""What a project declares about itself, whichever packaging tool it declares it to."""

import re
from typing import Any

import msgspec
from packaging.utils import canonicalize_name

from ..repository import Repository, items, once, strings, table
from .environments import inline_metadata
from .requirements import from_table, requirements_file
from .setup_files import setup_arguments


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    path: str  # Empty if the project has none.
    name: str
    requires_python: str
    classifiers: list[str]
    dependencies: list[str]
    extras: dict[str, list[str]]
    groups: dict[str, list[str]]  # Requirements for developers, which are not part of the package.
    scripts: dict[str, str]  # A console script's name, and its `module:function`.
    backend: str
    build_requires: list[str]


@once
def manifest(repo: Repository) -> Manifest:
    pyproject = repo.toml("pyproject.toml")
    project, poetry = table(pyproject, "project"), table(pyproject, "tool", "poetry")
    flit = table(pyproject, "tool", "flit", "metadata")
    setup = setup_arguments(repo)
    path = "pyproject.toml" if project or poetry or flit else repo.first("setup.py") or ""
    poetry_dependencies = table(poetry, "dependencies")
    name = project.get("name") or poetry.get("name") or flit.get("module") or setup.get("name")
    python = project.get("requires-python") or setup.get("python_requires") or flit.get("requires-python")
    dynamic = table(pyproject, "tool", "setuptools", "dynamic")
    backend = str(table(pyproject, "build-system").get("build-backend", ""))
    inline_python, inline_needs = ("", []) if path else inline_metadata(repo)
    return Manifest(
        path=path or ("setup.cfg" if "name" in setup else ""),
        name=name if isinstance(name, str) else "",
        requires_python=str(python or poetry_dependencies.get("python", inline_python)),
        classifiers=[line for part in (project, poetry, setup) for line in strings(part.get("classifiers"))],
        dependencies=strings(project.get("dependencies"))
        or from_table(
            {key: spec for key, spec in poetry_dependencies.items() if not table(spec).get("optional")}
        )
        or strings(setup.get("install_requires") or flit.get("requires"))
        or _in_files(repo, dynamic.get("dependencies"))
        or inline_needs,
        extras=_lists(table(setup, "extras_require") | table(flit, "requires-extra"))
        | {key: _in_files(repo, spec) for key, spec in table(dynamic, "optional-dependencies").items()}
        | _poetry_extras(poetry)
        | _lists(table(project, "optional-dependencies")),
        groups=_groups(repo, pyproject, strings(setup.get("tests_require"))),
        scripts=_scripts(
            setup if "setuptools" in backend or not backend else {},
            table(poetry, "scripts")
            | table(project, "entry-points", "console_scripts")
            | table(project, "scripts"),
        ),
        backend=backend,
        build_requires=strings(table(pyproject, "build-system").get("requires")),
    )


def _lists(entries: dict[str, Any]) -> dict[str, list[str]]:
    return {name: strings(value) for name, value in entries.items() if re.fullmatch(r"[\w.-]+", name)}


def _in_files(repo: Repository, spec: object) -> list[str]:
    return [line for path in strings(table(spec).get("file")) for line in requirements_file(repo, path).lines]


def _poetry_extras(poetry: dict[str, Any]) -> dict[str, list[str]]:
    specs = {canonicalize_name(name): spec for name, spec in table(poetry, "dependencies").items()}
    return {
        extra: from_table({name: specs.get(canonicalize_name(name), "*") for name in names})
        for extra, names in _lists(table(poetry, "extras")).items()
    }


def _groups(repo: Repository, pyproject: dict[str, Any], tests_require: list[str]) -> dict[str, list[str]]:
    tool, standard = table(pyproject, "tool"), table(pyproject, "dependency-groups")
    hatch = table(tool, "hatch", "envs") | table(repo.toml("hatch.toml"), "envs")
    found = [
        *((name, _included(standard, name)) for name in standard),
        *(
            (name, from_table(table(group, "dependencies")))
            for name, group in table(tool, "poetry", "group").items()
        ),
        *_lists(table(tool, "pdm", "dev-dependencies")).items(),
        *((name.replace("default", "dev"), _hatch_needs(table(env))) for name, env in hatch.items()),
        ("dev", from_table(table(tool, "poetry", "dev-dependencies"))),
        (
            "dev",
            [line for owner in ("uv", "rye") for line in strings(table(tool, owner).get("dev-dependencies"))],
        ),
        ("dev", from_table(table(repo.toml("Pipfile"), "dev-packages"))),
        ("test", tests_require),
    ]
    groups: dict[str, list[str]] = {}
    for name, lines in found:
        if lines:
            groups.setdefault(name, []).extend(lines)
    return groups


def _hatch_needs(env: dict[str, Any]) -> list[str]:
    features = [f".[{feature}]" for feature in strings(env.get("features"))]
    return strings(env.get("dependencies")) + strings(env.get("extra-dependencies")) + features


def _included(groups: dict[str, Any], name: str) -> list[str]:
    names = [name]
    for current in names:
        others = (table(entry).get("include-group") for entry in items(groups.get(current)))
        names += [other for other in others if isinstance(other, str) and other not in names]
    return [line for current in names for line in strings(groups.get(current))]


def _scripts(setup: dict[str, Any], declared: dict[str, Any]) -> dict[str, str]:
    points = setup.get("entry_points")
    if isinstance(points, str):
        lines = points.partition("[console_scripts]")[2].partition("\n[")[0].split("\n")
    else:
        lines = [line for text in strings(table(points).get("console_scripts")) for line in text.split("\n")]
    pairs = [(name.strip(), target.strip()) for name, _, target in (line.partition("=") for line in lines)]
    pairs += [(name, str(table(target).get("reference", target))) for name, target in declared.items()]
    return {name: target for name, target in pairs if re.fullmatch(r"\w[\w.-]*", name) and ":" in target}
