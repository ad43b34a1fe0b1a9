#!/bin/bash
# Opens each check script, which it starts again as a user other than root. This heading is left out there.
# A mounted folder is the user's own, so the checks are given the right to write there instead of its files.
# It needs hand_over.sh.

if [ "$(id -u)" = 0 ]; then  # Checks run as the owner of the tree, or as user 1000 if that is root.
  owner=$(stat -c %u /app) mounted=() rights=()
  [ "$owner" != 0 ] || owner=1000
  for folder in /app "$HOME" "$REPORTS"; do
    if grep -qsE "^([^ ]+ ){4}${folder}[ /]" /proc/self/mountinfo; then mounted+=("$folder")
    else find "$folder" -xdev ! -uid "$owner" -exec chown -h "$owner:$owner" {} +; fi
  done
  for stream in /dev/stdout /dev/stderr; do [ ! -p $stream ] || chmod a+rw $stream; done
  as_owner=(--reuid "$owner" --regid "$owner" --clear-groups env USER=tester LOGNAME=tester bash "$0")
  [ ${#mounted[@]} != 0 ] || exec setpriv "${as_owner[@]}"
  hand_over 0 "${mounted[@]}"
  trap 'hand_over "$owner" "${mounted[@]}"' EXIT
  [ -z "$(find "${mounted[@]}" ! -uid "$owner" -print -quit)" ] ||
    rights=("--"{inh,ambient}"-caps=+dac_override,+fowner" --securebits=+no_setuid_fixup)
  setpriv "${rights[@]}" "${as_owner[@]}"
  exit
fi
