#!/bin/bash
# Cargo starts each test program through this. Results come from libtest's log file and are printed in its own
# format, while all that the tests print is indented, and cannot pass for one.
program=$1
if [[ $# != 1 || $program != */deps/* || -n ${WITNESS_CLAIMED:-} ]] || ! grep -qaF -- 'Write logs to the specified file' "$program"; then
  exec "$@"
fi
export WITNESS_CLAIMED=1
work=$(mktemp -d -p "$WITNESS_OUT")
trap 'rm -rf "$work"' EXIT
"$program" --list 2>/dev/null | sed -n 's/: \(test\|benchmark\|bench\)$//p' >"$work/found"
: >"$work/results"

run() {
  "$program" --logfile "$work/log" "$@" >>"$work/said" 2>&1
  sed -nE 's/^(ok|failed|ignored)(:.*)? ([^ ]+)$/\1 \3/p' "$work/log" >>"$work/results"
  mapfile -t left < <(grep -vxFf <(cut -d ' ' -f 2 "$work/results") "$work/found")
}

run
# One at a time, the first test without a result is the one that the process died in.
for _ in {1..12}; do
  [[ ${#left[@]} -gt 0 && ! -e $WITNESS_OUT/over ]] || break
  run --test-threads=1 --exact "${left[@]}"
  [ ${#left[@]} -gt 0 ] || break
  echo "failed ${left[0]}" >>"$work/results"
  printf -- '---- %s stdout ----\nThe test process ended in the middle of this test.\n' "${left[0]}" >>"$work/said"
  left=("${left[@]:1}")
done 2>/dev/null

awk 'FILENAME ~ /found$/ { found[$0]; count++; next }
  FNR == 1 { printf "\nrunning %d tests\n", count }
  $2 in found { total[$1]++; delete found[$2]; print "test " $2 " ... " ($1 == "failed" ? "FAILED" : $1) }
  END { for (name in found) { total["failed"]++; print "test " name " ... FAILED (never run)" }
    printf "%d passed; %d failed; %d ignored", total["ok"], total["failed"], total["ignored"] >"/dev/stderr"
    exit total["failed"] > 0 }' "$work/found" "$work/results" 2>"$work/totals"
status=$?
[ "$status" = 0 ] || grep -av '^test .* \.\.\. ok$' "$work/said" | sed '/^---- .* stdout ----$/!s/^/  | /'
[ ! -s "$work/found" ] || printf '\ntest result: %s. %s\n\n' "$([ "$status" = 0 ] && echo ok || echo FAILED)" "$(cat "$work/totals")"
exit $((status ? 101 : 0))
