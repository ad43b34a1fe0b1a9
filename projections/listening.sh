#!/bin/bash
# Defines a function that prints the TCP ports on which this container's own processes listen, whatever network
# it shares. This heading is left out of the scripts that use it.

listening() {
  find /proc/[0-9]*/fd -lname 'socket:*' -printf '%l\n' 2>/dev/null | tr -dc '0-9\n' |
    awk 'FILENAME == "-" { own[$1]; next } $4 == "0A" && $10 in own { sub(/.*:/, "", $2); print $2 }' \
      - /proc/net/tcp* |
    sort -u | while read -r hex; do echo $((16#$hex)); done
}
