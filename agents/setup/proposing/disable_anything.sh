#!/usr/bin/env bash
# Makes programs and scripts that are not tests fail, in each of the FOLDERS: the tree, and where builds install.
find "${FOLDERS[@]}" -xdev -name .git -prune -o -type f \
  ! -ipath '*test*' ! -ipath '*/spec/*' ! -ipath '*example*' ! -path '/usr/local/bin/uv*' \
  \( -perm /111 -o -regextype posix-extended \
     -regex '.*\.(sh|bash|awk|py|p[lm]|rb|lua|tcl|php|[cm]?js|ts|[rR]|jl|exs?)' \
  -o -regex '.*\.(erl|hs|ml|scala|clj|cs|swift|zig|nim|d|f90|so|jar)' \) \
  -exec sh -c 'for file; do printf "#!/bin/sh\n) disabled (\n" >"$file"; done' sh {} +
