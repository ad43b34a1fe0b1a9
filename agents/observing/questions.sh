#!/bin/bash
# Defines the functions with which a question is asked. questions.py sets the limits, and reads the records.
set +e +o pipefail
record() { local IFS=$'\t'; printf '@@%s\n' "$*"; }
shown() { head -c "$1" | awk '{ print " " $0 }'; }

asked=()
library() { record library "$1"; }
program() {  # Its name, and the command that starts it.
  [[ ${#asked[@]} -lt $MAX_PROGRAMS && " ${asked[*]} " != *" ${1// /+} "* ]] || return
  asked+=("${1// /+}")
  record program "$1" "$2"
  for option in --help -h; do
    timeout -k 1 "$HELP_SECONDS" bash -c "exec env $2 $option" > help 2>&1 < /dev/null
    [ $? != 124 ] || return
    ! grep -aqiE 'usage|options|flags|commands' help || break
  done
  shown "$MAX_HELP_BYTES" < help
}
