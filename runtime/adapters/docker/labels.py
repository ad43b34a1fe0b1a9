"""These labels tell our own things from the rest in an engine that others use too.

A container inherits its image's labels, so ownership is the value of ROLE, not its presence: a
container that somebody else starts from a snapshot has the role "snapshot", and is left alone.
"""

import json

ROLE = "heragent.role"
BATCH = "heragent.batch"
RUN = "heragent.run"
KEY = "heragent.snapshot"

JOB = "job"
KEPT = "kept"
SHELL = "shell"
SNAPSHOT = "snapshot"
BASE = "base"
CACHE = "cache"
CONTAINER_ROLES = (JOB, KEPT, SHELL)


def matching(labels: dict[str, str]) -> str:
    """Returns the engine's filter for things that have all these labels."""
    return json.dumps({"label": [f"{name}={value}" for name, value in labels.items()]})
