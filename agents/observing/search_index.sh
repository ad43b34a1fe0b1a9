#!/bin/bash
# Defines the searches. Each prints, apart by tabs, a cause's kind and name, a path and a package.
set +e +o pipefail
export LC_ALL=C

labelled() {
  while read -r path package; do printf '%s\t%s\t%s\t%s\n' "$1" "$2" "$path" "$package"; done
}

holders() {  # A cause's kind and name, the pattern of its places, and a word that is in each of them.
  grep -iF -- "$4" "${INDEX:-/var/lib/contents}" | grep -iE -m 40 "$3" | labelled "$1" "$2"
}

build_dependencies() {  # A cause's kind, and the name of a source package.
  apt-cache showsrc --only-source -- "$2" 2> /dev/null | grep -m1 ^Build-Depends: | cut -d: -f2- | tr , '\n' |
    awk '!/\[[^!]/ || /linux-any|amd64/ { sub(/:.*/, "", $1); print "-", $1 }' | labelled "$1" "$2"
}
