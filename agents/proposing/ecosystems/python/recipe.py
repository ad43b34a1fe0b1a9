"""The steps that install a Python project, and the command that disables it again."""

import datetime
import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator

from .....events.values import Step
from ....reading.python.distributions import BUILD_NEEDS, BUILD_SETTINGS, IMPORT_NEEDS, MISNAMED
from ....reading.python.imports import import_root
from ....reading.python.layout import ASIDE, import_names, is_packaged, own_files, packages
from ....reading.python.manifest import manifest
from ....reading.python.setup_files import setup_arguments
from ....reading.repository import Repository, strings
from ...ecosystem import Package, Recipe
from ..conda_forge import UV_STEP, toolchain_step
from .interpreter import DEBIANS, VENV, chosen, commit_day, python_step
from .needs import LOCKS, Needs, all_needs, names_in, unfit_names
from .served_apps import server_needs

STEP = "python-install"
INSTALL = "uv pip install"
LOCKED = "/opt/locked.txt"
AS_OF = "UV_EXCLUDE_NEWER"
WIDTH = 100
# Setuptools could not make standard editable installs before this, and uv makes no others.
_FIRST_EDITABLE = datetime.date(2022, 12, 31)
_COMPILES = re.compile(
    r"ext_modules|ext-modules|Extension\(|cythonize|cffi_modules|mesonpy|scikit.build|maturin|setuptools.rust"
)
# Poetry, PDM and uv all write [[package]] tables. A name locked at several versions is left to the resolver.
_PINS_FROM_TOML = """\
awk -F'["+]' '/^\\[/ {on = /^\\[\\[package/} on && /^name =/ {name = $2}
  on && /^version =/ {several[name] += name in pin && pin[name] != $2; pin[name] = $2}
  END {for (name in pin) if (!several[name]) print name "==" pin[name]}'"""
_PINS_FROM_JSON = """\
python -c 'import json, sys; lock = json.load(sys.stdin); pins = {**lock["develop"], **lock["default"]}
for name in pins: print(name + pins[name].get("version", ""))' <"""


def recipe(repo: Repository) -> Recipe:
    version, why = chosen(repo)
    needs = all_needs(repo)
    build_files = repo.text("setup.py") + repo.text("pyproject.toml")
    rust = (
        rust_steps("the extension is written in Rust")
        if re.search(
            r"maturin|setuptools.rust", " ".join([*manifest(repo).build_requires, repo.text("setup.py")])
        )
        else ()
    )
    system = [
        Package(name, f"{wanted} is built from source")
        for wanted in sorted(names_in(repo, needs))
        for name in BUILD_NEEDS.get(wanted, "").split()
    ]
    if system or (is_packaged(repo) and _COMPILES.search(build_files)):
        system += [Package(name, "extension modules are compiled") for name in compilers(version)]
    for wanted in sorted(names_in(repo, needs) & set(IMPORT_NEEDS)):
        system += [Package(name, f"{wanted} loads a system library") for name in IMPORT_NEEDS[wanted].split()]
    install = install_step(repo, needs)
    return Recipe(
        steps=(UV_STEP, python_step(version, why), *rust[1:], *([install] if install else [])),
        packages=tuple(system),
        disable=_disable(repo),
        inventory="python -m pip list --format=freeze --no-cache-dir --disable-pip-version-check",
    )


def compilers(version: str) -> list[str]:
    return ["build-essential", "pkg-config", *(["python3-dev"] if version == DEBIANS else [])]


def rust_steps(why: str) -> tuple[Step, ...]:
    return toolchain_step("rust-for-python", ["rust"], why, "/opt/rust-for-python")


