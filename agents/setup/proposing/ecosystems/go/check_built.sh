#!/bin/bash
# shellcheck disable=SC2164  # Checks run under `set -e`.
# Succeeds if the packages in PATTERNS compile and their programs exist. A pattern that matches nothing is only
# a warning to Go, and a main package without `main` gives no program.
archives=$(go list -export -f '{{.Export}}' "${PATTERNS[@]}")
test -n "$archives"
go list -f '{{if eq .Name "main"}}{{.Target}} {{.Dir}} {{join .GoFiles " "}} {{join .CgoFiles " "}}{{end}}' \
  "${PATTERNS[@]}" | while read -ra words; do
  cd "${words[1]}"
  ! grep -q '^func main(' /dev/null "${words[@]:2}" || test -x "${words[0]}"
done
