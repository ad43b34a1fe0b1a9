"""A task's commands. Finding its tests, `heragent grade` and the exports all run these same ones."""

import base64
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import msgspec

from ...events.reproduction import Bench
from ...events.values import Step
from .diffs import BadDiff, FileDiff, parse, render
from .rebuilding import COMPILED, DEPENDENCIES, HOME, filling_caches, rebuild_offline, rebuild_online
from .splitting import changes_inner_tests, is_test
from .steering import FORGERIES, STEERING

TASK_STEPS = "task:"  # No step of a script has a colon in its name.
CACHES_STEP, PATCH_STEP = f"{TASK_STEPS}caches", f"{TASK_STEPS}patch"
STATUS_FILE = "task.status"  # One of these words, and then a reason.
UNAPPLIED, TAMPERED, UNBUILT, READY = "unapplied", "tampered", "unbuilt", "ready"
_TREE = 'perl "$given/tree.pl"'
SCRATCH = "given=$(mktemp -d)\ntrap 'rm -rf \"$given\"' EXIT"
# Later tries are for a patch whose line ends were changed, whose counts are wrong, or whose context is off.
_APPLY = """\
apply() {
  local way
  for way in "" --ignore-whitespace "--recount --ignore-whitespace -C1"; do
    # shellcheck disable=SC2086
    if git -C /app apply --whitespace=nowarn $way "$@" 2>"$given/refusal"; then return; fi
  done
  return 1
}"""


class Kit(msgspec.Struct, frozen=True, kw_only=True):
    caches: str = ""  # The same for every task of a bench.
    prepare: str  # With the network: moves to the task's commit, and records the tree. It holds no fix.
    settle: str  # Offline, once a solution is in /app: lays the tests over it, and builds again.
    tests: bytes = b""

    @property
    def first_steps(self) -> list[Step]:
        """Those that make the image in which a solver works."""
        named = {"caches": self.caches, "prepare": self.prepare}
        return [_step(f"{TASK_STEPS}{name}", command) for name, command in named.items() if command]

    def steps(self, patch: bytes) -> list[Step]:
        return [*self.first_steps, _step(PATCH_STEP, f"{self.applying(patch)}\n{self.settle}")]

    def applying(self, patch: bytes) -> str:
        """The fix of a commit that was split may need the lines of its tests around its own."""
        if not patch:
            return ""
        return f"""\
{SCRATCH}
{writing({"patch": patch, "tests": self.tests})}
{_APPLY}
if ! apply "$given/patch" &&
  ! {{ cp "$given/refusal" "$given/first" && apply "$given/tests" && apply "$given/patch"; }}; then
  {_ending(UNAPPLIED, '$(head -n 1 "$given/first")')}
fi
rm -r "$given\""""


def kit_for(bench: Bench, paths: Sequence[str], fix: bytes, tests: bytes, bridge: bytes = b"") -> Kit:
    """`paths` are the files of the task's commit, and `bridge` leads there from that of the bench."""
    changed = files_in(fix)
    has_compiled_code = any(re.search(COMPILED, path) and not is_test(path) for path in paths)
    return Kit(
        caches=filling_caches(bench.steps, bench.root, has_compiled_code),
        prepare=_preparing(bench, paths, [*files_in(tests), *changed], bridge),
        settle=_settling(bench, changed, tests),
        tests=tests,
    )


def files_in(patch: bytes) -> list[FileDiff]:
    try:
        return parse(patch)
    except BadDiff:  # Git has the last word on it.
        return []


def _preparing(bench: Bench, paths: Sequence[str], changed: Sequence[FileDiff], bridge: bytes) -> str:
    rebuild = rebuild_online(bench.steps, bench.root)
    is_known_to_git = bench.checkout.commit and not bench.checkout.dirty
    manifests = [file for file in changed if re.search(DEPENDENCIES, file.path) and not is_test(file.path)]
    files = {
        "bridge": bridge,
        "sources": _listed([] if is_known_to_git else paths),
        "manifests": render(manifests),
    }
    lines = [
        SCRATCH,
        writing({"tree.pl": _tree_script(), **files}),
        f"mkdir -p {HOME}",
        f"rebuild() {{\n{rebuild}\n}}",
    ]
    if bridge:
        lines += [f'{_TREE} advance "$given/bridge"', "rebuild"]
    if manifests:
        # What the fix depends on is fetched now, since grading is offline. Its code is not there to build.
        lines.append(f"""\
if git -C /app apply "$given/manifests"; then
  printf '%s\\0' {shlex.join(file.path for file in manifests)} >{HOME}/changed
  rebuild || :
  git -C /app apply -R "$given/manifests" ||
    git -C /app checkout -- {shlex.join(file.path for file in manifests if not file.is_new)}
fi""")
    return "\n".join([*lines, f'{_TREE} seal "$given/sources"'])


def _settling(bench: Bench, fix: Sequence[FileDiff], tests: bytes) -> str:
    added = "\n".join(line for file in fix for hunk in file.hunks for line in hunk.changes)
    files = {
        "tree.pl": _tree_script(),
        "tests.patch": tests,
        "steering": STEERING.encode(),
        "forgery": "|".join(sign for sign in FORGERIES if not re.search(sign, added)).encode(),
        "free": _listed(path for file in fix for path in file.paths),
        "own-tests": _listed(file.path for file in fix if changes_inner_tests(file)),
    }
    return f"""\
{SCRATCH}
{writing(files)}
status=0
perl "$given/tree.pl" settle "$given" >"$given/said" 2>&1 || status=$?
cat "$given/said"
said=$(tail -n 1 "$given/said" | sed 's/^heragent: //')
if [ "$status" != 0 ]; then
  [ "$status" != 3 ] || {{ {_ending(TAMPERED, "$said")}; }}
  {_ending(UNAPPLIED, "the tests do not apply: $said")}
fi
{rebuild_offline(bench.steps, bench.root)}
[ "$built" = yes ] || {{ {_ending(UNBUILT, "$said")}; }}
{_ending(READY, "$said")}"""


def _tree_script() -> bytes:
    return Path(__file__).with_name("tree.pl").read_bytes()


def _ending(word: str, reason: str) -> str:
    return f'echo "{word} {reason}" >"$JOB/out/{STATUS_FILE}"; exit 0'


def _step(name: str, command: str) -> Step:
    return Step(name=name, layer="project", command=command, why="")


def _listed(paths: Iterable[str]) -> bytes:
    return "".join(f"{path}\0" for path in paths).encode(errors="surrogateescape")


def writing(files: Mapping[str, bytes]) -> str:
    return "\n".join(
        f"base64 -d >\"$given/{name}\" <<'END-OF-FILE'\n{base64.encodebytes(data).decode()}END-OF-FILE"
        for name, data in files.items()
    )
