"""GitHub Actions: each Linux job for each row of its matrix, through local actions and reusable workflows."""

import itertools
import posixpath
import re
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from ..repository import Repository, items, strings, table
from .expressions import evaluated, expanded, may_hold
from .jobs import OTHER_SYSTEM, UNKNOWN, Job, JobStep, Trigger

MAX_WORKFLOWS = 60
MAX_ROWS = 48
MAX_DEPTH = 3
_KNOWN = {
    "runner": {"os": "Linux", "arch": "X64", "temp": "/tmp"},
    "github": {"workspace": "/app", "event_name": "push"},
}
_REMEMBERED = re.compile(r"""(?m)^\s*echo +["']?(\w+)=([^\n"'$`]*?)["']? *>> *"?\$\{?GITHUB_ENV\b""")


def jobs(top: Repository) -> Iterator[Job]:
    paths = top.glob(".github/workflows/*.yml", ".github/workflows/*.yaml")[:MAX_WORKFLOWS]
    calls = [job for path in paths for job in table(top.yaml(path), "jobs").values()]
    called = {str(table(job).get("uses", "")).removeprefix("./") for job in calls}
    for path in paths:
        if (
            path not in called
            or "push" in items(top.yaml(path).get("on"))
            or "push" in table(top.yaml(path), "on")
        ):
            yield from _workflow(top, path, {}, _events(top.yaml(path)), 0)


def _events(workflow: dict[str, Any]) -> list[str]:
    """Returns the everyday events that start a workflow: `pull_request`, `push`, both or neither."""
    stated = {*strings(workflow.get("on")), *table(workflow, "on")}
    push = table(workflow, "on", "push")
    is_for_tags = "tags" in push and not {"branches", "branches-ignore"} & set(push)
    is_pushed = "push" in stated and not is_for_tags and "**" not in strings(push.get("paths-ignore"))
    is_pulled = stated & {"pull_request", "pull_request_target", "merge_group"}
    return ["pull_request"] * bool(is_pulled) + ["push"] * is_pushed


def _trigger(events: list[str]) -> Trigger:
    return "pull request" if "pull_request" in events else "push" if events else "occasion"


def _workflow(
    top: Repository, path: str, given: dict[str, str], events: list[str], depth: int
) -> Iterator[Job]:
    workflow = top.yaml(path)
    declared = table(workflow, "on", "workflow_dispatch", "inputs") | table(
        workflow, "on", "workflow_call", "inputs"
    )
    outer = _with_env(_KNOWN | {"inputs": _defaults(declared) | given}, workflow)
    for name in table(workflow, "jobs"):
        job = table(workflow, "jobs", name)
        if not may_hold(str(job.get("if", "")), {}):
            continue
        own = [one for one in events if may_hold(str(job.get("if", "")), {"github": {"event_name": one}})]
        for row in _rows(table(job, "strategy", "matrix"), outer)[: MAX_ROWS >> 2 * depth]:
            scope = _with_env(outer | {"matrix": row}, job)
            variant = " ".join(str(value) for value in row.values())
            if OTHER_SYSTEM.search(str(expanded(job.get("runs-on", ""), scope))):
                continue
            if top.has(inner := str(job.get("uses", "")).removeprefix("./")) and depth < MAX_DEPTH:
                for found in _workflow(top, inner, _texts(table(job, "with"), scope), own, depth + 1):
                    yield replace(found, name=f"{name} / {found.name}", variant=f"{variant} {found.variant}")
                continue
            defaults = table(workflow, "defaults", "run") | table(job, "defaults", "run")
            steps = _from_the_checkout(list(_steps(top, path, job, scope, defaults, 0)))
            services = list(table(expanded(table(job, "services"), scope, 4)).items())
            yield Job(
                path=path, name=name, steps=steps, services=services, variant=variant, trigger=_trigger(own)
            )


