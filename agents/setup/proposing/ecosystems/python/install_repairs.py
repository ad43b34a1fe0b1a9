"""Repairs for a Python installation that fails. They read uv's messages, and build back ends'."""

import re
import shlex
from collections.abc import Iterator

from msgspec.structs import replace
from packaging.utils import canonicalize_name

from .....reading.python.distributions import known_provider
from .....reading.python.layout import import_name
from .....reading.python.manifest import manifest
from .....reading.python.requirements import name_of
from .....reading.repository import Repository
from ...ecosystem import RepairedPlan
from ...plan import Command, Plan, command
from . import interpreter
from .installing import (
    AS_OF,
    LOCK,
    LOCKED,
    PIP,
    RUST,
    STAGE,
    compilers,
    install_command,
)
from .interpreter import INSTALL, MORE, commit_day, for_its_age, other_python, version_in
from .needs import names_in, runtime_needs
from .supplying import HEAVY, provider

_NO_COMPILER = (
    r"command '[\w/.-]*(gcc|cc|g\+\+|c\+\+)' failed: No such|Unknown compiler"
    r"|No such file or directory: '[\w-]*(gcc|cc|g\+\+)'|Python\.h: No such|C(XX)?_COMPILER"
    r"|linker `cc` not found"
)
_NO_RUST = (
    r"(?i)can't find Rust compiler|Cargo, the Rust package manager, is not installed|rust not found"
    r"|puccinialin"
)
_NO_VERSION = (
    r"unable to detect version|Error getting the version from source|Cannot find the version"
    r"|not a git repository|Unable to detect version control"
)
# A message, the variable or the option that answers it, and why.
_VARIABLES = (
    (r"Required uv version|parse:? `uv\.toml`", "UV_NO_CONFIG", "1", "its uv settings are for another uv"),
    (r"-W(implicit-[\w-]+|incompatible-pointer-types|int-conversion)\]", "CFLAGS", "-O2 -fpermissive",
     "today's GCC refuses C that older ones only warned of"),
)  # fmt: skip
_OPTIONS = (
    ("pre-releases weren't enabled", "--prerelease=allow", "a dependency is a pre-release"),
    ("unsafe-best-match", "--index-strategy=unsafe-best-match", "its packages are on several indexes"),
    ("cython_sources", "-b <(echo 'cython<3')", "a dependency predates Cython 3"),
    (r"No module named 'pkg_resources'|setuptools\.command\.test|dash-separated|Invalid dash",
     "-b <(echo 'setuptools<72')", "a setup.py needs an older setuptools"),
)  # fmt: skip


def install_repairs(repo: Repository, plan: Plan, output: str) -> Iterator[RepairedPlan]:
    text = re.sub(r"\s*\n\s+", " ", output)
    failed = map(canonicalize_name, _found(text, r"Failed to (?:download and )?build `([\w.-]+)(?:==| @)"))
    unbuilt: list[str] = [name for name in failed if name != canonicalize_name(manifest(repo).name)]
    if re.search(_NO_VERSION, text) or "Versioning for this project requires" in text:
        yield version_from_git(repo, plan)
    for pattern, name, value, reason in _VARIABLES:
        if re.search(pattern, text):
            yield RepairedPlan(reason, plan.setting(STAGE, **{name: value}))
    yield from (
        RepairedPlan(why, plan.adding(PIP, option)) for sign, option, why in _OPTIONS if re.search(sign, text)
    )
    if "build_editable" in text and re.search(
        r"no attribute '\w*_editable|PEP ?660|does not support editable", text
    ):
        yield RepairedPlan("its build back end makes no editable installs", plan.changing(PIP, _not_editable))
    if re.search(_NO_COMPILER, text):
        reason = f"{', '.join(unbuilt) or 'the project'} is built from source"
        yield RepairedPlan(reason, plan.installing(compilers(version_in(plan)), reason))
    if re.search(_NO_RUST, text):
        yield RepairedPlan(f"{', '.join(unbuilt) or 'the project'} has parts in Rust", plan.using(RUST))
    yield from _for_build_imports(repo, plan, text)
    yield from _for_interpreter(repo, plan, text)
    names = _found(text, r"`([\w.-]+)` was filtered by `exclude-newer")
    if names and sum("=false" in word for word in (plan.command(PIP) or command()).words) < 3:
        newer = plan.adding(PIP, *(f"--exclude-newer-package {name}=false" for name in names))
        yield RepairedPlan(f"no fitting {', '.join(names)} is as old as the commit", newer)
    if names or re.search(r"upload date|no publish time", text) or version_in(plan) in interpreter.BEFORE_UV:
        yield RepairedPlan("the requirements cannot be met as of the commit's date", without_date(plan))
    if "[tool.uv.sources" in repo.text("pyproject.toml") and re.search(r"Failed to (fetch|download)", text):
        yield RepairedPlan("its own package sources cannot be reached", plan.adding(PIP, "--no-sources"))
    # The rest depart from what the project asks for.
    yield RepairedPlan("the lock file cannot be installed as it is", _without_lock(plan))
    yield from _for_versions(repo, plan, text, unbuilt)
    if not set(unbuilt) & names_in(repo, runtime_needs(repo)):
        # Those that the tests really import come back as missing modules.
        lean = install_command(repo, runtime_needs(repo), plan.suites)
        yield RepairedPlan(
            "the developers' requirements cannot all be installed",
            plan.changing(PIP, lambda old: lean or old),
        )


