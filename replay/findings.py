"""What an audit can find."""

from typing import Literal

import msgspec

from .difference import Difference


class Finding(msgspec.Struct, frozen=True, kw_only=True):
    """A finding is the first thing that is amiss in a run, or in the log as a whole.

    altered    The log is not as it was written.
    diverged   The log is whole, but today's deciders would decide otherwise.
    unchecked  The log is whole, but its decisions are another release's, or an unregistered agent's.
    """

    kind: Literal["altered", "diverged", "unchecked"]
    message: str
    project: str | None = None
    run_id: str | None = None
    seq: int | None = None
    difference: Difference | None = None  # The log's value is on the left.
