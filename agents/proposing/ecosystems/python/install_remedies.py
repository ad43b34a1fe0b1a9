"""Repairs for a Python installation that fails. They read uv's messages, and build back ends'."""

import re
import shlex
from collections.abc import Iterator

from msgspec.structs import replace
from packaging.utils import canonicalize_name

from .....events.values import Insert, Remedy, Replace, Step
from ....reading.python.distributions import BUILD_NEEDS, FOR_OTHER_MACHINES, distribution_for
from ....reading.python.layout import local_names
from ....reading.python.manifest import manifest
from ....reading.python.requirements import from_registry, name_of, requirements_file
from ....reading.repository import Repository
from ...debian.remedies import remedies as system_remedies
from ...ecosystem import Failure, change_step
from . import interpreter, recipe
from .amendments import add_debian_packages, add_options, found_in, other_python, python_in, pythons_before
from .needs import Needs, all_needs, declared_as, names_in, runtime_needs
from .suites import runner_needs

_ONLY_REGISTRY_LINES = r"/^ *[-.\/]|:\/\//d; s/(==[0-9.]+)\+\w+/\1/; s/ *\\$//"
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
_TOO_OLD_FOR_PYTHON = (
    r"ImpImporter|No module named '(distutils|imp)'|longintrepr\.h|SafeConfigParser"
    r"|error: .*\b_?Py[A-Z]\w+|Cannot install on Python version"
)


def install_remedies(repo: Repository, failure: Failure, step: Step) -> Iterator[Remedy]:
    text = re.sub(r"\s*\n\s+", " ", failure.output)
    failed = [
        canonicalize_name(name)
        for name in found_in(text, r"Failed to (?:download and )?build `([\w.-]+)(?:==| @)")
    ]
    unbuilt: list[str] = [name for name in failed if name != canonicalize_name(manifest(repo).name)]
    for name in unbuilt + found_in(text, r"(?:[Ww]heels (?:are available )?for|Because) `?([\w.-]+)"):
        if FOR_OTHER_MACHINES.fullmatch(name):
            yield from add_options(
                step, f"{name} is for another kind of machine", f"--excludes <(echo {name})"
            )
    yield from _for_settings(repo, step, text)
    yield from _for_tools(failure, step, text, unbuilt)
    yield from _for_interpreter(repo, failure, text)
    yield from _for_build_environment(repo, step, text, unbuilt)
    yield from _for_dates(step, text)
    yield from _for_unreachable(repo, step, text)
    # The rest depart from what the project asks for, so a missing system library is tried first.
    yield from system_remedies(repo, failure)
    if recipe.LOCKED in step.command:
        start = step.command.rindex(recipe.INSTALL)
        command = re.sub(r"\A(cd .*\n)?[\s\S]*", r"\1", step.command[:start]) + step.command[start:].replace(
            f" -c {recipe.LOCKED}", ""
        )
        yield change_step(step, "the lock file cannot be installed as it is", command)
    yield from _for_versions(repo, failure, step, text, unbuilt)
    if not set(unbuilt) & names_in(repo, runtime_needs(repo)):
        yield from _with_less(repo, step)


def interpreter_remedies(failure: Failure, step: Step) -> Iterator[Remedy]:
    """Debian's Python and conda-forge's stand in for each other."""
    if "rattler" in step.command:
        other = interpreter.python_step(
            interpreter.DEBIANS, f"conda-forge did not supply {python_in(failure)}"
        )
    else:
        other = interpreter.python_step(python_in(failure), "the base image has another", debians=False)
    yield Remedy(key=f"python:{other.why}", reason=other.why, edits=(Replace(step=other),))


def version_from_git(repo: Repository, step: Step) -> Remedy:
    found = re.search(r"\d+(\.\d+)+", repo.checkout.describe or "")
    names = (
        "SETUPTOOLS_SCM_PRETEND_VERSION",
        "PDM_BUILD_SCM_VERSION",
        "POETRY_DYNAMIC_VERSIONING_BYPASS",
        "PBR_VERSION",
    )
    build = " ".join([*manifest(repo).build_requires, repo.text("setup.py")])
    name = next(
        (name for name, tool in zip(names[1:], ("pdm", "poetry-dyn", "pbr"), strict=True) if tool in build),
        names[0],
    )
    return change_step(
        step, "the version comes from git tags, which are not here", **{name: found[0] if found else "0.0.0"}
    )


