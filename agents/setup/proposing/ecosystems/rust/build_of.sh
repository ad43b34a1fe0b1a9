#!/bin/bash
# Defines `build_of CRATE`, which prints the build of a crate in BUILT that the library OWN was linked with. Two
# builds of one crate share no types and no state, and a library's metadata holds the hash of the one it took.
# shellcheck disable=SC2012
build_of() {
  ls -S "$BUILT"/deps/lib"$1"-*.rlib >builds
  LC_ALL=C grep -aoE -- '-[0-9a-f]{16}' "$OWN" | grep -Ff - builds >taken
  cat taken builds | sed -n 1p
}
