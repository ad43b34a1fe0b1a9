#!/bin/bash
# Calls `program` for each program in FOLDER. Cargo lists its sources beside it, which tell the examples and
# the project's own chores apart.
for path in $(find "$FOLDER" -maxdepth 1 -type f -perm /111 ! -name '*.so' | sort); do
  grep -qE '[/_-](examples?|demos?|xtask|tools|fuzz|bench[a-z]*|tests?)/[^ ]*main.rs' "$path.d" ||
    program "${path##*/}" "$path"
done
