#!/usr/bin/env bash
# Shows python-cli doing real work, after prometheus_setup.sh.
set -euo pipefail
# shellcheck source=/dev/null
. /etc/profile.d/heragent.sh
REPORTS=${REPORTS:-$(mktemp -d)}
export HOME=/home/tester LANG=${LANG:-C.UTF-8} REPORTS

hand_over() {  # What this user has made in each folder since the container started goes to the folder's owner.
  local since folder file born
  since=$(stat -c %.3Y /etc/hostname)
  for folder in "${@:2}"; do
    find "$folder" -uid "$1" ! -uid "$(stat -c %u "$folder")" -exec stat --printf '%.3W %n\0' {} + |
      while IFS= read -rd '' file; do
        born=${file%% *}
        if ((10#0${born//[!0-9]/} > ${since//[!0-9]/})); then printf '%s\0' "${file#* }"; fi
      done | xargs -0r chown -h --reference="$folder" || echo "Some new files keep their owner." >&2
  done
}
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

fail() { echo "heragent: $*" >&2; exit 1; }

# cli:tally as documented, from README.md:6 (rule: docs)
cd "$(mktemp -d)"
OUTPUT=$(mktemp)
export OUTPUT
set +e
(
  set -e
  echo "Row, row, row your boat, your merry boat" | tally --top 3
) >"$OUTPUT" 2>&1
status=$?
set -e
cat "$OUTPUT"
[ "$status" = 0 ] || exit "$status"
grep -aqF -e 'boat ** 2' "$OUTPUT" || fail 'the output lacks boat ** 2'
grep -aqF -e 'your ** 2' "$OUTPUT" || fail 'the output lacks your ** 2'
