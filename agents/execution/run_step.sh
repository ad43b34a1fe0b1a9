# shellcheck shell=bash
# Runs $JOB/step.sh, and leaves its exit code in $status. After a failure it asks each package index that the
# step used whether it answers at all, so that an outage is not taken for the project's fault.
: "${answer_seconds:?}" "${environment:?}"
# npm would wait 70 seconds for each package whose host does not exist. It tries as often, but sooner.
npm_config_fetch_retry_mintimeout=1000 npm_config_fetch_retry_maxtimeout=8000 bash "$JOB/step.sh"
status=$?
[ $status = 0 ] || for question in "$JOB"/index-*; do
  [ -f "$question" ] || continue
  (
    # shellcheck source=/dev/null
    . "$environment"
    # The question is asked away from the project, and so from the addresses in its settings.
    cd "$(mktemp -d)" && timeout "$answer_seconds" bash -o pipefail "$question"
  ) >/dev/null 2>&1
  echo $? >"$JOB/out/${question##*/}"
done
