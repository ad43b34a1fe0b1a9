#!/bin/bash
# Process 1 of a job's container: runs the script once, holds it to its limits and spools the result.
#
# It needs no client, so a job outlives HerAgent and still meets its deadline. As process 1 it reaps
# orphans and no process of the job can signal it. While the job runs it uses builtins alone, since
# the job may have taken every process slot.
#
# Usage: supervisor.sh CENTISECONDS HEAD_BYTES TAIL_BYTES LARGEST_FILE_BYTES [SPOKEN_BYTES]
# With the last, it also prints the result as one line, cut at that size, for a client that is listening.

readonly control=/heragent/control result=/heragent/control/result cannot_spool=74 full_disk_bytes=$((32 << 20))

# Sets `now`, in centiseconds.
read_clock() {
  local uptime _
  read -r uptime _ </proc/uptime
  now=$((10#${uptime/./}))
}

# Whether a counter is above zero in any of these files, which differ between cgroup versions.
counted() {
  local counter=$1 file name value
  for file in "${@:2}"; do
    [[ -r /sys/fs/cgroup/$file ]] || continue
    while read -r name value; do
      [[ $name == "$counter" && $value != 0 ]] && return 0
    done <"/sys/fs/cgroup/$file"
  done
  return 1
}

out_of_processes() { counted max pids.events pids/pids.events; }
out_of_memory() { counted oom_kill memory.events memory/memory.oom_control; }

# Keeps the first and last bytes of any amount of output, and counts them all.
collect_output() {
  trap '' HUP INT TERM
  LC_ALL=C dd bs=64K 2>"$result/count" | {
    stdbuf -o0 head -c "$1" >"$result/head" # Unbuffered, so that progress can show its last line.
    exec tail -c "$2" >"$result/last"
  }
}

# Ends with `cannot_spool` once the disk is full. A command may cut a file short then, and still exit 0.
watch_disk() {
  local free
  until read -r -t 0.5 -u 5 _; do
    free=$(stat -f -c '%a * %S' /) && ((free < full_disk_bytes)) && exit "$cannot_spool"
  done
}

run_script() {
  echo 1000 >/proc/self/oom_score_adj # When memory runs out, the job goes before its supervisor.
  ulimit -Sn 65536 || ulimit -Sn hard
  # shellcheck source=/dev/null
  source "$control/environment"
  set -m # A process group of its own, so that `kill 0` ends the script alone.
  "${confined[@]}" bash "$control/script" </dev/null >"$control/output" 2>&1 3>&- &
  set +m
  wait "$!"
  local code=$?
  echo >&3 # Only a wake-up: a read that times out can lose what it has half read.
  exit "$code"
}

# Ends every process outside one process group. Stopping them all first keeps them from forking ahead.
end_all_but() {
  local process stat group _
  kill -STOP -1
  for process in /proc/[0-9]*; do
    stat=
    read -r -d '' stat <"$process/stat"
    read -r _ _ group _ <<<"${stat##*) }"
    [[ $process == /proc/1 || $group == "$1" ]] || kill -KILL "${process#/proc/}"
  done
  kill -CONT -1
}

main() {
  local now started collector watcher job code=137 ending=exit confined=()
  [[ -e $result ]] && exit 0 # Started a second time, by a client that raced or by hand.
  mkdir "$result" && mkfifo -m 666 "$control/output" "$control/exit" "$control/never" || exit "$cannot_spool"
  if [[ ! -s /etc/hosts ]]; then # The engine was told to skip its network set-up.
    printf '127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost\n127.0.0.1\t%s\n' "$HOSTNAME" >/etc/hosts
  fi
  if [[ -e $control/cut-off ]]; then # The job itself does not get the right to change the network.
    perl "$control/routes" nowhere 2>/dev/null
    confined=(setpriv --bounding-set -net_admin --inh-caps -net_admin)
  fi
  exec 3<>"$control/exit" 4<>"$control/output"
  read_clock
  started=$now

  set -m # Without job control, background commands would ignore SIGINT, and so would their tests.
  collect_output "$2" "$3" <"$control/output" 3>&- 4>&- &
  collector=$!
  watch_disk 3>&- 4>&- 5<>"$control/never" 2>/dev/null &
  watcher=$!
  run_script 4>&- &
  job=$!
  set +m

  until read -r -t 0.25 -u 3 _; do
    read_clock
    if out_of_processes; then
      ending=processes
    elif ((now - started >= $1)); then
      ending="time"
    elif kill -0 "$job"; then
      continue
    fi
    break
  done
  if [[ $ending == exit ]]; then
    wait "$job"
    code=$?
  fi
  read_clock
  end_all_but "$collector"
  exec 4>&-
  wait "$collector"

  if [[ $code == 0 ]]; then
    ending="exit"
  elif [[ $ending == exit ]] && out_of_memory; then
    ending=memory
  elif out_of_processes; then
    ending=processes
  fi
  wait "$watcher" 2>/dev/null
  if [[ $? == "$cannot_spool" ]]; then
    echo 0 0 >"$result/disk"
  elif [[ $code != 0 ]]; then
    stat -f -c '%a %S' / >"$result/disk"
  fi
  if [[ -d /heragent/job/out && ! -L /heragent/job/out ]] && ! rmdir /heragent/job/out; then
    mv /heragent/job/out "$result/out"
    find "$result/out" -type f -size "+$4c" -printf . -delete >"$result/dropped"
  fi
  # The engine archives by name, so this comes before `out`, where a reader may have to stop.
  echo "$code $ending $((now - started))" >"$result/ending" || exit "$cannot_spool"
  if [[ ${5:-} ]]; then
    tar -cC "$control" result | head -c "$5" | base64 -w 0
    echo
  fi
  exit 0
}

main "$@"
