# shellcheck shell=bash
# Runs $JOB/step.sh, which applies a patch and builds, and then $JOB/start.sh, which runs a check.
#
# If the tree does not get ready, the job's output and exit code are the step's. Otherwise they are the
# check's, and the step's output and milliseconds are in $JOB/out/step.output and $JOB/out/step.time.
: "${step_seconds:?}" "${check_seconds:?}" "${kept_bytes:?}"

# Only root can read this folder, since what a build prints could tell a control from the real tests.
kept=$JOB/kept
mkdir -m 700 "$kept"
began=$(date +%s%3N) mark=$(mktemp -u)
HERAGENT_BUILDING=$mark timeout -s KILL "$step_seconds" bash "$JOB/step.sh" >"$kept/output" 2>&1
status=$?
rm -f "$JOB/step.sh" "$JOB/controls.patch"

# A build may leave a daemon, whose locks and ports would be in the way of the tests.
grep -lsxzF "HERAGENT_BUILDING=$mark" /proc/[0-9]*/environ | cut -d/ -f3 | xargs -r kill -KILL 2>/dev/null

if [ "$status" != 0 ] || ! grep -qs '^ready ' "$JOB/out/task.status"; then
  tail -c "$kept_bytes" "$kept/output"
  exit "$status"
fi
echo $(($(date +%s%3N) - began)) >"$JOB/out/step.time"
cp "$JOB/out/task.status" "$JOB/out/step.time" "$kept"

timeout -s KILL "$check_seconds" bash "$JOB/start.sh"
status=$?

# The tests could write to that folder, so the step's own files are put there again.
tail -c "$kept_bytes" "$kept/output" >"$kept/step.output"
mv -f "$kept/task.status" "$kept/step.time" "$kept/step.output" "$JOB/out"
exit "$status"