def _from_the_checkout(steps: list[JobStep]) -> list[JobStep]:
    """Returns the steps with our paths, if the job checks its repository out into a subfolder."""
    own = (one for one in steps if one.uses.startswith("actions/checkout") and "repository" not in one.inputs)
    folders = [posixpath.normpath(one.inputs.get("path", ".").removeprefix("/app/")) for one in own]
    if not folders or "." in folders:
        return steps
    name, end = re.escape(folders[0]), r"(?![\w.-])"
    absolute = re.compile(rf"(?:/app|\$\{{?GITHUB_WORKSPACE\}}?)/{name}{end}")
    # A bare name is as likely the package's, so it counts only where it must be a folder.
    relative = re.compile(rf"(?<![\w./-])(?:\./{name}{end}|{name}(?=/)|(?<=\bcd ){name}{end})")

    def moved(step: JobStep) -> JobStep:
        run = absolute.sub("/app", step.run)
        return replace(
            step,
            run=run if step.directory else relative.sub(".", run),
            env={key: absolute.sub("/app", value) for key, value in step.env.items()},
            directory=re.sub(rf"^{name}(/|$)", "", step.directory),
        )

    return list(map(moved, steps))


def _rows(matrix: dict[str, Any], context: dict[str, Any]) -> list[dict[str, Any]]:
    axes = {
        key: items(evaluated(values, context) if "${{" in values else values) or [UNKNOWN]
        for key, values in matrix.items()
        if key not in ("include", "exclude")
    }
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
) -> Iterator[JobStep]:
    for raw in map(table, items(job.get("steps"))):
        scope = _with_env(context, raw)
        step = table(expanded(defaults | raw, scope))
        if not may_hold(str(raw.get("if", "")), scope) or step.get("shell") in ("pwsh", "powershell", "cmd"):
            continue
        if "parallel" in raw and depth < MAX_DEPTH:  # One after the other, its steps do the same work.
            group = list(_steps(top, path, {"steps": raw["parallel"]}, scope, defaults, depth + 1))
            yield from group
            remembered = dict(pair for one in group for pair in _REMEMBERED.findall(one.run))
            context = context | {"env": context["env"] | remembered}
            continue
        uses, inputs = str(step.get("uses", "")), _texts(table(raw, "with"), scope)
        folder = uses[2:].rstrip("/")
        action = top.first(f"{folder}/action.yml", f"{folder}/action.yaml") if uses.startswith("./") else None
        if action and depth < MAX_DEPTH:
            given = _defaults(table(top.yaml(action), "inputs")) | inputs
            inner = scope | {"inputs": given, "github": _KNOWN["github"] | {"action_path": f"/app/{folder}"}}
            yield from _steps(top, action, table(top.yaml(action), "runs"), inner, {}, depth + 1)
        # Actions that retry a command, or give it a display, take it as an input.
        run = str(step.get("run") or inputs.get("run") or inputs.get("command", "") * ("retry" in uses))
        if uses.startswith("docker://") and "entrypoint" not in inputs:
            run = inputs.get("args", "")
        directory = str(step.get("working-directory", "")).removeprefix("/app").removeprefix("./").strip("/")
        yield JobStep(
            path=path,
            anchor=str(raw.get("run", uses)).strip().partition("\n")[0],
            run="" if step.get("shell") == "python" else run,
            uses=uses,
            inputs=inputs,
            env=scope["env"],
            directory="" if directory == "." else directory,
        )
        context = context | {"env": context["env"] | dict(_REMEMBERED.findall(run))}


def _defaults(declared: dict[str, Any]) -> dict[str, str]:
    return {name: str(table(spec).get("default", "")) for name, spec in declared.items()}


def _with_env(context: dict[str, Any], holder: dict[str, Any]) -> dict[str, Any]:
    return context | {"env": table(context, "env") | _texts(table(holder, "env"), context)}


def _texts(values: dict[str, Any], context: dict[str, Any]) -> dict[str, str]:
    return {name: expanded(value, context) for name, value in values.items() if isinstance(value, str)}
