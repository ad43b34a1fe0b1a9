# shellcheck shell=bash
# Applies $given/patch to /app. If it does not apply, the script ends and says so in task.status.
: "${given:?}"

# The later tries are for a patch whose line ends were changed, whose counts are wrong, or whose context is off.
apply() {
  local way
  for way in "" --ignore-whitespace "--recount --ignore-whitespace -C1"; do
    # shellcheck disable=SC2086
    if git -C /app apply --whitespace=nowarn $way "$@" 2>"$given/refusal"; then return; fi
  done
  return 1
}

# The fix of a commit that was split may need the lines of its tests around its own.
if ! apply "$given/patch" &&
  ! { cp "$given/refusal" "$given/first" && apply "$given/tests" && apply "$given/patch"; }; then
  echo "unapplied $(head -n 1 "$given/first")" >"$JOB/out/task.status"
  exit 0
fi
rm -r "$given"
