#!/bin/bash
# Disables the project. What is built is removed, and a Java class that is built again fails when it is loaded.
# shellcheck disable=SC2016
find . -path '*/src/main/*' -name '*.java' -exec sed -i -z -E \
  's/(^|\n)(\w+ )*class [^{]*\{/& static { if (true) throw new Error("disabled"); }/' {} +
find . -path '*/src/main/*' \( -name '*.kt' -o -name '*.scala' -o -name '*.groovy' \) \
  -exec sed -i '$a ) disabled (' {} +
find . -regextype posix-extended -type f ! -path '*/src/*' \
  -regex '.*/((target/classes|build/classes/[^/]+/main)/.*\.class|(target|build/libs)/[^/]*\.[jw]ar)' \
  -delete
