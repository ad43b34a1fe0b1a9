#!/usr/bin/env bash
# Finds out which of a server's answers the project's own code makes. It needs the function `listening`.
#
# Under Python, Node.js and Ruby, a tracer notes which parts of the project's code run. An answer is the
# project's if it takes a path through that code which a request for a made-up route does not, so that a
# logger or a middleware proves nothing. Where nothing is traced, as in a compiled program, the answer must
# be neither a file of the tree nor a listing that shows a file planted there, and the code must name its
# route or answer every route.
set +e +o pipefail
top=${TRACE_FOLDER:-$PWD}
trace=$top/trace
planted=planted-$RANDOM$RANDOM

traced() { # Makes the request $1, and writes to the file $2 what ran meanwhile.
  sleep 0.25
  rm -f answer && : >"$trace"
  bash -euo pipefail -c "$1" >/dev/null 2>&1 </dev/null
  local status=$?
  sleep 0.25
  sort -u "$trace" >"$2"
  [[ $status = 0 && -s answer ]]
}

compare_with_made_up() { # Learns what the server on the port $1 does for a route that it cannot have.
  local made_up="curl -fsSL --max-time 15 -o answer http://localhost:$1/no-such-route"
  $made_up 2>/dev/null # The first request makes a framework load what it has put off.
  sleep 0.1
  [ ! -s "$trace" ] || is_traced=yes
  answers_all=$(traced "$made_up" usual && echo yes)
}

plant() {
  find /app "$key" -maxdepth 3 \( -name node_modules -o -name .git \) -prune -o -type d \
    -exec touch {}/"$planted" \; 2>/dev/null
}

unplant() {
  find /app "$key" -maxdepth 4 -name "$planted" -delete 2>/dev/null
}

is_from_disk() {
  grep -aqF "$planted" answer ||
    find /app "$key" -type f -size "$(stat -c %s answer)c" -exec cmp -s answer {} \; -print | grep -q .
}

is_own() { # $1 is what else speaks for the answer.
  if [ -n "$is_traced" ]; then
    comm -23 ran usual | grep -q . || { [[ -s ran && -n $answers_all ]] && ! is_from_disk; }
  else
    [ "$1" = input ] || { [[ $1 != none || -n $answers_all ]] && ! is_from_disk; }
  fi
}

serve() { # Its arguments are a folder, the start command, and then each request's port, basis and command.
  local key=$1 at=0 deadline=$((SECONDS + 120)) others opened child asked="" is_traced="" answers_all=""
  others=$(listening)
  mkdir -p "$key" && : >"$trace"
  (
    cd "$key" || exit
    export TRACED_TREE=/app TRACE_FILE=$trace PYTHONPATH=$top/tracers${PYTHONPATH:+:$PYTHONPATH}
    export NODE_OPTIONS="${NODE_OPTIONS:-} --require $top/tracers/trace.cjs"
    export RUBYOPT="${RUBYOPT:-} -r$top/tracers/trace.rb"
    exec setsid bash -euo pipefail -c "${2//PYTHONPATH=/PYTHONPATH=$top/tracers:}"
  ) >/dev/null 2>&1 </dev/null &
  child=$!
  shift 2
  until opened=$(listening | grep -m1 -vxF "${others:-0}") || ((SECONDS > deadline)); do
    kill -0 -- -$child 2>/dev/null || kill -0 $child 2>/dev/null || break
    sleep 0.1
  done
  printf '@@launch\t%s\t\t%s\n' "$key" "$opened"
  plant
  while [[ -n $opened && $# -ge 3 ]]; do
    export PORT=$(($1 ? $1 : opened))
    if [ "$asked" != "$PORT" ]; then
      asked=$PORT
      for _ in {1..30}; do listening | grep -qx "$PORT" && break; sleep 0.1; done
      compare_with_made_up "$PORT"
    fi
    # A documented request that gets no answer still becomes a check, and fails.
    if traced "$3" ran; then is_own "$2"; else [ "$2" = documented ]; fi &&
      printf '@@answer\t%s\t%s\t0\n' "$PORT" "$at"
    at=$((at + 1))
    shift 3
  done
  kill -KILL -- -$child 2>/dev/null
  wait $child 2>/dev/null
  unplant
}
