# shellcheck shell=bash disable=SC2317,SC2329  # caches.sh calls `load_environment`.
# Runs the function `cached_step` with the caches of caches.sh lent to it, and exits with its status.
# A step that fails gets no snapshot, so nothing is taken back from it.
: "${home:?}" "${environment:?}" "${steps_so_far:?}"
load_environment() {
  # shellcheck source=/dev/null
  . "$environment"
}
# shellcheck source=/dev/null
. "$JOB/caches.sh"
lend_caches "$steps_so_far" 2>/dev/null
(cached_step)
status=$?
[ $status != 0 ] || take_caches_back 2>/dev/null
exit $status
