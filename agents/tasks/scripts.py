"""A task's scripts. Validation, `heragent grade` and the exports all run these same ones.

Each is a file of `agents/execution/task`, headed by the files and functions that one task gives it.
"""

import base64
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Self

import msgspec

from ...events.blobs import Load, Store
from ...events.environment import Environment
from ...events.task import StoredScripts
from ...events.values import Step
from ..execution.jobs import PATCH_STEP, TASK_STEPS
from .diffs import BadDiff, FileDiff, parse, render
from .protected import FORGERIES, PROTECTED
from .rebuilding import COMPILED, DEPENDENCIES, filling_caches, rebuild_offline, rebuild_online
from .splitting import changes_inner_tests, is_test

CACHES_STEP = f"{TASK_STEPS}caches"
STATUS_FILE = "task.status"  # It holds one of these words, and then a reason.
UNAPPLIED, TAMPERED, UNBUILT, READY = "unapplied", "tampered", "unbuilt", "ready"
_PROGRAMS = Path(__file__).parents[1] / "execution" / "task"


class TaskScripts(msgspec.Struct, frozen=True, kw_only=True):
    caches: str = ""  # The same for every task of an environment.
    prepare: str  # With the network: moves to the task's commit, and records the tree. It holds no fix.
    settle: str  # Offline, once a solution is in /app: lays the tests over it, and builds again.
    tests: bytes = b""

    @classmethod
    def load(cls, stored: StoredScripts, load: Load) -> Self:
        return msgspec.json.decode(load(stored.value), type=cls)

    def stored(self, store: Store) -> StoredScripts:
        return StoredScripts(value=store(msgspec.json.encode(self)), steps=len(self.first_steps))

    @property
    def first_steps(self) -> list[Step]:
        """The steps that make the image in which a solver works."""
        named = {"caches": self.caches, "prepare": self.prepare}
        return [_step(f"{TASK_STEPS}{name}", command) for name, command in named.items() if command]

    def steps(self, patch: bytes) -> list[Step]:
        return [*self.first_steps, _step(PATCH_STEP, f"{self.applying(patch)}\n{self.settle}")]

    def applying(self, patch: bytes) -> str:
        return f"{giving({'patch': patch, 'tests': self.tests})}\n{_program('apply.sh')}" if patch else ""


def scripts_for(
    environment: Environment, paths: Sequence[str], fix: bytes, tests: bytes, bridge: bytes = b""
) -> TaskScripts:
    """`paths` are the files of the task's commit, and `bridge` leads there from that of the environment."""
    changed = files_in(fix)
    has_compiled_code = any(re.search(COMPILED, path) and not is_test(path) for path in paths)
    return TaskScripts(
        caches=filling_caches(environment.steps, environment.root, has_compiled_code),
        prepare=_preparing(environment, paths, [*files_in(tests), *changed], bridge),
        settle=_settling(environment, changed, tests),
        tests=tests,
    )


def files_in(patch: bytes) -> list[FileDiff]:
    try:
        return parse(patch)
    except BadDiff:  # Git has the last word on it.
        return []


def _preparing(
    environment: Environment, paths: Sequence[str], changed: Sequence[FileDiff], bridge: bytes
) -> str:
    is_known_to_git = environment.checkout.commit and not environment.checkout.dirty
    manifests = [file for file in changed if re.search(DEPENDENCIES, file.path) and not is_test(file.path)]
    files = {
        "tree.pl": _program("tree.pl").encode(),
        "bridge": bridge,
        "sources": _listed([] if is_known_to_git else paths),
        "manifests": render(manifests),
        "manifest-paths": _listed(file.path for file in manifests),
        "old-manifests": _listed(file.path for file in manifests if not file.is_new),
    }
    rebuild = rebuild_online(environment.steps, environment.root)
    return "\n".join([giving(files), rebuild, _program("prepare.sh")])


def _settling(environment: Environment, fix: Sequence[FileDiff], tests: bytes) -> str:
    added = "\n".join(line for file in fix for hunk in file.hunks for line in hunk.changes)
    files = {
        "tree.pl": _program("tree.pl").encode(),
        "tests.patch": tests,
        "protected": PROTECTED.encode(),
        "forgery": "|".join(sign for sign in FORGERIES if not re.search(sign, added)).encode(),
        "free": _listed(path for file in fix for path in file.paths),
        "own-tests": _listed(file.path for file in fix if changes_inner_tests(file)),
    }
    rebuild = rebuild_offline(environment.steps, environment.root)
    return "\n".join([giving(files), rebuild, _program("settle.sh")])


def _program(name: str) -> str:
    return (_PROGRAMS / name).read_text("utf-8")


def _step(name: str, command: str) -> Step:
    return Step(name=name, layer="project", command=command, why="")


def _listed(paths: Iterable[str]) -> bytes:
    return "".join(f"{path}\0" for path in paths).encode(errors="surrogateescape")


def giving(files: Mapping[str, bytes]) -> str:
    """Returns bash that writes these files into a scratch folder, "$given"."""
    writes = (
        f"base64 -d >\"$given/{name}\" <<'END-OF-FILE'\n{base64.encodebytes(data).decode()}END-OF-FILE"
        for name, data in files.items()
    )
    return "\n".join(["given=$(mktemp -d)", "trap 'rm -rf \"$given\"' EXIT", *writes])
