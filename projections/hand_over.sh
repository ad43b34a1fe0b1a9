#!/bin/bash
# Defines `hand_over UID FOLDER...` for mounted folders. This heading is left out of the scripts that use it.
# The engine writes /etc/hostname as a container starts. A file whose time of birth is unknown is left alone.

hand_over() {  # What this user has made in each folder since the container started goes to the folder's owner.
  local since folder file born
  since=$(stat -c %.3Y /etc/hostname)
  for folder in "${@:2}"; do
    find "$folder" -uid "$1" ! -uid "$(stat -c %u "$folder")" -exec stat --printf '%.3W %n\0' {} + |
      while IFS= read -rd '' file; do
        born=${file%% *}
        if ((10#0${born//[!0-9]/} > ${since//[!0-9]/})); then printf '%s\0' "${file#* }"; fi
      done | xargs -0r chown -h --reference="$folder" || echo "Some new files keep their owner." >&2
  done
}
