#!/bin/bash
# Calls `program` for each main package in FOLDER, the shallowest first. Those that only serve the project's own
# build, tests or docs are left out.
for path in $(cd "$FOLDER" &&
  go list -f '{{if eq .Name "main"}}{{len .Dir}} {{.Target}} {{.Dir}}/{{end}}' "${PATTERNS[@]}" | sort -n |
  grep -Ev '/(examples?|samples?|demos?|tests?|e2e|bench[a-z]*|tools|scripts?|hack|docs?|gen|contrib)/' |
  cut -d ' ' -f 2); do program "${path##*/}" "$path"; done
