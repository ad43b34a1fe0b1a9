#!/bin/bash
# Disables the project in FOLDER, and its copies under PREFIX. Libraries become valid but empty, and sources trap
# when they run, so that whatever only compiles or links still succeeds, and is found out. The old date makes
# make rebuild from the trapping sources. SPARED, CODE and NOT_OWN are patterns, and TRAPPED lists folders.
# shellcheck disable=SC2164
PATH=/usr/bin:/bin
empty=$(mktemp -d)
cc -shared -x c /dev/null -o "$empty/shared"
printf '!<arch>\n' > "$empty/archive"
printf '#!/bin/sh\nexit 99\n' > "$empty/program"
cd "$FOLDER"
find . -regextype posix-extended -type f ! -regex "$SPARED" \
  \( -perm -u+x -o -name '*.a' -o -name '*.so*' \) -print0 |
while IFS= read -r -d '' built; do
  cmp -s -n 4 "$built" /bin/sh || cmp -s -n 8 "$built" "$empty/archive" || continue
  case $built in *.a) kind=archive ;; *.so | *.so.*) kind=shared ;; *) kind=program ;; esac
  find "$built" "$PREFIX" -type f -name "${built##*/}" \
    -exec cp "$empty/$kind" {} \; -exec touch -d @1 {} +
done
find "${TRAPPED[@]}" -regextype posix-extended -type f -iregex "$CODE" ! -iregex "$NOT_OWN" \
  -exec sh -c 'for file; do printf "%s\n" "$0" >> "$file"; done' '
#ifndef NEGATIVE_CONTROL
#define NEGATIVE_CONTROL
__attribute__((constructor)) static void negative_control(void) { __builtin_trap(); }
#endif' {} +
