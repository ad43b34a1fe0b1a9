"""Ids for batches, runs and jobs."""

import uuid


def new_id() -> str:
    return uuid.uuid4().hex[:12]
