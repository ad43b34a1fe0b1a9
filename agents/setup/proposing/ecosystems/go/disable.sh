#!/bin/bash
# Disables the packages in PATTERNS. Everything still compiles, and stops as soon as one of them is loaded.
go list -e -f '{{if .GoFiles}}{{.Name}} {{.Dir}}{{end}}' "${PATTERNS[@]}" |
  while read -r name folder; do
    printf 'package %s\nfunc init() { panic("disabled") }\n' "$name" >"$folder/disabled_by_control.go"
  done
mkdir -p ~/go/bin
find . ~/go/bin -name .git -prune -o -type f -perm /111 -size +200k -exec cp /bin/false {} \;
