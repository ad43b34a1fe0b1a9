"""The plan that installs a Python project, and the command that disables it again."""

import datetime
import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from .....reading.ci import ci_commands
from .....reading.python.distributions import BUILD_SETTINGS
from .....reading.python.environments import conda_environment
from .....reading.python.imports import import_root
from .....reading.python.layout import (
    ASIDE,
    distributions,
    import_names,
    is_installed,
    is_packaged,
    members,
    own_files,
    packages,
)
from .....reading.python.manifest import manifest
from .....reading.python.requirements import name_of
from .....reading.python.setup_files import setup_arguments
from .....reading.repository import Repository, strings
from ...ecosystem import Call, with_role
from ...inlining import inlined
from ...plan import Command, Plan, Stage, Suite, Toolchain, command
from ...rendering import UV
from .calls import asked_by
from .install_checks import install_checks
from .interpreter import DEBIANS, INSTALL, MORE, VENV, chosen, commit_day, toolchain
from .needs import (
    LOCKS,
    Needs,
    all_needs,
    declared_as,
    is_conda_project,
    names_in,
    tests_types,
    without_rivals,
)
from .served_apps import server_needs
from .suites import runner_needs, suites_of

STAGE, ADDED_STAGE = "python-install", "python-undeclared"
PIP, LOCK = "pip", "lock"  # The tags of the first installation, and of the lock's export.
LOCKED = "/opt/locked.txt"
AS_OF = "UV_EXCLUDE_NEWER"
# Setuptools could not make standard editable installs before this, and uv makes no others.
_FIRST_EDITABLE = datetime.date(2022, 12, 31)
_EDITABLE_MODE = re.compile(r"legacy[-_]editable|editable[-_]mode=(compat|strict)")
_LOWEST = re.compile(r"""(?m)^resolution *= *["']lowest""")
_COMPILES = re.compile(
    r"ext_modules|ext-modules|Extension\(|cythonize|cffi_modules|mesonpy|scikit.build|maturin|setuptools.rust"
)


# Each lock file's own tool, and how that writes it as a list of pins.
_EXPORTS = {
    "uv.lock": ("", "uv export -q --frozen --all-extras --all-groups --no-hashes --no-emit-local -o"),
    "poetry.lock": (
        "'poetry==2.*' --with poetry-plugin-export",
        "poetry export --all-groups --all-extras --without-hashes --without-urls -f constraints.txt -o",
    ),
    "pdm.lock": ("'pdm==2.*'", "pdm export -G :all --without-hashes --no-extras -o"),
    "Pipfile.lock": ("pipenv", "pipenv requirements --dev >"),
}
RUST = Toolchain(name="rust-for-python", why="an extension is written in Rust", conda=("rust",))


def plan_of(repo: Repository, calls: Sequence[Call]) -> Plan:
    version, why = chosen(repo)
    suites = suites_of(repo, calls)
    needs = all_needs(repo, _stated(repo, calls), bool(suites))
    plan = Plan(
        toolchains=(
            UV,
            toolchain(version, why, conda=conda_environment(repo).conda if is_conda_project(repo) else ()),
        ),
        suites=tuple(suites),
        checks=tuple(install_checks(repo)),
        disable=_disable(repo),
        inventory="python -m pip list --format=freeze --no-cache-dir --disable-pip-version-check",
        discovery=inlined(__file__, "discover.sh", VENV=VENV) if is_installed(repo) else "",
    )
    if re.search(
        r"maturin|setuptools.rust", " ".join([*manifest(repo).build_requires, repo.text("setup.py")])
    ):
        plan = plan.using(RUST)
    if is_packaged(repo) and _COMPILES.search(repo.text("setup.py") + repo.text("pyproject.toml")):
        plan = plan.installing(compilers(version), "extension modules are compiled")
    if not (install := install_command(repo, needs, suites)):
        return plan
    install = install.having(**_build_variables(repo, calls))
    lock, day = repo.first(*LOCKS), commit_day(repo)
    why = f"Python packages for {', '.join(dict.fromkeys(needs.sources)) or 'the tests'}"
    why += f", at the versions in {lock}" if lock else ", as of the commit's date" if day else ""
    commands: list[Command] = []
    if lock:
        tool, export = _EXPORTS[lock]
        # Extras that exclude each other cannot be listed together.
        export = (
            export.replace(" --all-extras --all-groups", "")
            if "\nconflicts = " in repo.text(lock)
            else export
        )
        commands.append(command(export, LOCKED, tag=LOCK))
        install = install.adding(f"-c {LOCKED}")
        if tool:
            env = {"UV_TOOL_DIR": "/opt/tools", "UV_TOOL_BIN_DIR": "/usr/local/bin"}
            fetch = Command(words=("uv tool install --quiet --directory / -p /opt/uv", tool), env=env)
            plan = plan.using(Toolchain(name=export.split()[0], why=f"it reads {lock}", then=(fetch,)))
    if is_packaged(repo) and manifest(repo).backend == "mesonpy":
        # Its editable installs rebuild on import, so the build tools have to stay.
        commands.append(command(INSTALL, *map(shlex.quote, [*manifest(repo).build_requires, "ninja"])))
        install = install.adding(f"--no-build-isolation-package {shlex.quote(manifest(repo).name)}")
    env = as_of(repo) | ({"PYTHONPATH": f"{repo.folder}/{root}"} if (root := import_root(repo)) else {})
    if _LOWEST.search(repo.text("pyproject.toml") + repo.text("uv.toml")):
        # A tool that the project does not declare has no lower bound, and would come in its first release.
        env["UV_RESOLUTION"] = "highest"
    return plan.using(Stage(name=STAGE, why=why, commands=(*commands, install), env=env))


