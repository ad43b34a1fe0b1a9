#!/usr/bin/env bash
# Runs the tests of python-cli, after prometheus_setup.sh.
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

# unit:python-tests, from tests/test_tally.py (rule: pytest)
cd /app
python -m pytest --continue-on-collection-errors --color=no --timeout=60 \
  --junitxml="$REPORTS/pytest.xml" -o junit_family=xunit1
