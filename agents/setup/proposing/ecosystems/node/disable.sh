#!/usr/bin/env bash
# Makes each of the project's own files throw. They still parse and link, so only running them fails.
# Tests, examples and settings stay.
# shellcheck disable=SC2016
find . \( -name node_modules -o -name .git -o -name .yarn \) -prune -o -type f \
  -regextype posix-extended \( -regex '.*\.([cm]?[jt]sx?)' -o -path '*/bin/*' \) ! -name '*.d.ts' \
  ! -regex '.*/(_*(tests?|specs?|mocks|fixtures|examples?)_*/.*|[^/]*[._-](test|spec|config|conf)\..*|(test|\.)[^/]*)' \
  -exec perl -0pi -e 's/\A(#!.*\n)?/$1throw new Error("disabled");\n/' {} +