def _stated(repo: Repository, calls: Sequence[Call]) -> tuple[str, ...]:
    """Returns what the recipe installs. Files under the shell's conditions may be alternatives."""
    asked = [(line, call) for call in calls for line in asked_by(call, repo.folder)]
    kept = without_rivals(repo, [line for line, call in asked if not call.text])
    return tuple(line for line, call in asked if call.text or line in kept)


def _build_variables(repo: Repository, calls: Sequence[Call]) -> dict[str, str]:
    """Returns the variables of the recipe's installations that the project's setup.py reads."""
    stated = (pair for call in with_role(calls, "install") for pair in call.env.items())
    return {name: value for name, value in stated if re.search(rf"""["']{name}["']""", repo.text("setup.py"))}


def _needs_plain_paths(repo: Repository) -> bool:
    """Says whether the project's folder must be on the path, as its CI or a type checker needs it.

    Setuptools would install an import hook, through which only a running Python can see.
    """
    modes = (_EDITABLE_MODE.search(f"{one.text} {one.env}") for one in ci_commands(repo))
    backends = [manifest(one).backend or "setuptools" for one in distributions(repo)]
    return (
        bool(backends) and all("setuptools" in one for one in backends) and (any(modes) or tests_types(repo))
    )


def install_command(repo: Repository, needs: Needs, suites: Sequence[Suite]) -> Command | None:
    extras = f"[{','.join(needs.extras)}]" if needs.extras else ""
    words = [f"-e {shlex.quote('.' + extras)}"] if is_packaged(repo) else []
    folders = (*(one.folder for one in members(repo)), *needs.folders)
    words += [f"-e {shlex.quote('./' + posixpath.relpath(folder, repo.folder))}" for folder in folders]
    words += [f"-r {shlex.quote(path)}" for path in needs.files]
    known, day = names_in(repo, needs), commit_day(repo)
    tools = [*(name for suite in suites for name in runner_needs(repo, suite)), *server_needs(repo)]
    words += map(
        shlex.quote, needs.lines + [declared_as(repo, name) for name in tools if name_of(name) not in known]
    )
    if not words:
        return None
    words += [
        f"--config-settings-package {name}:{BUILD_SETTINGS[name]}"
        for name in sorted(known & set(BUILD_SETTINGS))
    ]
    # uv cannot give a setting to one package that it knows only by its folder.
    words += ["--config-settings editable_mode=compat"] * _needs_plain_paths(repo)
    if day and day < _FIRST_EDITABLE:
        words += [f"--exclude-newer-package {name}={_FIRST_EDITABLE}" for name in ("setuptools", "wheel")]
    return command(INSTALL, *words, tag=PIP)


def with_requirements(repo: Repository, plan: Plan, lines: Iterable[str]) -> Plan:
    """Returns the plan with more to install, in a stage of its own so that the first is not repeated."""
    first = plan.stage(STAGE)
    stage = plan.stage(ADDED_STAGE) or Stage(
        name=ADDED_STAGE, why="imported, and not installed so far", env={} if first else as_of(repo)
    )
    if plan.command(MORE) is None:
        stage = replace(
            stage, commands=(command(INSTALL, f"-c {LOCKED}" * bool(plan.command(LOCK)), tag=MORE),)
        )
    plan = plan.using(stage).adding(MORE, *map(shlex.quote, lines))
    # A repair may have lifted the date for the first installation. What is added still has to be that old.
    is_lifted = first is not None and AS_OF not in first.env
    return plan.changing(MORE, lambda old: old.having(**as_of(repo))) if is_lifted else plan


def compilers(version: str) -> list[str]:
    return ["build-essential", "pkg-config", *(["python3-dev"] if version == DEBIANS else [])]


def as_of(repo: Repository) -> dict[str, str]:
    day = commit_day(repo)
    return {AS_OF: f"{day + datetime.timedelta(days=1)}T00:00:00Z"} if day else {}


def _disable(repo: Repository) -> str:
    """Returns bash that overwrites the project's modules, wherever they were copied, but not its tests."""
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
    """Returns programs that setuptools copies as they are."""
    return [path for path in strings(setup_arguments(repo).get("scripts")) if repo.has(path)]
