#!/usr/bin/env bash
# Runs CALL twice on each of the operands $FIRST and $OTHER, which it takes as "$1".
# An echo of the operand, or a complaint about it, is not a result: the outputs must differ in something else.
observe() {  # What the program prints for the operand $1, without the operand itself.
  rm -rf work && mkdir work
  printed=$(cd work && HOME=$PWD "${CALL[@]}" 2>> ../messages < /dev/null) ||
    { echo "$printed"; cat messages; exit 1; } >&2
  echo "$printed" > last
  echo "${printed//"$1"/}"
}
for run in 1 2; do
  observe "$OTHER" > other.$run
  observe "$FIRST" > first.$run
done
head -c 1500 last | cat -v
