"""How a task's scripts say what became of a patch."""

from collections.abc import Mapping

from ..observing.text import readable

STATUS_FILE = "task.status"  # It holds one of these words, and then a reason.
UNAPPLIED, UNBUILT, READY = "unapplied", "unbuilt", "ready"
DOES_NOT_APPLY = "the patch does not apply: "


def status_in(files: Mapping[str, bytes]) -> tuple[str, str]:
    """Returns the word and the reason."""
    word, _, reason = readable(files.get(STATUS_FILE, b"")).strip()[:400].partition(" ")
    return word, reason
