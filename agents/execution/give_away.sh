# shellcheck shell=bash
# Gives what a step made as root to the user who runs the checks. Each check would do this anyway, but here
# the files are still in the container's top layer, where a change of owner copies nothing.
find /app "${home:?}" -xdev -user root -exec chown -h "${owner:?}:$owner" {} + 2>/dev/null