def _for_settings(repo: Repository, step: Step, text: str) -> Iterator[Remedy]:
    if re.search(_NO_VERSION, text) or "Versioning for this project requires" in text:
        yield version_from_git(repo, step)
    if re.search(r"Required uv version|Failed to parse:? `uv\.toml`", text):
        yield change_step(step, "the project's uv settings are for another uv", UV_NO_CONFIG="1")
    if "build_editable" in text and re.search(r"has no attribute|PEP ?660|does not support editable", text):
        command = re.sub(r" -e ('?\.)", r" \1", step.command, count=1)
        yield change_step(step, "its build back end makes no editable installs", command)
    if "pre-releases weren't enabled" in text:
        yield from add_options(step, "a dependency is a pre-release", "--prerelease=allow")
    if "--index-strategy unsafe-best-match" in text:
        yield from add_options(
            step, "its packages are spread over several indexes", "--index-strategy=unsafe-best-match"
        )
    if re.search(r"Compatibility with CMake < 3\.5", text):
        yield change_step(step, "a dependency's CMake files are old", CMAKE_POLICY_VERSION_MINIMUM="3.5")
    if re.search(r"-W(implicit-function-declaration|incompatible-pointer-types|int-conversion)\]", text):
        flags = "-O2 -fpermissive"
        yield change_step(step, "today's GCC refuses C that older ones only warned of", CFLAGS=flags)


def _for_tools(failure: Failure, step: Step, text: str, unbuilt: list[str]) -> Iterator[Remedy]:
    libraries = [package for name in unbuilt for package in BUILD_NEEDS.get(name, "").split()]
    if libraries or re.search(_NO_COMPILER, text):
        reason = f"{', '.join(unbuilt) or 'the project'} is built from source"
        yield from add_debian_packages(failure, [*libraries, *recipe.compilers(python_in(failure))], reason)
    if re.search(_NO_RUST, text):
        rust = recipe.rust_steps(f"{', '.join(unbuilt) or 'the project'} has parts in Rust")[-1]
        if not failure.step_named(rust.name):
            yield Remedy(key="python:rust", reason=rust.why, edits=(Insert(step=rust),))


def _for_interpreter(repo: Repository, failure: Failure, text: str) -> Iterator[Remedy]:
    for wanted in found_in(text, r"does not satisfy Python([<>=!~][\d.,<>=!* ]*\d)")[:1]:
        versions = sorted(interpreter.allowed(wanted), key=lambda version: interpreter.RELEASED[version])
        yield from other_python(repo, failure, versions, f"a requirement needs Python{wanted}")
    for name, tags in re.findall(r"only found wheels for `([\w.-]+)`.*? ABI tags?: (.*)", text)[:1]:
        versions = [version for version in interpreter.RELEASED if f"`cp{version.replace('.', '')}" in tags]
        if not FOR_OTHER_MACHINES.fullmatch(name):
            yield from other_python(
                repo, failure, versions, f"{name} has no wheels for Python {python_in(failure)}"
            )
    if re.search(_TOO_OLD_FOR_PYTHON, text):
        older = [version for version in pythons_before(python_in(failure)) if version != "3.12"]
        yield from other_python(
            repo, failure, older, f"a requirement does not build on Python {python_in(failure)}"
        )


def _for_build_environment(repo: Repository, step: Step, text: str, unbuilt: list[str]) -> Iterator[Remedy]:
    """A setup.py that imports what it does not declare, or that today's build tools have broken."""
    if "cython_sources" in text:
        yield from add_options(step, "a dependency predates Cython 3", "-b <(echo 'cython<3')")
    if re.search(
        r"No module named 'pkg_resources'|setuptools\.command\.test|dash-separated|Invalid dash", text
    ):
        yield from add_options(step, "a setup.py needs an older setuptools", "-b <(echo 'setuptools<72')")
    for module in found_in(text, r"No module named '(\w+)")[:1] if "build backend" in text.lower() else []:
        name = "pip" if module == "pip" else distribution_for(module)
        if name and module not in local_names(repo):
            before = f"{recipe.INSTALL} setuptools wheel {shlex.quote(declared_as(repo, name))}"
            start = step.command.rindex(recipe.INSTALL)
            own = not unbuilt and "--no-build-isolation" not in step.command
            if own:  # Its setup.py probably imports the package, and so all that the package imports.
                before = recipe.wrapped(
                    before, map(shlex.quote, manifest(repo).build_requires + manifest(repo).dependencies)
                )
            option = f"--no-build-isolation-package {unbuilt[0]}" if unbuilt else "--no-build-isolation"
            install = recipe.wrapped(step.command[start:], [] if option in step.command else [option])
            command = f"{step.command[:start]}{before}\n{install}"
            yield change_step(step, f"a setup.py imports {module}", command)


def _for_dates(step: Step, text: str) -> Iterator[Remedy]:
    names = found_in(text, r"`([\w.-]+)` was filtered by `exclude-newer")
    if names and step.command.count("=false") < 3:
        reason = f"no fitting {', '.join(names)} is as old as the commit"
        yield from add_options(step, reason, *(f"--exclude-newer-package {name}=false" for name in names))
    if recipe.AS_OF in step.env and (names or re.search(r"upload date|no publish time", text)):
        yield without_date(step, "the requirements cannot be met as of the commit's date")


