#!/usr/bin/env bash
# Runs CALL twice on each of the folders `first` and `other`, and keeps what it prints and writes.
# Alternating the inputs keeps a clock or a random greeting from passing for a dependence on them.
# shellcheck disable=SC2164,SC2103
export LC_COLLATE=C
observe() {  # What the program prints and writes when given the input in folder $1.
  rm -rf work && cp -a "$1" work && cd work
  "${CALL[@]}" 2>> ../messages || { cat "../$run" ../messages >&2; exit 1; }
  find . -type f | sort | while read -r file; do
    if cmp -s "$file" "../$1/$file"; then continue; fi
    if [ -f "../$1/$file" ]; then old=../$1/$file; else old=/dev/null; fi
    comm -13 <(sort "$old") <(sort "$file") > ../new  # Lines that were there already show nothing.
    echo "wrote $file: $(cksum < ../new) $(grep -aom1 "$MARKER" ../new)"
  done
  cd ..
}
for run in first.1 other.1 first.2 other.2; do observe "${run%.*}" > "$run" < /dev/null; done
head -c 1500 first.1 messages | cat -v
