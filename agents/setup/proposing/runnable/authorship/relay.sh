#!/usr/bin/env bash
# Answers one request as an HTTP proxy, and notes whose code made the answer. It follows `ask.sh` in one file.
#
# It appends a finding and the route to $FINDINGS: `own`, `stock`, or `named` if the answer is the project's
# provided that its code names the route. A server is passed over if it is a mere fixture: it runs no traced
# code of the project's, and its port is among $FIXTURES, which opened with that code disabled too.
# shellcheck disable=SC2154,SC2034  # The variables are shared with ask.sh.
read -r method address _
address=${address#/} # trace.cjs gives it as a path.
cd "$(mktemp -d -p "$top")" || exit
length=0 host=""
: >headers
while IFS= read -r line && line=${line%$'\r'} && [ -n "$line" ]; do
  case ${line,,} in
    content-length:*) length=${line#*:} ;;
    host:*) host=${line#*: } ;;
    accept-encoding:* | connection:* | proxy-connection:* | expect:* | transfer-encoding:*) ;;
    *) echo "$line" >>headers ;;
  esac
done
head -c "$((length))" >body
[[ $address = http://* ]] || address=http://$host/$address
[[ $address =~ ^http://(localhost|127\.[0-9.]+|0\.0\.0\.0|\[::1\]):([0-9]+)/?(.*) ]] || exit
port=${BASH_REMATCH[2]} route=/${BASH_REMATCH[3]}

runs_traced_code() { # Tells whether a process that holds the port has run the project's code.
  local socket mark
  socket=$(awk -v port="$(printf ':%04X$' "$port")" '$4 == "0A" && $2 ~ port { print $10; exit }' /proc/net/tcp*)
  for mark in "$trace".*; do
    find "/proc/${mark##*.}/fd" -lname "socket:\[$socket\]" 2>/dev/null | grep -q . && return
  done
  return 1
}

finding() {
  [[ -n $is_traced || " $FIXTURES " != *" $((port < 32768 ? port : 0)) "* ]] || return
  if [[ $route = /no-such-route || $status -ge 500 || (-z $is_traced && ($status -ge 400 || ! -s answer)) ]]; then
    echo stock
  elif is_own none; then
    echo own
  elif is_own named; then
    echo named
  else
    echo stock
  fi
}

# A client that waits for the server would take this proxy's open port for it.
for _ in {1..600}; do listening | grep -qx "$port" && break; sleep 0.1; done
# Requests take turns, but one that the server itself makes must not wait for ever.
exec 8>"$top/turn"
flock -w 5 8
key=$(<"$top/folder")
plant
compare_with_made_up "$port"
is_traced=$(runs_traced_code && echo yes)
request=(curl -sg --max-time 15 -X "$method" -H @headers -D head -o answer "$address")
[ ! -s body ] || request+=(--data-binary @body)
[ "$method" != HEAD ] || request+=(--head)
traced "${request[*]@Q}" ran
[ "$method" != HEAD ] || : >answer
touch answer head
status=$(awk '/^HTTP\// { status = $2 } END { print status }' head)
if [ -n "$status" ] && found=$(finding); then printf '%s\t%s\n' "$found" "$route" >>"$FINDINGS"; fi
unplant
grep -aviE '^(connection|transfer-encoding):|^.?$' head && printf 'Connection: close\r\n\r\n' && cat answer