def interpreter_repairs(plan: Plan) -> Iterator[RepairedPlan]:
    """Yields repairs in which Debian's Python and conda-forge's stand in for each other."""
    specs = interpreter.conda_packages(plan)
    for names in ([re.split(r"[<>=!]", spec)[0] for spec in specs], list[str]()) if specs else ():
        why = f"conda cannot solve the environment file with its {'versions' if names else 'packages'}"
        yield RepairedPlan(why, plan.using(interpreter.toolchain(version_in(plan), why, False, tuple(names))))
    if (failed := plan.toolchain(interpreter.NAME)) and failed.conda:
        other = interpreter.toolchain(interpreter.DEBIANS, f"conda-forge did not supply {failed.version}")
    else:
        other = interpreter.toolchain(version_in(plan), "the base image has another", debians=False)
    yield RepairedPlan(other.why, plan.using(other))


def version_from_git(repo: Repository, plan: Plan) -> RepairedPlan:
    found = re.search(r"\d+(\.\d+)+", repo.checkout.describe or "")
    names = {
        "pdm": "PDM_BUILD_SCM_VERSION",
        "poetry-dyn": "POETRY_DYNAMIC_VERSIONING_BYPASS",
        "pbr": "PBR_VERSION",
    }
    build = " ".join([*manifest(repo).build_requires, repo.text("setup.py")])
    name = next((name for tool, name in names.items() if tool in build), "SETUPTOOLS_SCM_PRETEND_VERSION")
    changed = plan.setting(STAGE, **{name: found[0] if found else "0.0.0"})
    return RepairedPlan("the version comes from git tags, which are not here", changed)


def without_date(plan: Plan) -> Plan:
    stage = plan.stage(STAGE)
    if stage is None or AS_OF not in stage.env:
        return plan
    plan = plan.changing(MORE, lambda old: old.having(**{AS_OF: stage.env[AS_OF]}))
    return plan.using(replace(stage, env={name: value for name, value in stage.env.items() if name != AS_OF}))


def _without_lock(plan: Plan) -> Plan:
    for tag in (PIP, MORE):
        plan = plan.changing(tag, lambda old: old.without(f"-c {LOCKED}"))
    return plan.changing(LOCK, lambda _: [])


def _not_editable(old: Command) -> Command:
    return replace(old, words=tuple(word.removeprefix("-e ") for word in old.words))


