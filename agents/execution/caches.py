"""Lends a step its repository's download and compiler caches. See caches.sh."""

import functools
from pathlib import Path

from ...projections.setup_script import HOME, LOAD_ENV


@functools.cache
def cache_files() -> dict[str, bytes]:
    return {"caches.sh": Path(__file__).with_name("caches.sh").read_bytes()}


def with_caches(script: str, steps_so_far: str) -> str:
    """What was built is offered only to a step with the same `steps_so_far`, a digest of their text."""
    return f"""\
home={HOME}
load_environment() {{
{LOAD_ENV}
}}
. "$JOB/caches.sh"
lend_caches {steps_so_far} 2>/dev/null
(
{script})
status=$?
[ $status != 0 ] || take_caches_back 2>/dev/null
exit $status
"""
