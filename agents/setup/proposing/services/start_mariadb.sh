#!/usr/bin/env bash
# Starts MariaDB on $PORT with OPTIONS, unless it is up, and then runs THEN.
export MYSQL_TCP_PORT="$PORT" MYSQL_UNIX_PORT=/tmp/mysql.sock
if ! mariadb-admin -S /tmp/mysql.sock --silent ping > /dev/null 2>&1; then
  data="$(mktemp -d)"
  mariadb-install-db --no-defaults --datadir="$data" --auth-root-authentication-method=normal \
    --skip-test-db > /dev/null
  /usr/sbin/mariadbd --no-defaults --datadir="$data" --bind-address=127.0.0.1 \
    "${OPTIONS[@]}" > "$data/log" 2>&1 &
  for _ in $(seq 300); do test -S /tmp/mysql.sock && break; sleep 0.1; done
  "${THEN[@]}"
fi
