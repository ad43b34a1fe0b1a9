"""Harvests and grades through the real command, on real Docker."""

import json

from support.cli import OFFLINE, heragent


def harvested(folder, repository, *options):
    """Returns the tasks' results by name, oldest first. Every candidate must make a task."""
    arguments = ("--out", "tasks", "--repeats", "1", "--model", "none", "--json", *OFFLINE, *options)
    done = heragent(folder, "harvest", repository, *arguments)
    assert done.returncode == 0, done.stderr
    results = json.loads(done.stdout)
    assert results and all(one["success"] for one in results.values()), done.stdout
    return results


def graded(folder, rows, out="grades"):
    """Returns a row for each of the predictions."""
    (folder / f"{out}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    done = heragent(
        folder, "grade", "tasks", "--predictions", f"{out}.jsonl", "--out", out, "--json", *OFFLINE
    )
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    assert len(found) == len(rows)
    return found


def wrong(grades):
    """Each row came from a prediction with the key `should_resolve`."""
    return [
        (one["model_name_or_path"], one["status"], one["reason"])
        for one in grades
        if one["resolved"] is not one["should_resolve"]
    ]