def without_date(step: Step, reason: str) -> Remedy:
    env = {name: value for name, value in step.env.items() if name != recipe.AS_OF}
    why = step.why.replace(", as of the commit's date", "")
    return Remedy(
        key="pip:newest", reason=reason, edits=(Replace(step=replace(step, env=env, why=f"{why}; {reason}")),)
    )


def _for_unreachable(repo: Repository, step: Step, text: str) -> Iterator[Remedy]:
    """Lines that name a repository, a private index or a path on their author's computer."""
    if not re.search(
        r"Git operation failed|Failed to (fetch|download|read|parse)|Distribution not found|Couldn't parse"
        r"|Unexpected '|\+\w+ and you require",
        text,
    ):
        return
    for path in all_needs(repo).files:
        file = requirements_file(repo, path)
        if path != "pyproject.toml" and (
            file.options or not all(map(from_registry, file.lines)) or "+" in "".join(file.lines)
        ):
            lines = [
                re.sub(r"(==[\d.]+)\+\w+", r"\1", line) if from_registry(line) else "" for line in file.lines
            ]
            # Whatever is left out and then turns out to be imported comes back by its module's name.
            listed = recipe.wrapped("", (shlex.quote(line) for line in lines if line))
            if len(listed) > 600:
                listed = f" -r <(sed -E {shlex.quote(_ONLY_REGISTRY_LINES)} {shlex.quote(path)})"
            if (option := f" -r {shlex.quote(path)}") in step.command:
                yield change_step(
                    step, f"{path} names sources that cannot be had", step.command.replace(option, listed)
                )
    if "[tool.uv.sources" in repo.text("pyproject.toml"):
        yield from add_options(step, "its own package sources cannot be reached", "--no-sources")
    for name in found_in(text, r"Failed to (?:download and build|download) `([\w.-]+) @ (?:git\+|http)"):
        yield from add_options(step, f"{name}'s own source cannot be reached", f"--overrides <(echo {name})")


def _for_versions(
    repo: Repository, failure: Failure, step: Step, text: str, unbuilt: list[str]
) -> Iterator[Remedy]:
    absent = found_in(text, r"Because ([\w.-]+) was not found in the package registry")
    gone = found_in(text, r"there (?:is no version|are no versions) of ([\w.-]+)")
    gone += found_in(text, r"([\w.-]+)==\S+ (?:has no (?:usable )?wheels|was yanked)")
    conflicting = (
        found_in(text, r"you require ([\w.-]+)(?:\[[\w,-]+\])?[=<>~]")[::-1]
        if "No solution found" in text
        else []
    )
    for name in unbuilt if recipe.LOCKED not in step.command else []:
        if re.search(rf"depends on `{re.escape(name)}`", text):
            yield from add_options(step, f"{name} does not build from source", f"--only-binary {name}")
    if unbuilt and not re.search(r"fatal error: \S+\.h", text):
        reason = f"{unbuilt[0]} has no wheel for Python {python_in(failure)}"
        older = pythons_before(python_in(failure))
        yield from other_python(
            repo, failure, older[1:2] if python_in(failure) != "3.13" else ["3.11"], reason
        )
    for name in dict.fromkeys(unbuilt + gone + conflicting[:2]):
        reason = f"{name} cannot be had in the version asked for"
        yield from add_options(step, reason, f"--overrides <(echo {name})")
    for name in unbuilt if recipe.AS_OF in step.env else []:
        options = (f"--overrides <(echo {name})", f"--exclude-newer-package {name}=false")
        yield from add_options(step, f"the {name} of the commit's date does not build today", *options)
    essential = set(map(name_of, manifest(repo).dependencies))
    for name in (name for name in absent + unbuilt if name not in essential):
        yield from add_options(step, f"{name} cannot be installed", f"--excludes <(echo {name})")


def _with_less(repo: Repository, step: Step) -> Iterator[Remedy]:
    """Without the developers' requirements. Those that the tests really import come back one by one."""
    base = runtime_needs(repo)
    runner = [name for name in runner_needs(repo) if name not in names_in(repo, base)]
    needs = Needs(base.extras, base.files, base.lines + runner, base.sources)
    if (lean := recipe.install_step(repo, needs)) and lean != recipe.install_step(repo, all_needs(repo)):
        folder = re.match(r"(cd .*\n)?", step.command)
        yield change_step(
            step,
            "the developers' requirements cannot all be installed",
            (folder[0] if folder else "") + lean.command,
        )
