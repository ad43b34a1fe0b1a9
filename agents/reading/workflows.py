"""GitHub Actions: the Linux jobs of each workflow, one for each row of a matrix."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from .repository import Repository, items, once, table

MAX_WORKFLOWS = 60
MAX_ROWS = 48
MAX_ACTION_DEPTH = 3
OTHER_SYSTEM = re.compile(r"windows|macos|mac-|osx|darwin|msvc|mingw|msys|cygwin", re.IGNORECASE)
_EXPRESSION = re.compile(r"\$\{\{(.*?)\}\}", re.DOTALL)
_COMPARISON = re.compile(r"([\w.-]+|'[^']*') *([=!]=) *([\w.-]+|'[^']*')")
_SEARCH = re.compile(r"(!?) *(?:startsWith|contains)\( *([\w.-]+) *, *'([^']*)' *\)", re.IGNORECASE)


class WorkflowStep(msgspec.Struct, frozen=True):
    path: str
    anchor: str  # Text by which to find its line.
    run: str
    uses: str
    inputs: dict[str, str]
    env: dict[str, str]
    directory: str


class Job(msgspec.Struct, frozen=True):
    path: str
    name: str
    steps: list[WorkflowStep]
    services: dict[str, Any]


@once
def linux_jobs(top: Repository) -> list[Job]:
    jobs: list[Job] = []
    for path in top.glob(".github/workflows/*.yml", ".github/workflows/*.yaml")[:MAX_WORKFLOWS]:
        workflow = top.yaml(path)
        for name in table(workflow, "jobs"):
            job = table(workflow, "jobs", name)
            for row in _rows(table(job, "strategy", "matrix")):
                context = {"runner": {"os": "Linux"}, "github": {"workspace": "/app"}, "matrix": row}
                if OTHER_SYSTEM.search(str(_expanded(job.get("runs-on", ""), context))):
                    continue
                scope = _with_env(_with_env(context, workflow), job)
                defaults = table(workflow, "defaults", "run") | table(job, "defaults", "run")
                steps = list(_steps(top, path, job, scope, defaults, 0))
                jobs.append(Job(path, name, steps, _expanded(table(job, "services"), scope, 4)))
    return jobs


def _rows(matrix: dict[str, Any]) -> list[dict[str, Any]]:
    axes = {
        key: [value for value in items(values) if not (isinstance(value, str) and "${{" in value)]
        for key, values in matrix.items()
        if key not in ("include", "exclude")
    }
    axes = {key: values for key, values in axes.items() if values}
    product = itertools.islice(itertools.product(*axes.values()), MAX_ROWS * 20) if axes else ()
    rows = [dict(zip(axes, values, strict=True)) for values in product]
    for gone in filter(None, map(table, items(matrix.get("exclude")))):
        rows = [row for row in rows if any(row.get(key) != value for key, value in gone.items())]
    added: list[dict[str, Any]] = []
    for extra in filter(None, map(table, items(matrix.get("include"))[: MAX_ROWS * 4])):
        fitting = [row for row in rows if all(row[key] == extra[key] for key in axes if key in extra)]
        for row in fitting:
            row.update(extra)
        if not fitting:
            added.append(extra)
    return sorted(rows + added, key=lambda row: bool(OTHER_SYSTEM.search(str(row.get("os")))))[:MAX_ROWS] or [
        {}
    ]


def _steps(
    top: Repository,
    path: str,
    job: dict[str, Any],
    context: dict[str, Any],
    defaults: dict[str, Any],
    depth: int,
) -> Iterator[WorkflowStep]:
    for raw in map(table, items(job.get("steps"))):
        scope = _with_env(context, raw)
        step = table(_expanded(defaults | raw, scope, 1))
        if _never_holds(str(raw.get("if", "")), scope) or step.get("shell") in ("pwsh", "powershell", "cmd"):
            continue
        uses = str(step.get("uses", ""))
        inputs = _texts(table(raw, "with"), scope)
        folder = uses[2:].rstrip("/")
        action = top.first(f"{folder}/action.yml", f"{folder}/action.yaml") if uses.startswith("./") else None
        if action and depth < MAX_ACTION_DEPTH:
            declared = table(top.yaml(action), "inputs")
            given = {name: table(spec).get("default", "") for name, spec in declared.items()} | inputs
            yield from _steps(
                top, action, table(top.yaml(action), "runs"), scope | {"inputs": given}, {}, depth + 1
            )
        anchor = str(raw.get("run", uses)).strip().partition("\n")[0]
        run = "" if step.get("shell") == "python" else str(step.get("run", ""))
        directory = str(step.get("working-directory", "")).removeprefix("/app").removeprefix("./").strip("/")
        yield WorkflowStep(
            path, anchor, run, uses, inputs, scope["env"], "" if directory == "." else directory
        )


def _with_env(context: dict[str, Any], holder: dict[str, Any]) -> dict[str, Any]:
    return context | {"env": table(context, "env") | _texts(table(holder, "env"), context)}


def _texts(values: dict[str, Any], context: dict[str, Any]) -> dict[str, str]:
    return {name: _expanded(value, context) for name, value in values.items() if isinstance(value, str)}


def _never_holds(condition: str, context: dict[str, Any]) -> bool:
    """Whether a step's `if` is plainly false. What we cannot work out is taken to hold."""
    condition = _EXPRESSION.sub(r"\1", condition)
    return all(
        any(_is_false(term.strip(), context) for term in branch.split("&&"))
        for branch in condition.split("||")
    )


def _is_false(term: str, context: dict[str, Any]) -> bool:
    if found := _COMPARISON.fullmatch(term):
        left, right = _lookup(found[1], context), _lookup(found[3], context)
        return None not in (left, right) and (str(left).lower() == str(right).lower()) != (found[2] == "==")
    if (found := _SEARCH.fullmatch(term)) and (value := _lookup(found[2], context)) is not None:
        return (found[3].lower() in value.lower()) == bool(found[1])
    return term == "false"


def _lookup(name: str, context: dict[str, Any]) -> str | None:
    if name.startswith("'"):
        return name.strip("'")
    *outer, last = name.split(".")
    value = table(context, *outer).get(last)
    return value if isinstance(value, str) else None


def _expanded(value: Any, context: dict[str, Any], depth: int = 1) -> Any:
    """Known expressions give their value, and the rest nothing. `depth` bounds nests of YAML aliases."""

    def first_known(found: re.Match[str]) -> str:
        choices = [] if "&&" in found[1] else found[1].split("||")
        return next(filter(None, (_lookup(choice.strip(), context) for choice in choices)), "")

    if isinstance(value, str):
        return _EXPRESSION.sub(first_known, value)
    if not depth:
        return ""
    if table(value) or value == {}:
        return {key: _expanded(item, context, depth - 1) for key, item in table(value).items()}
    return [_expanded(item, context, depth - 1) for item in items(value)]
