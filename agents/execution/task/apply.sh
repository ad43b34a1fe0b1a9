# shellcheck shell=bash
# Applies $given/patch to the task's commit in /app. If it does not apply, the script ends and says so in
# task.status. The folder $given also holds tree.pl and what its `apply` reads.
: "${given:?}"
if ! perl "$given/tree.pl" apply "$given" 2>"$given/refusal"; then
  echo "unapplied $(head -n 1 "$given/refusal")" >"$JOB/out/task.status"
  exit 0
fi
rm -r "$given"
