"""Everything that a project's CI and Makefile test, sorted into the packages that hold the tests."""

import itertools
import posixpath
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ....reading.repository import Repository, once
from ..ecosystem import Call, Ecosystem, Role, with_role
from .choosing import SIDE_JOB, everyday_recipes
from .keeping import is_in_tree
from .places import MANIFESTS, named_paths, placed


class Tested(NamedTuple):
    ecosystem: Ecosystem
    folder: str  # Of its package, in a container.
    calls: list[Call]  # Each as it would be typed in the folder where it has its effect.


def tested_by_recipes(
    repo: Repository, known: Sequence[Ecosystem], used: Sequence[Ecosystem]
) -> list[Tested]:
    """Returns each package in which an everyday job, or the usual command, runs a known test runner."""
    top = repo.top
    ecosystems = [*used, *(one for one in known if one not in used)]

    def owned(call: Call) -> Iterator[tuple[Ecosystem, str, Call]]:
        for one in placed(top, call) if is_in_tree(call) else ():
            for ecosystem in ecosystems:
                # In any other project, make only starts other commands, and is followed to them.
                if ecosystem.name == "native" and ecosystem not in used and "make" in one.words[0]:
                    continue
                folder = _package_around(repo, ecosystem, one.folder)
                package = _at(top, folder)
                # Tests in Python need no manifest, and often drive a program in another language.
                is_package = ecosystem in used or ecosystem.name == "python"
                is_package = is_package or package.first(*MANIFESTS.get(ecosystem.name, ()))
                if is_package and (role := ecosystem.role(package, one)):
                    yield ecosystem, folder, replace(one, role=role)
                    break

    def role_of(call: Call) -> Role | None:
        return next((one.role for _, _, one in owned(call)), None)

    found: dict[tuple[str, str], Tested] = {}
    whole = _at(top, posixpath.join(top.folder, repo.checkout.root))
    for rank, calls in enumerate(everyday_recipes(whole, role_of)):
        own: dict[tuple[str, str], Tested] = {}
        for ecosystem, folder, call in itertools.chain.from_iterable(map(owned, calls)):
            own.setdefault((ecosystem.name, folder), Tested(ecosystem, folder, [])).calls.append(call)
            is_given_paths = ecosystem.name == "python" and call.role == "test"
            for path in named_paths(top, call) if is_given_paths else ():
                if (inner := _package_around(repo, ecosystem, path)).startswith(f"{folder}/"):
                    there = replace(call, words=("pytest",), folder=inner)
                    own.setdefault((ecosystem.name, inner), Tested(ecosystem, inner, [])).calls.append(there)
        for key, tested in own.items():
            # Another job may well test an example, which is no part of the project.
            tests = [one for one in with_role(tested.calls, "test") if not (rank and _is_aside(repo, one))]
            if key in found:
                found[key].calls.extend(tests)
            elif tests and f"{tested.folder}/".startswith(f"{whole.folder}/"):
                found[key] = tested
    return list(found.values())


def _is_aside(repo: Repository, call: Call) -> bool:
    return bool(SIDE_JOB.search(call.folder.removeprefix(repo.folder)))


def _package_around(repo: Repository, ecosystem: Ecosystem, path: str) -> str:
    top = repo.top
    while path != repo.folder and path.startswith(f"{top.folder}/"):
        folder = path.removeprefix(f"{top.folder}/")
        if top.first(*(f"{folder}/{name}" for name in MANIFESTS.get(ecosystem.name, ()))):
            break
        path = posixpath.dirname(path)
    return path if path.startswith(top.folder) else top.folder


@once
def _at(top: Repository, folder: str) -> Repository:
    return top.inside(folder.removeprefix(top.folder).strip("/"))
