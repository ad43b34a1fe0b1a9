"""Repairs for an import, a test suite or a program that fails once the project is installed."""

import posixpath
import re
import shlex
from collections.abc import Iterator

from .....events.values import Check, Insert, Remedy, Replace, Step
from ....reading.ci import ci_commands
from ....reading.dockerfiles import dockerfiles
from ....reading.python.distributions import ADDED_IN, REMOVED_IN, RUNTIME_NEEDS
from ....reading.python.layout import ASIDE
from ....reading.repository import Repository
from ....reading.shell import simple_commands
from ...debian.needs import clipped
from ...ecosystem import Failure
from . import recipe
from .amendments import add_debian_packages, found_in, other_python, python_in
from .drift import drift_remedies
from .install_remedies import version_from_git
from .module_remedies import advised_remedies, missing_modules, module_remedies
from .suite_remedies import invocation_remedies, path_remedies, plugin_remedies

KEYS_STEP = "placeholder-keys"
FOLDERS_STEP = "folders"
_FOLDER = re.compile(r"/(?!(app|tmp|usr|bin|sbin|lib|root|dev|proc|sys|opt)\b|(etc|var|home|run)/?$)[\w./-]+")
_TEMPLATE = re.compile(
    r"(?P<stem>.+?)[._-](example|sample|template|dist|default|tmpl)(?P<suffix>\.(py|env|ya?ml|json|toml"
    r"|ini|cfg))?"
)
_SETTINGS = re.compile(r"\.env|.*(config|settings?|secrets?|local).*\.(py|ya?ml|json|toml|ini|cfg)")


def check_remedies(repo: Repository, failure: Failure, check: Check) -> Iterator[Remedy]:
    messages = dict.fromkeys(test.message for test in failure.tests if test.status in ("failed", "errored"))
    text = clipped("\n".join([*messages, failure.output]))
    text = re.sub(r"(?m)^(SKIPPED|XFAIL) .*", "", text)  # What the project itself can do without.
    missing = missing_modules(text)
    for pattern, packages in RUNTIME_NEEDS.items():
        if found := re.search(pattern, text):
            yield from add_debian_packages(failure, packages.split(), found[0])
    yield from _for_standard_library(repo, failure, text, missing)
    yield from plugin_remedies(repo, failure, text)
    yield from module_remedies(repo, failure, check, missing)
    yield from advised_remedies(repo, failure, text)
    yield from path_remedies(repo, check, missing)
    if not failure.passed:
        yield from _for_templates(repo, failure, text, missing)
    if not failure.passed and check.level != "runnable":
        yield from _for_keys(failure, text)
    if "Missing staticfiles manifest entry" in text:
        yield from _for_static_files(repo, failure)
    if check.level != "runnable":
        yield from _for_folders(repo, failure, text)
    if check.kind == "unit":
        yield from invocation_remedies(repo, failure, check, text)
    if (step := failure.step_named(recipe.STEP)) and re.search(
        r"Invalid version: '(0\+)?unknown|unable to detect version", text
    ):
        yield version_from_git(repo, step)
    if check.kind in ("install", "unit"):
        yield from drift_remedies(repo, failure, text, missing)


def _for_standard_library(
    repo: Repository, failure: Failure, text: str, missing: list[str]
) -> Iterator[Remedy]:
    tops = {module.partition(".")[0] for module in missing}
    for version, names in REMOVED_IN.items():
        for name in sorted(tops & names)[:1]:
            yield from other_python(
                repo, failure, ["3.11", "3.10", "3.12"], f"Python {version} dropped {name}"
            )
    for version, names in ADDED_IN.items():
        for name in sorted(tops & names)[:1]:
            yield from other_python(repo, failure, [version], f"{name} came with Python {version}")
    if re.search(r"from 'collections' \(|module 'collections' has no attribute", text):
        yield from other_python(repo, failure, ["3.9"], "Python 3.10 moved the abstract collections")
    if re.search(
        r"has no attribute '(getargspec|coroutine|assertEquals|assertRegexpMatches|ImpImporter)'"
        r"|mutable default <class",
        text,
    ):
        yield from other_python(repo, failure, ["3.10", "3.11"], "the code uses what later Pythons dropped")
    is_new_syntax = re.search(
        r"SyntaxError: (invalid syntax|f-string)|operand type\(s\) for \|: '(type|types\.\w+)'"
        r"|'type' object is not subscriptable",
        text,
    )
    if not failure.passed and (
        is_new_syntax or re.search(r"cannot import name '\w+' from '(typing|enum|datetime|itertools)'", text)
    ):
        newer = [
            version
            for version in ("3.11", "3.12", "3.13")
            if int(version[2:]) > int(python_in(failure)[2:] or 99)
        ]
        yield from other_python(repo, failure, newer, f"the code is too new for Python {python_in(failure)}")