def install_step(repo: Repository, needs: Needs) -> Step | None:
    extras = f"[{','.join(needs.extras)}]" if needs.extras else ""
    words = [f"-e {shlex.quote('.' + extras)}"] if is_packaged(repo) else []
    words += [f"-r {shlex.quote(path)}" for path in needs.files]
    words += map(
        shlex.quote, needs.lines + [name for name in server_needs(repo) if name not in names_in(repo, needs)]
    )
    if not words:
        return None
    lock, day = repo.first(*LOCKS), commit_day(repo)
    why = f"Python packages for {', '.join(dict.fromkeys(needs.sources)) or 'the tests'}"
    lines: list[str] = []
    if lock:
        lines.append(_pins(repo, lock))
        words.insert(0, f"-c {LOCKED}")
    built = sorted(names_in(repo, needs) & set(BUILD_SETTINGS))
    words += [f"--config-settings-package {name}:{BUILD_SETTINGS[name]}" for name in built]
    if unfit := unfit_names(repo, needs):
        words += [MISNAMED[name] for name in unfit if name in MISNAMED]
        words.append(f"--excludes <(printf '%s\\n' {shlex.join(unfit)})")
    if is_packaged(repo) and manifest(repo).backend == "mesonpy":
        # Its editable installs rebuild on import, so the build tools have to stay.
        lines.append(wrapped(INSTALL, map(shlex.quote, [*manifest(repo).build_requires, "ninja"])))
        words.append(f"--no-build-isolation-package {shlex.quote(manifest(repo).name)}")
    if day and day < _FIRST_EDITABLE:
        words += [f"--exclude-newer-package {name}={_FIRST_EDITABLE}" for name in ("setuptools", "wheel")]
    why += f", at the versions in {lock}" if lock else ", as of the commit's date" if day else ""
    return Step(
        name=STEP,
        layer="project",
        command="\n".join([*lines, wrapped(INSTALL, words)]),
        why=why,
        env=as_of(repo) | ({"PYTHONPATH": f"{repo.folder}/{root}"} if (root := import_root(repo)) else {}),
    )


def as_of(repo: Repository) -> dict[str, str]:
    day = commit_day(repo)
    return {AS_OF: f"{day + datetime.timedelta(days=1)}T00:00:00Z"} if day else {}


def wrapped(start: str, words: Iterable[str]) -> str:
    """A command with more words, on continued lines where they would not fit."""
    for word in words:
        start += f" {word}" if len(start.rpartition("\n")[2]) + len(word) < WIDTH else f" \\\n  {word}"
    return start


def _pins(repo: Repository, lock: str) -> str:
    if lock == "uv.lock" and "\nconflicts = " not in repo.text(lock):
        return f"uv export -q --frozen --all-extras --all-groups --no-hashes --no-emit-local -o {LOCKED}"
    return f"{_PINS_FROM_JSON if lock == 'Pipfile.lock' else _PINS_FROM_TOML} {lock} > {LOCKED}"


def _disable(repo: Repository) -> str:
    """Overwrite the project's modules, in the tree and wherever they were copied, but not its tests."""
    places = (
        " -o ".join(f"-path {shlex.quote(pattern)}" for pattern in dict.fromkeys(_own_places(repo)))
        or "-false"
    )
    find = f"find {shlex.quote(repo.folder)} {VENV} -type f \\( {places} \\)"
    spared = "! -path '*/tests/*' ! -path '*/test/*' ! -name 'test_*' ! -name conftest.py"
    overwrite = """-exec sh -c 'echo "raise SystemExit(\\"disabled\\")" | tee "$@" > /dev/null' sh {} +"""
    return f"{find} -name '*.so' -delete\n{find} \\( -name '*.py' -o -path '*/bin/*' \\) {spared} {overwrite}"


def _own_places(repo: Repository) -> Iterator[str]:
    tops = {path.partition("/")[0] for path in own_files(repo)} | {
        module.path for module in packages(repo) if ASIDE.match(f"{module.path}/")
    }
    for top in sorted(tops):
        yield f"{repo.folder}/{top}" + ("" if top.endswith(".py") else "/*")
    if is_packaged(repo):
        names = [name.replace(".", "/") for name in import_names(repo)]
        yield from (f"{repo.folder}/*{name}.*.so" for name in names)
        yield from (f"{VENV}/lib/*/site-packages/{name}[/.]*" for name in names)
        for script in script_files(repo):
            yield from (f"{VENV}/bin/{posixpath.basename(script)}", f"{repo.folder}/{script}")


def script_files(repo: Repository) -> list[str]:
    """Programs that setuptools copies as they are."""
    return [path for path in strings(setup_arguments(repo).get("scripts")) if repo.has(path)]
