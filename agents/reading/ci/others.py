"""GitLab, Travis and CircleCI."""

import re
import shlex
from collections.abc import Iterator
from typing import Any

from ..repository import Repository, items, strings, table
from .jobs import OTHER_SYSTEM, UNKNOWN, Job, JobStep, Trigger, variables_of

MAX_JOBS = 100
MAX_DEPTH = 4
MAX_STEPS = 200
_TRAVIS_VERSIONS = ("python", "node_js", "jdk", "go", "rust", "rvm", "php")
_GITLAB_OCCASION = re.compile(r"""^\$CI_(PIPELINE_SOURCE *== *["'](schedule|web)["']|COMMIT_TAG)(?!.*\|\|)""")
_CIRCLE_VALUE = re.compile(r"<< *(?:parameters\.([\w-]+)|[^<>\n]*) *>>")


def jobs(top: Repository) -> Iterator[Job]:
    for read in (_gitlab, _circle, _travis):
        yield from (job for job in list(read(top))[:MAX_JOBS] if not OTHER_SYSTEM.search(job.name))


def _merged(mapping: object, depth: int = 0) -> dict[str, Any]:
    """With YAML's `<<: *anchor` carried out."""
    own = table(mapping)
    bases = [_merged(base, depth + 1) for base in items(own.get("<<"))[:10]] if depth < MAX_DEPTH else []
    return {key: value for part in (*bases, own) for key, value in part.items() if key != "<<"}


def _in_one_shell(path: str, job: dict[str, Any], keys: tuple[str, ...], env: dict[str, str]) -> JobStep:
    """Folders and variables last from one line to the next."""
    lines = [line for key in keys for entry in items(job.get(key))[:MAX_STEPS] for line in strings(entry)]
    return JobStep(path=path, anchor="".join(lines[-1:]).partition("\n")[0], run="\n".join(lines), env=env)


def _gitlab(top: Repository, path: str = ".gitlab-ci.yml") -> Iterator[Job]:
    file = top.yaml(path)

    def extended(name: str, depth: int) -> dict[str, Any]:
        own = _merged(file.get(name))
        names = strings(own.get("extends"))[:10] if depth < MAX_DEPTH else []
        parts = [*(extended(other, depth + 1) for other in names), own]
        variables = {key: value for part in parts for key, value in variables_of(part).items()}
        return {key: value for part in parts for key, value in part.items()} | {"variables": variables}

    for name in file:
        job = (
            {key: file.get(key) for key in ("before_script", "services")}
            | table(file, "default")
            | extended(name, 0)
        )
        if "script" in job and not name.startswith("."):
            step = _in_one_shell(
                path, job, ("before_script", "script"), variables_of(file) | variables_of(job)
            )
            services = [("", spec) for spec in items(job["services"])]
            yield Job(path=path, name=name, steps=[step], services=services, trigger=_gitlab_trigger(job))


def _gitlab_trigger(job: dict[str, Any]) -> Trigger:
    refs = strings(table(job, "only").get("refs") or job.get("only"))
    rules = [rule for rule in map(table, items(job.get("rules"))) if rule.get("when") != "never"]
    is_rare = (rule.get("when") == "manual" or _GITLAB_OCCASION.search(str(rule.get("if"))) for rule in rules)
    is_occasional = (
        job.get("when") == "manual"
        or (refs and set(refs) <= {"schedules", "tags", "web", "triggers", "api"})
        or (rules and all(is_rare))
    )
    return "occasion" if is_occasional else "push"


def _travis(top: Repository, path: str = ".travis.yml") -> Iterator[Job]:
    file = top.yaml(path)
    stated = table(file, "env") or {"jobs": file.get("env")}
    included = items((table(file, "jobs") or table(file, "matrix")).get("include"))
    rows = [{"env": row} for row in strings(stated.get("jobs") or stated.get("matrix"))]
    for row in [*(rows or ([{}] if file else [])), *map(_merged, included)][:MAX_JOBS]:
        job = file | {"env": ""} | row
        if all(map(OTHER_SYSTEM.search, strings(job.get("os")) or ["linux"])):
            continue
        lines = strings(stated.get("global")) + strings(job["env"])
        env = variables_of({"env": [word for line in lines for word in _words(line)]})
        settings = {name: job.get(name) for name in _TRAVIS_VERSIONS}
        settings["packages"] = table(job, "addons", "apt").get("packages")
        steps = [
            JobStep(path=path, uses="travis", inputs={name: value})
            for name, values in settings.items()
            for value in strings(values)
        ]
        steps.append(_in_one_shell(path, job, ("before_install", "install", "before_script", "script"), env))
        name = str(job.get("name") or job.get("stage") or "test")
        services = [("", spec) for spec in items(job.get("services"))]
        is_occasional = re.fullmatch(r"type *==? *(cron|api)|tag IS present", str(row.get("if")))
        yield Job(
            path=path,
            name=name,
            steps=steps,
            services=services,
            variant=" ".join(strings(job["env"])),
            trigger="occasion" if is_occasional else "push",
        )


def _words(line: str) -> list[str]:
    try:
        return shlex.split(line)
    except ValueError:
        return []


def _circle(top: Repository, path: str = ".circleci/config.yml") -> Iterator[Job]:
    file = top.yaml(path)

    def steps(
        holder: dict[str, Any], given: dict[str, Any], env: dict[str, str], depth: int
    ) -> Iterator[JobStep]:
        values = {
            name: table(spec).get("default") for name, spec in table(holder, "parameters").items()
        } | given

        def filled(text: object) -> str:
            return _CIRCLE_VALUE.sub(lambda found: str(values.get(found[1]) or UNKNOWN), str(text))

        for entry in items(holder.get("steps"))[: MAX_STEPS >> 2 * depth]:
            for name, spec in (table(entry) or {str(entry): {}}).items():
                run = _merged(spec) or {"command": spec}
                if name == "run" and run.get("when") != "on_fail":
                    text = str(run.get("command", ""))
                    yield JobStep(
                        path=path,
                        anchor=text.strip().partition("\n")[0],
                        # CircleCI opens a parameter with `<<`, so a here-document's is written `\<<`.
                        run=filled(text).replace("\\<<", "<<"),
                        env=env | {key: filled(value) for key, value in variables_of(run).items()},
                        directory=re.sub(r"^(~/[^/]*|\.)/?", "", filled(run.get("working_directory", ""))),
                    )
                elif depth < MAX_DEPTH and (command := table(file, "commands", name)):
                    yield from steps(
                        command, {key: filled(value) for key, value in table(spec).items()}, env, depth + 1
                    )

    for name, stated in table(file, "jobs").items():
        job = _merged(stated)
        executor = table(job, "executor").get("name") or job.get("executor")
        job = table(file, "executors", str(executor)) | job
        if "macos" not in job:
            # The job itself runs in its first image.
            own, *beside = items(job.get("docker")) or [{}]
            found = list(steps(job, {}, variables_of(table(own)) | variables_of(job), 0))
            services = [("", spec) for spec in beside]
            yield Job(
                path=path, name=name, steps=found, services=services, trigger=_circle_trigger(file, name)
            )


def _circle_trigger(file: dict[str, Any], name: str) -> Trigger:
    workflows = [
        workflow
        for workflow in map(table, table(file, "workflows").values())
        if any(entry == name or name in table(entry) for entry in items(workflow.get("jobs")))
    ]
    return "occasion" if workflows and all("triggers" in one for one in workflows) else "push"