def _for_build_imports(repo: Repository, plan: Plan, text: str) -> Iterator[RepairedPlan]:
    """Yields repairs for a setup.py that imports what it has not declared, and so fails in isolation."""
    built = _found(text, r"Failed to (?:download and )?build `([\w.-]+)")
    modules = _found(text, r"(?:ModuleNotFoundError|/python[\d.]*): No module named '?(\w+)(?![\w.])")
    # uv learns the name of a project that has only a setup.py by running that, so it cannot name it yet.
    is_unnamed = not built and "The build backend returned an error" in text
    if not ((built or is_unnamed) and modules) or modules[0] == "pkg_resources":
        return
    name, line = canonicalize_name([*built, manifest(repo).name][0]), provider(repo, modules[0])
    is_own = name == canonicalize_name(manifest(repo).name)
    if line is None or name_of(line) == name:
        return
    # An extension of PyTorch takes many minutes to compile, and most of them need a GPU's compiler.
    if (
        HEAVY.fullmatch(name_of(line))
        and not is_own
        and name not in map(name_of, manifest(repo).dependencies)
    ):
        yield RepairedPlan(f"{name} cannot be installed", plan.adding(PIP, f"--excludes <(echo {name})"))
    declared = [one for one in manifest(repo).dependencies if name_of(one) == name_of(line)]
    tools = ["setuptools", "wheel", *(manifest(repo).build_requires if is_own else ()), *(declared or [line])]
    first = command(INSTALL, *map(shlex.quote, tools), f"-c {LOCKED}" * bool(plan.command(LOCK)))
    option = "--no-build-isolation" if is_unnamed else f"--no-build-isolation-package {name}"
    unisolated = plan.adding(PIP, option).changing(PIP, lambda old: [first, old])
    yield RepairedPlan(f"{name or 'the project'} imports {modules[0]} as it is built", unisolated)


def _for_interpreter(repo: Repository, plan: Plan, text: str) -> Iterator[RepairedPlan]:
    used = version_in(plan)
    for wanted in _found(text, r"does not satisfy Python([<>=!~][\d.,<>=!* ]*\d)")[:1]:
        versions = sorted(interpreter.allowed(wanted), key=lambda version: interpreter.RELEASED[version])
        yield from other_python(repo, plan, versions, f"a requirement needs Python{wanted}")
    for name, tags in re.findall(r"only found wheels for `([\w.-]+)`.*? ABI tags?: (.*)", text)[:1]:
        versions = [version for version in interpreter.RELEASED if f"`cp{version.replace('.', '')}" in tags]
        yield from other_python(repo, plan, versions, f"{name} has no wheels for Python {used}")
    yield from for_its_age(repo, plan, text)


def _for_versions(repo: Repository, plan: Plan, text: str, unbuilt: list[str]) -> Iterator[RepairedPlan]:
    used = version_in(plan)
    absent = _found(text, r"Because ([\w.-]+) was not found in the package registry")
    absent += _found(text, r"[Ww]heels (?:are available )?for `([\w.-]+)`.* platforms?")
    gone = _found(text, r"there (?:is no version|are no versions) of ([\w.-]+)")
    gone += _found(text, r"([\w.-]+)==\S+ (?:has no (?:usable )?wheels|was yanked)")
    asked = (
        _found(text, r"you require ([\w.-]+)(?:\[[\w,-]+\])?[=<>~]") if "No solution found" in text else []
    )
    # The registry's package of the same name stands in for one at an address only if it is a known one.
    addressed = {canonicalize_name(name) for name in _found(text, r"build `([\w.-]+) @ (?:git\+|https?:)")}
    absent += sorted(addressed)
    gone += [name for name in sorted(addressed) if known_provider(import_name(name)) == name]
    unbuilt = [name for name in unbuilt if name not in addressed]
    for name in unbuilt:
        if re.search(rf"depends on `{re.escape(name)}`", text):
            yield RepairedPlan(
                f"{name} does not build from source", plan.adding(PIP, f"--only-binary {name}")
            )
    if unbuilt and not re.search(r"fatal error: \S+\.h", text):
        older = _pythons_before(used)[1:2]
        yield from other_python(repo, plan, older, f"{unbuilt[0]} has no wheel for Python {used}")
    for name in dict.fromkeys(unbuilt + gone + asked[::-1][:2]):
        yield RepairedPlan(
            f"{name} cannot be had in the version asked for", plan.adding(PIP, f"--overrides <(echo {name})")
        )
    for name in unbuilt if commit_day(repo) else []:
        newest = plan.adding(PIP, f"--overrides <(echo {name})", f"--exclude-newer-package {name}=false")
        yield RepairedPlan(f"the {name} of the commit's date does not build today", newest)
    essential = set(map(name_of, manifest(repo).dependencies))
    for name in (name for name in absent + unbuilt if name not in essential):
        yield RepairedPlan(f"{name} cannot be installed", plan.adding(PIP, f"--excludes <(echo {name})"))


def _pythons_before(version: str) -> list[str]:
    """Returns the versions of Python before this one, newest first."""
    return [f"3.{minor}" for minor in range(int(version[2:]) - 1, 6, -1)]


def _found(text: str, pattern: str) -> list[str]:
    return list(dict.fromkeys(re.findall(pattern, text)))