def _for_folders(repo: Repository, failure: Failure, text: str) -> Iterator[Remedy]:
    """Folders outside the tree that the project's own CI or image provides, and a user cannot make."""
    snippets = [*ci_commands(repo), *(run for file in dockerfiles(repo) for run in file.runs)]
    commands = [words for one in snippets if "mkdir" in one.text for words in simple_commands(one.text)]
    made = [
        word.rstrip("/")
        for words in commands
        if words[0] == "mkdir"
        for word in words
        if _FOLDER.fullmatch(word)
    ]
    wanted = found_in(text, r"(?:No such file or directory|Permission denied): '(/[^']+)'")
    is_wanted = any(f"{path}/".startswith(f"{folder}/") for path in wanted for folder in made)
    if is_wanted and not failure.step_named(FOLDERS_STEP):
        command = f"install -d -o tester {shlex.join(dict.fromkeys(made))}"
        step = Step(
            name=FOLDERS_STEP, layer="project", command=command, why="its CI or Dockerfile makes these"
        )
        yield Remedy(
            key="folders",
            reason=f"the code expects {', '.join(dict.fromkeys(made))}",
            edits=(Insert(step=step),),
        )


def _for_static_files(repo: Repository, failure: Failure) -> Iterator[Remedy]:
    for path in sorted(repo.glob("manage.py", "*/manage.py"), key=len)[:1]:
        command = f"python {shlex.quote(f'{repo.folder}/{path}')} collectstatic --noinput"
        step = Step(
            name="static-files", layer="project", command=command, why="Django's pages need them collected"
        )
        if not failure.step_named(step.name):
            yield Remedy(
                key="django:collectstatic",
                reason="static files are not collected",
                edits=(Insert(step=step),),
            )


def _for_keys(failure: Failure, text: str) -> Iterator[Remedy]:
    """Clients are often made on import, and insist on a key that offline tests never use."""
    key = r"[A-Z][A-Z0-9_]*_(?:KEY|TOKEN|SECRET)"
    complaints = " ".join(found_in(text, r"(?m)^.{0,80}(?:Error|Exception|Configured)\b.{0,400}"))
    old = failure.step_named(KEYS_STEP)
    if names := [name for name in found_in(complaints, rf"\b{key}\b") if not old or name not in old.env][:6]:
        env = (old.env if old else {}) | dict.fromkeys(names, "placeholder")
        why = "the code will not load without these; real calls need real values"
        step = Step(name=KEYS_STEP, layer="project", command=":", why=why, env=env)
        edit = Replace(step=step) if old else Insert(step=step)
        yield Remedy(key=f"keys:{' '.join(names)}", reason=f"{', '.join(names)} must be set", edits=(edit,))


def _for_templates(repo: Repository, failure: Failure, text: str, missing: list[str]) -> Iterator[Remedy]:
    wants_variables = re.search(
        r"ImproperlyConfigured|UndefinedValueError|validation errors? for \w*(Settings|Config)"
        r"|KeyError: '[A-Z_]+'|environment variable",
        text,
    )
    modules = {f"{module.rpartition('.')[2]}.py" for module in missing}
    for template in (
        path for path in repo.paths if path.count("/") < 4 and not ASIDE.search(posixpath.dirname(path) + "/")
    ):
        folder, name = posixpath.split(template)
        found = _TEMPLATE.fullmatch(name)
        real = re.sub(r"^env$", ".env", found["stem"] + (found["suffix"] or "")) if found else ""
        target = posixpath.join(folder, real)
        if (
            _SETTINGS.fullmatch(real)
            and not repo.has(target)
            and (real in modules or real in text or (real == ".env" and wants_variables))
        ):
            command = (
                f"cp {shlex.quote(f'{repo.folder}/{template}')} {shlex.quote(f'{repo.folder}/{target}')}"
            )
            step = Step(
                name=f"settings {target}",
                layer="project",
                command=command,
                why=f"{target} is made from its template",
            )
            if not failure.step_named(step.name):
                yield Remedy(key=f"template:{target}", reason=step.why, edits=(Insert(step=step),))
