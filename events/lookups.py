"""Finds one run, or one repository's flaky tests, in a time that does not grow with the log.

SQLite uses a partial index only for a query that repeats its very words, so both stand in this file. A log
without the indexes gives the same answers, more slowly.
"""

import json

from .reader import LogReader

_PROJECT = "json_extract(payload, '$.target.name')"
_FOLDER = "json_extract(payload, '$.folder')"
_TASK = "json_extract(payload, '$.task.name')"
_REPOSITORY = "json_extract(payload, '$.task.repository')"
_FLAKY = "json_extract(payload, '$.task.flaky')"
_STARTS = "type = 'run.started' AND json_valid(payload)"
_TASKS = "type = 'task.stored' AND json_valid(payload)"
_FLAKY_TASKS = f"{_TASKS} AND {_FLAKY} != '[]'"

INDEXES = (
    f"CREATE INDEX project_names ON events ({_PROJECT}) WHERE {_STARTS}",
    f"CREATE INDEX project_folders ON events ({_FOLDER}) WHERE {_STARTS}",
    f"CREATE INDEX task_names ON events ({_TASK}) WHERE {_TASKS}",
    f"CREATE INDEX flaky_tasks ON events ({_REPOSITORY}) WHERE {_FLAKY_TASKS}",
)


def run_named(log: LogReader, name: str) -> str | None:
    """Returns the id of the run that has this name, folder, id or task."""
    text = name.encode(errors="replace").decode()
    for condition in (
        f"{_STARTS} AND {_PROJECT} = ?",
        f"{_STARTS} AND {_FOLDER} = ?",
        "run_id = ? AND seq = 1",
        f"{_TASKS} AND {_TASK} = ?",
    ):
        for (run_id,) in log.query(f"SELECT run_id FROM events WHERE {condition} LIMIT 1", text):
            return run_id
    return None


def flaky_tests(log: LogReader, repository: str) -> set[str]:
    """Returns the tests that any stored task of the repository proved flaky."""
    query = f"SELECT DISTINCT {_FLAKY} FROM events WHERE {_FLAKY_TASKS} AND {_REPOSITORY} = ?"
    return {test for (tests,) in log.query(query, repository) for test in json.loads(tests)}
