#!/bin/bash
# Stand-ins, for the suite's own shell, for the runners that take no hook. Each starts the real one.

# Prints "package test" for each test that has had its turn: it has a result, or was running at the end.
go_turns() {
  awk -F '"' '{ delete field; for (at = 2; at < NF; at += 4) if ($at == "Time" || $at == "Action" || $at == "Package" || $at == "Test") field[$at] = $(at + 2) }
    field["Test"] == "" || field["Test"] ~ /\// || field["Action"] == "output" { next }
    { last[field["Package"] " " field["Test"]] = field["Action"] }
    END { for (test in last) if (last[test] != "pause") print test }' "$1"
}

# A package whose process never said PASS or FAIL has died, and runs again for the tests that were left.
go() {
  [[ $1 == test && " $* " == *" -json "* && ! " $* " =~ \ --?(run|skip|list)[\ =] ]] || { command go "$@"; return; }
  local status=0 events word package left before flags=()
  events=$(mktemp)
  for word; do [[ $word != -* ]] || flags+=("$word"); done
  command go "$@" | tee "$events" || status=$?
  while read -r package; do
    before=
    for _ in {1..12}; do
      left=$(command go "$1" "${flags[@]/#-json/-vet=off}" -list '^(Test|Example|Fuzz)' "$package" 2>/dev/null |
        grep -E '^(Test|Example|Fuzz)\w*$' | grep -vxFf <(go_turns "$events" | sed -n "s|^$package ||p") |
        paste -sd '|') || break
      [[ $left != "$before" && ! -e $WITNESS_OUT/over ]] || break
      before=$left status=1
      command go test "${flags[@]}" -run "^($left)\$" "$package" | tee -a "$events" || :
    done
  done < <(go_turns "$events" | cut -d ' ' -f 1 | sort -u |
    grep -vxFf <(sed -nE 's/.*"Package":"([^"]*)","Output":"(PASS|FAIL)\\n".*/\1/p' "$events"))
  return "$status"
}

# Surefire names the classes in which its process died. The others that have no report then run.
mvn() {
  local status=0 said skipped word again=()
  said=$(mktemp) skipped=$(mktemp)
  command mvn "$@" | tee "$said" || status=$?
  for word; do [ "$word" = clean ] || again+=("$word"); done
  for _ in {1..5}; do
    if ! grep -q 'Crashed tests:' "$said" || [ -e "$WITNESS_OUT/over" ]; then break; fi
    status=1
    { sed -n '/Crashed tests:/{n;s/.* //p}' "$said"
      find . -path '*/surefire-reports/TEST-*.xml' -newer "$WITNESS_OUT/programs" -printf '%f\n' | sed 's/^TEST-//; s/\.xml$//'
    } | sed 's|\.|/|g; s|[$].*||; s|$|.java|' >>"$skipped"
    command mvn "${again[@]}" "-Dsurefire.excludesFile=$skipped" | tee "$said" || :
  done
  return "$status"
}

node() {
  local word given=() left=()
  [[ " $* " == *" --test --test-reporter=tap "* && -z ${WITNESS_CLAIMED:-} ]] || { command node "$@"; return; }
  for word; do
    given+=("$word")
    [ "$word" = --test-reporter=tap ] || continue
    given+=("--test-reporter=${HOOKS}reporter.mjs" --test-reporter-destination={stdout,stdout})
    [ -e "$WITNESS_OUT/done" ] || continue
    # shellcheck disable=SC2016  # The dollar signs are sed's.
    mapfile -t left < <(awk -F '\t' '$1 == "found" { print $2 }' "$WITNESS_OUT/ledger" | grep -vxFf "$WITNESS_OUT/done" |
      sed -E 's/ #[0-9]+$//; s/^[^:]*:://; s/.* > //; s/[][\\.*+?^$(){}|/]/\\&/g; s/.*/--test-name-pattern=^&$/' | sort -u)
    given+=("${left[@]}")
  done
  WITNESS_CLAIMED=node command node "${given[@]}"
}

# Its report does not say which program a test is.
ctest() {
  local word place=() before=
  for word; do
    [ "$before" != --test-dir ] || place=(--test-dir "$word")
    before=$word
  done
  command ctest "${place[@]}" --show-only=json-v1 >"$WITNESS_OUT/ctest" 2>/dev/null || :
  command ctest "$@"
}

# On a busy machine a browser may call itself done, with no failure, before its last tests have had their turn.
karma() {
  for _ in 1 2; do
    command karma "$@" || return
    grep -qsF '"(never run)"' "$REPORTS/karma.json" || return 0
    echo "heragent: the browser left tests out, so the suite is run again."
  done
  command karma "$@"
}

export -f ctest go go_turns karma mvn node
