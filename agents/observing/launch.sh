#!/bin/bash
# Defines `launch`, which starts a call and asks its ports. It follows questions.sh, `listening` and `marker`.
# shellcheck disable=SC2154
others=$(listening)
opened() { listening | grep -vxF "${others:-0}"; }
waits=0
launch() {  # Its key, which names its folder; its time limit; the command; and the routes to ask for.
  [[ $SECONDS -lt $ALL_LAUNCHES_SECONDS && ( $waits -lt 4 || $2 -gt $LAUNCH_SECONDS ) ]] || return
  local start=$SECONDS status="" ports
  mkdir -p "$1" && touch output
  (cd "$1" && exec setsid bash -euo pipefail -c "$3") > output 2>&1 < /dev/null &
  local child=$!
  # A slow starter shows that it is alive by printing, so the limit is one of silence, up to three times over.
  until ports=$(opened) || ((SECONDS - start >= 3 * $2 || $(date +%s) - $(date +%s -r output) >= $2)); do
    kill -0 $child 2> /dev/null || { wait $child; status=$?; break; }
    sleep 0.05
  done
  [ -z "$ports" ] || { sleep 2; ports=$(opened); }  # It may open more than one.
  [ -n "$status$ports" ] || waits=$((waits + 1))
  record launch "$1" "$status" "${ports//$'\n'/ }"
  tail -c 1500 output | shown 1500
  for port in $ports; do
    for route in "${@:4}"; do
      curl -fsSL --max-time 15 -o answer "http://localhost:$port$route" 2> /dev/null
      case $? in 0) ;; 22) continue ;; *) break ;; esac  # Any other error: this port speaks no HTTP.
      [ ! -s answer ] || record answer "$port" "$route" "$(grep -acF "$marker" answer)"
      rm -f answer
    done
  done
  kill -KILL -- -$child 2> /dev/null
  wait $child 2> /dev/null
  others=$(listening)
}
