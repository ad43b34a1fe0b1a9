#!/bin/bash
# Runs $JOB/check.sh among the hooks, as often as it takes to give every test its turn.
#
# Usage: driver.sh LIMIT_SECONDS SILENT_SECONDS trace|plain
readonly limit=$1 silence=$2 max_rounds=12
traces=$3
export HOOKS=$JOB/hook- WITNESS_OUT=$JOB/out/hooks WITNESS_SILENCE=$silence
readonly ledger=$WITNESS_OUT/ledger
installed=()

install_hooks() {
  local site
  while IFS= read -r site; do
    cp "${HOOKS}python.py" "$site/heragent_witness.py"
    echo 'import heragent_witness; heragent_witness.watch_unittest()' >"$site/heragent_witness.pth"
    mkdir -p "$site/heragent_witness-0.dist-info"
    printf 'Metadata-Version: 2.1\nName: heragent-witness\nVersion: 0\n' >"$site/heragent_witness-0.dist-info/METADATA"
    printf '[pytest11]\nwitness = heragent_witness\n' >"$site/heragent_witness-0.dist-info/entry_points.txt"
    installed+=("$site"/heragent_witness{.py,.pth,-0.dist-info})
  done < <(find /opt/*/lib /app/.venv/lib /usr/local/lib -maxdepth 2 -name '*-packages' -type d 2>/dev/null)
  export NODE_OPTIONS="--require ${HOOKS}node.cjs${NODE_OPTIONS:+ $NODE_OPTIONS}"
  export RUBYOPT="-r${HOOKS}ruby.rb${RUBYOPT:+ $RUBYOPT}"
  export "CARGO_TARGET_$(uname -m | tr '[:lower:]' '[:upper:]')_UNKNOWN_LINUX_GNU_RUNNER=bash ${HOOKS}cargo.sh"
  # shellcheck source=/dev/null
  source "${HOOKS}runners.sh"
}

# The hooks inside a runner get the first chance to end a test that retries, since that costs no new round.
start_resolver() {
  [[ -n ${WITNESS_RETRY:-} && $(cat /etc/resolv.conf 2>/dev/null) == 'nameserver 127.0.0.1' ]] || return 0
  perl "${HOOKS}resolver.pl" "$WITNESS_OUT" $((3 * WITNESS_RETRY)) >/dev/null 2>&1 &
}

# A test that hangs is, or waits for, the newest process below the suite's own shell.
newest_below() {
  ps -eo pid=,ppid=,stat= --sort=start_time,pid |
    awk -v top="$1" '$2 == top || $2 in below { below[$1]; if ($3 !~ /Z/) last = $1 } END { print last ? last : top }'
}

silent_for() {
  local latest
  latest=$(find "$JOB/out" -printf '%T@\n' 2>/dev/null | sort -n | tail -n 1)
  echo $(($(date +%s) - ${latest%.*}))
}

# Succeeds once the run's time, WITNESS_TIME, is up, or the suite's pace shows that it will be far from enough.
# Slow tests often come together, so the pace says nothing before a quarter of that time has passed.
is_too_long() {
  [[ -n ${WITNESS_TIME:-} ]] || return 1
  ((SECONDS < WITNESS_TIME)) || return 0
  [[ -e $WITNESS_OUT/listed ]] || { grep -q '^found' "$ledger" && echo "$SECONDS" >"$WITNESS_OUT/listed"; } || return 1
  local spent=$((SECONDS - $(<"$WITNESS_OUT/listed")))
  ((4 * spent >= WITNESS_TIME && SECONDS >= next_pace)) || return 1
  next_pace=$((SECONDS + WITNESS_TIME / 100))
  awk -F '\t' -v spent="$spent" -v left=$((WITNESS_TIME - SECONDS)) '
    $1 == "found" && !($2 in found) { found[$2]; count++ }
    $1 ~ /^(passed|failed|errored|skipped|done)$/ && $2 in found && !($2 in over) { over[$2]; ended++ }
    END { exit !(ended && spent * (count - ended) / ended > 3 * left) }' "$ledger"
}

# Turns a hang into a crash, from which runners and later rounds know how to go on.
watch() {
  local suite=$1 next_pace=0
  while sleep 1; do
    if is_too_long; then
      : >"$WITNESS_OUT/too_long"
      pkill -KILL -s "$suite"
      continue
    elif ((SECONDS >= 2 * limit)); then
      : >"$WITNESS_OUT/over"
    elif [[ $SECONDS -ge $limit && ! -e $WITNESS_OUT/overran && $silence -lt $limit ]]; then
      : >"$WITNESS_OUT/overran"
    elif [ -e "$WITNESS_OUT/retrying" ]; then
      rm "$WITNESS_OUT/retrying"
    elif (($(silent_for) < silence)); then
      continue
    fi
    # What it leaves in the folder would pass for a sign of life.
    [ -e "$WITNESS_OUT/stopped" ] || : >"$WITNESS_OUT/stopped"
    touch -d @0 "$WITNESS_OUT" "$WITNESS_OUT/stopped"
    kill -KILL "$(newest_below "$suite")"
    ((SECONDS < 2 * limit + 10)) || pkill -KILL -s "$suite"
    sleep 2
  done 2>/dev/null
}

run_round() {
  local start=(bash "$JOB/check.sh") pipe suite watcher copier status
  [ "$traces" = plain ] || start=(perl "${HOOKS}trace.pl" "${start[@]}")
  mkdir -p "$1"
  touch "$WITNESS_OUT/alive"
  exec {pipe}> >(exec perl "${HOOKS}relay.pl" "$WITNESS_OUT")
  copier=$!
  # Debian 10 has no `env --default-signal`, so Perl does it.
  # Without the reset, what bash starts in the background would ignore SIGINT, and so would its tests.
  # shellcheck disable=SC2016
  REPORTS=$1 perl -MPOSIX -e '$SIG{$_} = "DEFAULT" for qw(INT QUIT); setsid; exec @ARGV' "${start[@]}" \
    >&"$pipe" 2>&1 {pipe}>&- &
  suite=$!
  exec {pipe}>&-
  watch "$suite" &
  watcher=$!
  wait "$suite" 2>/dev/null
  status=$?
  kill "$watcher"
  pkill -KILL -s "$suite"
  timeout 2 tail -s 0.02 --pid "$copier" -f /dev/null
  return "$status"
}

# Gives a result to each test that its runner died in, and succeeds if others are still waiting.
settle() {
  local why="The test process ended in the middle of this test."
  [ ! -e "$WITNESS_OUT/stopped" ] || why="The test process ended, or was stopped as hanging, in this test."
  awk -F '\t' -v why="$why" -v ledger="$ledger" -v done="$WITNESS_OUT/done" '
    $1 == "round" { open = 0; next }
    $1 == "host" || $1 == "case" { next }
    $1 == "begin" { open++; next }
    $1 == "end" { open--; next }
    $1 == "found" { if (!($2 in found)) order[++count] = $2; found[$2]; next }
    $1 == "start" { started[$2]; next }
    { over[$2] }
    function blame(id) { blamed[id]; over[id]; culprits++ }
    END {
      for (id in started) if (!(id in over)) blame(id)
      for (at = 1; at <= count && !culprits && open > 0; at++) if (!(order[at] in over)) blame(order[at])
      for (id in blamed) print "errored\t" id "\t" why >>ledger
      for (id in over) print id >done
      for (id in found) if (!(id in over)) left++
      print "round" >>ledger
      exit !(culprits && left)
    }' "$ledger"
}

# A runner that refuses a hook stops before its first result, and its error names the hook's file.
refused_a_hook() {
  [[ -e $WITNESS_OUT/named && ! -e $WITNESS_OUT/stopped && ! -s $WITNESS_OUT/programs ]] &&
    ! grep -qE '^(start|passed|failed|errored|skipped)'$'\t' "$ledger"
}

# CTest and Meson keep what their tests print in their reports, and Automake in its log.
minds_tracing() {
  [ -e "$WITNESS_OUT/untraceable" ] ||
    { find "$JOB/out" -maxdepth 1 -type f -print0; find /app -name test-suite.log -print0; } |
    xargs -0r cat | grep -qaF 'LeakSanitizer does not work under ptrace'
}

# What was printed or recorded before this is not judged.
start_again() {
  echo "heragent: starting again: $1"
  rm -rf "$WITNESS_OUT"/cases-*
  : >"$WITNESS_OUT/restarted"
  : >"$WITNESS_OUT/programs"
  : >"$ledger"
}

run_without_hooks() {
  start_again "the runner did not start with its hook, so it is run without."
  unset -f ctest go go_turns karma mvn node
  export NODE_OPTIONS=${NODE_OPTIONS#"--require ${HOOKS}node.cjs"} RUBYOPT=${RUBYOPT#"-r${HOOKS}ruby.rb"}
  rm -rf "${installed[@]}"
  WITNESS_CLAIMED=1 run_round "$JOB/out"
}

main() {
  local status round=1
  [ -d /proc/1 ] || REPORTS=$JOB/out exec bash "$JOB/check.sh" # No process can be watched.
  install -d -m 777 "$WITNESS_OUT"
  install -m 666 /dev/null "$ledger"
  install -m 666 /dev/null "$WITNESS_OUT/programs"
  install_hooks
  start_resolver
  run_round "$JOB/out"
  status=$?
  [[ ! -e $WITNESS_OUT/too_long ]] || exit "$status"
  if [[ $traces == trace ]] && minds_tracing; then
    start_again "a test cannot run while it is traced, so the suite is run again without."
    traces=plain
    run_round "$JOB/out"
    status=$?
  fi
  if [ "$status" != 0 ] && refused_a_hook; then
    run_without_hooks
    exit
  fi
  if grep -q '^broken'$'\t' "$ledger"; then
    echo "heragent: the runner's hook failed, so the runner's own report counts."
    : >"$ledger"
  fi
  while [[ ! -e $WITNESS_OUT/too_long ]] && settle && [[ $((++round)) -le $max_rounds && ! -e $WITNESS_OUT/over ]]; do
    echo "heragent: the suite did not reach its end, so its remaining tests are run (round $round)."
    run_round "$(mktemp -d)"
  done
  exit "$status"
}

main
