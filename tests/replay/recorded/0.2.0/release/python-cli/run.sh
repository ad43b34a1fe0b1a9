#!/usr/bin/env bash
# Shows python-cli doing real work, after prometheus_setup.sh.
set -euo pipefail
# shellcheck source=/dev/null
. /etc/profile.d/heragent.sh
REPORTS=${REPORTS:-$(mktemp -d)}
export HOME=/home/tester LANG=${LANG:-C.UTF-8} REPORTS

if [ "$(id -u)" = 0 ]; then  # Checks run as the owner of the tree, who is never root.
  owner=$(stat -c %u /app)
  [ "$owner" != 0 ] || owner=1000
  find /app /home/tester "$REPORTS" -xdev ! -uid "$owner" -exec chown -h "$owner:$owner" {} +
  for stream in /dev/stdout /dev/stderr; do [ ! -p $stream ] || chmod a+rw $stream; done
  exec setpriv --reuid "$owner" --regid "$owner" --clear-groups env USER=tester LOGNAME=tester bash "$0"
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
