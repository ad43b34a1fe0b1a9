#!/usr/bin/env bash
# Runs check.sh with its HTTP requests sent through relay.sh, until one gets an answer of the project's own.
set +e
export TRACE_FOLDER=$PWD FINDINGS=$PWD/findings
touch "$FINDINGS" trace turn
read -r RELAY_PORT < <(exec perl accept.pl bash "$PWD/relay.sh" 2>/dev/null)
relay=$!
export RELAY_PORT
setsid bash check.sh >/dev/null 2>&1 </dev/null &
check=$!
while kill -0 $check 2>/dev/null && ! grep -q ^own "$FINDINGS"; do sleep 0.1; done
kill -KILL -- -$check 2>/dev/null
kill $relay
flock turn true # A client may have given up on a request that is still being weighed.
cat "$FINDINGS"
