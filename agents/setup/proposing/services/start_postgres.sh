#!/usr/bin/env bash
# Starts PostgreSQL on $PORT for the role $ROLE, unless it is up, and then runs THEN.
export PGHOST=127.0.0.1 PGPORT="$PORT" PGUSER="$ROLE"
PATH="$PATH:$(echo /usr/lib/postgresql/*/bin)"
if ! pg_isready -q; then
  data="$(mktemp -d)"
  initdb -D "$data" -U "$PGUSER" -A trust -E UTF8 --locale=C.UTF-8 --no-sync > /dev/null
  pg_ctl -D "$data" -l "$data/log" -o "-h 127.0.0.1 -k $data -F" -s -w start
  "${THEN[@]}"
fi
