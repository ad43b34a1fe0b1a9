"""The watch records what a step changed. It needs only find, awk and coreutils, and never fails.

A file's ctime cannot be set back, so `-cnewer` finds every touched file without reading any. Findings:

    watch.changed    `sha256sum -z` of the repository's files that were there before and were touched
    watch.deleted    paths in the repository, each ended by NUL
    watch.added      the same
    watch.installed  a line for each touched program or module that no package manager vouches for:
                     path, "new" or "overwritten", "fresh" or "old" by mtime, size, link target
    watch.done       empty, and written last
"""

from pathlib import Path

WATCH_BEFORE = Path(__file__).with_name("watch.sh").read_text("utf-8") + "watch_before 2>/dev/null\n"
WATCH_AFTER = "watch_after 2>/dev/null\n"  # It has to run in the same shell.
