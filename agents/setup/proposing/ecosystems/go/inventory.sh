#!/bin/bash
# Prints the version of Go, and of each module that the packages in PATTERNS use.
echo "go==$(go env GOVERSION)"
go list -e -deps -test -f '{{with .Module}}{{.Path}}=={{.Version}}{{end}}' "${PATTERNS[@]}" | sort -u
