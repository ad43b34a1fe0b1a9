#!/bin/bash
# Calls `program` and `library` for what the commands PROGRAMS and LIBRARIES list in FOLDER. Programs that are
# installed under PREFIX come first, and then the others by the length of their names.
built=$(cd "$FOLDER" && "${PROGRAMS[@]}" |
  awk -F/ '{ print length($NF), $0 }' | sort -n | cut -d ' ' -f 2-)
while read -r path; do
  name=${path##*/}
  [[ ! -f "$PREFIX"/bin/$name && ! -f "$PREFIX"/sbin/$name ]] || program "$name" "$(printf %q "$name")"
done <<< "$built"
while read -r path; do  # Libtool keeps a program in .libs, and a script that starts it one folder up.
  [ -z "$path" ] || program "${path##*/}" "$(printf %q "$FOLDER"/"${path/.libs\//}")"
done <<< "$built"
(cd "$FOLDER" && "${LIBRARIES[@]}") | head -n 40 | while read -r path; do library "$FOLDER"/"${path#./}"; done
