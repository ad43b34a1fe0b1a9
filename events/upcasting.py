"""Only this module knows of earlier releases: it converts their events as they are read.

A stored row never changes, so its hash still holds. A field that was only dropped needs nothing here, and
neither does a new one with a default. A run that an earlier release left unfinished starts again
(`run.restarted`), so a converted event has to be right to read, but no decider ever acts on its requests.
"""

from typing import Any

import msgspec

from .blobs import unstored
from .environment import Environment
from .run import RunSettings
from .wire import retire, upcasts

Fields = dict[str, Any]

# Release 0.1.0 built the knowledge graph at the start of every run.
retire("index.requested", "index.finished")


@upcasts("command.requested", 1)
def _probe_is_a_shell_command(fields: Fields) -> Fields:
    return fields | {"purpose": "shell"} if fields["purpose"] == "probe" else fields


@upcasts("task.opened", 1)
def _writing_a_script_or_checks_is_repair(fields: Fields) -> Fields:
    return fields | {"topic": "repair"} if fields["topic"] in ("script", "pyramid") else fields


@upcasts("kit.made", 1)
def _scripts_are_one_value(fields: Fields) -> Fields:
    return fields | {"scripts": _scripts(fields)}


@upcasts("bench.offered", 1)
def _bench_is_an_environment(fields: Fields) -> Fields:
    return {"environment": _environment(fields["bench"])}


@upcasts("grade.started", 1)
def _grade_holds_a_task(fields: Fields) -> Fields:
    """Builds a grade's task.

    Release 0.2.0 recorded only what grading needed, so it has no statement and no fix.
    """
    task = {
        "name": fields["instance_id"],
        "repository": "",
        "environment": _environment(fields["bench"]),
        "base": fields["bench"]["checkout"],
        "settings": msgspec.to_builtins(RunSettings()),
        "scripts": _scripts(fields["kit"]),
        "checks": fields["checks"],
        "hooked": fields["witnessed"],
        "required": fields["required"],
    }
    return fields | {"task": task}


@upcasts("grade.finished", 1)
def _grade_has_a_status(fields: Fields) -> Fields:
    failure = "rejected" if "tampers with the test runner" in fields["reason"] else "unresolved"
    return fields | {"status": "resolved" if fields["resolved"] else failure}


def _scripts(made: Fields) -> Fields | None:
    return made["kit"] and {"value": made["kit"], "steps": made["steps"]}


def _environment(bench: Fields) -> Fields:
    environment = msgspec.convert(bench | {"passed": len(bench["steps"]), "plan": ""}, Environment)
    return msgspec.to_builtins(environment.stored(unstored))
